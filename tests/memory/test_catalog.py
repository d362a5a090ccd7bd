from hub.memory.service import Memory
from hub.notes import frontmatter, index_file
from tests.harness import AGENT


def index(user):
    return (user.home.clone / "index.md").read_text()


def test_the_index_counts_rightly_across_processes_hand_commits_and_its_limit(user, monkeypatch):
    monkeypatch.setattr(index_file, "FULL_TABLE_LIMIT", 3)
    for path in ("a/1.md", "a/2.md", "b/1.md", "top.md", "b/2.md"):
        Memory(user.home).update(path, "text", author=AGENT)
    assert "| ./ | 1 |\n| a/ | 2 |\n| b/ | 2 |" in index(user)

    user.git("rm", "--quiet", "b/1.md", "b/2.md")
    user.git("commit", "--quiet", "-m", "By hand")
    user.write("c/1.md", "text")
    assert "| ./ | 1 |\n| a/ | 2 |\n| c/ | 1 |" in index(user)

    Memory(user.home).delete("a/1.md", author=AGENT)
    user.write("c/1.md", "---\ntopic: Renewed\n---\n")
    assert frontmatter.read(index(user))["sync_order"] == ["a/2.md", "c/1.md", "top.md"]
    assert "| 1.md | Renewed |" in index(user)


def test_a_new_process_does_not_read_a_large_store_to_write_one_note(user, monkeypatch):
    monkeypatch.setattr(index_file, "FULL_TABLE_LIMIT", 1)
    for number in range(3):
        Memory(user.home).update(f"{number}.md", "text", author=AGENT)
    memory, starts = Memory(user.home), []
    changes = memory.store.changes
    monkeypatch.setattr(memory.store, "changes", lambda old, new: starts.append(old) or changes(old, new))

    memory.update("new.md", "text", author=AGENT)

    assert starts and None not in starts
    assert frontmatter.read(index(user))["file_count"] == "4"
