"""Keeps what a release promised: `python tests/releases/keep.py NAME`, with that release's `regimes` installed.

NAME.sql.gz is a small home as SQL. NAME.json has its run journal, and the release's flags and JSON answers.
"""

import gzip
import json
import sys
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import release
from support.homes import regimes


def quoted(expression):
    return f"coalesce('''' || replace({expression}::VARCHAR, '''', '''''') || '''', 'NULL')"


def as_sql(path):
    with duckdb.connect(path, read_only=True) as db:
        db.execute("SET TimeZone = 'UTC'")
        tables = dict(db.execute("SELECT table_name, sql FROM duckdb_tables()").fetchall())
        yield from tables.values()
        yield from (script.read_text() for script in sorted((files("regimes.sql") / "views").iterdir()))
        for table, column, comment in db.execute(
            f"SELECT table_name, column_name, {quoted('comment')} FROM duckdb_columns() WHERE NOT internal"
        ).fetchall():
            yield f'COMMENT ON COLUMN {table}."{column}" IS {comment};'
        for table in tables:
            if rows := db.execute(f"SELECT {quoted('COLUMNS(*)')} FROM {table}").fetchall():
                yield f"INSERT INTO {table} VALUES\n" + ",\n".join(f"({', '.join(row)})" for row in rows) + ";"


if __name__ == "__main__":
    kept = Path(__file__).with_name(sys.argv[1])
    with TemporaryDirectory() as name:
        folder, home = Path(name), Path(name) / "home"
        result = regimes("run", "--home", home, *release.run_flags(folder, release.KEPT_DAY))
        assert result.code == 0, result.err
        text = "\n".join(as_sql(home / "regimes.duckdb"))
        kept.with_suffix(".sql.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
        promises = {
            "journal": (home / "work/runs.json").read_text(),
            "flags": release.flags(),
            "answers": {line: release.answer(home, line) for line in release.QUESTIONS},
        }
        kept.with_suffix(".json").write_text(json.dumps(promises, separators=(",", ":")).replace(name, "") + "\n")
