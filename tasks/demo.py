"""Writes the simulated market as the files that a user would bring."""

from pathlib import Path

from regimes.core.demo_market import END, simulate_market
from regimes.tasks.settings.request import RunRequest


def write_demo_inputs(folder: Path) -> RunRequest:
    market = simulate_market()
    prices, series, universe = folder / "prices.parquet", folder / "series.csv", folder / "universe.csv"
    market.bars.write_parquet(prices)
    market.series.write_csv(series)
    market.universe.write_csv(universe)
    return RunRequest(prices=(prices,), macro=(series,), universe=universe, offline=True, as_of=END, is_simulated=True)
