import shutil
import subprocess
import time
from pathlib import Path

import pytest

from hub.config import load_config, read_env_file
from hub.errors import InvalidInput, RemoteError
from hub.memory.joining import join
from tests.harness import git


@pytest.fixture
def github(server, user):
    """git and the API both lead to the fake, as a company's mirror would."""
    git(Path.home(), "config", "--global", f"url.{server.origin}/.insteadOf", "https://github.com/")
    user.home.env.write_text(f"GITHUB_API_URL={server.origin}\n")
    return "https://github.com/owner/memory"


def publish(server, folder, files):
    clone = server.clone(folder)
    for path, text in files.items():
        (clone / path).write_text(text)
    git(clone, "add", "-A")
    git(clone, "commit", "-m", "Notes")
    git(clone, "push", "origin", "HEAD")


def test_a_pack_user_moves_over_and_loses_nothing(user, server, github, samples, receiver, tmp_path):
    shutil.copytree(
        samples / "pack-repo",
        server.clone(tmp_path / "pack"),
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    git(tmp_path / "pack", "add", "-A")
    git(tmp_path / "pack", "commit", "-m", "As PACK left it")
    git(tmp_path / "pack", "push", "origin", "HEAD")
    settings = f'\ufeff# PACK\r\nGITHUB_TOKEN={server.token}\r\nexport GITHUB_OWNER="owner"\r\nGITHUB_REPO = memory\r\n'
    (Path.home() / ".pack.env").write_text(f"{settings}PACK_WEBHOOK_URL={receiver.url}\r\n")
    assert "init --from-pack" in user.run("init").stdout
    assert not server.requests
    assert user.json("init", "--from-pack")["notes"] == 12
    assert user.git("rev-parse", "HEAD") == git(server.repository, "rev-parse", "trunk")
    notes = {note.path: (note.topic, note.tags) for note in user.memory.notes()}
    assert notes["projects/atlas.md"] == ("Atlas: phase 2 rollout", ["project planning", "q1 2027"])
    assert notes["projects/issue-42.md"] == ("Bug #42 in C# importer", ["bugs", "c#"])
    assert notes["contacts/maria.md"] == ("@maria", ["people", "design team"])
    assert notes["projects/atlas/decisions/db.md"] == ("Database choice, final", ["a", "b"])
    assert notes["notes/café-東京.md"] == ("Café 東京", ["voyage", "日本"])
    assert notes["context/block-tags.md"] == ("block-tags", [])
    written = user.write("projects/new.md", "news")
    user.sync()
    assert git(server.repository, "diff", "--name-only", "trunk~", "trunk").split() == [
        "index.md",
        "projects/new.md",
    ]
    assert "sync_order:\n  - contacts/maria.md\n  - context/block-tags.md" in user.git(
        "show", "HEAD:index.md"
    )
    (payload,) = receiver.accepted
    assert (payload["repo"], payload["commit_url"]) == ("owner/memory", written.commit_url)
    assert written.commit_url == f"https://github.com/owner/memory/commit/{written.commit}"
    user.down()
    holders = [
        file.name
        for file in user.home.root.rglob("*")
        if file.is_file() and server.token.encode() in file.read_bytes()
    ]
    assert holders == ["env"]


def test_packs_targets_become_sinks(user, server, tmp_path):
    from hub.memory.pack import PackSettings

    publish(
        server,
        tmp_path / "pack",
        {".notion-pages.json": '{"full_export_page_id":"e1","pages":{"a b.md":"p1"}}'},
    )
    join(user.home, server.url, token=server.token)
    file = tmp_path / "pack.env"
    file.write_text(
        "NOTION_TOKEN=n-secret\nNOTION_SYNC_PAGE_ID=abc\nNOTION_SYNC_MODE=Multi\nGOOGLE_DOC_ID=doc\nGOOGLE_CLIENT_ID=id\n"
        "GOOGLE_CLIENT_SECRET=g-secret\nGOOGLE_REFRESH_TOKEN=1//r-secret\nPACK_WEBHOOK_URL=http://127.0.0.1:1/#w-secret\n"
        "PACK_WEBHOOK_VERSION=1\n"
    )
    PackSettings(str(file)).adopt(user.memory.store)
    sinks = load_config(user.home).sinks
    assert (sinks["notion"]["mode"], sinks["notion"]["pack_pages"], sinks["notion"]["pack_export_page"]) == (
        "multi",
        {"a b.md": "p1"},
        "e1",
    )
    assert (sinks["google-docs"]["document"], sinks["webhook"]["version"]) == ("doc", 1)
    assert "-secret" not in user.home.config.read_text()
    assert read_env_file(user.home.env)["PACK_WEBHOOK_URL"] == "http://127.0.0.1:1/#w-secret"


def test_a_long_history_is_adopted_without_one_old_event_reaching_a_feed(user, server, receiver):
    now = int(time.time())
    commits = "".join(
        f"commit refs/heads/trunk\ncommitter T <t@example.invalid> {now} +0000\ndata 1\nm\n"
        f"M 644 inline notes/{number % 20}.md\ndata 5\n{number:05}\n"
        for number in range(5000)
    )
    subprocess.run(
        ["git", "-C", server.repository, "fast-import", "--quiet"], input=commits.encode(), check=True
    )
    user.configure(sinks={"hook": receiver.table()})
    user.run("init", "--remote", server.url.replace("//", f"//me:{server.token}@"))
    user.write("new.md", "news")
    user.sync()
    assert receiver.contents() == ["news"]
    assert server.token not in (user.home.clone / ".git" / "config").read_text()


def test_local_notes_join_a_remote_later_and_its_own_index_is_kept(user, server, receiver, tmp_path):
    publish(
        server,
        tmp_path / "vault",
        {"index.md": "# My own start page\n", "theirs.md": "theirs", "both.md": "remote"},
    )
    user.configure(sinks={"hook": receiver.table(deletes=True)})
    user.write("ours.md", "ours")
    user.write("both.md", "local")
    user.sync()
    join(user.home, server.url, token=server.token)
    status = user.sync()
    assert user.folded() == {
        "index-note.md": "# My own start page\n",
        "theirs.md": "theirs",
        "ours.md": "ours",
        "both.md": "remote",
    }
    assert {payload["event"] for payload in receiver.accepted} == {"memory_update"}
    assert user.git("rev-parse", "HEAD") == git(server.repository, "rev-parse", "trunk")
    assert user.git("status", "--porcelain", "--branch") == "## trunk...origin/trunk"
    assert [problem["where"].split("-")[0] for problem in status.problems] == ["both.conflict"]


def test_a_public_or_unknown_github_repository_needs_an_explicit_word(user, server, github):
    server.private = False
    with pytest.raises(RemoteError, match=r"is public.*--allow-public"):
        join(user.home, github, token=server.token, assume_private=True)
    server.private = None
    with pytest.raises(RemoteError, match=r"Cannot tell.*404.*--assume-private"):
        join(user.home, github, token=server.token)
    assert not server.pushes
    assert user.memory.store.remote_url is None
    join(user.home, github, token=server.token, assume_private=True)
    assert git(server.repository, "branch") == "* trunk"


def test_a_remote_that_cannot_be_used_changes_nothing(user, server):
    with pytest.raises(RemoteError, match="refused the credentials"):
        join(user.home, server.url, token="wrong")
    for url in ("--upload-pack=x", "ext::true", ""):
        with pytest.raises(InvalidInput, match="not a git URL"):
            join(user.home, url)
    assert user.memory.store.remote_url is None
    assert not user.home.env.exists()


def test_ssh_remotes_go_through_the_users_ssh(user, server, tmp_path, monkeypatch):
    ssh = tmp_path / "ssh"
    ssh.write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", str(ssh))
    join(user.home, f"git@localhost:{server.repository}")
    assert user.git("rev-parse", "HEAD") == git(server.repository, "rev-parse", "trunk")
