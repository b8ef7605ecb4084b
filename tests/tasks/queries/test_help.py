import re
from importlib.metadata import version
from typing import Annotated

import typer
from typer.main import get_command

from regimes.cli.app import app
from support.homes import regimes


def test_no_help_names_a_python_type():
    commands = get_command(app).list_commands(None)
    assert "scan" in commands
    for words in ([], *([command] for command in commands)):
        shown = regimes(*words, "--help").out
        assert "--help" in shown
        assert re.findall(r"<[^>\n]*>|\[[^]\n]*x[<>]=", shown) == [], words


def test_help_keeps_words_in_brackets(monkeypatch):
    def sql(limit: Annotated[int, typer.Option(help="As under [scan], or [/none].")] = 1):
        """Reads [alerts].

        And [bold]."""

    monkeypatch.setattr("regimes.cli.sql.sql", sql)
    assert "Reads [alerts]." in regimes("--help").out
    assert re.findall(r"\[[/a-z]+\]", regimes("sql", "--help").out) == ["[alerts]", "[bold]", "[scan]", "[/none]"]


def test_the_version_is_the_packages():
    assert regimes("--version").out == f"regimes {version('regimes')}\n"
