"""The exposure rule on SPY, beside holding it always and holding it above its 200-day average.

    python -m benchmarks.exposure SPY_FILE [--to DATE]

SPY_FILE is a Parquet file with SPY's bars. Each rule trades at the next close, and cash earns nothing.
"""

import argparse
import datetime as dt
from pathlib import Path

import polars as pl

from benchmarks.risk_cases import read_bars
from regimes.core.evidence.accounts import exposure_record
from regimes.core.risk.exposure import ExposureSettings, market_exposure
from regimes.core.symbols import SPY

COST = 0.001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("spy", type=Path)
    parser.add_argument("--to", type=dt.date.fromisoformat, default=dt.date.max)
    given = parser.parse_args()

    spy = read_bars(given.spy).filter(pl.col("date") <= given.to, ticker=SPY)
    spy = spy.with_columns(market_exposure(spy, ExposureSettings())["market_exposure"])
    with pl.Config(tbl_cols=-1, tbl_width_chars=160):
        print(exposure_record(spy, COST))


if __name__ == "__main__":
    main()
