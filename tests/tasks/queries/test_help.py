import re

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
