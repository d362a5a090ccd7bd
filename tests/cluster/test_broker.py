"""An outside broker: signing in, permissions, and sharing it."""

import asyncio
import json
from contextlib import suppress

import pytest

from hub.daemon.report import open_stream
from hub.errors import BrokerError, ConfigError
from hub.stream.broker import Broker
from hub.stream.reader import Stream
from tests.cluster.nodes import DEPLOY, PASSWORDS, certificates, operator_mode, use
from tests.harness import NatsServer, eventually


def broker(**settings):
    return Broker.outside({f"MEMSTREAM_NATS_{name.upper()}": str(value) for name, value in settings.items()})


def refusal(**settings):
    async def connect():
        async with broker(**settings).connect():
            pass

    with pytest.raises((BrokerError, ConfigError)) as raised:
        asyncio.run(connect())
    return str(raised.value)


def serve(tmp_path, settings):
    (tmp_path / "nats.conf").write_text(json.dumps(settings, default=str, indent=1))
    return NatsServer(tmp_path / "nats", "-c", tmp_path / "nats.conf")


def test_a_credentials_file_and_mutual_tls_work_as_windows_saves_them(user, receiver, tmp_path):
    files, (settings, credentials) = certificates(tmp_path / "tls"), operator_mode()
    tls = {"cert_file": files["cert"], "key_file": files["key"], "ca_file": files["ca"], "verify": True}
    for name, text in (("creds", credentials), ("ca", files["ca"].read_text())):
        files[name] = tmp_path / f"{name}.txt"
        files[name].write_text(text, encoding="utf-8-sig", newline="\r\n")
    with serve(tmp_path, {**settings, "tls": tls}) as server:
        good = {"url": server.url, **files}
        use(user, **good).configure(sinks={"hook": receiver.table()})
        user.write("a.md", "one")
        user.sync()
        tail = user.start("tail", "--json", "-n", 1)
        assert json.loads(tail.stdout.readline())["content"] == receiver.contents()[0] == "one"

        stranger = certificates(tmp_path / "stranger")
        assert "MEMSTREAM_NATS_CA" in refusal(**good | {"ca": stranger["ca"]})
        assert "MEMSTREAM_NATS_CERT" in refusal(**good | {"cert": "", "key": ""})
        assert "MEMSTREAM_NATS_CREDS" in refusal(**good | {"creds": ""})
        assert "not a NATS credentials file" in refusal(**good | {"creds": files["ca"]})
        assert "PEM" in refusal(**good | {"key": stranger["key"]})
        user.down()


def test_a_hub_follows_a_corrected_token_and_no_message_shows_a_secret(user, tmp_path):
    with serve(tmp_path, {"authorization": {"token": "right/s3cr3t"}}) as server:
        hub = use(user, url=server.url, token="wrong/s3cr3t").start("up", "--port", 0)
        (problem,) = eventually(lambda: user.home.load("hub").get("problems"))
        assert "MEMSTREAM_NATS_TOKEN" in problem["fix"]
        use(user, token="right/s3cr3t").write("a.md", "one")
        shown = user.sync().model_dump_json() + user.home.log.read_text()
        assert user.folded() == {"a.md": "one"}
        # Asking for TLS is never answered with plain text.
        shown += refusal(url=server.url, token="right/s3cr3t", ca=certificates(tmp_path / "tls")["ca"])
        shown += refusal(url=server.url.replace("//", "//right/s3cr3t@"))
        shown += refusal(url=server.url.replace("//", "//me:s3cr3t@"))
        assert "s3cr3t" not in shown
        assert "full path" in refusal(url=server.url, creds="user.creds")
        hub.terminate()


@pytest.fixture
def accounts(tmp_path, monkeypatch):
    """The shipped accounts, and one more."""
    for name, password in PASSWORDS.items():
        monkeypatch.setenv(name, f'"{password}"')
    other = "accounts {\n OTHER {jetstream: enabled, users: [{user: other, password: other}]}"
    (tmp_path / "accounts.conf").write_text(
        (DEPLOY / "accounts.conf").read_text().replace("accounts {", other)
    )
    with NatsServer(tmp_path / "nats", "-c", tmp_path / "accounts.conf") as server:
        yield server


def test_a_sink_reads_and_keeps_its_state_but_cannot_publish_and_stores_stay_apart(accounts, make_user):
    as_hub = {"url": accounts.url, "user": "hub", "password": PASSWORDS["HUB_PASSWORD"]}
    ours, neighbour = use(make_user("ours"), **as_hub), use(make_user("neighbour"), **as_hub)
    other = use(make_user("other"), url=accounts.url, user="other", password="other")
    for user in (ours, neighbour, other):
        user.write("a.md", user.home.root.name)
        user.start("up", "--port", 0)
    for user in (ours, neighbour, other):
        eventually(lambda: user.home.load("hub").get("connected"))  # noqa: B023
        user.sync()
        assert user.folded() == {"a.md": user.home.root.name}
    store, before = ours.status().store.id, ours.messages()
    as_sink = broker(url=accounts.url, user="webhook", password=PASSWORDS["SINK_PASSWORD"])

    async def check():
        async with as_sink.connect() as client:
            with pytest.raises(BrokerError, match="holds 2 memstream stores"):
                await Stream.find(client, None)
            stream = await Stream.find(client, store)
            layout = stream.layout
            assert [message async for _, message in stream.scan()] == before
            bucket = await stream.js.key_value(layout.bucket)
            await bucket.put("webhook.state.a.b", b"kept")
            assert (await bucket.get("webhook.state.a.b")).value == b"kept"
            for subject in (
                layout.file("a.md"),
                layout.checkpoint,
                f"$KV.{layout.bucket}.slack.place",
                *(
                    f"$JS.API.STREAM.{act}.{layout.stream}"
                    for act in ("PURGE", "DELETE", "UPDATE", "MSG.DELETE")
                ),
            ):
                with suppress(TimeoutError):
                    await client.request(subject, b"{}", timeout=0.01)
                await client.flush()
                assert f'permissions violation for publish to "{subject.lower()}"' in str(client.last_error)
        async with open_stream(other.home) as stream:
            assert (await Stream.find(stream.client, None)).layout == stream.layout
            with pytest.raises(BrokerError, match="not found"):
                await Stream(stream.client, layout).last(layout.checkpoint)

    asyncio.run(check())
    assert ours.messages() == before


def test_two_hubs_on_one_broker_and_one_remote_publish_and_deliver_each_event_once(
    machine, nats_server, receiver
):
    settings = {"sinks": {"hook": receiver.table()}, "fetch_seconds": 0.2}
    users = [use(machine(name, **settings), url=nats_server.url) for name in ("one", "two")]
    for user in users:
        user.up()
    written = []
    for turn in range(2):
        for user in users:
            for number in range(10):
                written.append(f"{user.home.root.name} {turn} {number}")
                user.write(f"{user.home.root.name}-{number % 3}.md", written[-1])
            user.sync()
    assert [event.content for event in users[0].events()] == receiver.contents() == written
    assert not any(sink.state == "standby" for user in users for sink in user.status().sinks)
    for user in users:
        user.down()
    users[1].write("last.md", "alone")
    users[1].sync()
    assert receiver.contents() == [*written, "alone"]
    users[1].down()
