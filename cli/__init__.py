"""The `regimes` command."""

import os

# Read when Polars is imported. Handing memory back between batches, to fault it in again, cost a tenth of a run.
os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000")
