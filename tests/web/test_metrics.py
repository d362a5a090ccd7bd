import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from hub.config import access_token
from tests.harness import NatsServer, eventually

MONITORING = Path(__file__).parents[2] / "deploy" / "monitoring"


pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="there is no promtool on PATH")


def promtool(*arguments, input=None):
    result = subprocess.run(["promtool", *arguments], input=input, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_alert_rules_and_grafanas_queries_pass_promtool(tmp_path):
    folder = shutil.copytree(MONITORING, tmp_path / "monitoring")
    (folder / "memstream.token").write_text("token\n")
    promtool("check", "config", folder / "prometheus.yml")
    promtool("test", "rules", folder / "alerts.test.yml")
    panels = json.loads((folder / "grafana.json").read_text())["panels"]
    queries = [
        target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]
    ]
    rules = [{"record": f"panel:{number}", "expr": query} for number, query in enumerate(queries)]
    (folder / "panels.yml").write_text(json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    promtool("check", "rules", folder / "panels.yml")


def test_metrics_follow_a_sink_and_the_broker(user, receiver, tmp_path):
    def scrape():
        return httpx.get(f"{url}/metrics", headers={"authorization": f"Bearer {token}"}).text

    def shows(**expected):
        samples = {
            "_".join([sample.name.removeprefix("memstream_"), *sample.labels.values()]): sample.value
            for family in text_string_to_metric_families(scrape())
            for sample in family.samples
        }
        return expected.items() <= samples.items() and samples

    (tmp_path / "vault").mkdir()
    sources = {"vault": {"type": "markdown", "path": str(tmp_path / "vault")}}
    user.configure(sinks={"hook": receiver.table()}, sources=sources)
    receiver.answer = lambda request: {"bad.md": 422, "held.md": 401}.get(request.json["path"], 200)
    with NatsServer(tmp_path / "nats") as broker:
        user.extra_environment["MEMSTREAM_NATS_URL"] = broker.url
        user.up()
        url, token = user.home.load("hub")["url"], access_token(user.home)
        for path in ("good.md", "bad.md", "held.md", "later.md"):
            user.write(path, "text")
        samples = eventually(lambda: shows(sink_state_hook_blocked=1, sink_backlog_events_hook=2))
        assert samples["sink_lag_seconds_hook"] > 0 and samples["sink_heartbeat_timestamp_seconds_hook"] > 0
        assert shows(
            writes_total=4, notes=4, relay_lag_commits=0, sink_dead_letters_hook=1, source_up_vault=1
        )
        assert shows(sink_attempts_total_delivered_hook=1, sink_attempts_total_refused_hook=1)

        text = scrape()
        promtool("check", "metrics", input=text)
        assert ".md" not in text
        for file in (*MONITORING.iterdir(), MONITORING.parents[1] / "docs" / "dashboard.md"):
            used = set(re.findall(r"\bmemstream_\w+", file.read_text()))
            assert used <= set(re.findall(r"^memstream_\w+", text, re.MULTILINE)), file.name

    eventually(lambda: httpx.get(f"{url}/ready").status_code == 503)
    eventually(lambda: shows(stream_up=0))
    assert httpx.get(f"{url}/health").status_code == 200
