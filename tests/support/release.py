"""The small home that is kept from each release, and what is asked of it. This runs under any release's code."""

import json

import polars as pl
import typer

from regimes.cli.app import app
from support.bars import market, sessions
from support.homes import regimes

DAYS = sessions(80)
KEPT_DAY = DAYS[-6]
QUESTIONS = ("scan", "scan --columns all", "explain AAA", "macro", "macro --ticker BBB")


def run_flags(folder, day):
    prices, yields = folder / "prices.parquet", folder / "DGS10.csv"
    market("AAA", "BBB", "SPY", "^VIX", bars=len(DAYS)).write_parquet(prices)
    pl.DataFrame({"observation_date": DAYS}).with_columns(DGS10=4 + pl.int_range(pl.len()) / 100).write_csv(yields)
    return ["--offline", "--direct", "--as-of", day, "--prices", prices, "--macro", yields]


def flags():
    group = typer.main.get_command(app)
    commands = {name: group.get_command(None, name) for name in group.list_commands(None)}
    return {name: [flag for param in command.params for flag in param.opts] for name, command in commands.items()}


def answer(home, line):
    result = regimes(*line.split(), "--date", KEPT_DAY, "--format", "json", "--home", home)
    assert result.code == 0, result.err
    return json.loads(result.out)
