CREATE OR REPLACE VIEW bi_calendar AS -- One row per calendar day from the first bar to the published date. BI tools join the other views to it by date.
-- date: The day.
-- year: Its year.
-- quarter: Its quarter, from 1 to 4.
-- month_start: First day of its month.
-- week_start: Monday of its week.
-- weekday: Its day of the week, from 1 for Monday to 7.
-- is_us_trading_day: False at weekends and on NYSE holidays.
-- days_ago: Time before the published date [in calendar days]. Filter on it for a period that follows each run.
-- is_market_day: Whether the home's market traded, so that bi_market and bi_labels have rows for it.
WITH days AS (
    SELECT
        published_date,
        CAST(unnest(range(published_date - (SELECT min(first_date) FROM tickers) + 1)) AS INTEGER) AS days_ago
    FROM view_settings
),
dated AS (
    SELECT published_date - days_ago AS date, days_ago FROM days
)
SELECT
    date, year(date) AS year, quarter(date) AS quarter,
    CAST(date_trunc('month', date) AS DATE) AS month_start, CAST(date_trunc('week', date) AS DATE) AS week_start,
    isodow(date) AS weekday, date IN (SELECT date FROM trading_days WHERE exchange = 'XNYS') AS is_us_trading_day, days_ago,
    date IN (SELECT date FROM macro_snapshots) AS is_market_day
FROM dated;

CREATE OR REPLACE VIEW bi_tickers AS -- One row per known symbol. BI tools join the other views to it by ticker.
-- sector: Sector, as of today; unknown if it has none.
-- industry: Industry, as of today; unknown if it has none.
-- is_member: Whether it is in the universe on the published date.
SELECT
    tickers.ticker, name, coalesce(sector, 'unknown') AS sector, exchange, currency, first_date, last_date,
    stay.ticker IS NOT NULL AS is_member, coalesce(industry, 'unknown') AS industry, kind
FROM tickers
CROSS JOIN view_settings
LEFT JOIN member_spells AS stay ON stay.ticker = tickers.ticker AND published_date BETWEEN start_date AND end_date;

CREATE OR REPLACE VIEW bi_labels AS -- One row per trading day of the home's market and ticker in that day's universe: the main columns of regime_snapshots, without stale rows.
SELECT
    date, ticker, regime, confirmed_regime, trend_direction, technical_signal, direction, conviction, rsi, volatility,
    volatility_forecast, fall_odds, return_1d, return_1m, return_12m, is_liquid, doubt, doubt_date,
    is_above_mean_50, is_above_mean_200, is_new_high, is_new_low
FROM member_snapshots
-- On any other day, a few coins or foreign tickers would stand for all in a chart of shares or counts.
WHERE date IN (SELECT date FROM macro_snapshots);

CREATE OR REPLACE VIEW bi_market AS -- One row per trading day: macro_snapshots, with each list as text whose items are parted by " | ".
SELECT * REPLACE (
    -- DuckDB 1.1 makes NULL of an empty list.
    coalesce(array_to_string(key_themes, ' | '), '') AS key_themes,
    coalesce(array_to_string(major_concerns, ' | '), '') AS major_concerns,
    coalesce(array_to_string(stale_inputs, ' | '), '') AS stale_inputs,
    coalesce(array_to_string(overdue_inputs, ' | '), '') AS overdue_inputs,
    coalesce(array_to_string(macro_headwinds, ' | '), '') AS macro_headwinds,
    coalesce(array_to_string(macro_tailwinds, ' | '), '') AS macro_tailwinds,
    coalesce(array_to_string(reasoning, ' | '), '') AS reasoning
)
FROM macro_snapshots;

CREATE OR REPLACE VIEW bi_status AS -- One row: how old the published labels are. Put it on every dashboard, so that a stopped pipeline shows.
-- published_date: The last day that the published run took in.
-- status: How that run ended [published | partial].
-- started_at: When it started.
-- is_simulated: Whether the market is the demo's.
SELECT as_of AS published_date, status, started_at, is_simulated
FROM runs
WHERE run_id = (SELECT CAST(json_extract_string(value, '$.run_id') AS INTEGER) FROM warehouse_state WHERE key = 'published_run');
