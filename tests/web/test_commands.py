import json
import signal
from pathlib import Path

import httpx

from hub import launcher
from hub.home import Home
from tests.harness import eventually


def sign_in(process):
    """What the command reported, and a client that has followed its link."""
    shown = json.loads(next(line for line in process.stdout if line.startswith('{"url"')))
    url, _, ticket = shown["url"].partition("/sign-in#ticket=")
    key = httpx.post(f"{url}/api/session", headers={"authorization": f"Bearer {ticket}"}).json()["key"]
    return shown, httpx.Client(base_url=f"{url}/api", headers={"authorization": f"Bearer {key}"}, timeout=30)


def test_dashboard_runs_a_hub_when_none_serves_it_and_opens_the_browser(user, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/draft && mv {tmp_path}/draft {tmp_path}/opened\n')
    browser.chmod(0o700)
    user.extra_environment = {"BROWSER": str(browser), "MEMSTREAM_PORT": "0"}
    user.write("a.md", "text")
    shown, client = sign_in(user.start("dashboard", "--json"))
    assert client.get("notes").json()["total"] == 1
    eventually((tmp_path / "opened").exists)
    assert (tmp_path / "opened").read_text().strip() == shown["url"]


def test_the_demo_plays_in_a_home_of_its_own_and_leaves_nothing(user, tmp_path):
    user.extra_environment = {"TMPDIR": str(tmp_path), "MEMSTREAM_NATS_URL": "not a broker"}
    process = user.start("demo", "--no-browser", "--json")
    shown, client = sign_in(process)

    def sinks():
        return {sink["name"]: sink for sink in client.get("status").json()["sinks"]}

    eventually(lambda: sinks()["crm"]["dead_letters"])
    assert client.post("letters/retry").json() == {"cleared": 1, "refused": []}
    eventually(lambda: "503" in sinks()["n8n"]["cause"])
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    home = Home(Path(shown["home"]))
    assert not launcher.is_running(home) and not home.root.parent.exists()
    assert not user.home.clone.exists()
