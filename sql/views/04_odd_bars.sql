CREATE OR REPLACE VIEW odd_bars AS -- One row per bar that a check found odd, or that was set aside as a bad print, the worst first. Bars that only lack volume or range are in quality_warnings alone.
-- date: Date of the bar.
-- check_name: The most serious check that it failed.
-- is_jump: Whether that check is about the move into the bar, which a split could explain.
-- size: How far off it is [as a fraction]. For far_high_low and outside_high_low, the high or low against the open and close; for a repair, the move of the source's close; else the move of the adjusted close.
-- previous_date: Date of the ticker's bar before; NULL if there is none within a year.
-- previous_close: The source's close of that bar, in the ticker's currency.
-- open: The source's open, in the ticker's currency.
-- close: The source's close, in the ticker's currency.
-- is_settled: Whether it is a split that was taken out, and is not in doubt.
-- bears_on_today: Whether it is within a year of the published date, and its ticker still has bars, so that today's figures rest on it.
-- place: Its rank, from 1. Those that bear on today come first; then unsettled jumps, the last week's, those of liquid tickers, and the largest.
WITH seriousness AS (
    SELECT
        [
            'declared_split_unseen', 'possible_split', 'unit_jump', 'split_jump', 'adj_close_jump', 'bad_print', 'huge_move'
        ] AS jumps,
        ['far_high_low', 'impossible_adj_close', 'gap', 'stand_in_close', 'filled_price', 'outside_high_low'] AS others
),
warned AS (
    SELECT ticker, date, check_name, CAST(NULL AS DOUBLE) AS printed
    FROM quality_warnings WHERE check_name NOT IN ('zero_volume', 'flat_bar')
    UNION ALL
    SELECT ticker, date, reason, TRY_CAST(json_extract_string(raw_values, '$.close') AS DOUBLE)
    FROM quarantine WHERE reason = 'bad_print'
),
bars AS (
    SELECT
        ticker, date, check_name, list_contains(jumps, check_name) AS is_jump, open, high, low,
        coalesce(close, printed) AS close, adj_close, repair, bar_doubt
    FROM warned LEFT JOIN prices USING (ticker, date) CROSS JOIN seriousness
    -- A bad print may have been brought back or corrected since.
    WHERE (check_name = 'bad_print') = (close IS NULL)
    -- The user's own checks are in neither list, and come between the two.
    QUALIFY row_number() OVER (
        PARTITION BY ticker, date
        ORDER BY coalesce(nullif(list_position(jumps, check_name), 0), 100 + coalesce(list_position(others, check_name), 0)), check_name
    ) = 1
),
-- Joining on the month keeps a whole market's prices from being sorted.
months AS (
    SELECT ticker, date, 12 * year(date) + month(date) - unnest(range(13)) AS month_number FROM bars
),
earlier AS (
    SELECT
        months.ticker, months.date, max(prices.date) AS previous_date,
        arg_max(close, prices.date) AS previous_close, arg_max(adj_close, prices.date) AS previous_adj_close
    FROM months JOIN prices
        ON prices.ticker = months.ticker AND 12 * year(prices.date) + month(prices.date) = month_number
        AND prices.date < months.date
    GROUP BY ALL
),
liquid AS (
    SELECT DISTINCT ticker FROM regime_snapshots
    WHERE is_liquid AND date >= (SELECT published_date - 14 FROM view_settings)
),
sized AS (
    SELECT
        ticker, date, check_name, is_jump,
        CASE
            WHEN check_name = 'far_high_low' AND high / greatest(open, close) > least(open, close) / low
                THEN high / greatest(open, close)
            WHEN check_name = 'far_high_low' THEN low / least(open, close)
            WHEN check_name = 'outside_high_low' AND greatest(open, close) - high > low - least(open, close)
                THEN greatest(open, close) / high
            WHEN check_name = 'outside_high_low' THEN least(open, close) / low
            WHEN repair IS NOT NULL OR adj_close IS NULL THEN close / previous_close
            ELSE adj_close / previous_adj_close
        END AS ratio,
        previous_date, previous_close, open, close, repair IS NOT NULL AND bar_doubt IS NULL AS is_settled,
        coalesce(date > published_date - 366 AND last_date >= published_date - 14, false) AS bears_on_today,
        date > published_date - 7 AS is_new, ticker IN (SELECT ticker FROM liquid) AS is_liquid
    FROM bars LEFT JOIN earlier USING (ticker, date) JOIN tickers USING (ticker) CROSS JOIN view_settings
)
SELECT
    ticker, date, check_name, is_jump, ratio - 1 AS size, previous_date, previous_close, open, close, is_settled,
    bears_on_today,
    row_number() OVER (
        ORDER BY bears_on_today DESC, is_jump AND NOT is_settled DESC, is_new DESC, is_liquid DESC,
            CASE WHEN ratio > 0 THEN abs(ln(ratio)) END DESC NULLS LAST, date DESC, ticker
    ) AS place
FROM sized
ORDER BY place;
