CREATE OR REPLACE MACRO scan_as_of(on_date) AS TABLE -- What latest_scan holds, for any date up to the published one. A later date has no rows.
WITH newest AS (
    -- 60 days reach past a long closure.
    SELECT ticker, max(date) AS date, arg_max(stale_sessions, date) AS stale_sessions
    FROM regime_snapshots
    WHERE date BETWEEN CAST(on_date AS DATE) - 60 AND CAST(on_date AS DATE)
    GROUP BY ticker
),
placed AS (
    SELECT newest.*, name, sector, industry, kind, exchange, quoted_in, is_currency_assumed,
        max(date) OVER (PARTITION BY exchange) AS exchange_date
    FROM newest JOIN tickers USING (ticker)
),
in_force AS MATERIALIZED (
    SELECT placed.*
    FROM placed
    JOIN member_spells AS stay
        ON stay.ticker = placed.ticker AND CAST(on_date AS DATE) BETWEEN stay.start_date AND stay.end_date
    CROSS JOIN view_settings
    WHERE CAST(on_date AS DATE) <= published_date AND CASE
        -- Had its exchange been open since, there would be a stale row.
        WHEN exchange IS NOT NULL AND stale_sessions < carry_sessions THEN true
        -- A stale row on its last day stands only until the next weekday.
        WHEN stale_sessions > 0
            THEN date = exchange_date AND CAST(on_date AS DATE) - date <= CASE isodow(date) WHEN 5 THEN 2 ELSE 0 END
        -- Nothing tells a holiday from a missing bar here, so the row stands for a long weekend.
        ELSE (exchange IS NULL OR date = exchange_date) AND CAST(on_date AS DATE) - date <= 4
    END
),
bar AS (
    -- Far enough back for the bar behind the oldest stale row.
    SELECT ticker, date, close, volume FROM prices
    WHERE date BETWEEN CAST(on_date AS DATE) - 180 AND CAST(on_date AS DATE)
),
strength AS (
    SELECT * FROM strength_between((SELECT min(date) FROM in_force), on_date)
),
market AS (
    SELECT days.date, market_regime
    FROM (SELECT DISTINCT date FROM in_force) AS days ASOF JOIN macro_snapshots ON days.date >= macro_snapshots.date
)
SELECT
    in_force.ticker, in_force.name, in_force.sector, in_force.exchange,
    snapshot.* EXCLUDE (ticker),
    bar.close, bar.volume, strength.relative_strength, market.market_regime, in_force.industry, in_force.kind,
    in_force.quoted_in, in_force.is_currency_assumed
FROM regime_snapshots AS snapshot
JOIN in_force ON in_force.ticker = snapshot.ticker AND in_force.date = snapshot.date
LEFT JOIN bar ON bar.ticker = snapshot.ticker AND bar.date = snapshot.price_date
LEFT JOIN strength ON strength.ticker = snapshot.ticker AND strength.date = snapshot.date
LEFT JOIN market ON market.date = snapshot.date
WHERE snapshot.date BETWEEN CAST(on_date AS DATE) - 60 AND CAST(on_date AS DATE);

CREATE OR REPLACE VIEW latest_scan AS -- One row per ticker in the universe on the published date, stale rows included.
-- date: Trading day of the row: earlier than the published date if the ticker's exchange was shut, or closed too late to count.
-- close: The source's close on price_date [in the ticker's currency]. A later split restates it, so a past day's may not be the price then quoted.
-- volume: The source's volume on price_date [as a count]. A later split restates it.
-- relative_strength: Percentile of the 3, 6 and 12-month returns, as in strength_ranks [1 to 99]. NULL on a stale row, and for a ticker that is not liquid, is under a year old or has a possible_split.
-- market_regime: The whole market's regime on date [as market_regime].
SELECT * FROM scan_as_of((SELECT published_date FROM view_settings));

CREATE OR REPLACE VIEW ticker_coverage AS -- One row per known symbol: whether it has a label on the published date, and if not, why.
-- is_member: Whether it is in the universe on the published date.
-- status: Whether it has a label [current | not_trading | carried | warming_up | dropped_out | no_bars | not_member]. carried means a stale row.
-- reason: The status, as a sentence.
-- bars_needed: Number of further bars that its newest history needs for a first label; 0 if it has enough.
-- last_label_date: Date of its newest label that is not a stale row.
-- quarantined_rows: Number of its price rows in quarantine.
-- provider_error: Why the last request for its prices failed.
WITH labelled AS MATERIALIZED (
    SELECT ticker, max(date) AS last_label_date FROM regime_snapshots WHERE NOT is_stale GROUP BY ticker
),
unlabelled_bars AS MATERIALIZED (
    SELECT ticker, date, date - lag(date) OVER (PARTITION BY ticker ORDER BY date) AS gap_days
    FROM prices
    WHERE date <= (SELECT published_date FROM view_settings) AND ticker IN (
        SELECT ticker FROM tickers LEFT JOIN labelled USING (ticker) WHERE last_label_date IS DISTINCT FROM last_date
    )
),
history_starts AS (
    SELECT ticker, max(date) AS start_date
    FROM unlabelled_bars CROSS JOIN view_settings
    WHERE gap_days IS NULL OR gap_days > history_gap_days
    GROUP BY ticker
),
histories AS (
    SELECT ticker, count(*) AS history_bars
    FROM unlabelled_bars JOIN history_starts USING (ticker)
    WHERE date >= start_date
    GROUP BY ticker
),
rejected AS (
    SELECT ticker, count(*) AS quarantined_rows FROM quarantine WHERE dataset = 'prices' GROUP BY ticker
),
fetches AS (
    SELECT name AS ticker, first(error ORDER BY asked_for DESC) AS error FROM feeds WHERE dataset = 'prices' GROUP BY name
),
facts AS (
    SELECT
        tickers.*, last_label_date, scan.is_stale, scan.stale_sessions, scan.is_trading,
        stay.ticker IS NOT NULL AS is_member,
        CASE
            WHEN history_bars IS NULL AND last_label_date IS NOT NULL THEN 0
            ELSE greatest(first_label_bar - coalesce(history_bars, 0), 0)
        END AS bars_needed,
        coalesce(rejected.quarantined_rows, 0) AS quarantined_rows,
        fetches.error AS provider_error
    FROM tickers
    CROSS JOIN view_settings
    LEFT JOIN member_spells AS stay
        ON stay.ticker = tickers.ticker AND published_date BETWEEN stay.start_date AND stay.end_date
    LEFT JOIN latest_scan AS scan ON scan.ticker = tickers.ticker
    LEFT JOIN labelled ON labelled.ticker = tickers.ticker
    LEFT JOIN histories ON histories.ticker = tickers.ticker
    LEFT JOIN rejected ON rejected.ticker = tickers.ticker
    LEFT JOIN fetches ON fetches.ticker = tickers.ticker
),
judged AS (
    SELECT *, CASE
        WHEN NOT is_member THEN 'not_member'
        WHEN is_stale THEN 'carried'
        WHEN NOT is_trading THEN 'not_trading'
        WHEN NOT is_stale THEN 'current'
        WHEN bars = 0 THEN 'no_bars'
        WHEN bars_needed > 0 THEN 'warming_up'
        ELSE 'dropped_out'
    END AS status
    FROM facts
)
SELECT
    ticker, name, sector, exchange, is_member, status,
    CASE status
        WHEN 'not_member' THEN 'It is not in the universe on the published date.'
        WHEN 'carried' THEN concat('Its label is carried from ', last_label_date, '; trading days missed: ', stale_sessions, '.')
        WHEN 'current' THEN concat('It has a label for ', last_label_date, '.')
        WHEN 'not_trading' THEN 'Its bars come with no trades behind them, so it has no signals.'
        WHEN 'no_bars' THEN 'No valid bar has come for it.'
        WHEN 'warming_up' THEN concat('Its history, which ends on ', last_date, ', is too short; more bars needed: ', bars_needed, '.')
        ELSE concat('It has had no bar since ', last_date, ', too long ago to carry its label.')
    END AS reason,
    bars, bars_needed, first_date, last_date, last_label_date, quarantined_rows, provider_error, industry, kind
FROM judged;
