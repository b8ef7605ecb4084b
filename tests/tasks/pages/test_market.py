import datetime as dt
import json
import re

import pytest

from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import market as page
from regimes.tasks.pages.site.render import render_page
from regimes.tasks.queries.published import read_published
from support.bars import market
from support.homes import configure, query, run


def votes_on(home, day=None):
    """Each voter's cells, by its name, and the page's text."""
    with read_published(home) as published:
        context = PageContext(published, day and dt.date.fromisoformat(day))
        html = str(render_page(context, "market", page.contents(context)))
    rows = re.findall(r"<tr>(.*?)</tr>", re.search(r'(?s)id="votes".*?</table>', html)[0], re.DOTALL)
    cells = [
        re.findall(r"(?:>|state=\")\s*([^<>\"\s][^<>\"]*)", row.replace("\N{MINUS SIGN}", "-")) for row in rows[1:]
    ]
    return {name: rest for name, *rest in cells}, html


def test_a_homes_own_voter_is_among_the_votes_and_the_figures_shown_add_up(tmp_path):
    configure(tmp_path, '[macro.own_voters.junk]\nsymbol = "HYG"\nrisk_off_above = 0\nweight = 0.3333\n')
    run(tmp_path, market("SPY", "QQQ", "HYG", bars=70))
    votes, _ = votes_on(tmp_path)
    assert votes["Junk"] == ["risk off", "down", "against risk", "0.333", "-0.333"]
    assert votes["VIX"] == ["unknown", "no vote", "0.2", "0.000"]
    *parts, score = (float(cells[-1]) for cells in votes.values())
    assert sum(parts) == pytest.approx(score)
    assert score == round(query(tmp_path, "FROM macro_snapshots ORDER BY date")["risk_score"][-1], 3)


def test_each_vote_has_the_colour_of_its_side_and_each_similar_day_a_link(real_home):
    votes, html = votes_on(real_home, "2022-09-27")
    assert votes["VIX"] == ["fear", "down", "against risk", "0.3", "-0.300"]
    assert votes["Dollar"] == ["up", "down", "against risk", "0.05", "-0.050"]
    assert votes["Yield curve"] == ["inverted", "down", "against risk", "0.1", "-0.100"]
    assert "below the threshold of \N{MINUS SIGN}0.2." in html
    stored = query(real_home, "FROM similar_days WHERE date = '2022-09-27' ORDER BY rank")
    assert re.findall(r'href="/market\?date=([-\d]+)">\1', html) == [str(day) for day in stored["similar_date"]]
    paths = json.loads(re.search(r'id="paths".*?json">(.*?)</script>', html)[1])
    assert [path["returns"][63] for path in paths[:-1]] == pytest.approx(
        stored["forward_return_63"].to_list(), abs=2e-6
    )
    assert "<th>Lowest close</th>" in html and "Returns start at the next close" in html
    shares = query(real_home, "FROM breadth_daily WHERE date = '2022-09-27'").row(0, named=True)
    assert f"Of {shares['tickers']} tickers, {shares['above_mean_50_share']:.0%} were above their 50-bar mean" in html


def test_industries_stand_beside_sectors_without_the_tiny_ones(tmp_path):
    run(tmp_path, market("NVDA", "AMD", "INTC", "KO", "GLD", bars=70))
    with read_published(tmp_path) as published:
        shown = page.contents(PageContext(published))
    assert shown["industries"].rows.select("group_name", "tickers").rows() == [("Semiconductors", 3)]
    assert {*shown["rotation"].rows["group_name"]} == {"Information Technology", "Consumer Staples", "unknown"}
