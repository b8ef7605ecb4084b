import json

from regimes.tasks.pages.site.context import PageContext
from regimes.tasks.pages.site.pages import market as page
from regimes.tasks.queries.published import read_published
from support.bars import market
from support.homes import configure, run


def test_a_homes_own_voter_is_among_the_votes(tmp_path):
    configure(tmp_path, '[macro.own_voters.junk]\nsymbol = "HYG"\nrisk_off_above = 0\nweight = 0.2\n')
    run(tmp_path, market("SPY", "HYG", bars=70))
    with read_published(tmp_path) as published:
        votes = json.dumps(page.contents(PageContext(published))["votes"], default=str)
    assert "Junk signal" in votes
    assert '"risk_off"' in votes


def test_industries_stand_beside_sectors_without_the_tiny_ones(tmp_path):
    run(tmp_path, market("NVDA", "AMD", "INTC", "KO", "GLD", bars=70))
    with read_published(tmp_path) as published:
        shown = page.contents(PageContext(published))
    assert shown["industries"].rows.select("group_name", "tickers").rows() == [("Semiconductors", 3)]
    assert {*shown["rotation"].rows["group_name"]} == {"Information Technology", "Consumer Staples", "unknown"}
