"""The dashboard's pages, or one backtest's, saved as one HTML file that opens offline."""

import base64
import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from regimes.core.errors import BadInputError
from regimes.core.prose import listed
from regimes.core.symbols import normalise_symbol
from regimes.tasks.home import Home
from regimes.tasks.home.atomic import replacing
from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import MENU, PAGES, backtests, ticker
from regimes.tasks.pages.site.render import assets, modules, render_document, render_page
from regimes.tasks.queries.backtest.result import Backtest
from regimes.tasks.queries.privacy import hide_holdings
from regimes.tasks.queries.published import Published, read_published
from regimes.tasks.queries.verdict.tickers import find_ticker, known_tickers
from regimes.tasks.settings import Settings

_CHARTS_WITHOUT_A_LIST = 4


def write_report(
    home: Home,
    settings: Settings,
    now: dt.datetime,
    output: Path | None = None,
    tickers: Sequence[str] = (),
    *,
    holdings: bool | None = None,
) -> Path:
    """`tickers` get charts in place of the watch list. `holdings` defaults to the nightly report's setting."""
    holdings = settings.report.holdings if holdings is None else holdings
    path = output or home.root / "report.html"
    with read_published(home, now) as published:
        published.current_settings = settings
        check_page_path(path, "the report")
        if not holdings:
            hide_holdings(published)
        document = _document(PageContext(published, is_saved=True), tickers, () if holdings else ("portfolio",))
    with replacing(path, is_private=holdings) as draft:
        draft.write_text(document, encoding="utf-8")
    return path


def write_backtest(published: Published, result: Backtest, path: Path) -> None:
    """Its own cautions stand in for the banners, which can name a holding."""
    context = PageContext(published, is_saved=True)
    pages = {"/": ("Backtest", render_page(context, "backtest", backtests.shown(context, result)))}
    with replacing(path) as draft:
        draft.write_text(_with_assets(None, link=context.link, menu={}, pages=pages), encoding="utf-8")


def check_page_path(path: Path, page: str) -> None:
    # This also keeps a slip of the hand from replacing the warehouse or the settings.
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BadInputError(f"{path}: {page} needs a file name that ends in .html")
    if not path.parent.is_dir():
        raise BadInputError(f"{path}: the folder {path.parent} does not exist")


def _document(context: PageContext, asked: Sequence[str], left_out: Sequence[str]) -> str:
    charted, remark = _charted(context, asked)
    pages = {
        f"/{path}": (page.title, render_page(context, page.template, page.contents(context)))
        for path, page in PAGES.items()
        if path not in left_out
    }
    bars = context.published.current_settings.report.chart_bars
    for name in charted:
        own = replace(context, ticker=name)
        pages[f"/ticker/{name}"] = name, render_page(own, "ticker", ticker.contents(own, name, bars))
    pages["/ticker"] = "Ticker", render_page(context, "brief", ticker.briefs(context))
    menu = {path: page for path, page in MENU.items() if path not in left_out}
    return _with_assets(context, menu=menu, pages=pages, charted=charted, remark=remark)


def _with_assets(context: PageContext | None, **contents: Any) -> str:
    # The scripts import one another by name, so each needs an address even here.
    imports = {
        name: f"data:text/javascript;base64,{base64.b64encode(assets()[name].read_bytes()).decode()}"
        for name in modules()
    }
    texts = {name: assets()[name].read_text(encoding="utf-8") for name in assets() if name not in imports}
    return render_document("saved", context, imports=imports, texts=texts, **contents)


def _charted(context: PageContext, asked: Sequence[str]) -> tuple[list[str], str]:
    """The tickers that get charts, and a remark on those that do not."""
    settings = context.published.current_settings
    priced = context.ask(known_tickers).filter(pl.col("bars") > 0)["ticker"].to_list()
    wanted = list(dict.fromkeys(map(normalise_symbol, asked or settings.fetch.watch_list)))
    found, absent = [name for name in wanted if name in priced], [name for name in wanted if name not in priced]
    if asked and absent:
        known = find_ticker(context.published, absent[0]).ticker
        raise BadInputError(f"--ticker {known}: this home has no prices for it")
    if asked:
        return found, ""
    if not wanted:
        return context.scan.rows["ticker"].head(_CHARTS_WITHOUT_A_LIST).to_list(), ""
    limit = settings.report.max_charts
    remarks = (("No prices for", absent), ("Left out by report.max_charts:", found[limit:]))
    return found[:limit], " ".join(f"{opening} {listed(names)}." for opening, names in remarks if names)
