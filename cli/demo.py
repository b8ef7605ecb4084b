"""`regimes demo`."""

import os
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from regimes.cli.macro import macro
from regimes.cli.options import DirectOption
from regimes.cli.output import out
from regimes.cli.run import run_and_report
from regimes.cli.scan import scan
from regimes.tasks.home import Home
from regimes.tasks.settings.request import RunRequest

_NEXT = (
    "status",
    "scan dips --date 2024-12-31",
    "explain SIM-TEC1",
    "macro --date 2022-04-14",
    "report",
    'sql "SELECT regime, count(*) FROM regime_snapshots GROUP BY regime"',
)


def demo(
    home: Annotated[Path, typer.Option("--home", metavar="DIR", help="Where to put it.")] = Path("regimes-demo"),
    direct: DirectOption = False,
) -> None:
    """Run the real pipeline on a simulated market, with no network or key."""
    out.print("This market is simulated: every price and series is made up, SPY and the VIX included.", style="bold")
    with TemporaryDirectory(prefix="regimes-") as folder:
        run_and_report(Home.locate(home), _write_inputs(Path(folder)), direct=direct)
    out.print()
    macro(home=home)
    out.print()
    scan(home=home, limit=12)
    # Under `uv run`, the bare command is not on the user's path.
    program = f"{os.path.relpath(os.environ['UV'])} run regimes" if "UV" in os.environ else "regimes"
    out.print("\nWhat to type next", style="bold")
    for command in _NEXT:
        out.print(f"  {program} {command} --home {shlex.quote(str(home))}")
    out.print(f"  {program} run    # real prices from Yahoo and FRED, in a home of their own")
    out.print("\nOr see it all in your browser", style="bold")
    out.print(f"  {program} dashboard --home {shlex.quote(str(home))}")


def _write_inputs(folder: Path) -> RunRequest:
    """The simulated market, as the files that a user would bring."""
    from regimes.core.demo_market import END, simulate_market

    market = simulate_market()
    prices, series, universe = folder / "prices.parquet", folder / "series.csv", folder / "universe.csv"
    market.bars.write_parquet(prices)
    market.series.write_csv(series)
    market.universe.write_csv(universe)
    market.earnings.write_csv(earnings := folder / "earnings.csv")
    return RunRequest(
        prices=(prices,),
        macro=(series,),
        earnings=(earnings,),
        universe=universe,
        offline=True,
        as_of=END,
        is_simulated=True,
    )
