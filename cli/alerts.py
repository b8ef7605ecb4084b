"""`regimes alerts`."""

from typing import Annotated

import typer

from regimes.cli.answers import print_page, show
from regimes.cli.options import DateOption, Format, FormatOption, HomeOption
from regimes.cli.output import err, out
from regimes.core.alerts import digest_lines
from regimes.core.errors import BadInputError, RegimesError
from regimes.tasks.home import Home
from regimes.tasks.publish.alerts import send_sample
from regimes.tasks.publish.alerts.digest import alert_records
from regimes.tasks.queries.alerts import alerts_on
from regimes.tasks.queries.published import read_published
from regimes.tasks.settings import load_settings


def alerts(
    home: HomeOption = None,
    date: DateOption = None,
    test: Annotated[bool, typer.Option("--test", help="Send a sample to each address.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """What a day's digest holds under your alert settings. Only --test sends anything."""
    if test:
        _test(Home.locate(home))
        return
    with read_published(home) as published:
        found = alerts_on(published, date)
    print_page(found.findings, err)
    lines = digest_lines(found.alerts) or [f"No alerts for {found.day}."]
    show(form, alert_records(found.alerts), lines, csv=found.rows)


def _test(home: Home) -> None:
    if not (outcomes := send_sample(home, load_settings(home).alerts)):
        raise BadInputError(f"there is nowhere to send to: set urls or webhook under [alerts] in {home.settings_file}")
    for name in (name for name, failure in outcomes.items() if not failure):
        out.print(f"Sent a sample to {name}.")
    if failures := list(filter(None, outcomes.values())):
        raise RegimesError("; ".join(failures))
