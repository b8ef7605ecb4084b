CREATE OR REPLACE VIEW view_settings AS -- One row: the published date, and the settings that the other views read.
-- published_date: The last day that the published run took in.
-- history_gap_days: Calendar days between two bars beyond which a new history starts.
-- carry_sessions: Trading days for which a ticker with no bar keeps a stale row.
-- first_label_bar: Number of bars that a history needs for its first label.
-- days_a_year: Bars in a year of a five-day market.
-- days_a_year_seven_day: Bars in a year of a seven-day market.
-- seven_day_share: Share of bars on weekends above which a market counts as seven-day [as a fraction].
SELECT
    (SELECT CAST(value AS DATE) FROM warehouse_state WHERE key = 'published_as_of') AS published_date,
    CAST(json_extract_string(value, '$."bars.history_gap_days"') AS INTEGER) AS history_gap_days,
    CAST(json_extract_string(value, '$."bars.carry_sessions"') AS INTEGER) AS carry_sessions,
    CAST(json_extract_string(value, '$."regime.window"') AS INTEGER) + 1 AS first_label_bar,
    CAST(json_extract_string(value, '$."regime.days_a_year"') AS DOUBLE) AS days_a_year,
    CAST(json_extract_string(value, '$."regime.days_a_year_seven_day"') AS DOUBLE) AS days_a_year_seven_day,
    CAST(json_extract_string(value, '$."regime.seven_day_share"') AS DOUBLE) AS seven_day_share
FROM warehouse_state
WHERE key = 'method';

CREATE OR REPLACE VIEW member_spells AS -- One row per ticker and unbroken stay in the universe, with no NULL dates.
-- start_date: First day in the universe; 0001-01-01 for as far back as there are bars.
-- end_date: Last day in the universe; 9999-12-31 while it is still there.
WITH listed AS (
    SELECT DISTINCT
        ticker,
        coalesce(start_date, DATE '0001-01-01') AS start_date,
        coalesce(end_date, DATE '9999-12-31') AS end_date
    FROM universe_membership
),
reached AS (
    SELECT *, max(end_date) OVER (
        PARTITION BY ticker ORDER BY start_date, end_date ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) AS covered_to
    FROM listed
),
numbered AS (
    SELECT *, count(CASE WHEN start_date - covered_to > 1 THEN 1 END) OVER (
        PARTITION BY ticker ORDER BY start_date, end_date
    ) AS stay
    FROM reached
)
SELECT ticker, min(start_date) AS start_date, max(end_date) AS end_date
FROM numbered
GROUP BY ticker, stay;

CREATE OR REPLACE VIEW member_snapshots AS -- One row per ticker and date: regime_snapshots for the tickers in that day's universe, without stale rows.
SELECT snapshot.*
FROM regime_snapshots AS snapshot
JOIN member_spells AS stay ON stay.ticker = snapshot.ticker AND snapshot.date BETWEEN stay.start_date AND stay.end_date
WHERE NOT snapshot.is_stale;

CREATE OR REPLACE MACRO macro_as_of(on_date) AS TABLE -- The newest row of macro_snapshots on or before a date, with age_days: the calendar days from the row to that date.
SELECT *, CAST(on_date AS DATE) - date AS age_days
FROM macro_snapshots WHERE date <= CAST(on_date AS DATE) ORDER BY date DESC LIMIT 1;

CREATE OR REPLACE MACRO days_ranked(first_date, last_date) AS TABLE -- For each day that is ranked on, the date of each exchange's rows: that day, or its last trading day while it is shut.
WITH open_days AS MATERIALIZED (
    -- Two weeks reach past the longest holidays.
    SELECT DISTINCT exchange, date FROM regime_snapshots JOIN tickers USING (ticker)
    WHERE date BETWEEN CAST(first_date AS DATE) - 14 AND CAST(last_date AS DATE)
),
spans AS (
    SELECT *, least(lead(date) OVER (PARTITION BY exchange ORDER BY date) - date, 15) AS days FROM open_days
)
SELECT * FROM (SELECT exchange, date, date + CAST(unnest(range(days)) AS INTEGER) AS ranked_on FROM spans)
WHERE ranked_on IN (SELECT date FROM open_days WHERE date >= CAST(first_date AS DATE));

CREATE OR REPLACE MACRO strength_between(first_date, last_date) AS TABLE -- The rows of strength_ranks from one date to another.
WITH scored AS (
    SELECT ticker, ranked_on, ranked_on = days.date AS is_open, round(return_3m + return_6m + return_12m, 6) AS score
    FROM member_snapshots AS snapshot
    JOIN tickers USING (ticker)
    JOIN days_ranked(first_date, last_date) AS days
        ON days.date = snapshot.date AND days.exchange IS NOT DISTINCT FROM tickers.exchange
    WHERE is_liquid AND return_12m IS NOT NULL AND doubt IS DISTINCT FROM 'possible_split'
        AND snapshot.date BETWEEN CAST(first_date AS DATE) - 14 AND CAST(last_date AS DATE)
),
counted AS (
    SELECT
        ticker, ranked_on AS date, is_open,
        rank() OVER weakest_first - 1 AS weaker,
        count(*) OVER weakest_first AS no_stronger,
        count(*) OVER (PARTITION BY ranked_on) AS ranked
    FROM scored
    WINDOW weakest_first AS (PARTITION BY ranked_on ORDER BY score)
)
-- Equal scores share the middle of their places.
SELECT ticker, date, CAST(1 + 99 * (weaker + no_stronger) // (2 * ranked) AS INTEGER) AS relative_strength
FROM counted WHERE is_open;

CREATE OR REPLACE VIEW strength_ranks AS -- One row per date and liquid ticker in the universe with a year of bars, without stale rows and those with a possible_split.
-- relative_strength: Percentile of the mean of return_3m, return_6m and return_12m among that date's rows, and the last rows of the exchanges that are shut [1 to 99]. It describes the past, and changes with the universe.
SELECT * FROM strength_between(DATE '0001-01-01', DATE '9999-12-31');
