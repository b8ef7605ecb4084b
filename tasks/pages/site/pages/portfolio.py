"""Portfolio: where the risk of the stored book comes from."""

from dataclasses import asdict
from typing import Any

import polars as pl

from regimes.core.portfolio.tables import Status
from regimes.tasks.pages.site.tables import Form, Heading, marked
from regimes.tasks.pages.site.visit import Visit
from regimes.tasks.queries.portfolio import Portfolio, stored_portfolio
from regimes.tasks.queries.verdict.tickers import known_tickers

_TABLE = "portfolio_snapshots"
_COLUMNS = (
    "value", "weight", "risk_share", "regime", "previous_regime", "return_1d", "return_1m", "volatility_forecast",
    "fall_odds", "beta", "status",
)  # fmt: skip
_SHARES = {
    "weight": Heading("Weight", "Share of the book's value. A short's is negative.", Form.PERCENT),
    "risk_share": Heading("Share of risk", "Part of the book's variance. A hedge's is negative.", Form.PERCENT),
}
_STRESS = {
    "episode": Heading("Fall", "From the S&P 500's highest close to its lowest."),
    "book_return": Heading("This book", "Its measured part, bought at the top and held to the bottom.", Form.CHANGE),
    "measured_share": Heading("Measured", "Share of the book that this describes.", Form.PERCENT),
    "spy_return": Heading("SPY", "SPY over the same days.", Form.CHANGE),
    "estimated_weight": Heading("Estimated", "Share of that part with no prices from then, by beta.", Form.PERCENT),
}


def contents(visit: Visit) -> dict[str, Any]:
    book, run = visit.ask(stored_portfolio, visit.day), visit.published.run
    file = visit.published.current_settings.portfolio.file
    about = {"book": book, "file": file, "failure": run.failures.get("portfolio")}
    if book is None:
        return about
    is_newest = file and book.totals.date == run.as_of
    return about | {
        "notes": [note for note in run.notes if is_newest and file and note.startswith(f"In {file.name},")],
        "holdings": holdings(visit, book, *_COLUMNS),
        "by_regime": visit.table(book.by_regime, _TABLE, **_SHARES),
        "by_sector": visit.table(book.by_sector, _TABLE, **_SHARES),
        "stresses": visit.table(pl.DataFrame(list(map(asdict, book.stresses)), list(_STRESS)), **_STRESS),
    }


def holdings(visit: Visit, book: Portfolio, *columns: str) -> dict[str, Any]:
    """Cash, and a symbol that the home does not know, have no page to link to."""
    value = Heading("Value", f"Shares times the close, in {book.totals.currency}.", Form.COUNT)
    table = visit.table(book.holdings.select("ticker", *columns), _TABLE, value=value, **_SHARES)
    status, is_known = pl.col("status"), pl.col("ticker").is_in(visit.ask(known_tickers)["ticker"].implode())
    marks = book.holdings.select(
        "price_date",
        "doubt",
        "doubt_date",
        is_unlinked=~is_known | (status == Status.UNKNOWN.value),
        is_stale=status == Status.STALE.value,
        is_trading=status != Status.NOT_TRADING.value,
    )
    return marked(table, marks)
