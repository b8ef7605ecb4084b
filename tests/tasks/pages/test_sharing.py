"""The dashboard's password, `--expose`, and the manual's reverse proxy."""

import re
import socket
import ssl
import subprocess
from pathlib import Path
from unittest import mock

import httpx
import pytest
from playwright.sync_api import expect
from tenacity import retry, stop_after_delay, wait_fixed

from regimes.tasks.home import Home
from regimes.tasks.pages.site.pages import PAGES
from regimes.tasks.settings import load_settings
from support.homes import regimes
from support.pages import ready, serving

PASSWORD = "größer: als 12"


def test_only_the_password_opens_anything(odd_home):
    paths = [*PAGES, "ticker/SPY", "run", "static/site.css", "api/health", "api/openapi.json", "nowhere"]
    wrong = [None, ("me", ""), ("me", PASSWORD[:-1]), ("me", PASSWORD + " "), (PASSWORD, "")]
    with serving(odd_home, password=PASSWORD) as address, httpx.Client(base_url=address, trust_env=False) as site:
        assert {site.get(f"/{path}", auth=each).status_code for path in paths for each in wrong} == {401}
        garbled = ("Basic", "Basic a", "Basic ====", "Bearer x", "Basic é".encode())
        assert {site.get("/", headers={"Authorization": each}).status_code for each in garbled} == {401}
        assert site.get("/").headers["WWW-Authenticate"].startswith("Basic ")
        assert "password" in site.get("/api/scan").json()["error"]
        assert [site.get("/run", auth=(name, PASSWORD), timeout=120).status_code for name in ("", "me")] == [200, 200]


def test_it_listens_on_loopback_unless_it_has_a_name_and_a_password(tmp_path, monkeypatch):
    exposed = ("dashboard", "--home", tmp_path, "--port", 9, "--expose")
    with mock.patch("socket.create_server", side_effect=OSError(98, "taken")) as create:
        assert (refused := regimes(*exposed, "desk.lan")).code == 2 and "needs a password" in refused.err
        monkeypatch.setenv("REGIMES_DASHBOARD__PASSWORD", "hunter2")
        assert (refused := regimes(*exposed, "desk.lan")).code == 2 and "hunter2" not in refused.err
        monkeypatch.setenv("REGIMES_DASHBOARD__PASSWORD", PASSWORD)
        assert regimes(*exposed, "*").code == 2
        assert "cannot listen on port 8420" in regimes("dashboard", "--home", tmp_path).err
        regimes(*exposed, "desk.lan")
    assert [call.args[0] for call in create.mock_calls] == [("127.0.0.1", 8420), ("", 9)]


@pytest.mark.parametrize("password", ["123456789012", '["a", "list"]', "{half a table"])
def test_a_password_is_text_whatever_it_looks_like(tmp_path, monkeypatch, password):
    monkeypatch.setenv("REGIMES_DASHBOARD__PASSWORD", password)
    assert load_settings(Home(tmp_path)).dashboard.password.get_secret_value() == password


@pytest.mark.long
def test_the_manuals_proxy_serves_a_browser_and_a_program(odd_home, tmp_path, browser):
    (recipe,) = re.findall(r"```nginx\n(.*?)```", (Path(__file__).parents[3] / "docs/dashboard.md").read_text(), re.S)
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem -subj /CN=regimes"
    subprocess.run([*certify.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        front = f"127.0.0.1:{free.getsockname()[1]}"
    with serving(odd_home, password=PASSWORD) as address:
        for theirs, ours in {"443": front, "/etc/ssl/regimes": str(tmp_path), "http://127.0.0.1:8420": address}.items():
            recipe = recipe.replace(theirs, ours)
        (tmp_path / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} http {{ access_log off; {recipe} }}")
        with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
            try:
                trust = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
                with httpx.Client(base_url=f"https://{front}", verify=trust, trust_env=False, timeout=120) as site:
                    assert retry(stop=stop_after_delay(30), wait=wait_fixed(0.1))(site.get)("/").status_code == 401
                    assert site.get("/api/scan?where=rsi>0", auth=("me", PASSWORD)).json()["date"] == "2023-12-29"
                    login = {"username": "me", "password": PASSWORD}
                    page = browser.new_page(ignore_https_errors=True, http_credentials=login)
                    page.goto(f"https://{front}/scan?where=rsi>0&date=2023-12-01")
                    ready(page).get_by_label("Find a ticker").fill("spy")
                    page.keyboard.press("Enter")
                    expect(page).to_have_url(f"https://{front}/ticker/SPY?date=2023-12-01")
                    assert ready(page).locator(".chart .main-svg").count()
                    assert 503 in {site.get("/", auth=("me", f"guess {number}")).status_code for number in range(400)}
            finally:
                proxy.terminate()
