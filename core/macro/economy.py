"""What the economic series say: inflation, the Fed's implied stance, and the yield curve."""

import polars as pl

from regimes.core.macro.history import OBSERVED, VALUE, DatedBy
from regimes.core.macro.inputs import AS_OF, IS_USABLE, Series, usable
from regimes.core.macro.labels import FedStance, InflationTrend, YieldCurve, banded, first_match, rounded
from regimes.core.macro.settings import CORE_CPI, CORE_PCE, CPI, FED_FUNDS, PCE, YIELD_2Y, YIELD_10Y, Economy

_PRICE_INDICES = {"cpi": CPI, "pce": PCE, "core_cpi": CORE_CPI, "core_pce": CORE_PCE}
_MONTHS_IN_YEAR = 12
_NEWEST = pl.when(IS_USABLE).then(OBSERVED)


def economy_labels(series: dict[str, Series], views: dict[str, pl.DataFrame], limits: Economy) -> pl.DataFrame:
    inflation = [
        usable(_with_inflation(series[name], views[name], limits.inflation_months), prefix, "yoy", "change")
        for prefix, name in _PRICE_INDICES.items()
    ]
    yields = [usable(views[YIELD_2Y], "short"), usable(views[YIELD_10Y], "long")]
    figures = pl.concat([views[CPI].select(AS_OF), *inflation, *yields], how="horizontal").with_columns(
        short_change=_change(series[YIELD_2Y], views[YIELD_2Y], 1, limits.rate_change_days),
        funds_change=_change(series[FED_FUNDS], views[FED_FUNDS], limits.fed_funds_values, limits.rate_change_days),
    )
    figures = _with_spread(figures, series[YIELD_2Y], series[YIELD_10Y]).with_columns(
        yield_2y="short_value",
        yield_10y="long_value",
        inflation_change=pl.mean_horizontal("cpi_change", "pce_change"),
        inflation_weight=pl.max_horizontal(_if_trending("cpi", "weight"), _if_trending("pce", "weight")),
        inflation_age=pl.min_horizontal(_if_trending("cpi", "age"), _if_trending("pce", "age")),
        rate_change=pl.col("short_change") + pl.col("funds_change").fill_null(0),
    )
    spread = pl.col("yield_spread")
    return figures.drop("as_of").with_columns(
        inflation_trend=banded(pl.col("inflation_change"), limits.inflation_band, InflationTrend),
        fed_stance_implied=banded(pl.col("rate_change"), limits.fed_band, FedStance),
        yield_curve_signal=first_match(
            (spread < limits.inverted_below, YieldCurve.INVERTED),
            (spread < limits.flat_below, YieldCurve.FLAT),
            (spread.is_not_null(), YieldCurve.NORMAL),
            otherwise=YieldCurve.UNKNOWN,
        ),
    )


def _if_trending(index: str, column: str) -> pl.Expr:
    return pl.when(pl.col(f"{index}_change").is_not_null()).then(f"{index}_{column}")


def _looking_back(questions: pl.DataFrame, steps: int, unit: str) -> pl.DataFrame:
    """Each question repeated for its own observation date and those before; `back` counts the steps."""
    back = pl.int_range(steps, eager=True).to_frame("back")
    earlier = (
        OBSERVED - pl.duration(days="back") if unit == "d" else OBSERVED.dt.offset_by(pl.format(f"-{{}}{unit}", "back"))
    )
    return questions.drop_nulls().join(back, how="cross").with_columns(earlier)


def _with_inflation(series: Series, view: pl.DataFrame, months: int) -> pl.DataFrame:
    """Add `yoy`, in percent, and its `change`. Both are worked out once per release, from that one view."""
    view = view.with_columns(changed_at=series.last_change(view))
    releases = view.select(OBSERVED, as_of="changed_at").unique()
    back = pl.col("back")
    levels = series.look_up(_looking_back(releases, months + 2 * _MONTHS_IN_YEAR, "mo"))
    bases = levels.select(AS_OF, back - _MONTHS_IN_YEAR, base=VALUE, base_dated_by="dated_by")
    # An old vintage and today's value of a month that the vintages lack may have different base years.
    is_mixed = pl.col("dated_by").eq(DatedBy.VINTAGE.value) & pl.col("base_dated_by").eq(DatedBy.SCHEDULE.value)
    rate = (VALUE / pl.col("base") - 1) * 100
    rates = (
        levels.join(bases, on=["as_of", "back"])
        .filter(pl.col("base") > 0, ~is_mixed)
        .sort(back)
        .group_by(changed_at=AS_OF)
        .agg(
            yoy=rounded(rate.first()),
            change=pl.when(back.first() < months).then(rate.first() - rate.filter(back >= months).first()),
        )
    )
    return view.join(rates, on="changed_at", how="left", maintain_order="left")


def _change(series: Series, view: pl.DataFrame, values: int, days: int) -> pl.Series:
    """The change over `days` rows in the median of the last `values`, both ends as revised by the later."""

    def median_up_to(newest: pl.Expr) -> pl.Series:
        # Twice as many calendar days leave room for a source that skips weekends.
        known = series.look_up(_looking_back(view.select(AS_OF, newest), 2 * values - 1, "d"))
        medians = (
            known.sort("back")
            .group_by(AS_OF)
            .agg(pl.when(pl.len() >= values).then(VALUE.head(values).median()).alias("median"))
        )
        return view.join(medians, on="as_of", how="left", maintain_order="left")["median"]

    return median_up_to(_NEWEST) - median_up_to(_NEWEST.shift(days))


def _with_spread(figures: pl.DataFrame, short: Series, long: Series) -> pl.DataFrame:
    """Add 10Y - 2Y for the newest day that both have reached, so that a stalled leg bends no curve."""
    has_both = pl.col("short_date").is_not_null() & pl.col("long_date").is_not_null()
    figures = figures.with_columns(
        curve_date=pl.when(has_both).then(pl.min_horizontal("short_date", "long_date")),
        curve_weight=pl.min_horizontal("short_weight", "long_weight"),
    )
    questions = figures.select(AS_OF, observation_date="curve_date")
    legs = long.look_up(questions).join(short.look_up(questions), on="as_of", suffix="_short")
    spreads = legs.select(AS_OF, yield_spread=rounded(VALUE - pl.col("value_short")))
    return figures.join(spreads, on="as_of", how="left", maintain_order="left")
