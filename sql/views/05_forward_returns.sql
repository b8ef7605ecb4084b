CREATE OR REPLACE MACRO forward_between(first_date, last_date) AS TABLE -- LOOKS AHEAD: the rows of forward_returns from one date to another.
WITH gaps AS (
    SELECT ticker, date, adj_close, bar_doubt, date - lag(date) OVER (PARTITION BY ticker ORDER BY date) AS gap_days
    FROM prices
    WHERE date >= CAST(first_date AS DATE)
),
histories AS (
    SELECT
        ticker, date, adj_close,
        count(CASE WHEN gap_days > history_gap_days THEN 1 END) OVER so_far AS history,
        count(CASE WHEN bar_doubt = 'possible_split' THEN 1 END) OVER so_far AS splits
    FROM gaps CROSS JOIN view_settings
    WINDOW so_far AS (PARTITION BY ticker ORDER BY date ROWS UNBOUNDED PRECEDING)
),
ahead AS (
    SELECT
        ticker, date,
        lead(date) OVER bars AS entry_date,
        CASE WHEN lead(splits, 6) OVER bars = lead(splits) OVER bars
            THEN lead(adj_close, 6) OVER bars / lead(adj_close) OVER bars - 1 END AS forward_return_5,
        CASE WHEN lead(splits, 22) OVER bars = lead(splits) OVER bars
            THEN lead(adj_close, 22) OVER bars / lead(adj_close) OVER bars - 1 END AS forward_return_21,
        CASE WHEN lead(splits, 64) OVER bars = lead(splits) OVER bars
            THEN lead(adj_close, 64) OVER bars / lead(adj_close) OVER bars - 1 END AS forward_return_63
    FROM histories
    WINDOW bars AS (PARTITION BY ticker, history ORDER BY date)
)
SELECT ticker, date, regime, entry_date, forward_return_5, forward_return_21, forward_return_63
FROM ahead JOIN member_snapshots USING (ticker, date)
WHERE date BETWEEN CAST(first_date AS DATE) AND CAST(last_date AS DATE);

CREATE OR REPLACE VIEW forward_returns AS -- LOOKS AHEAD, unlike every other view: for study, never for signals. One row per ticker in the universe and labelled bar.
-- entry_date: Date of the next bar, whose close is the first price that someone who read the label could get.
-- forward_return_5: Looks ahead: adjusted return over the 5 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
-- forward_return_21: Looks ahead: adjusted return over the 21 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
-- forward_return_63: Looks ahead: adjusted return over the 63 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
SELECT * FROM forward_between(DATE '0001-01-01', DATE '9999-12-31');
