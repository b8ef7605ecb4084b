CREATE OR REPLACE VIEW ticker_groups AS -- One row per ticker and way of grouping it, as it is classed today.
-- grouped_by: sector, industry, kind, exchange, or another column of the universe file.
-- group_name: The ticker's value in that column; unknown if it has none.
WITH own AS (
    -- The universe's column kind stands apart only if it is not what tickers.kind was taken from.
    SELECT DISTINCT grouped_by
    FROM (SELECT ticker, kind, own_groups, unnest(json_keys(own_groups)) AS grouped_by FROM tickers)
    WHERE grouped_by <> 'kind' OR (
        lower(json_extract_string(own_groups, '/kind')) <> coalesce(kind, '')
        AND ticker IN (SELECT ticker FROM universe_membership WHERE end_date IS NULL)
    )
)
SELECT ticker, 'sector' AS grouped_by, coalesce(sector, 'unknown') AS group_name FROM tickers
UNION ALL
SELECT ticker, 'industry', coalesce(industry, 'unknown') FROM tickers
UNION ALL
SELECT ticker, 'kind', coalesce(kind, 'unknown') FROM tickers WHERE 'kind' NOT IN (SELECT grouped_by FROM own)
UNION ALL
SELECT ticker, 'exchange', coalesce(exchange, 'unknown') FROM tickers
UNION ALL
SELECT ticker, grouped_by, coalesce(json_extract_string(own_groups, '/' || grouped_by), 'unknown')
FROM tickers CROSS JOIN own
WHERE grouped_by <> 'industry';

CREATE OR REPLACE MACRO groups_between(first_date, last_date) AS TABLE -- The rows of group_rotation from one date to another.
WITH days AS (
    -- Far enough back for the month before the first date.
    SELECT date, lag(date, 21) OVER (ORDER BY date) AS month_ago
    FROM macro_snapshots
    WHERE date BETWEEN CAST(first_date AS DATE) - 55 AND CAST(last_date AS DATE)
),
-- Grouping by a bare group_name, here or below, makes DuckDB 2 aggregate each ticker and date first, and fill a disk.
measured AS (
    SELECT
        date, grouped_by, coalesce(group_name, 'unknown') AS group_name,
        count(*) AS tickers,
        avg(CASE WHEN trend_direction = 'up' THEN 1 ELSE 0 END) AS uptrend_share,
        avg(CASE WHEN trend_direction = 'down' THEN 1 ELSE 0 END) AS downtrend_share,
        avg(CASE WHEN regime = 'trending_up' THEN 1 ELSE 0 END) AS trending_up_share,
        avg(CASE WHEN regime = 'trending_down' THEN 1 ELSE 0 END) AS trending_down_share,
        avg(CASE WHEN regime = 'volatile' THEN 1 ELSE 0 END) AS volatile_share,
        median(return_1d) AS return_1d,
        median(return_1m) AS return_1m,
        median(return_3m) AS return_3m,
        median(return_12m) AS return_12m
    FROM member_snapshots JOIN ticker_groups USING (ticker)
    WHERE date BETWEEN CAST(first_date AS DATE) AND CAST(last_date AS DATE) AND is_trading
    GROUP BY ALL
),
not_trading AS (
    SELECT ticker, date FROM regime_snapshots
    WHERE date BETWEEN CAST(first_date AS DATE) - 55 AND CAST(last_date AS DATE) AND NOT is_trading
),
compared AS (
    SELECT date, unnest([date, month_ago]) AS ranked_on FROM days WHERE date >= CAST(first_date AS DATE)
),
strength AS (
    SELECT
        compared.date, grouped_by, coalesce(group_name, 'unknown') AS group_name,
        avg(CASE WHEN ranked_on = compared.date THEN relative_strength END) AS today,
        avg(CASE WHEN ranked_on < compared.date THEN relative_strength END) AS month_ago
    FROM strength_between(CAST(first_date AS DATE) - 55, last_date) AS ranks
    JOIN compared ON ranked_on = ranks.date
    ANTI JOIN not_trading ON not_trading.ticker = ranks.ticker AND not_trading.date = ranks.date
    JOIN ticker_groups ON ticker_groups.ticker = ranks.ticker
    GROUP BY ALL
)
SELECT measured.*, strength.today AS relative_strength, strength.today - strength.month_ago AS strength_change_1m
FROM measured
JOIN days USING (date)
LEFT JOIN strength USING (date, grouped_by, group_name);

CREATE OR REPLACE VIEW group_rotation AS -- One row per trading date, way of grouping and group: its breadth, returns and strength. Stale rows are left out.
-- grouped_by: sector, industry, kind, exchange, or another column of the universe file. Filter on one.
-- group_name: The group, as its tickers are classed today; unknown for tickers that have none.
-- tickers: Number of its tickers in the universe with a label from a bar of that day.
-- uptrend_share: Share of them whose trend_direction is up, whatever their volatility [0 to 1].
-- downtrend_share: Share of them whose trend_direction is down, whatever their volatility [0 to 1].
-- trending_up_share: Share of them in trending_up [0 to 1].
-- trending_down_share: Share of them in trending_down [0 to 1].
-- volatile_share: Share of them in volatile [0 to 1].
-- return_1d: Their median return over 1 bar [as a fraction].
-- return_1m: Their median return over 21 bars [as a fraction].
-- return_3m: Their median return over 63 bars [as a fraction].
-- return_12m: Their median return over 252 bars [as a fraction].
-- relative_strength: Mean relative_strength of those that have one [1 to 99]. The whole universe's is 50.
-- strength_change_1m: Change in that mean over 21 trading days [in percentage points].
SELECT * FROM groups_between(DATE '0001-03-01', DATE '9999-12-31');
