import polars as pl
import pytest

from support.bars import market, sessions
from support.homes import configure, day, run

# A bank holiday in London, and a trading day in New York.
LAST = day("2024-05-06")
UNIVERSE = """ticker,sector,start_date,end_date
SPY,ETF,,
PLAIN,Energy,,
HOLES,Energy,,
GONE,Energy,,
YOUNG,,,
REBORN,,,
REBORN2,,,
NOBARS,,,
VOD.L,Telecoms,,
LEFT,Energy,2022-06-01,2022-10-31
LEFT,Energy,2022-09-01,2022-12-30
LEFT,Energy,2023-06-01,2023-12-29
"""
OWN_STRATEGY = """
import polars as pl
from regimes.core import Opinion

def rule():
    return Opinion(pl.lit("neutral"), pl.lit(0.5), {"mine_range": pl.col("high") / pl.col("low")})
"""


@pytest.fixture(scope="session")
def awkward_home(tmp_path_factory):
    """Holes, a delisting, reused symbols, changing members, a market on holiday and a strategy of the user's."""
    home = tmp_path_factory.mktemp("awkward") / "home"
    days, date, ticker = sessions(700, LAST), pl.col("date"), pl.col("ticker")
    bars = market("SPY", "PLAIN", "HOLES", "GONE", "YOUNG", "REBORN", "REBORN2", "LEFT", bars=700, last=LAST).remove(
        ((ticker == "HOLES") & (date.is_between(days[300], days[320]) | (date >= days[-2])))
        | ((ticker == "GONE") & (date > days[-30]))
        | ((ticker == "YOUNG") & (date < days[-40]))
        | ((ticker == "REBORN") & date.is_between(days[150], days[500]))
        | ((ticker == "REBORN2") & date.is_between(days[150], days[-21]))
    )
    london = market("VOD.L", bars=400, last=LAST, exchange="XLON", seed=1)
    configure(home, '[own_strategies.mine]\nfunction = "mine.py:rule"\nweight = 0.1\nwarmup = 1')
    (home / "mine.py").write_text(OWN_STRATEGY)
    (home / "universe.csv").write_text(UNIVERSE)
    run(home, pl.concat([bars, london]), universe=home / "universe.csv", as_of=LAST, allow_partial=True)
    return home
