import base64
import re

import pytest
from standardwebhooks import Webhook

from hub.delivery.registry import build_sink
from hub.errors import ConfigError
from hub.sink_testing import FeedConformance, HttpConformance, MirrorConformance, Target
from tests.harness import AGENT

PACK_V1_KEYS = {"event", "content", "message", "repo", "sha", "commit_url", "timestamp"}


def test_both_versions_send_packs_payloads_signed(user, receiver):
    secret = "whsec_" + base64.b64encode(bytes(range(24))).decode()
    user.home.env.write_text(f"SECRET={secret}\n")
    common = {"secret": "${SECRET}", "headers": {"X-Team": "blue"}}
    user.configure(sinks={"each": receiver.table(**common), "whole": receiver.table(version=1, **common)})
    written = user.write("notes/café.md", "---\ntags: [a]\n---\n東京\n", message="Trip")
    user.sync()
    payloads = [Webhook(secret).verify(request.body, request.headers) for request in receiver.requests]
    whole, each = sorted(payloads, key=len)
    assert {request.headers["x-team"] for request in receiver.requests} == {"blue"}
    assert whole.keys() == PACK_V1_KEYS
    assert whole["content"] == "# Café\n\n東京"
    assert each.keys() >= PACK_V1_KEYS
    assert (each["version"], each["file"], each["path"]) == (2, "notes/café.md", "notes/café.md")
    assert each["content"] == "---\ntags: [a]\n---\n東京\n"
    for payload in payloads:
        assert (payload["event"], payload["message"], payload["sha"]) == (
            "memory_update",
            "Trip",
            written.sha,
        )
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", payload["timestamp"])


def test_deletes_go_out_only_when_asked_for(user, receiver):
    user.configure(
        sinks={"plain": receiver.table(), "all": receiver.table(deletes=True, url=receiver.url + "/all")}
    )
    user.write("a.md", "text")
    user.memory.delete("a.md", author=AGENT)
    user.sync()
    assert sorted((request.path, request.json["event"]) for request in receiver.requests) == [
        ("/hook", "memory_update"),
        ("/hook/all", "memory_delete"),
        ("/hook/all", "memory_update"),
    ]


def test_a_secret_url_stays_out_of_status_and_log(user, receiver):
    receiver.answer = lambda _: 404
    user.configure(sinks={"hook": receiver.table(url=receiver.url + "/s3cr3t")})
    user.write("a.md", "note text")
    shown = user.run("sync", status=1).stdout + user.home.log.read_text()
    assert "404" in shown
    assert "s3cr3t" not in shown
    assert "note text" not in shown


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"type": "webhok"}, "Did you mean `webhook`"),
        ({"url": "ftp://example.invalid"}, "`url`"),
        ({"secret": "my password!"}, "whsec_"),
        ({"secret": "${UNSET}"}, "UNSET"),
        ({"headers": {"X-A": "one\r\nX-B: two"}}, "one line"),
        ({"version": 3}, "`version`"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ConfigError, match=message) as caught:
        build_sink({"type": "webhook", "url": "http://127.0.0.1:1", **settings}, {})
    assert "my password" not in str(caught.value)


def webhook_target(receiver, read, **settings):
    def answer(status):
        receiver.answer = lambda _: status or 200

    table = receiver.table(
        url=receiver.url + "/s3cr3t", headers={"Authorization": "Bearer t0ken"}, **settings
    )
    return Target(make=lambda: build_sink(table, {}), read=read, answer=answer)


class TestVersion2(FeedConformance, HttpConformance):
    @pytest.fixture
    def target(self, receiver):
        return webhook_target(receiver, lambda: str(receiver.accepted), deletes=True)


class TestVersion1(MirrorConformance, HttpConformance):
    @pytest.fixture
    def target(self, receiver):
        return webhook_target(receiver, lambda: "".join(receiver.contents()[-1:]), version=1)
