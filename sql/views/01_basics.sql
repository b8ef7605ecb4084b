CREATE OR REPLACE VIEW view_settings AS -- One row: the published date, and the settings that the other views read.
-- published_date: The last day that the published run took in.
-- history_gap_days: Calendar days between two bars beyond which a new history starts.
-- carry_sessions: Trading days for which a ticker with no bar keeps a carried row.
-- first_label_bar: Number of bars that a history needs for its first label.
SELECT
    (SELECT CAST(value AS DATE) FROM warehouse_state WHERE key = 'published_as_of') AS published_date,
    CAST(json_extract_string(value, '$."bars.history_gap_days"') AS INTEGER) AS history_gap_days,
    CAST(json_extract_string(value, '$."bars.carry_sessions"') AS INTEGER) AS carry_sessions,
    CAST(json_extract_string(value, '$."regime.window"') AS INTEGER) + 1 AS first_label_bar
FROM warehouse_state
WHERE key = 'method';

CREATE OR REPLACE VIEW member_spells AS -- One row per ticker and unbroken stay in the universe, with no NULL dates.
-- start_date: First day as a member; 0001-01-01 for as far back as there are bars.
-- end_date: Last day as a member; 9999-12-31 while it still is one.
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

CREATE OR REPLACE VIEW member_snapshots AS -- One row per ticker and date: regime_snapshots for that day's members, without carried rows.
SELECT snapshot.*
FROM regime_snapshots AS snapshot
JOIN member_spells AS stay ON stay.ticker = snapshot.ticker AND snapshot.date BETWEEN stay.start_date AND stay.end_date
WHERE NOT snapshot.is_stale;

CREATE OR REPLACE MACRO macro_as_of(on_date) AS TABLE -- The newest row of macro_snapshots on or before a date.
SELECT * FROM macro_snapshots WHERE date <= CAST(on_date AS DATE) ORDER BY date DESC LIMIT 1;
