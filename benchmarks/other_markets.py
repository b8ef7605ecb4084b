"""Judges the shipped risk forecast on the currencies, coins, foreign stocks and bond funds that its fit never met.

    python -m benchmarks.other_markets KINDS VIX_FILE

KINDS has the folders `currencies`, `coins`, `foreign_stocks` and `bond_funds`, each with a CSV for every series, as
`regimes run --prices` takes them. The ECB's eurofxref-hist.zip may lie among them. docs/evidence.md names the sources.
"""

import argparse
import re
import zipfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.risk_cases import cases_of, numbered, read_vix, terms_of
from regimes.core.risk.fitted import MODEL
from regimes.core.risk.terms import HORIZON
from regimes.tasks.intake.request import read_files
from regimes.tasks.settings.request import RunRequest
from regimes.tasks.sources.interface import Dataset, Wanted

KINDS = ("currencies", "coins", "foreign_stocks", "bond_funds")
PEGGED = ("HKD=X", "EURCHF=X", "ECBCHF=X", "USDT-USD", "USDC-USD", "BIL")
_COPY = re.compile(r"^(?:W|ST|WST|E|WE|WB)?(BTC|ETH|TRX|DOT)[B1]?-USD$")
_PAIR = re.compile(r"^(?:EUR|ECB|GBP(?=JPY))?([A-Z]{3})(?:USD)?=X$")


def family(ticker: str) -> str:
    """Wrapped copies of a coin are one, and so are all the pairs of a currency."""
    return found[1] if (found := _COPY.match(ticker) or _PAIR.match(ticker)) else ticker


def is_held_out(ticker: str) -> bool:
    """Fixed before any result was seen. Changing it would put series that shaped the terms among the judged."""
    return family(ticker) in map(family, PEGGED) or zlib.crc32(family(ticker).encode()) % 2 == 0


def read_kind(folder: Path, *, held_out: bool) -> pl.DataFrame:
    with TemporaryDirectory() as scratch:
        files = read_files(RunRequest(prices=sorted(folder.glob("*.csv"))), Path(scratch))
        bars = files.deliver(Dataset.PRICES, [Wanted(name) for name in files.contents(Dataset.PRICES)]).rows
    for path in folder.glob("*.zip"):
        wide = pl.read_csv(zipfile.Path(path, "eurofxref-hist.csv").read_bytes(), infer_schema=False)
        rates = wide.unpivot(index="Date").select(
            ticker=pl.format("ECB{}=X", "variable"),
            date=pl.col("Date").str.to_date(),
            close=pl.col("value").cast(pl.Float64, strict=False),
        )
        bars = pl.concat([bars, rates.drop_nulls()], how="diagonal")
    wanted = [ticker for ticker in bars["ticker"].unique() if is_held_out(ticker) == held_out]
    bars = bars.filter(pl.col("ticker").is_in(wanted)).unique(["ticker", "date"], keep="last", maintain_order=True)
    return numbered(bars.with_columns(pl.col("open", "high", "low").fill_null(pl.col("close"))))


def scores(cases: pl.DataFrame) -> str:
    daily = MODEL.daily_volatility(terms_of(cases))
    ratios = {"ewma": pl.col("realised") / pl.col("ewma"), "forecast": pl.col("realised") / pl.Series(daily**2)}
    losses = cases.select("ticker", **{name: ratio - ratio.log() - 1 for name, ratio in ratios.items()})
    is_better = losses.group_by("ticker").mean().select(pl.col("forecast") < pl.col("ewma")).to_series()
    breaches = (
        (1 - cases[f"change_{bars}"].exp().to_numpy() > MODEL.value_at_risk(daily, bars)).mean()
        for bars in (1, HORIZON)
    )
    means = (f"{losses[name].mean():.3f}" for name in ratios)
    return " | ".join([str(len(is_better)), *means, f"{is_better.mean():.0%}", *(f"{x:.1%}" for x in breaches)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", type=Path)
    parser.add_argument("vix", type=Path)
    given = parser.parse_args()

    vix = read_vix(given.vix)
    print("Kind | Series | QLIKE: EWMA | forecast | Better on | Breaches: var_1d | var_21d")
    for kind in KINDS:
        cases = cases_of(read_kind(given.kinds / kind, held_out=True), vix, every=1)
        print(kind, scores(cases), sep=" | ")
        for (ticker,), own in cases.filter(pl.col("ticker").is_in(PEGGED)).group_by("ticker", maintain_order=True):
            print(f"  {ticker}", scores(own), sep=" | ")


if __name__ == "__main__":
    main()
