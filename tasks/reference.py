"""The reference files that ship with the package."""

from functools import cache
from importlib.resources import files

import polars as pl

from regimes.core.news.lexicon import Lexicon
from regimes.core.news.wild_cards import MEETINGS
from regimes.core.schemas import UNIVERSE


@cache
def load_lexicon() -> Lexicon:
    phrases = _shipped("phrases.csv", pl.Schema({"role": pl.String, "weight": pl.Float64, "pattern": pl.String}))
    themes = _shipped("themes.csv", pl.Schema({"theme": pl.String, "pattern": pl.String}))
    return Lexicon(phrases.select("pattern", "role", "weight").rows(), themes.select("pattern", "theme").rows())


def load_fed_meetings() -> pl.DataFrame:
    return _shipped("fed_meetings.csv", MEETINGS)


def load_starter_universe() -> pl.DataFrame:
    listed = _shipped("starter_universe.csv", pl.Schema(dict.fromkeys(("ticker", "name", "sector"), pl.String)))
    return pl.concat([UNIVERSE.to_frame(), listed], how="diagonal")


def _shipped(name: str, schema: pl.Schema) -> pl.DataFrame:
    return pl.read_csv(files("regimes.data").joinpath(name).read_bytes(), schema=schema, comment_prefix="#")
