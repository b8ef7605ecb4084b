import ast
import pickle
from unittest import mock

import pytest

from regimes.core.errors import BadInputError
from regimes.tasks.home import Home
from regimes.tasks.publish.alerts import _alert_settings
from regimes.tasks.settings import Settings, load_settings
from regimes.tasks.sources import providers


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load_with(toml="", encoding="utf-8", **variables):
        (tmp_path / "regimes.toml").write_bytes(toml.encode(encoding))
        for name, value in variables.items():
            monkeypatch.setenv(f"REGIMES_{name}", value)
        return load_settings(Home(tmp_path))

    return load_with


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_keeps_its_pound_sign(load, tmp_path, encoding):
    toml = '[screens.cheap]\r\ndescription = "Under £5"\r\n[alerts]\r\nwebhook = "http://127.0.0.1/£"\r\n'
    assert load(toml, encoding).screens["cheap"].description == "Under £5"
    with pytest.raises(BadInputError):
        load(f"{toml}retrys = 1", encoding)
    assert _alert_settings(Home(tmp_path)).webhook.get_secret_value() == "http://127.0.0.1/%C2%A3"


def test_a_variable_replaces_one_key_and_leaves_the_rest_of_its_table(load):
    toml = "[regime]\nadx_threshold = 20\nwindow = 50\n[signals.volatile]\noverbought = 90\n"
    settings = load(toml, REGIME__ADX_THRESHOLD="30", SIGNALS__VOLATILE__OVERSOLD="5", FETCH__WATCH_LIST='["a"]')
    expected = Settings(
        regime={"adx_threshold": 30, "window": 50},
        signals={"volatile": {"overbought": 90, "oversold": 5}},
        fetch={"watch_list": ["A"]},
    )
    assert pickle.loads(pickle.dumps(settings)) == expected


def test_variables_are_read_without_parsing_source(load):
    """Python 3.11's parser can fail in two threads at once, and each request to the dashboard loads the settings."""
    with mock.patch("ast.parse", wraps=ast.parse) as parse:
        load("", REGIME__WINDOW="50")
        parse.reset_mock()
        assert load("", REGIME__WINDOW="40").regime.window == 40
    assert not parse.called


@pytest.mark.parametrize("name", providers())
def test_each_provider_has_its_table(load, name):
    table = getattr(load(f"[{name}]\nretries = 1", **{f"{name.upper()}__TIMEOUT_SECONDS": "3"}), name)
    assert (type(table), table.retries, table.timeout_seconds) == (providers()[name].settings_model, 1, 3)


@pytest.mark.parametrize("others", [{}, {"GATE": "{}"}], ids=["alone", "beside a variable"])
@pytest.mark.parametrize(
    ("toml", "variables", "message"),
    [
        ("[regime]\nwindw = 5", {}, "regimes.toml: regime.windw: unknown setting; did you mean window?"),
        ("[REGIME]\nwindow = 50", {}, "regimes.toml: REGIME: unknown setting"),
        ("[regime]\nadx_threshold = nan", {}, "regimes.toml: regime.adx_threshold: "),
        ("[regime", {}, "regimes.toml: Expected ']'"),
        ("", {"REGIME__WINDOW": "many"}, "REGIMES_REGIME__WINDOW: regime.window: Input should be a valid integer"),
        ("", {"WINDOW": "5"}, "REGIMES_WINDOW: unknown setting; the form is REGIMES_TABLE__KEY"),
        ("", {"FETCH__WATCH_LIST": "A,B"}, "must be JSON"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, toml, variables, others, message):
    with pytest.raises(BadInputError) as caught:
        load(toml, **variables, **others)
    assert message in str(caught.value)
