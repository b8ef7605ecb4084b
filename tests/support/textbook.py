"""The method for one ticker, written plainly with TA-Lib and pandas. It shares no code with the product."""

import numpy as np
import pandas as pd
import talib
from numpy.lib.stride_tricks import sliding_window_view

RULES = {
    "trending_up": (14, 30, 70, ("strong_buy", 0.85), ("weak_sell", 0.6), 0.5, (12, 26, 9), 20, 2.0),
    "trending_down": (14, 30, 70, ("hold", 0.75), ("strong_sell", 0.8), 0.6, (12, 26, 9), 20, 2.0),
    "mean_reverting": (14, 30, 70, ("buy", 0.7), ("sell", 0.7), 0.5, (12, 26, 9), 20, 2.0),
    "volatile": (7, 20, 80, ("weak_buy", 0.6), ("weak_sell", 0.6), 0.4, (8, 17, 9), 10, 2.5),
    "sideways": (21, 35, 65, ("weak_buy", 0.65), ("weak_sell", 0.65), 0.5, (12, 26, 9), 20, 1.5),
}
WEIGHTS = {"trend": 0.25, "mean_reversion": 0.2, "momentum": 0.25, "volatility": 0.15, "stat_arb": 0.15}


def windows(values, length):
    return sliding_window_view(np.r_[np.full(length - 1, np.nan), values], length)


def deviation(values, length, ddof):
    """Each window on its own, and NaN for one of equal values."""
    view = windows(values, length)
    mean = view.mean(axis=1)
    centred = view - mean[:, None]
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / (length - ddof))
    return np.where(spread > 1e-10 * np.abs(mean), spread, np.nan)


def hurst(close):
    lags = np.arange(2, 20)
    logs = [np.log(deviation(close - np.r_[np.full(lag, np.nan), close[:-lag]], 60 - lag, 0)) for lag in lags]
    centred = np.log(lags) - np.log(lags).mean()
    return centred @ np.array(logs) / (centred @ centred)


def band_position(close, length, width):
    spread = deviation(close, length, 0)
    return (close - (windows(close, length).mean(axis=1) - width * spread)) / (2 * width * spread)


def figures(bars, days_a_year=252):
    given = bars["adj_close" if "adj_close" in bars.columns else "close"].to_numpy()
    high, low = (bars[name].to_numpy() * (given / bars["close"].to_numpy()) for name in ("high", "low"))
    close, volume = pd.Series(given), bars["volume"].cast(float).to_numpy()
    returns = close.pct_change()
    short_term = windows(returns, 21).std(axis=1, ddof=1)
    usual = windows(short_term, 63).mean(axis=1)
    ema = {period: talib.EMA(given, period) for period in (8, 21, 55)}
    return pd.DataFrame(
        {
            "close": close,
            "volatility": windows(returns, 60).std(axis=1, ddof=1) * np.sqrt(days_a_year),
            "adx": talib.ADX(high, low, given, 14),
            "hurst": hurst(given),
            "cumulative_return": close / close.shift(59) - 1,
            "recent_return": close / close.shift(20) - 1,
            "rsi_14": talib.RSI(given, 14),
            "ema_fast_gap": ema[8] / ema[21] - 1,
            "ema_slow_gap": ema[21] / ema[55] - 1,
            "z_score": (close - windows(given, 50).mean(axis=1)) / deviation(given, 50, 1),
            "momentum_1m": windows(returns, 21).sum(axis=1),
            "momentum_3m": windows(returns, 63).sum(axis=1),
            "momentum_6m": windows(returns, 126).sum(axis=1),
            "volume_ratio": volume / windows(volume, 21).mean(axis=1),
            "volatility_ratio": short_term / usual,
            "volatility_z": (short_term - usual) / deviation(short_term, 63, 1),
            "volatility_percentile": pd.Series(short_term).round(9).rolling(252).rank(pct=True) * 100,
            "atr_ratio": talib.ATR(high, low, given, 14) / close,
            "skewness": pd.DataFrame(windows(returns, 63)).skew(axis=1, skipna=False),
            "kurtosis": pd.DataFrame(windows(returns, 63)).kurt(axis=1, skipna=False),
        }
    )


def with_regime(f, close):
    trend = np.where(f.cumulative_return > 0, "trending_up", "trending_down")
    f["regime"] = np.select(
        [f.volatility > 0.4, ~f.is_trading, f.adx > 25, f.hurst < 0.5],
        ["volatile", "sideways", trend, "mean_reverting"],
        "sideways",
    )
    labelled = f.regime.where(f.index >= 60)
    f["confirmed_regime"] = labelled.where((labelled == labelled.shift()) & (labelled == labelled.shift(2))).ffill()
    for regime, (period, low, high, below, above, between, macd, length, width) in RULES.items():
        rsi, here = talib.RSI(close, period).round(9), f.regime == regime
        for name, values in {
            "rsi": rsi,
            "rsi_signal": np.select([rsi < low, rsi > high], [below[0], above[0]], "hold"),
            "rsi_confidence": np.select([rsi < low, rsi > high], [below[1], above[1]], between),
            "macd_histogram_pct": (100 * talib.MACD(close, *macd)[2] / close).round(9),
            "band_position": band_position(close, length, width),
        }.items():
            f[name] = np.where(here, values, f.get(name, values))
    up, down, histogram = f.regime == "trending_up", f.regime == "trending_down", f.macd_histogram_pct
    f["macd_signal"] = np.select(
        [up & (histogram > 0), up & (histogram < 0), down & (histogram < 0)], ["buy", "weak_sell", "sell"], "hold"
    )
    f["rsi_action"] = f.rsi_signal.str.replace("strong_", "").str.replace("weak_", "")


def with_strategies(f, close):
    band = pd.Series(band_position(close, 20, 2)).round(9)
    blend = (0.4 * f.momentum_1m + 0.3 * f.momentum_3m + 0.3 * f.momentum_6m).round(9)
    agrees = f.rsi_action == np.where(f.z_score < 0, "buy", "sell")
    strong, busy, reverts = f.adx > 25, f.volume_ratio > 1, f.hurst < 0.4
    rules = {
        "trend": (
            strong & (f.ema_fast_gap > 0) & (f.ema_slow_gap > 0),
            strong & (f.ema_fast_gap < 0) & (f.ema_slow_gap < 0),
            f.adx / 100,
        ),
        "mean_reversion": (
            (f.z_score < -2) & (band < 0.2),
            (f.z_score > 2) & (band > 0.8),
            (f.z_score.abs() / 4).clip(upper=1) * np.where(agrees, 1, 0.5) + 0 * band,
        ),
        "momentum": (busy & (blend > 0.05), busy & (blend < -0.05), blend.abs() * 5),
        "volatility": (
            (f.volatility_ratio < 0.8) & (f.volatility_z < -1),
            (f.volatility_ratio > 1.2) & (f.volatility_z > 1),
            f.volatility_z.abs() / 3,
        ),
        "stat_arb": (
            reverts & (f["skewness"] > 1),
            reverts & (f["skewness"] < -1),
            (0.5 - f.hurst) * 2 + 0 * f["skewness"],
        ),
    }
    votes = total = present = 0
    for name, (bullish, bearish, confidence) in rules.items():
        side, known = bullish.astype(int) - bearish, confidence.notna()
        f[f"{name}_signal"] = side.map({1: "bullish", 0: "neutral", -1: "bearish"}).where(known)
        f[f"{name}_confidence"] = confidence.clip(upper=1).where(side != 0, 0.5).where(known)
        weighted = (WEIGHTS[name] * f[f"{name}_confidence"]).fillna(0)
        votes, total, present = votes + weighted * side, total + weighted, present + WEIGHTS[name] * known
    f["technical_score"], f["technical_confidence"] = (votes / total).round(9), total / present
    f["technical_signal"] = np.select(
        [f.technical_score > 0.2, f.technical_score < -0.2], ["bullish", "bearish"], "neutral"
    )


def is_trading(bars):
    untraded = (bars.high == bars.low) & (bars.volume == 0)
    is_frozen = (untraded & (bars.close.diff() == 0)).rolling(5).sum() == 5
    moved = bars.close / bars.close.where(bars.volume > 0).ffill(limit=5)
    return ~(is_frozen | (untraded & ((moved >= 1.5) | (moved <= 1 / 1.5))))


def snapshots(bars, days_a_year=252):
    with np.errstate(all="ignore"):
        f = figures(bars, days_a_year)
        close = f.pop("close").to_numpy()
        f = f.round(9)
        f["is_trading"] = is_trading(bars.to_pandas())
        with_regime(f, close)
        with_strategies(f, close)
    signals = [name for name in f if name.endswith(("_signal", "_confidence", "_action", "technical_score"))]
    f[signals] = f[signals].where(f.is_trading)
    return f.iloc[60:].reset_index(drop=True)
