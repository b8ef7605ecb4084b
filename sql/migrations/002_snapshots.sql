CREATE TABLE regime_snapshots ( -- One row per ticker and date, from its 61st bar. Figures use adjusted prices.
    ticker VARCHAR NOT NULL, -- Symbol, in Yahoo's spelling.
    date DATE NOT NULL, -- Trading day, in the exchange's own time zone.
    regime VARCHAR NOT NULL, -- trending_up, trending_down, mean_reverting, volatile or sideways.
    confirmed_regime VARCHAR, -- The latest regime that held for 3 bars in a row.
    trend_direction VARCHAR, -- up, down or none: the trend rule alone, whatever the volatility.
    strategy VARCHAR, -- The regime's style: trend_following, mean_reversion, volatility_breakout or range_trading.
    price_date DATE NOT NULL, -- Date of the bar behind the row; earlier than date on a carried row.
    is_stale BOOLEAN NOT NULL, -- Whether this is a carried row: the ticker had no bar that day, and has no signals.
    stale_sessions SMALLINT NOT NULL, -- Trading days since price_date.
    volatility DOUBLE, -- Annualised deviation of 60 returns, as a fraction (0.40 is 40%).
    adx DOUBLE, -- Average directional index over 14 bars, 0 to 100.
    hurst DOUBLE, -- Hurst exponent of 60 closes, unitless. Biased low: a random walk averages 0.35.
    hurst_percentile DOUBLE, -- Percentage of random walks with a lower hurst, 0 to 100.
    cumulative_return DOUBLE, -- Return across the last 60 closes, as a fraction.
    rsi DOUBLE, -- RSI over the regime's own period, 0 to 100.
    rsi_14 DOUBLE, -- RSI over 14 bars, 0 to 100, for comparing tickers. No signal reads it.
    rsi_signal VARCHAR, -- What rsi means in this regime, from strong_buy through hold to strong_sell.
    rsi_confidence DOUBLE, -- Confidence that the regime's rule gives rsi_signal, 0 to 1.
    rsi_action VARCHAR, -- rsi_signal folded to buy, hold or sell.
    macd_histogram_pct DOUBLE, -- MACD histogram with the regime's periods, in percent of the close.
    macd_signal VARCHAR, -- What the histogram means in this regime: buy, hold, weak_sell or sell.
    band_position DOUBLE, -- Bollinger %B with the regime's bands: 0 at the lower band, 1 at the upper.
    trend_signal VARCHAR, -- The trend strategy: bullish, neutral or bearish.
    trend_confidence DOUBLE, -- Confidence of trend_signal, 0 to 1.
    ema_fast_gap DOUBLE, -- How far the 8-bar EMA is above the 21-bar one, as a fraction.
    ema_slow_gap DOUBLE, -- How far the 21-bar EMA is above the 55-bar one, as a fraction.
    mean_reversion_signal VARCHAR, -- The mean-reversion strategy: bullish, neutral or bearish.
    mean_reversion_confidence DOUBLE, -- Confidence of mean_reversion_signal, 0 to 1.
    z_score DOUBLE, -- The close's distance from its 50-bar mean, in standard deviations.
    momentum_signal VARCHAR, -- The momentum strategy: bullish, neutral or bearish.
    momentum_confidence DOUBLE, -- Confidence of momentum_signal, 0 to 1.
    momentum_1m DOUBLE, -- Sum of the last 21 returns, as a fraction.
    momentum_3m DOUBLE, -- Sum of the last 63 returns, as a fraction.
    momentum_6m DOUBLE, -- Sum of the last 126 returns, as a fraction.
    volume_ratio DOUBLE, -- Volume as a multiple of its 21-bar mean.
    volatility_signal VARCHAR, -- The volatility strategy: bullish, neutral or bearish.
    volatility_confidence DOUBLE, -- Confidence of volatility_signal, 0 to 1.
    volatility_ratio DOUBLE, -- 21-return volatility as a multiple of its 63-bar mean.
    volatility_z DOUBLE, -- 21-return volatility's distance from that mean, in standard deviations.
    atr_ratio DOUBLE, -- Average true range over 14 bars, as a fraction of the close.
    volatility_percentile DOUBLE, -- Rank of 21-return volatility within its last 252 values, 0 to 100.
    volatility_state VARCHAR, -- low, normal or high, from volatility_percentile.
    stat_arb_signal VARCHAR, -- The statistical strategy: bullish, neutral or bearish.
    stat_arb_confidence DOUBLE, -- Confidence of stat_arb_signal, 0 to 1.
    skewness DOUBLE, -- Bias-corrected skewness of 63 returns, unitless.
    kurtosis DOUBLE, -- Bias-corrected excess kurtosis of 63 returns, unitless.
    technical_score DOUBLE, -- The strategies' weighted vote, -1 to 1. It describes; it does not predict.
    technical_signal VARCHAR, -- bullish, neutral or bearish, from technical_score.
    technical_confidence DOUBLE, -- The strategies' weighted mean confidence, 0 to 1.
    recent_return DOUBLE, -- Return over 20 bars, as a fraction.
    cross_asset_alignment VARCHAR, -- 20-bar direction against SPY's and QQQ's: aligned, divergent, mixed or unknown.
    intermarket_divergence VARCHAR, -- Timing against SPY: in_sync, leading, lagging, decoupled or unknown.
    beta DOUBLE, -- Slope of 63 returns on SPY's, unitless.
    market_correlation DOUBLE, -- Correlation of 63 returns with SPY's, -1 to 1.
    direction VARCHAR, -- long, short or none, from technical_signal alone.
    macro_stance VARCHAR, -- What the market's regime makes of direction: supports, challenges or neutral.
    conviction DOUBLE -- Size of technical_score, raised or cut by macro_stance, 0 to 1.
);

CREATE TABLE macro_snapshots ( -- One row per US trading date, from what was public at 18:00 in New York.
    date DATE NOT NULL, -- NYSE trading day.
    as_of TIMESTAMPTZ NOT NULL, -- The instant up to which inputs count.
    market_regime VARCHAR, -- risk_on, risk_off, neutral or transitioning; NULL with no input at all.
    macro_bias VARCHAR, -- bullish, bearish or none, from market_regime.
    confidence DOUBLE, -- How well the day's votes support market_regime, 40 to 100; 0 with no input.
    risk_score DOUBLE, -- The day's weighted votes, -1 to 1.
    risk_score_mean DOUBLE, -- Mean of the last 5 risk scores, -1 to 1.
    spy_direction VARCHAR, -- SPY over 20 bars: up, down, flat or unknown.
    qqq_direction VARCHAR, -- QQQ over 20 bars: up, down, flat or unknown.
    dxy_direction VARCHAR, -- The dollar index over 20 bars: up, down, flat or unknown.
    vix_signal VARCHAR, -- fear, normal, calm or unknown.
    vix DOUBLE, -- The VIX's close, in index points.
    inflation_trend VARCHAR, -- rising, falling, stable or unknown.
    cpi_yoy DOUBLE, -- Headline CPI, year on year, in percent.
    pce_yoy DOUBLE, -- Headline PCE prices, year on year, in percent.
    core_cpi_yoy DOUBLE, -- Core CPI, year on year, in percent.
    core_pce_yoy DOUBLE, -- Core PCE prices, year on year, in percent.
    fed_stance_implied VARCHAR, -- What rates imply: hawkish, dovish, neutral or unknown.
    yield_curve_signal VARCHAR, -- inverted, flat, normal or unknown.
    yield_2y DOUBLE, -- 2-year Treasury yield, in percent.
    yield_10y DOUBLE, -- 10-year Treasury yield, in percent.
    yield_spread DOUBLE, -- 10-year less 2-year yield, in percentage points.
    asia_sentiment VARCHAR, -- Tokyo and Hong Kong: bullish, bearish, neutral or unavailable.
    europe_sentiment VARCHAR, -- Frankfurt and London: bullish, bearish, neutral or unavailable.
    gap_bias VARCHAR, -- What the two regions suggest for the open: gap_up, gap_down, flat, uncertain or unknown.
    relevance VARCHAR, -- How much the two regions count at as_of: high, medium, low or none.
    session_context VARCHAR, -- New York at as_of: pre_market, regular, after_hours or closed.
    risk_note VARCHAR, -- A caution about trading in that session.
    news_sentiment VARCHAR, -- bullish, bearish, neutral or mixed; unknown before news was collected.
    news_score DOUBLE, -- Mean score of the last 7 days' stories, weighted by age, -1 to 1.
    headline_count INTEGER, -- Number of stories in the last 7 days; NULL before news was collected.
    key_themes VARCHAR[], -- The themes that hold the most weight in the news.
    major_concerns VARCHAR[], -- The themes whose stories are bearish on balance.
    stale_inputs VARCHAR[], -- Inputs 14 days old or more, which is normal for a monthly series.
    overdue_inputs VARCHAR[], -- Inputs whose next value should have come: a sign of a broken feed.
    is_estimated BOOLEAN, -- Whether an input in use has an estimated release time.
    macro_headwinds VARCHAR[], -- Sentences on what weighs on the market, with their evidence.
    macro_tailwinds VARCHAR[], -- Sentences on what helps the market, with their evidence.
    reasoning VARCHAR[] -- Sentences on how the verdict came about.
);

CREATE TABLE macro_inputs ( -- One row per US trading date and input: what the macro snapshot saw.
    date DATE NOT NULL, -- NYSE trading day.
    input VARCHAR NOT NULL, -- FRED series id, or symbol.
    value DOUBLE, -- Newest value or close, in the input's own unit.
    observation_date DATE, -- The day or month that the value measures.
    released_at TIMESTAMPTZ, -- When that observation first came out.
    age_days INTEGER, -- Calendar days since then.
    freshness VARCHAR, -- fresh, recent, stale, or missing once too old to use.
    weight DOUBLE, -- What its vote is multiplied by, 0 to 1.
    is_stale BOOLEAN, -- Whether it is 14 days old or more.
    is_overdue BOOLEAN, -- Whether its next value should have come.
    is_estimated BOOLEAN -- Whether released_at is an estimate.
);

CREATE TABLE wild_cards ( -- One row per US trading date and flag. Flags never change a label.
    date DATE NOT NULL, -- NYSE trading day.
    kind VARCHAR NOT NULL, -- fed, social_media, geopolitical, liquidity, currency or event.
    evidence VARCHAR NOT NULL -- What raised the flag.
);
