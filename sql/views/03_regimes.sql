CREATE OR REPLACE VIEW regime_steps AS -- One row per ticker in the universe and labelled bar, beside the bar before it. Stale rows are left out.
SELECT ticker, date, regime, confirmed_regime, previous_date, previous_regime, previous_confirmed_regime
FROM member_snapshots;

CREATE OR REPLACE VIEW regime_changes AS -- One row per ticker in the universe and date on which its regime differs from the bar before's.
SELECT ticker, date, previous_date, previous_regime, regime, confirmed_regime
FROM regime_steps
WHERE regime <> previous_regime;

CREATE OR REPLACE VIEW regime_transitions AS -- One row per pair of regimes seen on consecutive bars of a ticker in the universe, staying put included.
-- from_regime: The regime on one bar [as regime].
-- to_regime: The regime on the next [as regime].
-- transitions: Number of times that this happened.
-- probability: Share of the bars in from_regime that were followed by to_regime [0 to 1].
WITH counted AS (
    SELECT previous_regime AS from_regime, regime AS to_regime, count(*) AS transitions
    FROM regime_steps
    WHERE previous_regime IS NOT NULL
    GROUP BY previous_regime, regime
)
SELECT *, transitions / sum(transitions) OVER (PARTITION BY from_regime) AS probability FROM counted;

CREATE OR REPLACE VIEW regime_spells AS -- One row per ticker in the universe and unbroken run of one regime. A new history or leaving the universe ends a run.
-- start_date: Date of its first bar.
-- end_date: Date of its last bar so far.
-- bars: Its length, in bars. Stale rows do not count.
-- previous_regime: The regime before it [as regime]. NULL if it opens a history or a stay in the universe.
-- next_regime: The regime after it [as regime]. NULL if no change has ended it, so that its full length is unknown.
WITH neighbours AS (
    SELECT
        snapshot.ticker, date, regime,
        row_number() OVER bars AS bar,
        CASE WHEN previous_date >= greatest(stay.start_date, date - history_gap_days)
            THEN snapshot.previous_regime END AS previous_regime,
        CASE WHEN lead(date) OVER bars <= least(stay.end_date, date + history_gap_days)
            THEN lead(regime) OVER bars END AS next_regime
    FROM regime_snapshots AS snapshot
    JOIN member_spells AS stay ON stay.ticker = snapshot.ticker AND date BETWEEN stay.start_date AND stay.end_date
    CROSS JOIN view_settings
    WHERE NOT is_stale
    WINDOW bars AS (PARTITION BY snapshot.ticker ORDER BY date)
),
edges AS (
    SELECT *, count(CASE WHEN previous_regime IS DISTINCT FROM regime THEN 1 END) OVER (
        PARTITION BY ticker ORDER BY date
    ) AS run_number
    FROM neighbours
    WHERE previous_regime IS DISTINCT FROM regime OR next_regime IS DISTINCT FROM regime
)
SELECT
    ticker, regime, min(date) AS start_date, max(date) AS end_date, max(bar) - min(bar) + 1 AS bars,
    max(nullif(previous_regime, regime)) AS previous_regime,
    max(nullif(next_regime, regime)) AS next_regime
FROM edges
GROUP BY ticker, run_number, regime;
