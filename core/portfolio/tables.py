"""A broker's positions as they are read, and the tables that are made from them."""

import polars as pl

from regimes.core.columns import Column, Table, Unit, label, number
from regimes.core.earnings import dates, moves
from regimes.core.vocabulary import Doubt, Label, MarketRegime


class AssetKind(Label):
    SECURITY = "security"
    CASH = "cash"
    DERIVATIVE = "derivative"


class HoldingStatus(Label):
    MEASURED = "measured"
    CASH = "cash"
    STALE = "stale"
    UNKNOWN = "unknown"
    NOT_TRADING = "not_trading"
    TOO_YOUNG = "too_young"
    OTHER_CURRENCY = "other_currency"


# A stale holding is measured as of its last bar.
IS_MEASURED = pl.col("status").is_in([HoldingStatus.MEASURED.value, HoldingStatus.STALE.value])
IS_CASH = pl.col("status") == HoldingStatus.CASH.value
IS_LEFT_OUT = ~IS_MEASURED & ~IS_CASH

# `currency` is the position's own, and `value_currency` that of `value`: `$` for any dollar. Null is not stated.
POSITIONS = pl.Schema(
    {
        "ticker": pl.String(),
        "kind": pl.String(),
        "shares": pl.Float64(),
        "value": pl.Float64(),
        "is_value_given": pl.Boolean(),  # and not worked out from the shares
        "price": pl.Float64(),  # with any multiplier
        "currency": pl.String(),
        "value_currency": pl.String(),
        "country": pl.String(),
        "cost": pl.Float64(),
        "is_cost_total": pl.Boolean(),
        "cost_heading": pl.String(),  # only of a column whose name leaves open whether it is a total
        "cost_currency": pl.String(),
        "stop": pl.Float64(),
        "stop_percent": pl.Float64(),
        "stop_currency": pl.String(),
    }
)
# A holding's cost and stops, for one of the newest bar's shares. `side` is 1, or -1 for a short.
LEVELS = pl.Schema(
    {
        "ticker": pl.String(),
        "side": pl.Float64(),
        "cost": pl.Float64(),
        "stop": pl.Float64(),
        "further_stops": pl.List(pl.Float64),
        "unsure_split": pl.Date(),
        "is_stop_unsure": pl.Boolean(),
    }
)

_DATE = Column("date", pl.Date, "The run's date", is_required=True)
_IN_MONEY = "in the book's currency"
_NOT_BEFORE = "NULL in books that were stored before holdings were converted."
PORTFOLIO_SNAPSHOTS = Table(
    "portfolio_snapshots",
    "One row per run's date and holding, in the file that the setting portfolio.file named that night.",
    (
        _DATE,
        Column("ticker", pl.String, "The symbol, or the file's own words for what has none", is_required=True),
        label(
            "status",
            HoldingStatus,
            "How the holding counts",
            note="Only measured and stale ones, and cash, count in the book's risk.",
            is_tracked=False,
        ),
        number("shares", Unit.COUNT, "Shares held", note="Negative for a short. NULL if the file gives only a value."),
        number("close", Unit.CURRENCY, "The close of price_date, for one of the newest bar's shares"),
        Column("price_date", pl.Date, "Date of the bar behind its figures"),
        number("value", Unit.OWN, f"Shares times close, or else the file's own value, {_IN_MONEY}"),
        number("weight", Unit.FRACTION, "Value over the book's", note="NULL if the value is not known."),
        number(
            "risk_share",
            Unit.FRACTION,
            "Its part of the book's variance",
            note="They add up to 1. A hedge's is negative. It includes currency_risk_share.",
        ),
        Column("sector", pl.String, "Sector, as the universe gives it"),
        label("regime", MarketRegime, "The holding's regime", is_tracked=False),
        label("previous_regime", MarketRegime, "The regime before, if it changed in the last 5 bars", is_tracked=False),
        Column("regime_changed_on", pl.Date, "Date of that change"),
        number("return_1d", Unit.FRACTION, "The ticker's own 1-bar return"),
        number("return_1m", Unit.FRACTION, "The ticker's own 21-bar return"),
        number("volatility_forecast", Unit.FRACTION, "The ticker's forecast, as in regime_snapshots"),
        number("forecast_change", Unit.FRACTION, "Change in that forecast over 5 bars"),
        number("fall_odds", Unit.ZERO_TO_ONE, "The ticker's odds of a fall, which a short gains from"),
        number("beta", Unit.MULTIPLE, "The ticker's beta to the book's benchmark, without its currency's"),
        *(column for column in (*dates.COLUMNS, moves.COLUMN) if column.name != "last_earnings_date"),
        label("doubt", Doubt, "Why the ticker's figures may be wrong", note="NULL if not in doubt.", is_tracked=False),
        Column("doubt_date", pl.Date, "Date of the bar in doubt"),
        number("cost", Unit.CURRENCY, "The mean cost of a share", note="NULL unless the file gives it for every lot."),
        number(
            "gain",
            Unit.FRACTION,
            "Gain from cost to close, without dividends or the currency's move",
            note="A short gains from a fall.",
        ),
        number("gain_value", Unit.OWN, f"That gain on all its shares, {_IN_MONEY} at the day's rate"),
        number("stop", Unit.CURRENCY, "The file's stop", note="Of several lots' stops, the one that is reached first."),
        number("to_stop", Unit.FRACTION, "Distance to the stop over the close", note="Negative once it is past."),
        Column("further_stops", pl.List(pl.Float64), "The other lots' stops, in the order that they are reached"),
        Column(
            "unsure_split",
            pl.Date,
            "Date of a split that the cost or the stop may be from before",
            note="The gain or to_stop is then NULL.",
        ),
        Column("currency", pl.String, "The currency that it is held in", note=_NOT_BEFORE),
        Column("quoted_in", pl.String, "The unit of close, cost and stop: that currency, or hundredths such as GBp"),
        number("rate", Unit.OWN, f"What 1 of that currency was {_IN_MONEY}", note="NULL if no rate was known."),
        Column("rate_date", pl.Date, "The rate's own date", note="NULL for the book's own currency."),
        Column("is_rate_stale", pl.Boolean, "Whether newer rates should have come by then"),
        number("currency_risk_share", Unit.FRACTION, "The part of risk_share that comes from the rate"),
    ),
)
PORTFOLIO_TOTALS = Table(
    "portfolio_totals",
    "One row per run's date: the book in portfolio_snapshots as a whole.",
    (
        _DATE,
        Column("currency", pl.String, "The book's currency"),
        number(
            "value", Unit.OWN, f"What the weights are shares of, {_IN_MONEY}", note="Cash counts, and shorts subtract."
        ),
        number("volatility", Unit.FRACTION, "Annualised volatility expected of measured_value over the next 21 bars"),
        number("var_1d", Unit.FRACTION, "Value at risk: the 1-bar loss of measured_value exceeded one time in 20"),
        number("var_21d", Unit.FRACTION, "Value at risk: the 21-bar loss of measured_value exceeded one time in 20"),
        number(
            "beta",
            Unit.MULTIPLE,
            "The beta of measured_value to benchmark, with its currencies'",
            note="NULL if a measured holding has none.",
        ),
        Column("unmeasured", pl.Int32, "Holdings that the risk figures leave out", Unit.COUNT),
        number("unmeasured_weight", Unit.FRACTION, "Their weight, long and short added, where it is known"),
        number("measured_value", Unit.OWN, f"The value without them, {_IN_MONEY}", note="Cash counts."),
        number("measured_share", Unit.FRACTION, "The measured holdings and cash over all known values, shorts added"),
        Column("benchmark", pl.String, "The symbol that the betas are to"),
    ),
)
