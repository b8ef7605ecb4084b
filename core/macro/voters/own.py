"""A voter that a home declares in its settings: a series or a symbol, and the levels at which it votes."""

import math
from typing import Annotated, Literal, Self

import polars as pl
from pydantic import AfterValidator, Field, model_validator

from regimes.core.columns import Unit, label, number
from regimes.core.errors import BadInputError
from regimes.core.macro.known import Known, VoterInput
from regimes.core.macro.labels import fixed, percent, signed
from regimes.core.macro.releases import ReleaseRule
from regimes.core.macro.voter import Reading, Reason, Voter, points
from regimes.core.prose import many
from regimes.core.section import Section, Share
from regimes.core.symbols import normalise_symbol
from regimes.core.vocabulary import Label, first_match, rounded

_Name = Annotated[str, Field(pattern=r"^[\w^=.&-]{1,40}$")]
# A weekly series has a value within this many days of any day.
_NEAREST_DAYS = 7


class OwnSignal(Label):
    RISK_ON = "risk_on"
    RISK_OFF = "risk_off"
    NEUTRAL = "neutral"
    UNKNOWN = "unknown"


class OwnVoter(Section):
    """A voter of your own. It adds NAME_signal and NAME_value to `macro_snapshots`."""

    series: Annotated[_Name, AfterValidator(str.upper)] | None = None
    """A FRED series, or one from your files. Give this or `symbol`."""
    symbol: Annotated[_Name, AfterValidator(normalise_symbol)] | None = None
    """A symbol, whose bar counts from its own close."""
    lag_days: Annotated[int, Field(ge=0, le=60)] | None = None
    """Business days from a daily or weekly series' date to its release. A monthly one needs `[macro.releases]`."""
    fetch: bool = True
    """Whether to ask the provider for the series. Turn it off for one that only your files have."""
    measure: Literal["level", "change", "return"] = "level"
    """What the limits apply to: the newest value, its difference from an earlier one, or that as a fraction."""
    over: Annotated[int, Field(ge=1, le=1000)] = 20
    """How much earlier: bars for a symbol, months for a monthly series, and weekdays for any other."""
    risk_on_below: float | None = None
    """It votes for risk when the measure is below this."""
    risk_off_above: float | None = None
    """It votes against risk when the measure is above this."""
    risk_on_above: float | None = None
    """It votes for risk when the measure is above this."""
    risk_off_below: float | None = None
    """It votes against risk when the measure is below this."""
    weight: Share
    """Its share of the score. The built-in voters share what is left, in their own proportions."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.series is None) == (self.symbol is None):
            raise ValueError("give either series or symbol")
        if self.symbol and self.lag_days is not None:
            raise ValueError("lag_days is for a series: a symbol's bar counts from its close")
        below, above = (self.risk_on_below, self.risk_off_below), (self.risk_off_above, self.risk_on_above)
        if below == above == (None, None):
            raise ValueError("give a limit: risk_on_below, risk_off_above, risk_on_above or risk_off_below")
        lower, upper = ([limit for limit in side if limit is not None] for side in (below, above))
        if len(lower) > 1 or len(upper) > 1 or max(lower, default=-math.inf) > min(upper, default=math.inf):
            raise ValueError("the limits overlap: give at most one _below and one _above, the _below no higher")
        return self

    @property
    def input(self) -> str:
        return self.series or self.symbol or ""

    def voter(self, name: str, rule: ReleaseRule | None) -> Voter:
        """`rule` is that of its series."""
        steps = "bar" if rule is None else "month" if rule.is_monthly else "weekday"
        span = "" if self.measure == "level" else f" over {many(self.over, steps)}"
        signal = label(f"{name}_signal", OwnSignal, f"Your voter {name}, from {name}_value")
        unit = Unit.FRACTION if self.measure == "return" else Unit.OWN
        value = number(f"{name}_value", unit, f"The {self.measure} of {self.input}{span}")
        vote = points(signal, {OwnSignal.RISK_ON: 1, OwnSignal.NEUTRAL: 0, OwnSignal.RISK_OFF: -1})
        title = name.replace("_", " ")

        def read(known: Known) -> Reading:
            source, now, then = self._from_market(known) if rule is None else self._from_series(known, name, rule)
            figure = {"level": now, "change": now - then, "return": pl.when(then > 0).then(now / then - 1)}
            measured = rounded(figure[self.measure])
            shown = {"level": fixed, "change": signed, "return": percent}[self.measure](pl.col(value.name))
            template = f"{title.capitalize()} {{}}: {self.input} is {{}}{span} ({{}})"
            sentence = pl.format(template, signal.name, shown, source.day)
            return Reading({signal: self._signal(measured), value: measured}, source.weight, [Reason(sentence, vote)])

        return Voter(
            name,
            "",
            weight=self.weight,
            title=title,
            symbols=(self.input,) if rule is None else (),
            series={} if rule is None else {self.input: rule},
            columns=(signal, value),
            read=read,
            vote=lambda _: vote,
        )

    def _from_market(self, known: Known) -> tuple[VoterInput, pl.Expr, pl.Expr]:
        market, price = known.markets[self.input], pl.col("adj_close" if self.measure == "return" else "close")
        return market, market.figure(price), market.figure(price.shift(self.over))

    def _from_series(self, known: Known, name: str, rule: ReleaseRule) -> tuple[VoterInput, pl.Expr, pl.Expr]:
        series = known.series[self.input]
        days = known.facts.observations.filter(series_id=self.input)["observation_date"].unique()
        if not rule.is_monthly and len(days) > 2 and (days.dt.day() == 1).all():
            raise BadInputError(
                f"macro.own_voters.{name}: {self.input} is dated by month, so a daily rule would use each value before "
                f'it came out. In place of lag_days, give [macro.releases.{self.input}] frequency = "monthly"'
            )
        if rule.is_monthly:
            day, reach = series.day.dt.offset_by(f"-{self.over}mo"), 1
        else:
            day, reach = series.day.dt.add_business_days(-self.over, roll="backward"), _NEAREST_DAYS
        return series, series.value, series.value_on(day, within_days=reach)

    def _signal(self, figure: pl.Expr) -> pl.Expr:
        def beyond(below: float | None, above: float | None) -> pl.Expr:
            return (figure < pl.lit(below, pl.Float64)) | (figure > pl.lit(above, pl.Float64))

        return first_match(
            (beyond(self.risk_on_below, self.risk_on_above), OwnSignal.RISK_ON),
            (beyond(self.risk_off_below, self.risk_off_above), OwnSignal.RISK_OFF),
            (figure.is_not_null(), OwnSignal.NEUTRAL),
            otherwise=OwnSignal.UNKNOWN,
        )
