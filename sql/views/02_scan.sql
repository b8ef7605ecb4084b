CREATE OR REPLACE MACRO scan_as_of(on_date) AS TABLE -- What latest_scan holds, for any date up to the published one. A later date has no rows.
WITH recent AS MATERIALIZED (
    -- Far enough back for the bar before a ticker's newest, with 60 days to spare for a long closure.
    SELECT ticker, date, is_stale, stale_sessions, regime, confirmed_regime
    FROM regime_snapshots
    WHERE date <= CAST(on_date AS DATE)
        AND date >= CAST(on_date AS DATE) - (SELECT history_gap_days + 60 FROM view_settings)
),
newest AS (
    SELECT ticker, max(date) AS date, arg_max(stale_sessions, date) AS stale_sessions FROM recent GROUP BY ticker
),
placed AS (
    SELECT newest.*, name, sector, exchange, max(date) OVER (PARTITION BY exchange) AS exchange_date
    FROM newest JOIN tickers USING (ticker)
),
standing AS MATERIALIZED (
    SELECT placed.*
    FROM placed
    JOIN member_spells AS stay
        ON stay.ticker = placed.ticker AND CAST(on_date AS DATE) BETWEEN stay.start_date AND stay.end_date
    CROSS JOIN view_settings
    WHERE CAST(on_date AS DATE) <= published_date AND CASE
        -- Had its exchange been open since, there would be a carried row.
        WHEN exchange IS NOT NULL AND stale_sessions < carry_sessions THEN CAST(on_date AS DATE) - date <= 60
        -- A carried row on its last day stands only until the next weekday.
        WHEN stale_sessions > 0
            THEN date = exchange_date AND CAST(on_date AS DATE) - date <= CASE isodow(date) WHEN 5 THEN 2 ELSE 0 END
        -- Nothing tells a holiday from a missing bar here, so the row stands for a long weekend.
        ELSE (exchange IS NULL OR date = exchange_date) AND CAST(on_date AS DATE) - date <= 4
    END
),
earlier AS (
    SELECT
        ticker,
        arg_max(regime, recent.date) AS previous_regime,
        arg_max(confirmed_regime, recent.date) AS previous_confirmed_regime
    FROM recent JOIN standing USING (ticker) CROSS JOIN view_settings
    WHERE NOT is_stale AND standing.date - recent.date BETWEEN 1 AND history_gap_days
    GROUP BY ticker
)
SELECT
    standing.ticker, standing.name, standing.sector, standing.exchange,
    snapshot.* EXCLUDE (ticker),
    earlier.previous_regime, earlier.previous_confirmed_regime
FROM regime_snapshots AS snapshot
JOIN standing ON standing.ticker = snapshot.ticker AND standing.date = snapshot.date
LEFT JOIN earlier ON earlier.ticker = snapshot.ticker
WHERE snapshot.date BETWEEN CAST(on_date AS DATE) - 60 AND CAST(on_date AS DATE);

CREATE OR REPLACE VIEW latest_scan AS -- One row per member on the published date, carried rows included.
-- date: Trading day of the row: earlier than the published date if the ticker's exchange was shut.
-- previous_regime: The regime on the bar before; NULL on a history's first label.
-- previous_confirmed_regime: The confirmed regime on the bar before.
SELECT * FROM scan_as_of((SELECT published_date FROM view_settings));

CREATE OR REPLACE VIEW ticker_coverage AS -- One row per known symbol: whether it has a label on the published date, and if not, why.
-- is_member: Whether it is in the universe on the published date.
-- status: current, carried, warming_up, dropped_out, no_bars or not_member.
-- reason: The status, as a sentence.
-- bars_needed: Number of further bars that its newest history needs for a first label; 0 if it has enough.
-- last_label_date: Date of its newest label that is not a carried row.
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
facts AS (
    SELECT
        tickers.*, last_label_date, scan.is_stale, scan.stale_sessions,
        stay.ticker IS NOT NULL AS is_member,
        CASE
            WHEN history_bars IS NULL AND last_label_date IS NOT NULL THEN 0
            ELSE greatest(first_label_bar - coalesce(history_bars, 0), 0)
        END AS bars_needed,
        coalesce(rejected.quarantined_rows, 0) AS quarantined_rows,
        feeds.error AS provider_error
    FROM tickers
    CROSS JOIN view_settings
    LEFT JOIN member_spells AS stay
        ON stay.ticker = tickers.ticker AND published_date BETWEEN stay.start_date AND stay.end_date
    LEFT JOIN latest_scan AS scan ON scan.ticker = tickers.ticker
    LEFT JOIN labelled ON labelled.ticker = tickers.ticker
    LEFT JOIN histories ON histories.ticker = tickers.ticker
    LEFT JOIN rejected ON rejected.ticker = tickers.ticker
    LEFT JOIN feeds ON feeds.provider = 'yahoo' AND feeds.name = tickers.ticker
),
judged AS (
    SELECT *, CASE
        WHEN NOT is_member THEN 'not_member'
        WHEN is_stale THEN 'carried'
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
        WHEN 'no_bars' THEN 'No valid bar has come for it.'
        WHEN 'warming_up' THEN concat('Its history, which ends on ', last_date, ', is too short; more bars needed: ', bars_needed, '.')
        ELSE concat('It has had no bar since ', last_date, ', too long ago to carry its label.')
    END AS reason,
    bars, bars_needed, first_date, last_date, last_label_date, quarantined_rows, provider_error
FROM judged;
