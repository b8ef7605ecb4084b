"""Price figures, the risk forecast and the exposure rule, written plainly with pandas. No code is the product's."""

from itertools import compress

import numpy as np
import pandas as pd

# An earlier, independent fit of the same terms, which gave the reference forecasts in the tests.
TRIAL_COEFFICIENTS = {
    "constant": 0.005, "range5": 0.159, "range21": -0.034, "range63": 0.125, "range252": 0.269, "close63": 0.395,
    "quarter_ago": 0.051, "year_ago": 0.038, "return21": -0.032, "return252": 0.003, "vix": 0.439, "vix_year": 0.193,
}  # fmt: skip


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


def vol(variance):
    return np.log(np.sqrt(252 * variance.clip(lower=0)).clip(lower=0.01))


def terms(day, c, vix):
    t = pd.DataFrame({"range252": vol(np.sqrt(day).rolling(252).mean() ** 2)})
    for n, least in ((21, 21), (63, 60), (252, 252)):
        t[f"close{n}"] = vol((c.diff() ** 2).rolling(n, min_periods=least).mean())
    moving = (day > 0).rolling(60).mean().where(t.range252.isna()).replace(0, np.nan).fillna(1)
    for n, least in ((5, 5), (21, 21), (63, 60)):
        t[f"range{n}"] = vol((np.sqrt(day).rolling(n, min_periods=least).mean() / moving) ** 2)
    t["quarter_ago"] = vol(day.rolling(21).mean()).shift(42) - t.range252
    t["year_ago"] = vol(day.rolling(21).mean()).shift(231) - t.range252
    t["return21"] = (c.diff(21) / (np.exp(t.range63) * np.sqrt(21 / 252))).clip(-3, 3)
    t["return252"] = (c.diff(252) / np.exp(t.range252)).clip(-3, 3)
    for name, n in (("vix", 63), ("vix_year", 252)):
        t[name] = np.nan if vix is None else np.log(vix / vix.rolling(n).mean())
    return t.assign(constant=1.0)


def day_variance(opening, high, low, c):
    session = ((high - low) ** 2 / 2 - (2 * np.log(2) - 1) * (c - opening) ** 2).clip(lower=0)
    return (opening - c.shift()) ** 2 + session


def usual_bar(bars):
    return np.sqrt(day_variance(*map(np.log, adjusted(bars)[1:]))).iloc[-252:].mean()


def idle_and_calm(given, t):
    def yearly(values):
        return values.iloc[1:].rolling(252).mean().reindex(t.index)

    if "ticker" in given and given.ticker.iloc[0].endswith("=X"):
        return 0.0, np.interp(t.close252.fillna(t.close63), np.log([0.15, 0.25]), [1, 0])
    volume, unchanged = given.volume.astype(float).fillna(0), given.close.diff() == 0
    untraded = yearly(unchanged & (given.high == given.low) & (volume == 0))
    opening = given.open / given.close * given.get("adj_close", given.close)
    gap = np.log(opening / given.get("adj_close", given.close).shift()).abs()
    uneven = np.log(volume.rolling(60).mean() / np.sqrt(volume).rolling(60).mean() ** 2).fillna(0)
    calm = np.interp(t.close252, np.log([0.08, 0.12]), [1, 0])
    calm *= np.interp((yearly(gap) / yearly(np.log(given.high / given.low))).fillna(1), [0.3, 0.4], [0, 1])
    calm *= np.interp(yearly(unchanged), [0.1, 0.2], [1, 0]) * np.interp(uneven, [0.25, 0.5], [1, 0])
    return -np.log(1 - untraded.replace(1, 0)), np.nan_to_num(calm)


def risk_figures(bars, vix, model, days_a_year=252):
    """`model` gives only its fitted numbers."""
    given, *prices = adjusted(bars)
    opening, high, low, c = map(np.log, prices)
    vix = None if vix is None else vix.to_pandas().set_index("date").close
    closes_only = ((given.high > given.low) & (given.open != given.close)).rolling(60).sum() < 30
    t = terms(day_variance(opening, high, low, c), c, vix)
    t[closes_only] = terms(c.diff() ** 2, c, vix)

    lacks = zip(t.range252.isna(), closes_only, t.vix_year.isna(), strict=True)
    names = ["_".join(compress(("young", "closes", "no_vix"), row)) for row in lacks]
    f = pd.DataFrame({"forecast_basis": [name or "full" for name in names]}, index=t.index)
    t["idle"], calm = idle_and_calm(given, t)
    ordinary, added = (
        pd.DataFrame(table).T.reindex(f.forecast_basis, columns=t.columns).fillna(0).set_index(t.index)
        for table in (model.coefficients, model.calm_coefficients)
    )
    daily = np.exp(((ordinary + added.mul(calm, axis=0)) * t).sum(axis=1)).clip(lower=0.01) / np.sqrt(252)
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
