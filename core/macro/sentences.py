"""The snapshot in words. Prices appear only as returns, so a later dividend or split rewrites no sentence."""

import polars as pl

from regimes.core.macro.labels import rounded
from regimes.core.macro.settings import MacroSettings
from regimes.core.macro.vote import MEAN, REGIME, SCORE


def with_sentences(days: pl.DataFrame, settings: MacroSettings) -> pl.DataFrame:
    """Add `macro_headwinds`, `macro_tailwinds` and `reasoning`."""
    evidence = _evidence(settings)
    days = days.with_columns(sentence.alias(f"{name}_text") for name, (sentence, _) in evidence.items())
    said = [(pl.col(f"{name}_text"), lean) for name, (_, lean) in evidence.items()]
    overdue = pl.col("overdue_inputs")
    warning = pl.when(overdue.list.len() > 0).then(pl.format("Overdue: {}", overdue.list.join(", ")))
    return days.with_columns(
        macro_headwinds=_listed([pl.when(lean < 0).then(text) for text, lean in said]),
        macro_tailwinds=_listed([pl.when(lean > 0).then(text) for text, lean in said]),
        reasoning=_listed([_verdict(settings), *(text for text, _ in said), _absent_voters(settings), warning]),
    )


def _listed(sentences: list[pl.Expr]) -> pl.Expr:
    return pl.concat_list(sentences).list.drop_nulls()


def _fixed(figure: pl.Expr, decimals: int = 2) -> pl.Expr:
    return rounded(figure).round(decimals).cast(pl.Decimal(38, decimals), strict=False).cast(pl.String)


def _signed(figure: pl.Expr) -> pl.Expr:
    text = _fixed(figure)
    return pl.when(text.str.starts_with("-")).then(text).otherwise("+" + text)


def _percent(column: str) -> pl.Expr:
    return _signed(rounded(pl.col(column)) * 100) + "%"


def _verdict(settings: MacroSettings) -> pl.Expr:
    template = f"Market {{}}: the score is {{}}, and its {settings.verdict.mean_days}-day mean {{}}"
    return pl.format(template, REGIME, _signed(SCORE), _signed(MEAN)).fill_null("No verdict: no input can vote")


def _absent_voters(settings: MacroSettings) -> pl.Expr:
    # News has no vote on a mixed day either, so that proves nothing about its feed.
    voters = [voter for voter, weight in settings.weights.model_dump(exclude={"news"}).items() if weight > 0]
    names = {voter: voter.upper() if voter in ("spy", "qqq", "vix") else voter.replace("_", " ") for voter in voters}
    absent = _listed([pl.when(pl.col(f"{voter}_vote").is_null()).then(pl.lit(name)) for voter, name in names.items()])
    sentence = pl.format("Left out of the vote, for want of data: {}", absent.list.join(", "))
    return pl.when(REGIME.is_not_null(), absent.list.len() > 0).then(sentence)


def _evidence(settings: MacroSettings) -> dict[str, tuple[pl.Expr, pl.Expr]]:
    """Each sentence, null when its input is missing, and a number whose sign says which way it leans."""

    def direction(name: str, prefix: str) -> pl.Expr:
        template = f"{name} {{}}: {{}} over {settings.markets.return_bars} bars ({{}})"
        return pl.format(template, f"{prefix}_direction", _percent(f"{prefix}_move"), f"{prefix}_date")

    def region(name: str) -> tuple[pl.Expr, pl.Expr]:
        label = f"{name}_sentiment"
        sentence = pl.format(
            f"{name.title()} {{}}: {{}} on the day ({{}})", label, _percent(f"{name}_move"), f"{name}_date"
        )
        return sentence, _lean(label, "bullish", "bearish")

    against_mean = pl.format(f", {{}} times its {settings.vix.mean_bars}-bar mean", _fixed(pl.col("vix_ratio")))
    vix = pl.format("VIX {}: {}{} ({})", "vix_signal", _fixed(pl.col("vix")), against_mean.fill_null(""), "vix_date")
    curve = pl.format(
        "Yield curve {}: 10Y-2Y is {} points ({})",
        "yield_curve_signal",
        _signed(pl.col("yield_spread")),
        "curve_date",
    )
    policy, news = pl.col("policy_vote"), pl.col("news_vote")
    pressure = _either(
        policy,
        "Falling inflation with a dovish Fed supports growth stocks",
        "Rising inflation with a hawkish Fed puts pressure on growth stocks",
    )
    return {
        "spy": (direction("SPY", "spy"), pl.col("spy_vote")),
        "qqq": (direction("QQQ", "qqq"), pl.col("qqq_vote")),
        "vix": (vix, pl.col("vix_vote")),
        "dollar": (direction("Dollar", "dxy"), pl.col("dollar_vote")),
        "curve": (curve, pl.col("yield_curve_vote")),
        "inflation": (_inflation(settings), _lean("inflation_trend", "falling", "rising")),
        "fed": (_fed(settings), _lean("fed_stance_implied", "dovish", "hawkish")),
        "policy": (pressure, policy),
        "asia": region("asia"),
        "europe": region("europe"),
        "news": (_either(news, "Headlines lean bullish", "Headlines lean bearish"), news),
    }


def _lean(column: str, tailwind: str, headwind: str) -> pl.Expr:
    return pl.col(column).eq(tailwind).cast(pl.Int8) - pl.col(column).eq(headwind).cast(pl.Int8)


def _either(vote: pl.Expr, in_favour: str, against: str) -> pl.Expr:
    return pl.when(vote > 0).then(pl.lit(in_favour)).when(vote < 0).then(pl.lit(against))


def _inflation(settings: MacroSettings) -> pl.Expr:
    def rate(index: str) -> pl.Expr:
        return pl.format(f"{index.upper()} {{}}%", _fixed(pl.col(f"{index}_yoy")))

    age = pl.col("inflation_age")
    return pl.format(
        f"Inflation {{}}: {{}} on the year, {{}} points in {settings.economy.inflation_months} months ({{}})",
        "inflation_trend",
        pl.concat_str(rate("cpi"), rate("pce"), separator=" and ", ignore_nulls=True),
        _signed(pl.col("inflation_change")),
        pl.format("released {}", pl.col("date") - pl.duration(days=age)),
    )


def _fed(settings: MacroSettings) -> pl.Expr:
    return pl.format(
        f"Fed {{}}: 2-year yield {{}}{{}} points in {settings.economy.rate_change_days} trading days ({{}})",
        "fed_stance_implied",
        _signed(pl.col("short_change")),
        pl.format(" and fed funds {}", _signed(pl.col("funds_change"))).fill_null(""),
        "short_date",
    )
