"""Once the inputs are in: what the user may expect of them in vain."""

from regimes.core.calendars import NYSE
from regimes.core.macro.settings import macro_symbols
from regimes.core.prose import listed
from regimes.core.symbols import LIKELY_NAMES, OTHER_NAMES
from regimes.tasks.home.outcome import Outcome, noted
from regimes.tasks.intake.placing import placing_notes
from regimes.tasks.intake.renames import refused_renames
from regimes.tasks.intake.timing import RunTime
from regimes.tasks.settings import Settings
from regimes.tasks.sources.files.source import Files
from regimes.tasks.sources.interface import Dataset
from regimes.tasks.warehouse.benchmark import missing_benchmark
from regimes.tasks.warehouse.database import Database
from regimes.tasks.warehouse.renamed import joined_symbols
from regimes.tasks.warehouse.universe import ever_in_universe


def review_inputs(db: Database, files: Files, settings: Settings, time: RunTime) -> Outcome:
    notes = [*files.notes, *_unused_series(files, settings), *_unused_prices(db, files, settings)]
    notes += placing_notes(db, settings)
    exchanges = db.column("SELECT exchange FROM tickers SEMI JOIN universe_membership USING (ticker) WHERE bars > 0")
    if warning := settings.calendars.holidays_warning({*filter(None, exchanges)}, time.day):
        notes.append(warning)
    if settings.market.exchange == NYSE and 2 * exchanges.count(None) > len(exchanges):
        notes.append(
            "most members keep no known exchange's days, and are judged as American. "
            "Name their market's index with --benchmark, such as ^NSEI for India"
        )
    return refused_renames(db, settings) + noted(*missing_benchmark(db, settings.market.benchmark), *notes)


def _unused_series(files: Files, settings: Settings) -> list[str]:
    unused = [name for name in files.series if name not in settings.macro.releases]
    if not unused:
        return []
    are_bars = any(name in ("CLOSE", *OTHER_NAMES, *LIKELY_NAMES, *macro_symbols(settings)) for name in unused)
    return [
        f"nothing uses the series {listed(unused)}. The macro verdict reads {', '.join(settings.macro.releases)}"
        + ("; a market's own prices, such as the VIX's, go under --prices" if are_bars else "")
    ]


def _unused_prices(db: Database, files: Files, settings: Settings) -> list[str]:
    joined, with_bars = joined_symbols(db), {*db.column("SELECT ticker FROM tickers WHERE bars > 0")}
    held = {joined.get(symbol, symbol) for symbol in files.contents(Dataset.PRICES) if symbol} & with_bars
    notes = [
        f'{symbol} does not feed the macro verdict. If it is {meant}, add "{symbol}" = "{meant}" '
        "under [universe.renames] in regimes.toml"
        for symbol, meant in LIKELY_NAMES.items()
        if symbol in held and meant not in {*with_bars, settings.market.benchmark}
    ]
    if unused := sorted(held - {*ever_in_universe(db), *macro_symbols(settings)}):
        notes.append(f"nothing uses the prices of {listed(unused)}: they are stored, but outside the universe")
    return notes
