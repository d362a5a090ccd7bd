"""The Notion sink as its users meet it: through the command line and a running hub."""

import json
import shutil

from hub import launcher, locks
from hub.config import load_config, save_table
from tests.fakes.git_server import GitServer
from tests.fakes.notion import BOT
from tests.harness import AGENT, PRIVATE, eventually, git
from tests.sinks.notion.mirror import EXPORT, SHELF, note


def test_a_page_is_confirmed_then_filled_and_found_again_after_the_broker_is_lost(user, notion):
    notion.root = notion.add_page("Diary", "Dear diary")
    user.write("a.md", note("Alpha", "See [[b]]."))
    user.write("b.md", note("Beta", "two"))
    user.write("c.md", note("Gamma", "confidential"))
    user.configure(sinks={"phone": notion.table(mode="multi")})
    user.up()
    fix = eventually(lambda: user.sink("phone").fix)
    assert f'overwrite = "{notion.root.id}"' in fix and notion.root.text == "Dear diary"

    user.configure(sinks={"phone": notion.table(mode="multi", overwrite=notion.root.id)})
    eventually(lambda: notion.root.links)
    alpha, beta, gamma = map(notion.titled, ("Alpha", "Beta", "Gamma"))
    user.memory.write(lambda transaction: transaction.move("b.md", "done/b.md"), "Tidy", AGENT)
    user.sync()
    assert "done/b.md" in beta.text and alpha.links == {"b": beta.id}

    user.down()
    shutil.rmtree(user.home.root / "nats")
    user.configure(sinks={"phone": notion.table(mode="multi")})
    user.write("c.md", PRIVATE + "confidential")
    user.write("a.md", note("Alpha", "edited"))
    user.sync()
    assert {page.id for page in notion.under(notion.titled(SHELF))} == {alpha.id, beta.id}
    assert "edited" in alpha.text and gamma.in_trash
    assert "confidential" not in notion.all_text()

    user.configure(sinks={"phone": notion.table(mode="single")})
    eventually(lambda: "edited" in notion.root.text and not notion.under())
    user.configure(sinks={"phone": notion.table(mode="multi")})
    eventually(lambda: notion.root.links.keys() == {"Alpha", "Beta"})


def test_init_from_pack_takes_over_packs_pages(user, notion, samples, tmp_path):
    listed = json.loads((samples / "pack-repo" / ".notion-pages.json").read_text())
    notion.root = notion.add_page("PACK", "# Memory Index")

    def add(title, page):
        return notion.add_page(title, "as PACK left it", notion.root, BOT, id=page.replace("-", ""))

    pages = {path: add(path, page) for path, page in listed["pages"].items()}
    export = add(EXPORT, listed["full_export_page_id"])
    pages["projects/atlas.md"].trashed = True
    own = notion.add_page("Shopping", "own", notion.root)
    settings = tmp_path / "pack.env"
    with GitServer(tmp_path / "server", branch="main") as server:
        clone = server.clone(tmp_path / "pack")
        shutil.copytree(samples / "pack-repo", clone, dirs_exist_ok=True, copy_function=shutil.copyfile)
        git(clone, "add", "-A")
        git(clone, "commit", "-m", "As PACK left it")
        git(clone, "push", "origin", "HEAD")
        settings.write_text(
            f"GITHUB_TOKEN={server.token}\nNOTION_TOKEN={notion.token}\n"
            f"NOTION_SYNC_PAGE_ID={notion.root.id}\nNOTION_SYNC_MODE=multi\n"
        )
        # PACK has no setting for another endpoint, so no hub may run until the sink points at the fake.
        with open(locks.acquire(launcher.lock_path(user.home))):
            user.run("init", "--from-pack", settings, "--remote", server.url)
            adopted = load_config(user.home).sinks["notion"]
            save_table(
                user.home,
                "sinks",
                "notion",
                adopted | {"base_url": notion.url, "requests_per_minute": 60_000},
            )
        user.run("sync")
        synced = user.synced()
        user.down()

    assert pages.keys() == synced.keys()
    assert all(f"Source: {path}" in page.text and not page.in_trash for path, page in pages.items())
    assert len(notion.root.links) == len(synced) and notion.titled(EXPORT) is export
    assert len(notion.under()) == len(synced) + 3
    assert "as PACK left it" not in notion.all_text()
    assert (own.text, own.parent, own.in_trash) == ("own", notion.root, False)
