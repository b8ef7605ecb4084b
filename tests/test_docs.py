import re
import runpy
import tomllib
from pathlib import Path

import pytest

from regimes.core.markets import MARKETS
from regimes.tasks.settings import Settings

ROOT = Path(__file__).parents[1]
FILES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = {file: file.read_text(encoding="utf-8") for file in FILES}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[ROOT / "docs" / page], re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert PAGES[ROOT / "docs" / name] == text, "run python docs/generate.py"
        assert "|  |" not in text, "something has no description"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    assert page.name == "README.md" or page.relative_to(ROOT).as_posix() in PAGES[ROOT / "README.md"]


def test_the_common_settings_are_accepted():
    (example,) = examples("settings.md", "toml")
    assert Settings(**tomllib.loads(example)).regime.adx_threshold == 30


def test_the_library_example_runs(capsys):
    (example,) = [code for code in examples("sql.md", "python") if "compute_snapshots" in code]
    exec(example)
    assert "shape: (720, 4)" in capsys.readouterr().out


def test_the_table_of_markets_is_the_one_that_ships():
    rows = re.findall(r"^\|.*\| `([^`]+)`.* \| ([A-Z]{3}) \| `(\S+)` \|$", (ROOT / "docs/markets.md").read_text(), re.M)
    assert rows == [(one.benchmark, one.currency, one.exchange) for one in MARKETS.values()]
