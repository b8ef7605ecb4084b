"""Input past a limit is refused, and users' text cannot drive a terminal."""

import csv
import io
import json
import re

import polars as pl
import pytest
import typer

from regimes.cli import answers, output
from regimes.cli.app import app
from regimes.cli.options import Format
from regimes.core.errors import BadInputError
from regimes.tasks.home import Home
from regimes.tasks.home.progress import Step
from regimes.tasks.publish.csv_text import as_csv
from regimes.tasks.settings import LabelSettings, load_settings
from regimes.tasks.settings.overrides import overridden, parse_overrides
from support.homes import regimes

CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
NAME = "A\x1b[2J\x9b1m\x07\x7fB"
OWN = '[expectations.a]\nexpectation = "ExpectA"\narguments.a = '


@pytest.mark.parametrize(
    ("toml", "variables", "limit"),
    [
        ("a = " + "[" * 1000, {}, "20 levels"),
        ("a = " + "{a = " * 1000, {}, "20 levels"),
        ("a." * 100_000 + "a = 1", {}, "20 levels"),
        ("a . 'b c'.\"d\" . " * 30_000 + "a = 1", {}, "20 levels"),
        ("a = {b = 1, " + "a." * 100_000 + "a = 1}", {}, "20 levels"),
        (OWN + "[" * 30 + "]" * 30, {}, "20 levels"),
        ("", {"FETCH__WATCH_LIST": "[" * 5000}, "20 levels"),
        ("#" * 1_000_001, {}, "1,000,000 bytes"),
        ("[report]\nmax_charts = " + "9" * 25, {}, "regimes.toml: report.max_charts: .* ±1,000,000,000$"),
        ("[report]\nmax_charts = " + "9" * 5000, {}, "regimes.toml: .*limit"),
        ("[fetch]\nsettle_minutes = 1e9", {}, "±100,000$"),
        ("", {"PORTFOLIO__STOP_ATRS": "1e300"}, "REGIMES_PORTFOLIO__STOP_ATRS: .* ±1,000,000,000,000,000$"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_settings_past_a_limit(tmp_path, monkeypatch, toml, variables, limit):
    (tmp_path / "regimes.toml").write_text(toml)
    for name, value in variables.items():
        monkeypatch.setenv(f"REGIMES_{name}", value)
    with pytest.raises(BadInputError, match=limit):
        load_settings(Home(tmp_path))


@pytest.mark.parametrize("value", ["[" * 1000, "9" * 25, "9" * 5000], ids=len)
def test_so_is_a_setting_that_is_previewed(value):
    with pytest.raises(BadInputError, match="history_gap_days"):
        overridden(LabelSettings(), parse_overrides([f"bars.history_gap_days={value}"]))


def test_every_flag_that_takes_a_number_has_the_limit(tmp_path):
    group, tried = typer.main.get_command(app), []
    for name in group.list_commands(None):
        params = group.get_command(None, name).params
        arguments = ["A" for param in params if param.required]
        for param in params:
            for value in {int: ["9" * 25], float: ["1e300", "nan"]}.get(param.type_descriptor.annotation, ()):
                result = regimes(name, *arguments, param.opts[0], value, "--home", tmp_path)
                tried.append(param.opts[0])
                assert result.code == 2 and param.opts[0] in result.err, result.err
    assert {"--limit", "--hold", "--account"} <= set(tried)


def test_csv_keeps_lines_and_tabs_and_spells_out_the_other_controls():
    plain = 'two\nlines,\r\n"é"\tand a tab'
    rows = pl.DataFrame({NAME: [NAME, plain, "a\rb"], "kind": pl.Series([NAME] * 3, dtype=pl.Enum([NAME]))})
    header, *read = csv.reader(io.StringIO(as_csv(rows.with_columns(list=pl.concat_list(pl.lit(NAME)))), newline=""))
    spelt = r"A\u001b[2J\u009b1m\u0007\u007fB"
    assert [header[0], *(row[0] for row in read), read[0][1]] == [spelt, spelt, plain, r"a\u000db", spelt]
    assert json.loads(read[0][2]) == [NAME]


def test_no_other_output_holds_a_control(tmp_path, capsys):
    for form in Format:
        answers.show(form, rows := pl.DataFrame({NAME: [NAME]}), [rows])
    output.out.print(NAME, output.Text(NAME))
    with output.progress() as show:
        show(Step(NAME))
    said = [*capsys.readouterr()]
    for arguments in (["scan", "--home", tmp_path / NAME], ["scan", f"--{NAME}"], ["scan", "--date", NAME], [NAME]):
        said.append(regimes(*arguments).err)
    assert all("[2J" in text and not CONTROLS.search(text) for text in said), said


def test_a_negative_number_in_a_text_cell_is_no_formula():
    cells = as_csv(pl.DataFrame({"a": ["-0.5000", "-1+1", "-A1", "-", "=1"]})).split()
    assert cells == ["a", "-0.5000", "'-1+1", "'-A1", "'-", "'=1"]
