import json

import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.queries.size import size
from support.homes import regimes


@pytest.mark.parametrize("short", [False, True])
def test_the_stop_the_shares_and_the_risk_go_from_the_entry(demo, short):
    usual, sign = size(demo, "SPY", account=1e6), 1 if short else -1
    entry = round(usual.close * 1.1)
    by_share, by_atr, by_default = (
        size(demo, "SPY", account=1e6, risk=0.1, entry=entry, stop=stop, short=short) for stop in ("10%", "2 ATR", None)
    )
    assert (usual.entry, by_share.entry, by_share.close) == (usual.close, entry, usual.close)
    assert (by_share.stop, by_share.shares) == (round(entry * (1 + sign / 10), 2), -sign * (10_000 // entry))
    assert (by_share.value, by_share.money_at_risk) == (by_share.shares * entry, abs(by_share.shares) * entry / 10)
    assert (by_atr, by_atr.stop) == (by_default, round(entry + sign * 2 * usual.atr, 2))


def test_a_stop_price_is_judged_against_the_entry_and_an_absurd_entry_is_refused(demo):
    close = size(demo, "SPY", account=1e6).close
    assert size(demo, "SPY", account=1e6, entry=close * 1.1, stop=close * 1.05).shares > 0
    wrong = [{"entry": close * 0.9, "stop": close * 0.95}, {"stop": "-2atr"}, {"stop": "9999atr"}]
    for given in (*wrong, *({"entry": entry} for entry in (0, -close, close * 10, float("nan")))):
        with pytest.raises(BadInputError, match="will not do"):
            size(demo, "SPY", account=1e6, **given)


def test_the_command_says_how_far_the_entry_is_from_the_close(demo_home):
    flags = ("size", "SPY", "--home", demo_home, "--account", "1e6")
    entry = round(json.loads(regimes(*flags, "--format", "json").out)["close"] * 1.05, 2)
    said = " ".join(regimes(*flags, "--entry", str(entry), "--stop", "8%").out.split())
    assert f"long, at {entry:,g}, which is +5.0% from" in said
    assert "which is 8.0% away" in said
