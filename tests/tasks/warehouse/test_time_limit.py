from contextlib import suppress

import duckdb
import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.warehouse.database import Database

ENDLESS = "SELECT max(hash(range)) FROM range(1000000000000000)"


def test_it_interrupts_a_query_refuses_the_next_and_spares_other_readers(tmp_path):
    answers = []
    with Database(tmp_path / "db") as db, Database(tmp_path / "db") as other:
        with pytest.raises(BadInputError, match="too slow"), db.time_limit(0.05, "too slow"):
            for reader, query in ((db, ENDLESS), (db, "SELECT 1"), (other, "SELECT 2")):
                with suppress(duckdb.InterruptException):
                    answers.append(reader.value(query))
        with db.time_limit(600, "too slow"):
            answers.append(db.value("SELECT 3"))
    assert answers == [2, 3]
