import json
import re
from pathlib import Path

import pytest

from support.homes import regimes

COOKBOOK = (Path(__file__).parents[2] / "docs/sql.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^### (.+?)\n.*?```sql\n(.+?)```", COOKBOOK, re.MULTILINE | re.DOTALL))


def test_every_query_is_found():
    assert len(RECIPES) == COOKBOOK.count("```sql") >= 12


@pytest.mark.parametrize("question", RECIPES)
def test_a_recipe_has_an_answer_on_the_demo(demo_home, question):
    result = regimes("sql", RECIPES[question], "--home", demo_home, "--format", "json")
    assert result.code == 0, result.err
    assert json.loads(result.out)
