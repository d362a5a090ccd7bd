"""The Compose file, read by Compose itself and then run as plain processes. No Docker engine is used."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from hub.stream.embedded import find_server
from tests import conda
from tests.fakes.google import Google
from tests.fakes.notion import FakeNotion
from tests.fakes.s3 import S3
from tests.fakes.slack import Slack
from tests.harness import MEMSTREAM, eventually, free_port

ROOT = Path(__file__).parents[2]
REQUIRED = {"MEMSTREAM_TOKEN": "t0ken", "NATS_HUB_PASSWORD": "12e4/hub+", "NATS_SINK_PASSWORD": "5k/sink="}
SINKS = ["google-docs", "notion", "s3", "slack", "webhook"]


@pytest.fixture
def compose(tmp_path):
    program = conda.programs("compose", "docker-compose") / "docker-compose"

    def config(values, *options):
        """`config` only reads files."""
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))
        return subprocess.run(
            [program, "--env-file", tmp_path / ".env", *options, "config", "--format", "json"],
            cwd=ROOT,
            env={"HOME": os.environ["HOME"]},
            capture_output=True,
            text=True,
        )

    return config


def test_secrets_are_required_sinks_are_optional_and_nothing_is_exposed(compose):
    for name in REQUIRED:
        result = compose({**REQUIRED, name: ""})
        assert result.returncode
        assert name in result.stderr
    result = compose(REQUIRED)
    assert (sorted(json.loads(result.stdout)["services"]), result.stderr) == (["hub", "nats"], "")
    services = json.loads(compose(REQUIRED, "--profile", "*").stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert int(re.findall(r"(?m)^USER (\S+)", dockerfile)[-1]) > 0
    copied = {name for line in re.findall(r"(?m)^COPY (?!--)(.*) \S+$", dockerfile) for name in line.split()}
    assert copied == set(re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()))
    assert all((ROOT / name).exists() for name in copied)


class Plain:
    """Runs services with what Docker would isolate replaced: addresses, ports and mounts."""

    def __init__(self, services, folder, stack):
        self._services, self._folder, self._stack = services, folder, stack
        self.ports = {port: str(free_port()) for port in ("4222", "8222", "3005")}

    def _local(self, name, text):
        text = text.replace("$$", "$").replace("0.0.0.0", "127.0.0.1").replace("//nats:", "//127.0.0.1:")
        text = re.sub(r"(?:^|(?<=127\.0\.0\.1:))(4222|8222|3005)\b", lambda port: self.ports[port[0]], text)
        for volume in self._services[name].get("volumes", []):
            if volume["type"] == "bind":
                text = text.replace(volume["target"], volume["source"])
        return re.sub(r"^/data", str(self._folder / name), text)

    def _options(self, name):
        image = dict(
            word.split("=")
            for word in re.search(r"(?m)^ENV (.*)", (ROOT / "Dockerfile").read_text())[1].split()
        )
        values = image | self._services[name]["environment"]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return {
            "env": {
                **os.environ,
                **{key: self._local(name, value) for key, value in values.items()},
                "PATH": path,
            }
        }

    def start(self, name):
        words = [self._local(name, word) for word in self._services[name]["command"]]
        command = [find_server(), *words[1:]] if name == "nats" else [MEMSTREAM, *words]
        with open(self._folder / f"{name}.log", "w") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **self._options(name))
        self._stack.callback(process.wait, 30)
        self._stack.callback(process.terminate)
        return process

    def is_healthy(self, name):
        kind, *words = (self._local(name, word) for word in self._services[name]["healthcheck"]["test"])
        if words[0] == "wget":  # It is in the NATS image, and need not be here.
            words = ["python", "-c", f"import urllib.request as r; r.urlopen({words[-1]!r})"]
        command = words[0] if kind == "CMD-SHELL" else shlex.join(words)
        return not subprocess.run(command, shell=True, capture_output=True, **self._options(name)).returncode

    def run(self, name, *arguments):
        result = subprocess.run(
            [MEMSTREAM, *arguments], capture_output=True, text=True, **self._options(name)
        )
        assert not result.returncode, result.stdout + result.stderr
        return result.stdout


def test_its_commands_and_settings_deliver_to_every_sink(compose, receiver, tmp_path):
    with ExitStack() as stack:
        notion, google, slack, s3 = (stack.enter_context(fake()) for fake in (FakeNotion, Google, Slack, S3))
        secret = "whsec_c2lnbmluZy1rZXktZm9yLXRlc3Rz"
        values = {
            **REQUIRED,
            "WEBHOOK_URL": receiver.url,
            "WEBHOOK_SECRET": secret,
            "SLACK_URL": slack.table()["url"],
        }
        for prefix, fake in (("NOTION", notion), ("GOOGLE", google), ("S3", s3)):
            values |= {f"{prefix}_{key.upper()}": value for key, value in fake.table().items()}
            values[f"{prefix}_OPTIONS"] = f"--base-url {fake.url}"
        services = json.loads(compose(values, "--profile", "*").stdout)["services"]
        assert sorted(services.keys() - {"hub", "nats"}) == SINKS
        assert secret not in str([service["command"] for service in services.values()])
        plain = Plain(services, tmp_path, stack)
        for name in ("nats", "hub"):
            assert not plain.is_healthy(name)
            plain.start(name)
            eventually(lambda: plain.is_healthy(name))  # noqa: B023
        processes = {name: plain.start(name) for name in SINKS}
        eventually(
            lambda: (
                [
                    s["name"]
                    for s in json.loads(plain.run("hub", "status", "--json"))["sinks"]
                    if s["caught_up"]
                ]
                == SINKS
            ),
            90,
        )

        mcp = f"http://127.0.0.1:{plain.ports['3005']}/mcp"
        assert httpx.post(mcp).status_code == 401
        assert httpx.post(mcp, headers={"authorization": "Bearer t0ken"}).status_code not in (401, 403)
        (tmp_path / "plan.md").write_text("composed text")
        plain.run("hub", "update", "plan.md", "--file", tmp_path / "plan.md")
        plain.run("hub", "sync")
        assert receiver.contents() == ["composed text"]
        assert "plan.md" in slack.shown()[0]
        for shown in (notion.all_text(), google.document.text, str(s3.everything())):
            assert "composed text" in shown
        plain.run("hub", "verify", "s3")  # A job, under a sink's permissions.

        assert plain.is_healthy("webhook")
        processes["webhook"].terminate()
        assert processes["webhook"].wait(30) == 0
        assert not plain.is_healthy("webhook")
    assert "Violation" not in (tmp_path / "nats.log").read_text()
