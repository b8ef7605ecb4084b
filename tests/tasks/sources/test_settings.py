import subprocess
import sys
from importlib.resources import files

import polars as pl
import pytest
from pydantic import ValidationError

from regimes.core.symbols import normalise_symbol
from regimes.tasks.sources.fred import FredSettings


@pytest.mark.parametrize(
    "fields",
    [
        {"extra_series": ["DGS 10"]},
        {"extra_series": ["DGS10&units=pch"]},
        {"extra_series": [""]},
        {"base_url": ""},
        {"base_url": "localhost:8000"},
        {"base_url": "http://localhost?to="},
        {"base_url": "http://user:secret@localhost"},
        {"timeout_seconds": 0},
        {"throttle_seconds": -1},
        {"retries": 100},
    ],
)
def test_nonsense_is_refused(fields):
    with pytest.raises(ValidationError):
        FredSettings(**fields)


def test_the_settings_import_no_client():
    code = "import sys, regimes.tasks.settings; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"yfinance", "curl_cffi", "pandas"} & set(loaded)


def test_the_starter_universe_covers_every_sector_in_yahoos_spelling():
    starter = pl.read_csv((files("regimes.data") / "starter_universe.csv").read_bytes())
    tickers = starter["ticker"].to_list()
    assert tickers == list(dict.fromkeys(map(normalise_symbol, tickers)))
    assert starter.drop_nulls().height == starter.height
    funds = {"SPY", "QQQ", *(f"XL{sector}" for sector in (*"BCEFIKPUVY", "RE"))}
    assert set(starter.filter(sector="ETF")["ticker"]) == funds
    assert starter.filter(pl.col("sector") != "ETF")["sector"].n_unique() == 11
