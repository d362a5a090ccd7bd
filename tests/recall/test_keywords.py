import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hub.errors import InvalidInput
from hub.mcp.toolkit import to_json
from hub.memory.service import Memory
from hub.recall import text
from tests.harness import AGENT

NOTES = {
    "ops/deploy.md": "---\ntopic: Releases\ntags: [infra]\nowner: platform-team\n---\nWe deployed the gateway on Friday.\n",
    "food/cafe.md": "The crème brûlée at Café Müller is worth the queue.\n",
    "food/nfd.md": "Un re\u0301sume\u0301 de la re\u0301union.\n",
    "zh.md": "我们决定使用数据库迁移工具来管理版本。\n",
    "ja.md": "来週の会議は東京のオフィスで行います。\n",
    "ru.md": "Резервная копия делается НОЧЬЮ.\n",
    "code.md": 'Set max_retry_count in src/app.py, then call getUserById("a*b") -- C++ only. 🎉\n',
    "plans.md": "The term of the lease is long.\n",
}
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)


def test_notes_are_found_as_people_ask_for_them(tools):
    tools.put(NOTES)
    expected = {
        "friday gateway": "ops/deploy.md",
        "When is the gateway deploying?": "ops/deploy.md",
        "releases": "ops/deploy.md",
        "owner: platform": "ops/deploy.md",
        "atewa": "ops/deploy.md",
        "CREME BRULEE muller": "food/cafe.md",
        "résumé": "food/nfd.md",
        "迁移": "zh.md",
        "库": "zh.md",
        "我们用什么数据库？": "zh.md",
        "東京 会議": "ja.md",
        "ночью": "ru.md",
        "UserBy": "code.md",
        '("a*b") --': "code.md",
        "c++": "code.md",
        "🎉": "code.md",
        "long-term": "plans.md",
    }
    assert {query: tools.find(query)[:1] for query in expected} == {q: [path] for q, path in expected.items()}


def test_a_query_about_nothing_stored_finds_nothing(tools):
    tools.put(NOTES)
    for query in (
        "zeppelin",
        "max_retry_delay",
        "what is the boiling point of tungsten on a Friday",
        "天气预报",
    ):
        assert tools.find(query) == [], query


def test_no_query_is_a_syntax_error_and_every_substring_is_found(tools):
    tools.put(NOTES)
    syntax = st.sampled_from(
        ['"', "'", "*", "(", ")", " AND ", " NOT ", "NEAR(", "body:", "^", "-", "\0", "\ud800"]
    )

    @with_fixtures
    @given(st.lists(syntax | st.text(max_size=4), max_size=6), st.sampled_from(list(NOTES)), st.slices(90))
    def check(pieces, path, part):
        tools.memory.search("".join(pieces))
        assert path in tools.find(NOTES[path][part.start : part.stop].upper())

    check()


def test_exact_text_and_identifiers_beat_notes_full_of_the_words(tools):
    tools.put(
        {
            f"vague/{n}.md": "Pool connection errors: why the pool fails, and which connection fails."
            for n in range(50)
        }
    )
    tools.put(
        {"exact.md": "Lunch was late. " * 200 + "The connection pool gave ERR_4417.\n" + "It rained. " * 200}
    )
    for query in ("connection pool", "why the connection fails with ERR_4417?"):
        first = tools("search", query=query)["results"][0]
        assert first["path"] == "exact.md" and "The connection pool gave ERR_4417." in first["snippet"]


def test_the_snippet_is_the_passage_that_matches(tools):
    filler = "Ein größerer Absatz über nichts, mit Straße und ﬁnalem Maß.\n" * 300
    tools.put({"long.md": f"Kestrels are birds.\n{filler}A kestrel nested in the bell tower.\n{filler}"})
    for query in ("nested in the bell", "tower where kestrels nest"):
        (result,) = tools("search", query=query)["results"]
        assert "A kestrel nested in the bell tower." in result["snippet"] and len(result["snippet"]) < 450


@given(st.text("ab .\n#。", max_size=50), st.integers(0, 60))
def test_passages_cover_a_text_once(piece, times):
    whole = piece * times
    parts = [whole[start:end] for start, end in text.passages(whole)]
    assert "".join(parts) == whole and max(map(len, parts)) <= 400


def test_filters_narrow_before_the_page_is_cut(tools):
    tools.put({f"noise/{n}.md": "budget budget" for n in range(120)})
    fields = "tags: [Q3]\ntype: decision\nproject: atlas\nupdated: 2025-03-14"
    tools.put(
        {"work/plan.md": f"---\n{fields}\n---\nA long note on many things, and among them the budget.\n"}
    )
    filters = {
        "tag": "#q3",
        "type": "Decision",
        "project": "atlas",
        "dir": "work/",
        "since": "2025-03-14",
        "until": "2025-03-14",
    }
    for name, value in filters.items():
        assert tools.find("budgets", **{name: value}) == ["work/plan.md"], name
    assert tools.find("budget", since="2025-03-15") == tools.find("budget", dir="wor") == []
    with pytest.raises(InvalidInput, match="not a date"):
        tools.find("budget", since="last week")


def test_pages_fit_8000_bytes_and_hold_every_match_once(tools):
    heavy = f"---\ntopic: {'题' * 250}\n---\n{'长' * 200} apple pear {'文' * 200}\n"
    notes = {f"heavy/{n}.md": heavy for n in range(25)}
    notes |= {f"a/{n}.md": "apples" for n in range(40)} | {f"p/{n}.md": "pears" for n in range(1050)}
    tools.put(notes)
    page = tools("search", query="apple pear")
    assert len(to_json(page).encode()) < 8000 and page["next_offset"] == len(page["results"]) < 10
    assert len(to_json(tools("list")).encode()) < 8000
    found = [result["path"] for result in page["results"]]
    while "next_offset" in page:
        page = tools("search", query="apple pear", offset=page["next_offset"], limit=400)
        found += [result["path"] for result in page["results"]]
    assert sorted(found) == sorted(notes)
    assert [path.partition("/")[0] for path in found[:65]] == ["heavy"] * 25 + ["a"] * 40


def test_a_query_past_the_limit_is_refused(tools):
    assert tools.find("word " * 400) == []
    with pytest.raises(InvalidInput, match="longer than 2000"):
        tools.find("x" * 2001)


def test_search_follows_other_writers_and_survives_a_lost_or_damaged_index(tools, user):
    tools.put({f"{n}.md": "heron" for n in range(300)})
    other = Memory(user.home)
    assert len(tools.find("heron")) == 10  # Leaves most matches unread.
    other.update("new.md", "egret", author=AGENT)
    other.delete("0.md", author=AGENT)
    assert other.search("egret").hits
    assert tools.find("egret") == ["new.md"] and len(tools.find("heron", limit=500)) == 299
    shutil.rmtree(user.home.index)
    assert tools.find("egret") == ["new.md"]
    tools.memory.index.close()
    next(user.home.index.glob("*.sqlite")).write_bytes(b"damaged" * 1000)
    assert tools.find("egret") == ["new.md"]
