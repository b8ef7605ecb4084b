"""Sets each stored risk forecast beside what the next 21 bars did. Tallies add up, so tickers can come in batches."""

import polars as pl

from regimes.core.risk.fitted import TRACK_RECORD
from regimes.core.risk.fitted_earnings import FITTED_YEARS
from regimes.core.risk.terms import HORIZON, LOWEST_VOLATILITY, YEAR
from regimes.core.vocabulary import Label

RIVALS = ("trailing", "ewma")
# The variance a bar that the forecast tried to foresee. It LOOKS AHEAD.
REALISED = (pl.col("adj_close").log().diff() ** 2).rolling_mean(HORIZON).shift(-HORIZON)
_LOWEST_VARIANCE = LOWEST_VOLATILITY**2 / YEAR
_KEYS = ("year", "tickers", "odds_from", "odds_to", "report")
_FIRST_FITTED = TRACK_RECORD.fitted_years[0]
_YEAR, _CASES = pl.col("year"), pl.col("cases")
_BREACHES = ["var_1d_exceeded", "var_21d_exceeded"]


class Report(Label):
    """Where a case stands among its ticker's reports of earnings. The first that fits counts."""

    JUST_CAME = "just_came"
    WITHIN_A_DAY = "within_a_day"
    WITHIN_A_MONTH = "within_a_month"
    FURTHER_OFF = "further_off"


def last_fitted(*, has_earnings: bool) -> int:
    """What the dates of earnings add was fitted on later years than the rest."""
    return (FITTED_YEARS if has_earnings else TRACK_RECORD.fitted_years)[1]


def what_followed(bars: pl.DataFrame) -> pl.DataFrame:
    """For each of some numbered bars, in logs: what the next 21 did, and two plain forecasts of their variance.

    `holds_split` is whether any of those 21 `is_split`.
    """
    price = pl.col("adj_close").log()
    change = price.diff()
    columns = {
        "last_date": pl.col("date").shift(-HORIZON),
        "holds_split": pl.col("is_split").cum_sum().shift(-HORIZON) > pl.col("is_split").cum_sum(),
        "realised": REALISED.clip(_LOWEST_VARIANCE),
        "change_1": change.shift(-1),
        f"change_{HORIZON}": price.shift(-HORIZON) - price,
        "lowest": price.rolling_min(HORIZON).shift(-HORIZON) - price,
        "trailing": change.rolling_var(60).clip(_LOWEST_VARIANCE),
        "ewma": (change**2).ewm_mean(alpha=0.06).clip(_LOWEST_VARIANCE),
    }
    return bars.select("ticker", "date", **{name: column.over("history") for name, column in columns.items()})


def tally(cases: pl.DataFrame, fall: float) -> pl.DataFrame:
    """`cases` have `what_followed`, their stored columns, and `forecast` as a bar's variance."""
    odds, fell = pl.col("fall_odds"), pl.col("lowest") <= pl.lit(-fall).log1p()
    ratios = {name: pl.col("realised") / pl.col(name) for name in ("forecast", *RIVALS)}
    ratios["undated"] = ratios["forecast"] * (1 + pl.col("earnings_effect")) ** 2
    days = pl.col("days_to_earnings")
    tests = (pl.col("last_earnings_date") == pl.col("date"), days <= 1, days <= 30, days > 30)
    report = pl.coalesce(pl.when(test).then(pl.lit(name.value)) for test, name in zip(tests, Report, strict=True))
    kind = (
        pl.when(pl.col("forecast_basis").str.contains("young"))
        .then(pl.lit("young"))
        .when(pl.col("is_liquid").ne_missing(True))
        .then(pl.lit("illiquid"))
        .otherwise(pl.lit("liquid"))
    )
    bands = TRACK_RECORD.bands
    band = pl.sum_horizontal(odds >= one.lowest for one in bands[1:])
    ends = {"odds_from": [one.lowest for one in bands], "odds_to": [one.highest for one in bands]}
    return (
        cases.drop_nulls(["realised", "forecast", *RIVALS])
        .with_columns(
            year=pl.col("date").dt.year(),
            tickers=kind,
            report=pl.when(pl.col("earnings_effect").is_not_null()).then(report),
            **{
                name: band.replace_strict(dict(enumerate(edges)), return_dtype=pl.Float64)
                for name, edges in ends.items()
            },
        )
        .group_by(_KEYS)
        .agg(
            cases=pl.len().cast(pl.Int64),
            **{f"{name}_loss": (ratio - ratio.log() - 1).sum() for name, ratio in ratios.items()},
            mean_odds=odds.sum(),
            came_true=fell.sum(),
            brier=((odds - fell) ** 2).sum(),
            var_1d_exceeded=(pl.col("change_1") < (-pl.col("var_1d")).log1p()).sum(),
            var_21d_exceeded=(pl.col(f"change_{HORIZON}") < (-pl.col("var_21d")).log1p()).sum(),
        )
    )


def losses(tallies: pl.DataFrame) -> pl.DataFrame:
    """The mean QLIKE loss of the forecast and its rivals, by period and kind of ticker."""
    return _means(_in_periods(tallies), ["years", "is_fitted", "tickers"], [f"{n}_loss" for n in ("forecast", *RIVALS)])


def calibration(tallies: pl.DataFrame) -> pl.DataFrame:
    """How often each band of `fall_odds` came true, by period."""
    return _means(
        _in_periods(tallies), ["years", "is_fitted", "odds_from", "odds_to"], ["mean_odds", "came_true", "brier"]
    )


def breaches(tallies: pl.DataFrame) -> pl.DataFrame:
    """The share of cases in which each value at risk was exceeded, by year."""
    return _means(_in_periods(tallies), ["year", "is_fitted"], _BREACHES)


def near_reports(tallies: pl.DataFrame) -> pl.DataFrame:
    """For tickers with dates, by period and `Report`: the loss with the dates and without, and the breaches."""
    dated = _in_periods(tallies).drop_nulls("report").cast({"report": Report.dtype()})
    means = _means(dated, ["years", "is_fitted", "report"], ["forecast_loss", "undated_loss", *_BREACHES])
    return means.cast({"report": pl.String})


def fitted_until(tallies: pl.DataFrame) -> int:
    return last_fitted(has_earnings=(tallies.drop_nulls("report")["year"] <= FITTED_YEARS[1]).any())


def _in_periods(tallies: pl.DataFrame) -> pl.DataFrame:
    """Before, during and after the years that the coefficients were fitted on."""
    period = (_YEAR >= _FIRST_FITTED).cast(pl.Int8) + (fitted_until(tallies) < _YEAR)
    first, last = _YEAR.min().over(period), _YEAR.max().over(period)
    years = pl.when(first < last).then(pl.format("{}-{}", first, last)).otherwise(first.cast(pl.String))
    return tallies.with_columns(is_fitted=period == 1, years=years)


def _means(tallies: pl.DataFrame, by: list[str], figures: list[str]) -> pl.DataFrame:
    return tallies.group_by(by).agg(_CASES.sum(), (pl.sum(*figures) / _CASES.sum()).round(6)).sort(by)
