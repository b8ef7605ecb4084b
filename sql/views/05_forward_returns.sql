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
weeks AS (
    SELECT ticker, avg(CAST(isodow(date) > 5 AS INTEGER)) AS weekend_share FROM prices GROUP BY ticker
),
ahead AS (
    SELECT
        ticker, date, adj_close, lead(date) OVER bars AS next_date, lead(adj_close) OVER bars AS entry,
        lead(date, 6) OVER bars AS date_5, lead(adj_close, 6) OVER bars AS exit_5,
        lead(date, 22) OVER bars AS date_21, lead(adj_close, 22) OVER bars AS exit_21,
        lead(date, 64) OVER bars AS date_63, lead(adj_close, 64) OVER bars AS exit_63,
        lead(date, 21) OVER bars AS month_end, lead(bar_doubt) OVER bars AS next_doubt,
        min(adj_close) OVER (bars ROWS BETWEEN 1 FOLLOWING AND 21 FOLLOWING) AS lowest
    FROM prices
    WHERE date >= CAST(first_date AS DATE)
    WINDOW bars AS (PARTITION BY ticker ORDER BY date)
),
varied AS (
    -- A step of its own, which a query for returns alone skips. Whole numbers add up alike in any order.
    SELECT *, sum(CAST(1e24 * ln(entry / adj_close) * ln(entry / adj_close) AS HUGEINT)) OVER (
        PARTITION BY ticker ORDER BY date ROWS BETWEEN CURRENT ROW AND 20 FOLLOWING
    ) / 21e24 AS variance
    FROM ahead
),
entered AS (
    SELECT
        varied.*,
        CASE WHEN weekend_share > seven_day_share THEN days_a_year_seven_day ELSE days_a_year END AS bars_a_year,
        CASE WHEN next_date - date <= history_gap_days THEN next_date END AS entry_date,
        CASE WHEN next_date - date <= history_gap_days THEN coalesce(break_date, DATE '9999-12-31') END AS next_break,
        month_end < next_break AND next_doubt IS DISTINCT FROM 'possible_split' AS has_month
    FROM varied
    CROSS JOIN view_settings
    LEFT JOIN weeks ON weeks.ticker = varied.ticker
    LEFT JOIN stretches ON stretches.ticker = varied.ticker AND next_date >= since AND next_date < break_date
)
SELECT
    ticker, date, regime, entry_date,
    CASE WHEN date_5 < next_break THEN exit_5 / entry - 1 END AS forward_return_5,
    CASE WHEN date_21 < next_break THEN exit_21 / entry - 1 END AS forward_return_21,
    CASE WHEN date_63 < next_break THEN exit_63 / entry - 1 END AS forward_return_63,
    CASE WHEN has_month THEN round(sqrt(bars_a_year * variance), 10) END AS forward_volatility_21,
    CASE WHEN has_month THEN lowest / adj_close - 1 END AS forward_fall_21
FROM entered JOIN member_snapshots USING (ticker, date)
WHERE date BETWEEN CAST(first_date AS DATE) AND CAST(last_date AS DATE);

CREATE OR REPLACE VIEW forward_returns AS -- LOOKS AHEAD, unlike every other view: for study, never for signals. One row per ticker in the universe and labelled bar.
-- entry_date: Date of the next bar, whose close is the first price that someone who read the label could get.
-- forward_return_5: Looks ahead: adjusted return over the 5 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
-- forward_return_21: Looks ahead: adjusted return over the 21 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
-- forward_return_63: Looks ahead: adjusted return over the 63 bars after entry_date [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
-- forward_volatility_21: Looks ahead: the root of 252 times the mean squared log return of the 21 bars after date; 365 times in a seven-day market [as a fraction]. NULL if the history ends sooner, or if those bars hold a possible_split.
-- forward_fall_21: Looks ahead: the lowest adjusted close of the 21 bars after date, over that of date, less 1 [as a fraction]. Above 0 if all of them are higher. NULL as forward_volatility_21 is.
SELECT * FROM forward_between(DATE '0001-01-01', DATE '9999-12-31');
