"""`regimes size`."""

from pathlib import Path
from typing import Annotated

import typer

from regimes.cli.answers import show
from regimes.cli.options import BookCurrencyOption, DateOption, Format, FormatOption, HomeOption
from regimes.core.money.units import Quoted
from regimes.tasks.api.documents import fields_of, warned_in_sentences
from regimes.tasks.queries.published import read_published
from regimes.tasks.queries.size import Size
from regimes.tasks.queries.size import size as ask


def size(
    ticker: Annotated[str, typer.Argument(metavar="TICKER", help="The symbol, such as AAPL.")],
    account: Annotated[
        float | None, typer.Option(help="The account's value, in --currency. Default: the portfolio's.")
    ] = None,
    risk: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="Percent of the account to lose at the stop. Default: 0.5.")
    ] = None,
    entry: Annotated[
        float | None, typer.Option(metavar="PRICE", help="Where you mean to enter. Default: the close.")
    ] = None,
    stop: Annotated[
        str | None, typer.Option(metavar="PRICE|8%|2atr", help="A price, or a distance from the entry. Default: 2atr.")
    ] = None,
    short: Annotated[bool, typer.Option("--short", help="Sell short, with the stop above.")] = False,
    portfolio: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The book to add it to. Default: the setting portfolio.file.")
    ] = None,
    currency: BookCurrencyOption = None,
    home: HomeOption = None,
    date: DateOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """How many shares risk a chosen part of your account, and what they add to its risk."""
    with read_published(home) as published:
        sized = ask(
            published,
            ticker,
            account=account,
            risk=risk,
            entry=entry,
            stop=stop,
            short=short,
            file=portfolio,
            date=date,
            currency=currency,
        )
    shares = f"{abs(sized.shares):,f}".rstrip("0").rstrip(".")
    at = f"the close of {sized.price_date}"
    if entry is not None:
        at = f"{entry:,g}, which is {entry / sized.close - 1:+z.1%} from {sized.close:,g}, {at}"
    title = f"{sized.ticker}: {shares} shares {'short' if short else 'long'}, at {at}"
    page = (f"{margin:<12}{text}" for margin, text in _lines(sized).items())
    data = fields_of(sized, "findings") | warned_in_sentences(sized.findings)
    show(form, data, page, title=title, findings=sized.findings)


def _lines(sized: Size) -> dict[str, str]:
    away, volume = abs(sized.stop - sized.entry), sized.share_of_volume
    atrs = f" and {away / sized.atr:.1f} times the ATR of {sized.atr:,.4g}" if sized.atr else ""
    unit = "" if sized.quoted_in == sized.currency else f" {sized.quoted_in}"
    money = f" {sized.currency}" if unit else ""
    lines = {
        "Position": f"{abs(sized.value):,.0f} {sized.currency} at {sized.entry:,g}{unit}, "
        f"{abs(sized.weight):.1%} of an account of {sized.account:,.0f} {sized.currency}",
        "Stop": f"{sized.stop:,g}{unit}, which is {away / sized.entry:.1%} away{atrs}",
        "At risk": f"{sized.money_at_risk:,.0f}{money}, or {sized.money_at_risk / sized.account:.2%} of the account, "
        "and more after a gap through the stop",
        "Volume": "not known" if volume is None else f"{_small(volume)} of a usual day's trading",
    }
    if sized.rate_date:
        rate = f"1 {Quoted(sized.quoted_in).currency} is {sized.rate:,.5g} {sized.currency}"
        lines["Rate"] = f"{rate}, as of {sized.rate_date}. The stop does not limit what that may move."
    if sized.earnings:
        lines["Earnings"] = sized.earnings.summary
    if not sized.before:
        return lines | {"Alone": sized.after.risk()}
    share = "" if sized.risk_share is None else f" {sized.ticker} is then {sized.risk_share:.0%} of the risk."
    return lines | {"Book now": sized.before.risk(), "With it": sized.after.risk() + share}


def _small(share: float) -> str:
    return "under 0.01%" if share < 0.0001 else f"{share:.2%}"
