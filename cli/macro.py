"""`regimes macro`."""

from regimes.cli.options import DateOption, Format, FormatOption, HomeOption
from regimes.cli.output import print_rows
from regimes.tasks.home import Home
from regimes.tasks.warehouse.published import open_published, published_date


def macro(home: HomeOption = None, date: DateOption = None, form: FormatOption = Format.TABLE) -> None:
    """The macro verdict on a day."""
    with open_published(Home.locate(home)) as db:
        rows = db.frame(
            "SELECT date, market_regime, confidence, overdue_inputs FROM macro_snapshots "
            "WHERE date <= $day ORDER BY date DESC LIMIT 1",
            day=date or published_date(db),
        )
    print_rows(rows, form, decimals=2)
