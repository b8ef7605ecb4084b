CREATE OR REPLACE VIEW panel AS -- One row per ticker and date, for models: member_snapshots with the figures of that day's macro row. Nothing in it comes from a later day, so it has no prices, which splits restate, and no sectors, which are today's.
-- macro_date: Date of the macro row: earlier than date while the home's market was shut. NULL before the first.
WITH in_force AS (
    SELECT date AS macro_date, lead(date, 1, published_date + 1) OVER (ORDER BY date) - date AS days
    FROM macro_snapshots CROSS JOIN view_settings
),
market AS (
    SELECT macro_date + CAST(unnest(range(days)) AS INTEGER) AS date, macro_date FROM in_force
)
SELECT
    snapshot.*, macro_date,
    macro_snapshots.* EXCLUDE (
        date, as_of, session_context, risk_note, key_themes, major_concerns, macro_headwinds, macro_tailwinds, reasoning
    )
FROM member_snapshots AS snapshot
LEFT JOIN market ON market.date = snapshot.date
LEFT JOIN macro_snapshots ON macro_snapshots.date = macro_date;
