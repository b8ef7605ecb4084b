"""`regimes study`."""

import datetime as dt
from typing import Annotated

import polars as pl
import typer

from regimes.cli.answers import Page, show
from regimes.cli.options import Format, FormatOption, HomeOption, WhereOption, date_option
from regimes.core.evidence.studies import ODDS_BARS
from regimes.core.verdict.similar_wording import OUTCOME_NAMES, STARTS
from regimes.tasks.api.documents import study_document
from regimes.tasks.pages.headings import Form, Heading, TitledTable
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.study.question import study as ask
from regimes.tasks.queries.study.result import Study, value_in_words

_HEADINGS = {
    "rows": Heading("Rows", "", Form.COUNT),
    "episodes": Heading("Episodes", "", Form.COUNT),
    "mean": Heading("Mean", ""),
    "usual": Heading("Usual", ""),
    "difference": Heading("Difference", ""),
    "difference_low": Heading("From", ""),
    "difference_high": Heading("To", ""),
    "verdict": Heading("Verdict", ""),
}
# An end of an interval keeps its sign however small it is, since the verdict turns on that.
_SIGNS = {"mean": "z", "usual": "z", "difference": "+z", "difference_low": "+", "difference_high": "+"}


def study(
    screen: Annotated[str | None, typer.Argument(metavar="SCREEN", help="One from `regimes scan --list`.")] = None,
    home: HomeOption = None,
    where: WhereOption = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A result for each of its values, or each fifth of a number.")
    ] = None,
    start: Annotated[dt.date | None, date_option("--from", "The first day.")] = None,
    end: Annotated[dt.date | None, date_option("--to", "The last day. Nothing after it is read.")] = None,
    tradable: Annotated[
        bool | None, typer.Option("--tradable/--no-tradable", help="Only tickers that were liquid and not pinned.")
    ] = None,
    odds: Annotated[bool, typer.Option("--odds", help="Print only the odds of each later regime.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """What followed days like these? The return, volatility and lowest close, beside the usual."""
    with read_published(home) as published:
        result = ask(published, screen, where=where or (), by=by, start=start, end=end, tradable=tradable)
    title, cautions = f"{result.verdict()}\nStudied: {result.title()}", result.cautions()
    if odds:
        document = {name: value for name, value in study_document(result).items() if name != "outcomes"}
        show(form, document, _odds(result), title=title, findings=cautions, csv=result.odds)
    else:
        page = [*_outcomes(result), *_odds(result)] if result.matches else []
        show(form, study_document(result), page, title=title, findings=cautions, csv=result.outcomes)


def _values(result: Study, rows: pl.DataFrame) -> pl.Series:
    return pl.Series("value", [value_in_words(value) for value in rows[result.by or "rows"]], pl.String)


def _outcomes(result: Study) -> Page:
    rows, decimals = result.outcomes, result.decimals()
    is_usual = (pl.col("difference") == 0) & pl.col("p_value").is_null()
    rows = rows.with_columns(verdict=pl.when(is_usual).then(pl.lit("all days")).otherwise("verdict"))
    names = rows["outcome"].replace(OUTCOME_NAMES)
    rows = rows.select(*_HEADINGS)
    for name, sign in _SIGNS.items():
        cells = pl.Series(name, ["" if each is None else f"{each:{sign}.{decimals}%}" for each in rows[name]])
        rows = rows.with_columns(cells.str.pad_start(max(map(len, [*cells, _HEADINGS[name].title]))))
    if result.by:
        rows = rows.insert_column(0, _values(result, result.outcomes))
        headings = _HEADINGS | {"value": Heading(result.by, "")}
        for name in OUTCOME_NAMES.values():
            yield TitledTable(name.capitalize(), rows.filter(names == name), headings)
    else:
        yield TitledTable("What followed", rows.insert_column(0, names), _HEADINGS)
    together = ", wide enough to hold for all the values at once" if result.by else ""
    yield (
        f"\n{STARTS}\nUsual is the same tickers on all days.\n"
        f"From and To are the difference's {100 * result.confidence:g}% interval{together}."
    )


def _odds(result: Study) -> Page:
    if result.odds.is_empty():
        return
    cells = [f"{odds:4.0%} {f'({usual:.0%})':>5}" for odds, usual in result.odds.select("odds", "usual").rows()]
    rows = result.odds.select("bars", "later_regime", cell=pl.Series(cells), value=_values(result, result.odds))
    headings = {name: Heading(name, "") for name in rows["later_regime"].unique()}
    if not result.by:
        table = rows.pivot("later_regime", index="bars", values="cell")
        yield TitledTable("The odds of each regime so many bars on (and the usual odds)", table, headings)
        return
    for bars in ODDS_BARS:
        table = rows.filter(bars=bars).pivot("later_regime", index="value", values="cell")
        title = f"The odds of each regime {bars} bars on (and the usual odds)"
        yield TitledTable(title, table, headings | {"value": Heading(result.by, "")})
