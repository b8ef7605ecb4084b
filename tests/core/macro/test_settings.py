import pytest
from pydantic import ValidationError

from regimes.core.macro.settings import BUILT_IN_SERIES, MacroSettings


def test_a_users_rules_add_to_and_amend_the_built_in_ones():
    settings = MacroSettings(releases={"unrate": {"frequency": "monthly"}, "PCEPI": {"day": 2}})
    assert set(settings.releases) == {*BUILT_IN_SERIES, "UNRATE"}
    assert (settings.releases["PCEPI"].months_later, settings.releases["PCEPI"].day) == (2, 2)
    assert MacroSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"weights": {"spy": 0.9}}, "add up to 1.65"),
        ({"weights": {"spy": -0.25, "qqq": 0.65}}, "greater than or equal to 0"),
        ({"staleness": {"recent_from": 20}}, "recent_from <= stale_from"),
        ({"vix": {"calm_level": 40}}, "calm_level <="),
        ({"economy": {"flat_below": -1}}, "inverted_below <= flat_below"),
        ({"releases": {"UNRATE": {"day": 3}}}, "frequency"),
        ({"known_by": "18:00Z"}, "without a zone"),
        ({"sessions": {"pre_market_from": "02:30"}}, "clocks change"),
    ],
)
def test_nonsense_is_refused(table, cause):
    with pytest.raises(ValidationError, match=cause):
        MacroSettings(**table)
