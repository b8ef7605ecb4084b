"""Price figures, the risk forecast and the exposure rule, written plainly with pandas. No code is the product's."""

from itertools import compress

import numpy as np
import pandas as pd


def adjusted(bars):
    frame = bars.to_pandas().set_index("date")
    factor = frame.get("adj_close", frame.close) / frame.close
    return frame, *(frame[name] * factor for name in ("open", "high", "low", "close"))


def price_figures(bars):
    given, _, high, low, close = adjusted(bars)
    lengths = {"1d": 1, "1m": 21, "3m": 63, "6m": 126, "12m": 252}
    f = pd.DataFrame({f"return_{name}": close / close.shift(n) - 1 for name, n in lengths.items()})
    f["from_high"] = close / close.rolling(252).max() - 1
    traded = given.close * given.volume
    ticker = given.ticker.iloc[0] if "ticker" in given else ""
    # Alone, an index is at home in its own currency, while a pair in yen has no rate to dollars.
    money = traded * np.nan if ticker == "JPY=X" else given.volume if "-USD" in ticker else traded
    f["dollar_volume"] = money.rolling(63).median()
    million = 1e8 if ticker == "^N225" else 1e6  # of dollars, in yen
    f["is_liquid"] = (f.dollar_volume.round() >= million).astype(float).where(f.dollar_volume.notna())

    true_range = (np.maximum(high, close.shift()) - np.minimum(low, close.shift())) / close
    recent, usual = true_range.rolling(10).mean(), true_range.rolling(252, min_periods=60).mean()
    stopped = (recent < 0.01) & (usual > 0.01) & (recent < usual / 5)
    in_trust = (recent < 0.0025) & (traded.rolling(63).mean() > 4 * traded.rolling(63).median())
    has_ranges = (given.high > given.low).iloc[1:].rolling(252, min_periods=60).max().reindex(f.index) == 1
    f["is_pinned"] = (stopped | in_trust).astype(float).where(has_ranges)
    return f.iloc[60:]


def terms(day, c, volume, vix):
    r = c.diff()
    floor = pd.Series(np.select([volume > 0, r == 0], [0.002, 0.025], 0.01), c.index).rolling(60).mean()

    def mean(values, n):
        return values.iloc[1:].rolling(n, min_periods=min(n, 60) if n < 252 else n).mean().reindex(c.index)

    def vol(variance):
        return np.log(252 * variance.clip(lower=0) + floor**2) / 2

    def spread(n):
        over = max(n, 63)
        return vol(mean(np.sqrt(day), n) ** 2 / mean(day > 0, over).clip(lower=1 / over))

    level, usual = vol(mean(r**2, 252)).fillna(vol(mean(r**2, 63))), spread(252).fillna(spread(63))
    lulls = {f"range{n}": spread(n) - usual for n in (5, 21, 63)}
    lulls |= {f"close{n}": vol(mean(r**2, n)) - level for n in (21, 63)}
    lulls |= {name: vol(mean(day, 21).shift(n)) - usual for name, n in (("quarter_ago", 42), ("year_ago", 231))}
    t = pd.DataFrame(lulls).clip(lower=-1.5).assign(constant=1.0, level=level, ranges=usual - level)
    t["return21"] = (c.diff(21) / (np.exp(vol(mean(r**2, 63))) * np.sqrt(21 / 252))).clip(-3, 3)
    t["return252"] = (c.diff(252) / np.exp(level)).clip(-3, 3)
    for name, n in (("vix", 63), ("vix_year", 252)):
        t[name] = np.nan if vix is None else np.log(vix / vix.rolling(n).mean())
    uneven = np.log(volume.rolling(60).mean() / np.sqrt(volume).rolling(60).mean() ** 2)
    steady = (2 - 4 * uneven).clip(0, 1).where(t.return252.notna(), 0).where(volume.rolling(60).max() > 0, 1)
    return t.assign(calm=steady * np.interp(level, np.log([0.1, 0.25]), [1, 0]))


def day_variance(opening, high, low, c):
    session = ((high - low) ** 2 / 2 - (2 * np.log(2) - 1) * (c - opening) ** 2).clip(lower=0)
    return (opening - c.shift()) ** 2 + session


def usual_bar(bars):
    given, *prices = adjusted(bars)
    t = terms(day_variance(*map(np.log, prices)), np.log(prices[-1]), given.volume, None).iloc[-1]
    return np.exp(t.level + t.ranges) / np.sqrt(252)


def risk_figures(bars, vix, model, days_a_year=252):
    """`model` gives only its fitted numbers."""
    given, *prices = adjusted(bars)
    opening, high, low, c = map(np.log, prices)
    vix = None if vix is None else vix.to_pandas().set_index("date").close
    closes_only = ((given.high > given.low) & (given.open != given.close)).rolling(60).sum() < 30
    volume = given.volume.astype(float).fillna(0)
    t = terms(day_variance(opening, high, low, c), c, volume, vix)
    t[closes_only] = terms(c.diff() ** 2, c, volume, vix)

    lacks = zip(t.return252.isna(), closes_only, t.vix_year.isna(), strict=True)
    names = ["_".join(compress(("young", "closes", "no_vix"), row)) for row in lacks]
    f = pd.DataFrame({"forecast_basis": [name or "full" for name in names]}, index=t.index)
    every, added = (
        pd.DataFrame(table).T.reindex(f.forecast_basis, columns=t.columns).fillna(0).set_index(t.index)
        for table in (model.coefficients, model.calm_coefficients)
    )
    weights = every + added.mul(t.calm, axis=0)
    daily = np.exp((weights * t).sum(axis=1)) / np.sqrt(252)
    f["volatility_forecast"] = daily * np.sqrt(days_a_year)
    f["var_1d"] = 1 - np.exp(-model.loss_multiples[1] * daily)
    f["var_21d"] = 1 - np.exp(-model.loss_multiples[21] * daily * np.sqrt(21))
    depths, shares = zip(*model.fall_shares.items(), strict=True)
    f["fall_odds"] = np.interp(-np.log(0.9) / (daily * np.sqrt(21)), depths, shares, right=0)
    return f.iloc[60:]


def exposure(close):
    trend = sum((close / close.shift(n) > 1).astype(int) for n in (63, 126, 252)) / 3
    v = np.sqrt(sum((close.pct_change() ** 2).ewm(halflife=n).mean() for n in (5, 20, 60)) / 3)
    calm = (v.rolling(2520, min_periods=1).median() / v).clip(upper=1) ** 2
    f = pd.DataFrame({"exposure_trend": trend, "exposure_calm": calm, "exposure_target": (trend + calm) / 2})[252:]
    held = [f.exposure_target.iloc[0]]
    for target in f.exposure_target.iloc[1:]:
        held.append(target if abs(target - held[-1]) > 0.15 or target in (0, 1) else held[-1])
    return f.assign(market_exposure=held).reindex(close.index)
