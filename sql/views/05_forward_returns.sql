CREATE OR REPLACE MACRO forward_between(first_date, last_date) AS TABLE -- LOOKS AHEAD: the rows of forward_returns from one date to another.
WITH spans AS (
    -- No long gap fits inside a span, so their ends show every new history without a sort of all the bars.
    SELECT ticker, min(date) AS first_bar, max(date) AS last_bar, history_gap_days
    FROM prices CROSS JOIN view_settings
    WHERE date >= CAST(first_date AS DATE)
    GROUP BY ticker, history_gap_days, (date - DATE '0001-01-01') // history_gap_days
),
breaks AS (
    SELECT ticker, first_bar AS break_date FROM spans
    QUALIFY first_bar - lag(last_bar) OVER (PARTITION BY ticker ORDER BY first_bar) > history_gap_days
    UNION
    SELECT ticker, date FROM prices WHERE bar_doubt = 'possible_split'
),
stretches AS (
    SELECT *, lag(break_date, 1, DATE '0001-01-01') OVER (PARTITION BY ticker ORDER BY break_date) AS since FROM breaks
),
ahead AS (
    SELECT
        ticker, date, lead(date) OVER bars AS next_date, lead(adj_close) OVER bars AS entry,
        lead(date, 6) OVER bars AS date_5, lead(adj_close, 6) OVER bars AS exit_5,
        lead(date, 22) OVER bars AS date_21, lead(adj_close, 22) OVER bars AS exit_21,
        lead(date, 64) OVER bars AS date_63, lead(adj_close, 64) OVER bars AS exit_63
    FROM prices
    WHERE date >= CAST(first_date AS DATE)
    WINDOW bars AS (PARTITION BY ticker ORDER BY date)
),
entered AS (
    SELECT
        ahead.*,
        CASE WHEN next_date - date <= history_gap_days THEN next_date END AS entry_date,
        CASE WHEN next_date - date <= history_gap_days THEN coalesce(break_date, DATE '9999-12-31') END AS next_break
    FROM ahead
    CROSS JOIN view_settings
    LEFT JOIN stretches ON stretches.ticker = ahead.ticker AND next_date >= since AND next_date < break_date
)
SELECT
    ticker, date, regime, entry_date,
    CASE WHEN date_5 < next_break THEN exit_5 / entry - 1 END AS forward_return_5,
    CASE WHEN date_21 < next_break THEN exit_21 / entry - 1 END AS forward_return_21,
    CASE WHEN date_63 < next_break THEN exit_63 / entry - 1 END AS forward_return_63
FROM entered JOIN member_snapshots USING (ticker, date)
WHERE date BETWEEN CAST(first_date AS DATE) AND CAST(last_date AS DATE);

CREATE OR REPLACE VIEW forward_returns AS -- LOOKS AHEAD, unlike every other view: for study, never for signals. One row per ticker in the universe and labelled bar.
-- entry_date: Date of the next bar, whose close is the first price that someone who read the label could get.
-- forward_return_5: Looks ahead: adjusted return over the 5 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
-- forward_return_21: Looks ahead: adjusted return over the 21 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
-- forward_return_63: Looks ahead: adjusted return over the 63 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
SELECT * FROM forward_between(DATE '0001-01-01', DATE '9999-12-31');
