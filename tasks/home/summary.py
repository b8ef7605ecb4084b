"""A run's record in words, for the terminal, Prefect and alerts alike."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Mapping

from regimes.core.findings import Finding, Kind, naming
from regimes.core.markets import MARKETS, US
from regimes.core.prose import listed
from regimes.tasks.home.journal import PossibleSplits, Run
from regimes.tasks.home.outcome import ROW_COUNTS

_LINES_SHOWN = 10


def facts(run: Run) -> list[str]:
    lines = _market(run)
    lines += [
        f"{dataset.capitalize()}: "
        + ", ".join(f"{run.counts[f'{dataset}_{name}']:,} {name}" for name in ROW_COUNTS)
        + "."
        for dataset in ("prices", "macro", "news", "events", "earnings", "rates")
        if any(run.counts[f"{dataset}_{name}"] for name in ROW_COUNTS)
    ]
    if run.coverage:
        lines.append(f"Coverage: {run.coverage}.")
    if "snapshots" in run.counts:
        lines.append(
            f"Computed {run.counts['snapshots']:,} snapshots; {run.counts['revisions']:,} published labels changed."
        )
    lines += [f"Note: {note.removesuffix('.')}." for note in run.notes[:_LINES_SHOWN]]
    return [*lines, _the_rest(len(run.notes), "notes")] if len(run.notes) > _LINES_SHOWN else lines


def _market(run: Run) -> list[str]:
    """Unless it is the usual one. A run of an earlier release names none."""
    named = run.settings.get("market", {})
    exchange, benchmark, currency = (named.get(key, getattr(US, key)) for key in ("exchange", "benchmark", "currency"))
    if (benchmark, currency, exchange) == (US.benchmark, US.currency, US.exchange):
        return []
    return [f"Market: {MARKETS[exchange].title}, against {benchmark}, in {currency}."]


def run_findings(run: Run) -> list[Finding]:
    """What a person should know before trading on this run."""
    by_reason = defaultdict(list)
    for name, reason in run.failures.items():
        by_reason[reason].append(name)
    findings = [Finding(Kind.FAILED, tuple(names), cause=reason) for reason, names in by_reason.items()]
    if len(findings) > _LINES_SHOWN:
        findings[_LINES_SHOWN:] = [Finding(Kind.FAILED, text=_the_rest(len(findings), "failures"))]
    findings += (each for each in run.findings if each.kind is Kind.NO_BENCHMARK)
    findings += naming(Kind.OVERDUE_INPUTS, run.overdue_inputs) + naming(Kind.UNKNOWN_SYMBOLS, run.unknown_symbols)
    findings += run.rate_warnings
    if run.coverage:
        for case, tickers in ((None, run.coverage.stale), ("dropped out", run.coverage.dropped_out)):
            newest_first = sorted(tickers.items(), key=lambda item: str(item[1] or ""), reverse=True)
            named = [f"{ticker} ({f'last bar {day}' if day else 'no bars'})" for ticker, day in newest_first]
            findings += naming(Kind.NOT_CURRENT, named, case=case)
        if run.coverage.possible_closures:
            findings.append(Finding(Kind.POSSIBLE_CLOSURE, text=_how_to_declare(run.coverage.possible_closures)))
    if run.possible_splits:
        findings.append(Finding(Kind.POSSIBLE_SPLIT, text=_how_to_settle(run.possible_splits)))
    return findings


def failure_of(kind: Kind, run: Run) -> Finding:
    cause = run.message or f"it failed for {listed(run.failures)}"
    return Finding(kind, cause=cause, values={"run_id": run.run_id, "status": run.status})


def _how_to_declare(closures: Mapping[str, dt.date]) -> str:
    return (
        " ".join(f"No ticker on {exchange} has a bar for {day}." for exchange, day in closures.items())
        + " If it was shut, declare the closure, beside any earlier ones, in regimes.toml:\n[calendars.closures]"
        + "".join(f'\n"{exchange}" = [{day}]' for exchange, day in closures.items())
    )


def _how_to_settle(found: PossibleSplits) -> str:
    rest = found.tickers - len(found.lines)
    names = ", ".join(found.lines) + (f" and {rest:,} more, which follow once these are settled" if rest else "")
    where = (
        "under [bars.splits], in place of any that the ticker has:"
        if found.has_table
        else "in regimes.toml:\n[bars.splits]"
    )
    return (
        f"In doubt, after a jump like a split (possible_split): {names}. "
        f"Check the ratio, in new shares per old one, and put the line {where}\n" + "\n".join(found.lines.values())
    )


def _the_rest(lines: int, noun: str) -> str:
    return f"{lines - _LINES_SHOWN:,} more {noun} are in `regimes status --format json`."


def as_markdown(run: Run, problem: str | None) -> str:
    title = f"# Run {run.run_id} for {run.as_of}: {'not published' if problem else run.status}"
    lines = [*([problem] if problem else []), *map(Finding.sentence, run_findings(run)), *facts(run)]
    if run.is_simulated:
        lines.insert(0, "The market is simulated.")
    escaped = [re.sub(r"([\\`*_\[\]<>|])", r"\\\1", line) for line in lines]
    timings = [f"| {stage} | {seconds:.1f} |" for stage, seconds in run.timings.items()]
    return "\n".join([title, "", *(f"- {line}" for line in escaped), "", "| Stage | Seconds |", "|---|---:|", *timings])
