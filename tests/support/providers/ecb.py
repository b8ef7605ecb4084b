"""The ECB's file of reference rates."""

import io
import zipfile

import polars as pl

from support.providers.replies import Reply


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("eurofxref-hist.csv", text)
    return packed.getvalue()


def history(rates):
    """`rates` has a `Date` and a column for each currency. It is served newest first, with a trailing comma."""
    text = rates.sort(pl.col("Date"), descending=True).write_csv(null_value="N/A")
    return Reply(200, zipped(text.replace("\n", ",\n")))
