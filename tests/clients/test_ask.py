import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from hub.errors import MemstreamError
from hub.mcp import ask_tool
from hub.mcp.toolkit import BUDGET, Caller, to_json
from hub.memory.ask import ask
from hub.memory.remember import remember
from tests.harness import AGENT, PRIVATE, eventually

QUESTION = "Which database does atlas use?"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def command(user, tmp_path):
    """Configures a provider that runs this Python, and returns a way to see what it was given."""
    user.write("projects/atlas.md", "The atlas database is PostgreSQL.")
    seen = tmp_path / "seen.json"

    def configure(code="print('PostgreSQL [projects/atlas.md], not [made/up.md].')", **settings):
        script = tmp_path / "provider"
        script.write_text(
            f"#!{sys.executable}\nimport json, os, sys\n"
            "given = dict(prompt=sys.stdin.read(), arguments=sys.argv[1:], hooks=os.environ['MEMSTREAM_HOOKS'])\n"
            f"open({str(seen)!r}, 'w').write(json.dumps(given))\n{code}\n"
        )
        script.chmod(0o700)
        user.configure(ask={"provider": "command", "command": [str(script)], **settings})
        return lambda: json.loads(seen.read_text()) if seen.exists() else None

    return configure


@pytest.fixture
def endpoint(user):
    """A chat completions endpoint that insists on its path, key and model."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.prompts += [message["content"] for message in body["messages"]]
            status = 200 if (self.path, body["model"]) == ("/v1/chat/completions", "small") else 404
            self.send_response(status if self.headers["authorization"] == "Bearer right-key" else 401)
            self.end_headers()
            while server.trickles and not ended.wait(0.05):
                self.wfile.write(b" ")
            self.wfile.write(json.dumps(server.reply).encode())

        def log_message(self, *_):
            pass

    def configure(**settings):
        url = f"http://127.0.0.1:{server.server_port}/v1/"
        user.configure(
            ask={"provider": "openai", "base_url": url, "model": "small", "api_key": "${KEY}"} | settings
        )

    server, ended = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Event()
    server.prompts, server.trickles, server.configure = [], False, configure
    server.reply = {"choices": [{"message": {"role": "assistant", "content": "PostgreSQL."}}]}
    server.handle_error = lambda *_: None
    user.home.env.write_text("KEY=right-key\n")
    user.write("projects/atlas.md", "The atlas database is PostgreSQL.")
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    ended.set()
    server.shutdown()
    server.server_close()


def test_the_answer_cites_what_was_sent_and_nothing_private_is(user, command, run):
    user.write("secret-plan.md", f"{PRIVATE}The atlas database moves to CANARY.")
    user.write("long.md", "Filler. " * 5000 + "The atlas database has a replica." + " Filler." * 5000)
    for name, addition in (("edited.md", ""), ("uncommittable.md", TOKEN)):
        user.write(name, "The atlas database was CANARY.")
        (user.home.clone / name).write_text(f"{PRIVATE}The atlas database was CANARY. {addition}")
    seen = command()

    answer = run("ask", QUESTION, TOKEN, "--json")

    assert answer == {
        "answer": "PostgreSQL [projects/atlas.md], not [made/up.md].",
        "sources": ["projects/atlas.md"],
    }
    prompt = seen()["prompt"]
    assert (
        QUESTION in prompt and "is PostgreSQL" in prompt and "has a replica" in prompt and len(prompt) < 5000
    )
    for hidden in ("CANARY", "secret-plan", "edited", "uncommittable", TOKEN):
        assert hidden not in prompt
    assert seen()["hooks"] == "off"
    assert run("ask", QUESTION).stdout.endswith("Sources:\n  projects/atlas.md\n")


def test_with_no_note_to_go_on_the_provider_is_not_called(user, command):
    seen = command()
    user.write("private.md", f"{PRIVATE}Zebras sleep standing.")
    assert ask(user.memory, "Zebras?").sources == [] and seen() is None


def test_a_project_narrows_the_notes(user, command):
    seen = command()
    for project in ("north", "south"):
        remember(user.memory, f"The database is in the {project}.", project=project, author=AGENT)
    ask(user.memory, "database", project="north")
    assert (
        "the north" in seen()["prompt"]
        and "PostgreSQL" in seen()["prompt"]
        and "south" not in seen()["prompt"]
    )


def test_codex_gets_no_way_to_fetch_notes_itself(user, command):
    seen = command(provider="codex", model="small")
    assert ask(user.memory, QUESTION).sources == ["projects/atlas.md"]
    arguments = seen()["arguments"]
    assert arguments[0] == "exec" and arguments[-3:] == ["--model", "small", "-"]
    assert {"--ignore-user-config", "features.shell_tool=false", "features.hooks=false"} < set(arguments)


def test_a_slow_command_is_ended_with_its_children(user, command, tmp_path):
    child = tmp_path / "child"
    command(
        f"import time\nif os.fork() == 0: open({str(child)!r}, 'w').write(str(os.getpid()))\ntime.sleep(99)",
        timeout=2,
    )
    with pytest.raises(MemstreamError, match="did not answer in 2 s"):
        ask(user.memory, QUESTION)

    def is_gone():
        try:
            return psutil.Process(int(child.read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert eventually(is_gone)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"code": "sys.exit(3)"}, "ended with status 3"),
        ({"code": "print()"}, "answer was empty"),
        ({"command": "no-such-program --flag"}, "Cannot run no-such-program"),
        ({"command": []}, "`command`: "),
        ({"provider": "opnai"}, "Did you mean `openai`"),
        ({"provider": ""}, "No provider is set"),
        ({"timeot": 1}, "Did you mean `timeout`"),
        ({"timeout": 0}, "greater than 0"),
    ],
)
def test_a_broken_provider_is_named(settings, message, command, run):
    command(**settings)
    assert message in run("ask", QUESTION, status=1).stderr


def test_an_openai_compatible_endpoint(user, endpoint):
    endpoint.configure()
    assert ask(user.memory, QUESTION).result() == {"answer": "PostgreSQL.", "sources": ["projects/atlas.md"]}
    assert "[projects/atlas.md]" in endpoint.prompts[0]

    def failure(**settings):
        endpoint.configure(**settings)
        with pytest.raises(MemstreamError) as raised:
            ask(user.memory, QUESTION)
        assert "-key" not in str(raised.value)
        return str(raised.value)

    assert "401" in failure(api_key="wrong-key")
    assert "`api_key`" in failure(api_key="broken\n-key")
    assert "`model`" in failure(model="large")
    endpoint.reply = {"choices": []}
    assert "did not send a chat completion" in failure()
    endpoint.trickles = True
    assert "did not answer in 0.5 s" in failure(timeout=0.5)


def test_the_tool_exists_only_with_a_provider_and_its_result_fits_every_client(user, command):
    assert ask_tool.tools(user.memory) == []
    command("print('数据库 \"' * 9000)")
    (tool,) = ask_tool.tools(user.memory)
    assert len(tool.describe().model_dump_json(by_alias=True, exclude_none=True)) < 600
    result = tool.call(Caller(user.memory, AGENT), {"question": QUESTION})
    assert BUDGET / 2 < len(to_json(result).encode()) <= BUDGET
    assert result["truncated"] and result["sources"] == ["projects/atlas.md"]
