"""`regimes scan`."""

from regimes.cli.options import DateOption, Format, FormatOption, HomeOption
from regimes.cli.output import print_rows
from regimes.tasks.home import Home
from regimes.tasks.warehouse.published import open_published, published_date


def scan(home: HomeOption = None, date: DateOption = None, form: FormatOption = Format.TABLE) -> None:
    """Rank the universe on a day."""
    with open_published(Home.locate(home)) as db:
        rows = db.frame(
            "SELECT ticker, regime, rsi, rsi_signal, direction, conviction, is_stale FROM regime_snapshots "
            "WHERE date = $day ORDER BY conviction DESC NULLS LAST, ticker",
            day=date or published_date(db),
        )
    print_rows(rows, form, decimals=2)
