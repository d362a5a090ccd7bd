import json

import pytest

from hub.notes.note import today


@pytest.mark.anyio
async def test_packs_tools_keep_their_arguments_and_results(user):
    async with user.agent() as agent:
        assert "memory_search" in agent.client.instructions
        tools = (await agent.client.list_tools()).tools
        hints = {tool.name.removeprefix("memory_"): tool.annotations.read_only_hint for tool in tools}
        assert [hints[name] for name in ("list", "get", "search", "status", "update", "delete")] == [
            True
        ] * 4 + [False] * 2
        assert len(json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])) < 9000

        text = "---\ntopic: atlas\ntags: [x]\n---\nLisbon\n"
        written = await agent.call("memory_update", path="projects/a.md", content=text)
        assert written.keys() >= {"sha", "commit_url", "index_updated", "path"}
        read = await agent.call("memory_get", path="projects/a.md")
        assert (read["sha"], read["updated_at"]) == (written["sha"], today())
        missing = await agent.call("memory_get", path="none.md")
        assert (missing["content"], missing["sha"], missing["error"]) == ("", None, "File not found: none.md")
        listed = await agent.call("memory_list", tag="x", dir="projects")
        assert listed["mode"] == "v2" and "projects/a.md" in listed["content"]
        (hit,) = (await agent.call("memory_search", query="isbo"))["results"]
        assert (hit["path"], hit["topic"], hit["tags"], hit["snippet"]) == (
            "projects/a.md",
            "atlas",
            ["x"],
            "Lisbon",
        )

        conflict = await agent.error("memory_update", path="projects/a.md", content="other")
        assert (conflict["sha"], conflict["content"]) == (read["sha"], read["content"])
        part = await agent.call("memory_get", path="projects/a.md", limit=5)
        assert (part["content"], part["sha"], part["next_offset"]) == ("---\nt", None, 5)
        assert (
            "context/general.md" in (await agent.call("memory_update", content="loose", path=None))["warning"]
        )
        assert (await agent.call("memory_get"))["content"] == "# General\n\nloose\n\n---\n\n# Atlas\n\nLisbon"

        assert "Choose from" in (await agent.error("memory_update", file="a.md", content="x"))["error"]
        assert "`content`" in (await agent.error("memory_update", path="a.md"))["error"]
        await agent.call("memory_delete", path="projects/a.md")
        assert "not found" in (await agent.error("memory_delete", path="projects/a.md"))["error"]
        status = await agent.call("memory_status")
        assert (status["ok"], status["store"]["notes"]) == (True, 1)


@pytest.mark.anyio
async def test_editing_and_history(user):
    first = user.write("a.md", "## Plan\none\n").commit
    async with user.agent("Some <Client>\n") as agent:
        await agent.call("memory_edit", path="a.md", op="append", text="two")
        await agent.call("memory_edit", path="a.md", op="replace", old="one", text="1")
        long = await agent.call(
            "memory_edit", path="a.md", op="section", heading="Plan", text="東京\n" * 5000
        )
        await agent.call("memory_edit", path="a.md", op="move", to="b.md")
        assert (
            "needs `old`" in (await agent.error("memory_edit", path="b.md", op="replace", text="x"))["error"]
        )
        versions = await agent.call("memory_history", path="b.md", limit=4)
        assert [change["author"] for change in versions["changes"]] == ["Some Client"] * 4
        assert (await agent.call("memory_history", offset=versions["next_offset"]))["changes"][0][
            "commit"
        ] == first
        page = await agent.call("memory_history", path="b.md", commit=long["commit"])
        assert "-1\n-two\n+東京\n" in page["diff"]
        assert len(json.dumps(page, ensure_ascii=False).encode()) < 8000 and page["next_offset"]
        await agent.call("memory_edit", path="b.md", op="restore", commit=first)
    assert user.synced() == {"b.md": "## Plan\none\n"}
