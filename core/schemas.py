"""The types of arrays, and of the frames that every source delivers, whether it is a file or a provider."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regimes.core.calendars import INSTANT

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

BAR_VALUES = ("open", "high", "low", "close", "adj_close", "volume", "dividend", "split")

# A value that the source lacks is null. In `dividend` and `split`, 0 means no event and null means unknown.
BARS = pl.Schema({"ticker": pl.String(), "date": pl.Date(), **dict.fromkeys(BAR_VALUES, pl.Float64())})

# `realtime_start` is the vintage's date, and null from a source of latest values. A blank `value` is null.
OBSERVATIONS = pl.Schema(
    {
        "series_id": pl.String(),
        "observation_date": pl.Date(),
        "realtime_start": pl.Date(),
        "value": pl.Float64(),
    }
)

DETAILS = pl.Schema(dict.fromkeys(("ticker", "name", "sector", "exchange", "currency"), pl.String()))

# `start_date` and `end_date` bound a spell of membership; null leaves that side open.
# `own_groups` is a JSON object of the file's other columns, such as an industry.
UNIVERSE = pl.Schema(
    {
        **DETAILS,
        "start_date": pl.Date(),
        "end_date": pl.Date(),
        "own_groups": pl.String(),
    }
)

# `ticker` is null for market-wide news. A date with no time of day is the end of that day in New York.
HEADLINES = pl.Schema(
    {"published_at": INSTANT, **dict.fromkeys(("ticker", "headline", "publisher", "url"), pl.String())}
)

# `announced_at` is when the event became known, and null if it always was.
EVENTS = pl.Schema({"date": pl.Date(), "kind": pl.String(), "description": pl.String(), "announced_at": INSTANT})


# Valid bars before adjustment. `basis` is one of `adjust.Basis`, and `source` a provider or a file's name.
SOURCE_BARS = pl.Schema(
    {
        **{("source_adj_close" if name == "adj_close" else name): dtype for name, dtype in BARS.items()},
        "basis": pl.String(),
        "source": pl.String(),
    }
)

SOURCE_VALUES = [name for name, dtype in SOURCE_BARS.items() if dtype == pl.Float64]

# Valid bars as the source gave them, beside the close and volume adjusted for splits and dividends.
ADJUSTED_BARS = pl.Schema(
    {
        "ticker": pl.String(),
        "date": pl.Date(),
        **dict.fromkeys(("open", "high", "low", "close", "volume", "source_adj_close"), pl.Float64()),
        **dict.fromkeys(("adj_close", "adj_volume"), pl.Float64()),
    }
)

# What a snapshot is computed from: those, with the bars in doubt marked as in the table `prices`.
MARKED_BARS = pl.Schema({**ADJUSTED_BARS, "bar_doubt": pl.String(), "doubt_lag": pl.Int16()})

# A report that came, or with `announced_on` the announcement of a coming one. As in the table `earnings_dates`.
EARNINGS = pl.Schema(
    {
        "ticker": pl.String(),
        "date": pl.Date(),
        "reported_at": INSTANT,
        "is_after_close": pl.Boolean(),
        "announced_on": pl.Date(),
    }
)

# What the SEC said of a symbol on the day `listed_on`, with each company's main symbol first, as the SEC gives them.
# A reply that lacks `sic` leaves it null. `not_before` is the day of the company's first filing, if that is known.
COMPANIES = pl.Schema(
    {
        "ticker": pl.String(),
        "cik": pl.Int64(),
        "name": pl.String(),
        "sic": pl.Int32(),
        "listed_on": pl.Date(),
        "not_before": pl.Date(),
    }
)

# On `date`, one of `base` was worth `rate` of `currency`.
RATES = pl.Schema({"date": pl.Date(), "base": pl.String(), "currency": pl.String(), "rate": pl.Float64()})
