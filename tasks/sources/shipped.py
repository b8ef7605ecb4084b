"""The reference files that ship with the package."""

import datetime as dt
from functools import cache
from importlib.resources import files

import polars as pl

from regimes.core.companies import HOLDERS
from regimes.core.macro.known import MEETINGS
from regimes.core.news.lexicon import Lexicon
from regimes.core.schemas import UNIVERSE

_SP500_LISTED_ON = dt.date(2026, 8, 31)
_SP500 = pl.Schema(
    {**{name: UNIVERSE[name] for name in ("ticker", "name", "sector", "start_date")}, "not_before": pl.Date()}
)


@cache
def load_lexicon() -> Lexicon:
    phrases = _shipped("phrases.csv", pl.Schema({"role": pl.String, "weight": pl.Float64, "pattern": pl.String}))
    themes = _shipped("themes.csv", pl.Schema({"theme": pl.String, "pattern": pl.String}))
    return Lexicon(phrases.select("pattern", "role", "weight").rows(), themes.select("pattern", "theme").rows())


def load_fed_meetings() -> pl.DataFrame:
    return _shipped("fed_meetings.csv", MEETINGS)


@cache
def load_release_delays() -> dict[str, dict[dt.date, dt.datetime]]:
    """By series and observation, the New York time of each release that is known to have come late."""
    columns = pl.Schema({"series_ids": pl.String(), "observation_date": pl.Date(), "released_at": pl.Datetime("us")})
    delays: dict[str, dict[dt.date, dt.datetime]] = {}
    for series_ids, observed, released in _shipped("release_delays.csv", columns).rows():
        for series_id in series_ids.split():
            delays.setdefault(series_id, {})[observed] = released
    return delays


def load_starter_universe() -> pl.DataFrame:
    listed = _shipped("starter_universe.csv", pl.Schema(dict.fromkeys(("ticker", "name", "sector"), pl.String)))
    return pl.concat([UNIVERSE.to_frame(), listed], how="diagonal")


def load_sp500() -> pl.DataFrame:
    """The members on the list's own date, each from the day on which it joined."""
    return pl.concat([UNIVERSE.to_frame(), _shipped("sp500.csv", _SP500).drop("not_before")], how="diagonal")


def load_first_days() -> pl.DataFrame:
    """Prices of a `ticker` that end before `not_before` may be those of an earlier holder of the symbol."""
    return _shipped("sp500.csv", _SP500).select("ticker", "not_before")


@cache
def load_companies() -> pl.DataFrame:
    return _shipped("companies.csv", HOLDERS)


@cache
def load_named_companies() -> pl.DataFrame:
    """The starter and S&P lists as `HOLDERS` with a `sector`. The latter has the say."""
    named = pl.concat([load_starter_universe(), load_sp500()]).unique("ticker", keep="last", maintain_order=True)
    present = load_companies().filter(pl.col("not_after").is_null()).unique("ticker", keep="last")
    return (
        named.select("ticker", "name", "sector", listed_on=_SP500_LISTED_ON)
        .join(load_first_days(), on="ticker", how="left", maintain_order="left")
        .join(present.select("ticker", "cik"), on="ticker", how="left", maintain_order="left")
        .match_to_schema({**HOLDERS, "sector": pl.String}, missing_columns="insert")
    )


@cache
def load_sic_codes() -> pl.DataFrame:
    """Each row holds from its `first_code` up to the next row's."""
    return _shipped("sic_codes.csv", pl.Schema({"first_code": pl.Int32, "sector": pl.String, "industry": pl.String}))


def _shipped(name: str, schema: pl.Schema) -> pl.DataFrame:
    return pl.read_csv(files("regimes.data").joinpath(name).read_bytes(), schema=schema, comment_prefix="#")
