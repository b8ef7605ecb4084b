"""The dashboard's pages, saved as one HTML file that opens offline."""

import base64
import datetime as dt
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.symbols import normalise_symbol
from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.home.summary import listed
from regimes.tasks.pages.paths import check_page_path
from regimes.tasks.pages.site.pages import PAGES, ticker
from regimes.tasks.pages.site.render import assets, modules, render_document, render_page
from regimes.tasks.pages.site.visit import Visit
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.verdict.tickers import known_tickers
from regimes.tasks.settings import Settings

_CHARTS_WITHOUT_A_LIST = 4


def write_report(
    home: Home, settings: Settings, now: dt.datetime, output: Path | None = None, tickers: Sequence[str] = ()
) -> Path:
    """`tickers` get charts in place of the watch list. Returns the file's path."""
    path = output or home.root / "report.html"
    with read_published(home, now) as published:
        published.current_settings = settings
        check_page_path(path, "the report")
        document = _document(Visit(published, is_saved=True), tickers)
    with replacing(path) as draft:
        draft.write_text(document, encoding="utf-8")
    return path


def _document(visit: Visit, asked: Sequence[str]) -> str:
    charted, remark = _charted(visit, asked)
    pages = {
        f"/{path}": (page.title, render_page(visit, page.template, page.contents(visit)))
        for path, page in PAGES.items()
    }
    bars = visit.published.current_settings.report.chart_bars
    for name in charted:
        pages[f"/ticker/{name}"] = name, render_page(visit, "ticker", ticker.contents(visit, name, bars))
    pages["/ticker"] = "Ticker", render_page(visit, "brief", ticker.briefs(visit))
    # The scripts import one another by name, so each needs an address even here.
    imports = {
        name: f"data:text/javascript;base64,{base64.b64encode(assets()[name].read_bytes()).decode()}"
        for name in modules()
    }
    texts = {name: assets()[name].read_text(encoding="utf-8") for name in assets() if name not in imports}
    return render_document("saved", visit, pages=pages, charted=charted, remark=remark, imports=imports, texts=texts)


def _charted(visit: Visit, asked: Sequence[str]) -> tuple[list[str], str]:
    """The tickers that get charts, and a remark on those that do not."""
    settings = visit.published.current_settings
    priced = visit.ask(known_tickers).filter(pl.col("bars") > 0)["ticker"].to_list()
    wanted = list(dict.fromkeys(map(normalise_symbol, asked or settings.fetch.watch_list)))
    found, absent = [name for name in wanted if name in priced], [name for name in wanted if name not in priced]
    if asked and absent:
        hint = "".join(f"; did you mean {name}?" for name in get_close_matches(absent[0], priced, 1))
        raise BadInputError(f"--ticker {absent[0]}: this home has no prices for it{hint}")
    if asked:
        return found, ""
    if not wanted:
        return visit.board.rows["ticker"].head(_CHARTS_WITHOUT_A_LIST).to_list(), ""
    limit = settings.report.max_charts
    remarks = (("No prices for", absent), ("Left out by report.max_charts:", found[limit:]))
    return found[:limit], " ".join(f"{opening} {listed(names)}." for opening, names in remarks if names)
