"""What other settings would make of the stored inputs. Nothing is written."""

import datetime as dt
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from regimes.core.bars.adjust import adjust
from regimes.core.bars.bad_prints import find_bad_prints
from regimes.core.bars.histories import KEY
from regimes.core.batches import in_batches
from regimes.core.errors import BadInputError
from regimes.core.findings import Finding, Kind, naming
from regimes.core.labels.market import MACRO_COLUMNS
from regimes.core.labels.snapshots import Market, label_bars
from regimes.core.labels.table import warmup_bars
from regimes.core.labels.thresholds import group_thresholds, unknown_groups
from regimes.core.macro.snapshots import compute_macro, macro_table
from regimes.core.macro.vintages import restamp
from regimes.core.macro.vote import absent_from
from regimes.core.preview import changes_a_year, differences, state_shares
from regimes.core.schemas import MARKED_BARS, SOURCE_BARS
from regimes.core.vocabulary import LEADING_LABELS
from regimes.tasks.compute.macro_facts import first_macro_day, stored_facts
from regimes.tasks.compute.own_strategies import blamed_on_own_strategies, load_own_strategies
from regimes.tasks.compute.snapshots import for_batch, read_market
from regimes.tasks.compute.thresholds import members_groups
from regimes.tasks.home.progress import with_progress
from regimes.tasks.queries.freshness import home_findings
from regimes.tasks.queries.published import Published
from regimes.tasks.settings import Settings
from regimes.tasks.settings.overrides import overridden
from regimes.tasks.sources.shipped import load_release_delays
from regimes.tasks.warehouse.database import identifier
from regimes.tasks.warehouse.declarations import snapshot_columns
from regimes.tasks.warehouse.prices import bars_since
from regimes.tasks.warehouse.quarantine import held_bars
from regimes.tasks.warehouse.tickers import subunits

MARKET = "(market)"
_SAMPLE_BARS = 1_000_000


@dataclass(frozen=True)
class Preview:
    """Each frame has the stored value in `now`, and that under the changed settings in `preview`."""

    day: dt.date
    today: pl.DataFrame
    """One row per ticker and label that would differ on `day`. The market's labels have the ticker (market)."""
    shares: pl.DataFrame
    """Of all days, for each state of the main labels."""
    changes_a_year: pl.DataFrame
    tickers: int
    """How many have a row on `day`."""
    sampled: int | None
    """How many tickers the shares and changes rest on, if the universe is too large to label whole."""
    findings: list[Finding]


def preview(published: Published, changes: Mapping[str, Any]) -> Preview:
    """`changes` are by dotted key, as {"regime.adx_threshold": 30}, on top of the settings of the published run."""
    db, settings = published.db, overridden(published.settings, changes)
    for name in ("benchmark", "currency", "exchange"):
        if getattr(settings.market, name) != getattr(published.settings.market, name):
            raise BadInputError(f"market.{name} changes too much for a preview: run with it, and `undo` if need be")
    settings.clock.require_after_close()
    old_macro, new_macro = db.frame("FROM macro_snapshots ORDER BY date"), _macro(published, settings)
    market = replace(read_market(db, settings), macro=new_macro.select(MACRO_COLUMNS.names()).cast(MACRO_COLUMNS))
    groups = members_groups(db, settings)
    market = replace(market, thresholds=group_thresholds(groups, settings.regime))
    labels = [column.name for column in snapshot_columns(db) if column.is_tracked and column.allowed]
    old_today = db.frame(f"SELECT ticker, price_date AS date, is_stale, {_listed(labels)} FROM latest_scan")
    members = published.universe.select("ticker", "exchange", "bars").filter(pl.col("bars") > 0)
    sample = members.gather_every(max(1, math.ceil(members["bars"].sum() / _SAMPLE_BARS)))["ticker"].to_list()

    in_history = f"SELECT ticker, date, {_listed(LEADING_LABELS)} FROM {{}} WHERE ticker IN $sample"
    as_members = "rows SEMI JOIN member_spells AS s ON s.ticker = rows.ticker AND date BETWEEN start_date AND end_date"
    old_days, new_days, new_today = db.frame(in_history.format("member_snapshots"), sample=sample), [], []
    for rows in _labelled(published, settings, market, members, sample):
        new_today.append(rows.join(old_today, on=["ticker", "date"], how="semi"))
        tallied = rows.select("ticker", "date", pl.col(LEADING_LABELS).cast(pl.String))
        new_days.append(db.frame(in_history.format(as_members), rows=tallied, sample=sample))
    if not new_days:
        raise BadInputError("no ticker in the universe has bars yet")

    old_macro, new_macro = (rows.with_columns(ticker=pl.lit(MARKET)) for rows in (old_macro, new_macro))
    columns = macro_table(settings.macro).columns
    macro_labels = [column.name for column in columns if column.is_tracked and column.allowed]
    old_last = old_macro.tail(1).with_columns(**dict.fromkeys(set(macro_labels) - {*old_macro.columns}))
    fresh = old_today.remove("is_stale")
    today = pl.concat(new_today).join(fresh, on="ticker", how="semi")
    pairs = dict.fromkeys(LEADING_LABELS, (old_days, pl.concat(new_days))) | {"market_regime": (old_macro, new_macro)}
    gap = settings.bars.history_gap_days
    rates = [(label, *(changes_a_year(rows, label, gap) for rows in pair)) for label, pair in pairs.items()]
    absent = set(absent_from(new_macro.row(-1, named=True), settings))
    absent -= set(absent_from(old_macro.row(-1, named=True), published.settings))
    return Preview(
        published.date,
        pl.concat(
            [
                differences(old_last, new_macro.tail(1), macro_labels),
                differences(fresh, today, [label for label in labels if label in today.columns]),
            ]
        ),
        pl.concat(state_shares(*pair, label) for label, pair in pairs.items()),
        pl.DataFrame(rates, {"label": pl.String, "now": pl.Float64, "preview": pl.Float64}, orient="row"),
        len(fresh),
        len(sample) if len(sample) < len(members) else None,
        [
            *home_findings(published, None),
            *naming(Kind.NO_INPUT_STORED, sorted(absent)),
            *unknown_groups(groups, settings.regime),
        ],
    )


def _listed(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(identifier, names))


def _macro(published: Published, settings: Settings) -> pl.DataFrame:
    facts = stored_facts(published.db, settings, published.date)
    observations = restamp(facts.observations, settings.macro.with_delays(load_release_delays()))
    start = first_macro_day(published.db, published.date)
    return compute_macro(replace(facts, observations=observations), start, published.date, settings).snapshots


def _labelled(
    published: Published, settings: Settings, market: Market, members: pl.DataFrame, sample: list[str]
) -> Iterator[pl.DataFrame]:
    """The sample's whole histories, and enough of the others for their newest rows."""
    own, day = load_own_strategies(published.home, settings), published.date
    warm_up, is_sampled = warmup_bars(settings) + own.warmup + 60, pl.col("ticker").is_in(sample)
    plan = members.with_columns(
        pl.when(is_sampled).then(dt.date.min).otherwise(day - dt.timedelta(days=warm_up * 3 // 2)).alias("from"),
        bars=pl.when(is_sampled).then("bars").otherwise(pl.col("bars").clip(upper_bound=warm_up)),
    )
    market = replace(market, exchanges=dict(members.select("ticker", "exchange").rows()))
    for places in with_progress("Label", in_batches(dict(enumerate(plan["bars"])), settings.compute.batch_bars)):
        bars = bars_since(published.db, plan[places].select("ticker", "from")).filter(pl.col("date") <= day)
        if settings.bars != published.settings.bars:
            bars = _judged_anew(published, bars, settings)
        dated = for_batch(published.db, market, plan[places].rename({"from": "since"}), settings)
        with blamed_on_own_strategies(settings):
            rows = label_bars(bars.select(MARKED_BARS.names()), settings.method(), dated, own.strategies)
        yield rows


def _judged_anew(published: Published, stored: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    spans = stored.group_by("ticker").agg(first=pl.min("date"))
    tickers = spans["ticker"].to_list()
    prints = held_bars(published.db, tickers).filter(reason="bad_print").join(spans, on="ticker")
    prints = prints.filter(pl.col("date").is_between("first", published.date)).join(stored, on=KEY, how="anti")
    bars = pl.concat(rows.select(SOURCE_BARS.names()) for rows in (stored, prints)).sort(KEY)
    units = subunits(published.db, tickers)
    return adjust(bars.filter(~find_bad_prints(bars, settings.bars, units)), settings.bars, units)
