CREATE OR REPLACE MACRO breadth(by_sector) AS TABLE -- The rows of breadth_by_sector if true, or else of breadth_daily with an empty sector.
SELECT
    date,
    CASE WHEN by_sector THEN coalesce(tickers.sector, 'unknown') END AS sector,
    count(*) AS tickers,
    date IN (SELECT date FROM trading_days WHERE exchange = 'XNYS') AS is_us_trading_day,
    avg(CASE WHEN regime = 'trending_up' THEN 1 ELSE 0 END) AS trending_up_share,
    avg(CASE WHEN regime = 'trending_down' THEN 1 ELSE 0 END) AS trending_down_share,
    avg(CASE WHEN regime = 'mean_reverting' THEN 1 ELSE 0 END) AS mean_reverting_share,
    avg(CASE WHEN regime = 'volatile' THEN 1 ELSE 0 END) AS volatile_share,
    avg(CASE WHEN regime = 'sideways' THEN 1 ELSE 0 END) AS sideways_share,
    avg(CASE WHEN technical_signal = 'bullish' THEN 1 ELSE 0 END) AS bullish_share,
    avg(CASE WHEN technical_signal = 'bearish' THEN 1 ELSE 0 END) AS bearish_share,
    avg(CASE WHEN trend_direction = 'up' THEN 1 ELSE 0 END) AS uptrend_share,
    avg(CASE WHEN trend_direction = 'down' THEN 1 ELSE 0 END) AS downtrend_share,
    avg(CAST(is_above_mean_50 AS INTEGER)) AS above_mean_50_share,
    avg(CAST(is_above_mean_200 AS INTEGER)) AS above_mean_200_share,
    count(CASE WHEN is_new_high THEN 1 END) AS new_highs,
    count(CASE WHEN is_new_low THEN 1 END) AS new_lows,
    true AS is_market_day
FROM member_snapshots JOIN tickers USING (ticker)
-- On any other day, a few coins or foreign tickers would stand for all.
WHERE is_trading AND date IN (SELECT date FROM macro_snapshots)
GROUP BY 1, 2;

CREATE OR REPLACE VIEW breadth_daily AS -- One row per trading day of the home's market: how that day's universe divides among the regimes, and around its means, highs and lows. Stale rows, and tickers that are not trading, are left out.
-- tickers: Number of trading tickers in the universe with a label from a bar of that day.
-- is_us_trading_day: False at weekends and on NYSE holidays.
-- trending_up_share: Share of them in trending_up [0 to 1]. It leaves out the volatile ones, which uptrend_share counts.
-- trending_down_share: Share of them in trending_down [0 to 1]. In a crash most are volatile instead: read downtrend_share.
-- mean_reverting_share: Share of them in mean_reverting [0 to 1].
-- volatile_share: Share of them in volatile [0 to 1].
-- sideways_share: Share of them in sideways [0 to 1].
-- bullish_share: Share of them whose technical_signal is bullish [0 to 1].
-- bearish_share: Share of them whose technical_signal is bearish [0 to 1].
-- uptrend_share: Share of them whose trend_direction is up, whatever their volatility [0 to 1].
-- downtrend_share: Share of them whose trend_direction is down, whatever their volatility [0 to 1].
-- above_mean_50_share: Share of them whose adjusted close is above its 50-bar mean [0 to 1].
-- above_mean_200_share: Share of those with 200 bars whose adjusted close is above its 200-bar mean [0 to 1]. NULL if none has so many.
-- new_highs: Number of them whose adjusted high is above the highest of the 251 bars before [as a count].
-- new_lows: Number of them whose adjusted low is below the lowest of the 251 bars before [as a count].
-- is_market_day: Always true, since a day on which the home's market was shut has no row.
SELECT * EXCLUDE (sector) FROM breadth(false);

CREATE OR REPLACE VIEW breadth_by_sector AS -- One row per trading day and sector: breadth_daily within each sector.
-- sector: Sector, as of today; unknown if it has none.
SELECT * FROM breadth(true);
