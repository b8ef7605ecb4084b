"""A run's steps, in order. `Step` decides how each is carried out: directly, or as a Prefect task."""

import time
from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

import polars as pl
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from regimes.core.batches import in_batches
from regimes.flows.cluster import computer
from regimes.tasks import gate, publishing, snapshot_stage
from regimes.tasks.context import Context
from regimes.tasks.export.nightly import nightly_export
from regimes.tasks.journal import record
from regimes.tasks.macro_intake import take_in_observations
from regimes.tasks.macro_stage import update_macro
from regimes.tasks.news_intake import take_in_events, take_in_headlines
from regimes.tasks.own_strategies import blamed_on_own_strategies
from regimes.tasks.price_intake import load_price_files
from regimes.tasks.rebuild import adopt_method
from regimes.tasks.report.nightly import nightly_report
from regimes.tasks.warehouse.renames import apply_renames
from regimes.tasks.warehouse.universe import update_universe

T = TypeVar("T")
Progress = Callable[[str], None]

# Windows refuses to replace a file that a reader holds open, and a database server may be restarting.
# Fetches retry by themselves, request by request.
RETRIED = (PermissionError, ConnectionError)
RETRIES, RETRY_SECONDS = 3, 2


class Step(Protocol):
    def __call__(self, name: str, work: Callable[[], T], *, may_retry: bool = False) -> T: ...


def call_directly(name: str, work: Callable[[], T], *, may_retry: bool = False) -> T:
    attempts = stop_after_attempt(1 + RETRIES * may_retry)
    return Retrying(
        stop=attempts, wait=wait_fixed(RETRY_SECONDS), retry=retry_if_exception_type(RETRIED), reraise=True
    )(work)


def run_steps(context: Context, carry_out: Step, progress: Progress) -> None:
    step = _observed(context, carry_out, progress)
    step("Check the method", partial(adopt_method, context))
    if context.settings.universe.renames:
        step("Follow changed symbols", partial(apply_renames, context))
    step("Update the universe", partial(update_universe, context))
    step("Choose the date", partial(gate.choose_date, context))
    _load_files(context, step)
    if not context.request.offline:
        _fetch(context, step)
    step("Check the gate", partial(gate.check_gate, context))
    step("Compute the macro snapshots", partial(update_macro, context))
    plans = step("Plan the batches", partial(snapshot_stage.plan_batches, context))
    _compute(context, step, plans)
    step("Seal the warehouse", partial(publishing.seal, context))
    step("Compact the warehouse", partial(publishing.compact, context))
    step("Publish", partial(publishing.publish, context), may_retry=True)
    _share(context, step)


def _share(context: Context, step: Step) -> None:
    """The labels are out by now, so a failure here makes the run partial and no worse."""
    settings = context.settings
    for name, is_wanted, share in (
        ("report", settings.report.nightly, nightly_report),
        ("export", settings.export.nightly, nightly_export),
    ):
        try:
            if is_wanted:
                step(f"Write the {name}", partial(share, context.home, settings), may_retry=True)
        except Exception as error:
            context.run.failures[name] = str(error) or type(error).__name__
            context.run.status = publishing.outcome(context.run)


def _load_files(context: Context, step: Step) -> None:
    staged = context.staged
    sizes = dict(sorted(staged.price_rows.items(), key=lambda item: item[0] or ""))
    batches = in_batches(sizes, context.settings.compute.batch_bars)
    for number, tickers in enumerate(batches, 1):
        step(
            f"Validate and store prices: {number} of {len(batches)}",
            partial(load_price_files, context, tickers),
        )
    if staged.observations:
        step(
            "Validate and store FRED series",
            lambda: take_in_observations(context, pl.concat(staged.observations)),
        )
    if staged.headlines:
        step(
            "Validate and store news",
            lambda: take_in_headlines(context, pl.concat(staged.headlines), is_live=False),
        )
    if staged.events:
        step("Validate and store events", lambda: take_in_events(context, pl.concat(staged.events)))


def _fetch(context: Context, step: Step) -> None:
    # Imported here so that an offline run never loads a provider's client.
    from regimes.tasks.fetching import YahooNight, fetch_macro

    request, yahoo = context.request, YahooNight(context)
    if not request.prices:
        batches = yahoo.batches()
        for number, feeds in enumerate(batches, 1):
            step(f"Fetch prices from Yahoo: {number} of {len(batches)}", partial(yahoo.fetch_prices, feeds))
    if not request.macro:
        step("Fetch series from FRED", partial(fetch_macro, context))
    if not request.news:
        step("Fetch news from Yahoo", yahoo.fetch_news)


def _compute(context: Context, step: Step, plans: list[pl.DataFrame]) -> None:
    market = snapshot_stage.read_market(context)
    with computer(context.request.dask or context.settings.compute.dask) as compute:
        results = compute(snapshot_stage.read_batch(context, plan, market) for plan in plans)

        def store_next(plan: pl.DataFrame) -> None:
            with blamed_on_own_strategies(context.settings):
                rows = next(results)
            snapshot_stage.store_batch(context, plan, rows)

        for number, plan in enumerate(plans, 1):
            step(f"Compute regimes: {number} of {len(plans)}", partial(store_next, plan))


def _observed(context: Context, carry_out: Step, progress: Progress) -> Step:
    def step(name: str, work: Callable[[], T], *, may_retry: bool = False) -> T:
        run, stage = context.run, name.partition(":")[0]
        run.stage = name
        record(context.home, run)
        progress(name)
        began = time.perf_counter()
        result = carry_out(name, work, may_retry=may_retry)
        run.timings[stage] = round(run.timings.get(stage, 0) + time.perf_counter() - began, 3)
        return result

    return step
