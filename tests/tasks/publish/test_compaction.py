from regimes.tasks.compute.rebuild import blueprint_of
from regimes.tasks.publish.finishing import close_compactly
from regimes.tasks.settings import Settings
from regimes.tasks.warehouse.database import Database

CONTENTS = ("SELECT count(*), sum(value) FROM kept", "FROM data_dictionary ORDER BY ALL")


def test_freed_space_is_handed_back_and_nothing_is_lost(tmp_path):
    path = tmp_path / "working.duckdb"
    blueprint_of(Settings()).write_empty_file(path)
    with Database(path) as db:
        db.execute("CREATE TABLE worth_compacting AS SELECT hash(range) FROM range(2200000)")
    close_compactly(Database(path), "1GB")
    fresh = path.stat().st_size
    with Database(path) as db:
        # Blocks in use after the freed ones keep DuckDB from cutting the file short.
        db.execute("CREATE TABLE dropped AS SELECT hash(range) FROM range(1000000); CHECKPOINT")
        db.execute("CREATE TABLE kept AS SELECT hash(range) AS value FROM range(10000); CHECKPOINT; DROP TABLE dropped")
        before = [db.rows(query) for query in CONTENTS]
    assert path.stat().st_size > fresh + 7e6

    close_compactly(Database(path), "1GB")
    assert path.stat().st_size < fresh + 1e6
    with Database(path) as db:
        assert [db.rows(query) for query in CONTENTS] == before
