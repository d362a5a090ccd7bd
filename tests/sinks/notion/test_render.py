"""The renderer, judged by what the fake Notion makes of its output."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hub.sink import Drift, Note
from sinks.notion import inline, readback, render
from sinks.notion.inline import Run
from sinks.notion.links import Links
from tests.fakes import notion_markdown as dialect

REFERENCE = MarkdownIt("js-default")


def arrive(markdown, resolve=lambda *_: None):
    return dialect.parse(render.join(render.render(markdown, resolve)).text)


def text_of(blocks):
    return "\n".join(block.text for block in dialect.walk(blocks))


def outline(blocks):
    return [
        (block.type, block.text, *([outline(block.children)] if block.children else [])) for block in blocks
    ]


def visible(markdown):
    """The characters that a reader of the note sees, by a stock parser that shows HTML as text."""

    def texts(tokens):
        for token in tokens:
            is_container = token.type in ("inline", "image")
            yield from texts(token.children or []) if is_container else [token.content]

    return "".join("".join(texts(REFERENCE.parse(markdown))).split())


def assert_kept(wanted, found):
    rest = iter(found)
    assert all(character in rest for character in wanted), f"{wanted!r} is not all in {found!r}"


def words(text):
    return re.sub(r"[\W_]", "", text)


def test_structure_arrives_as_such():
    blocks = arrive(
        "Title\n===\n###### Deep\n- a\n  1. b\n     - [x] c\n- [ ] d\n\n> q\n> - r\n\n"
        "| h | i |\n|-|-|\n| `x\\|y` | z | excess |\n\n```py\n<page>\n```\n\n    indented\n\n***\none\ntwo"
    )
    assert outline(blocks) == [
        ("heading", "Title"),
        ("heading", "Deep"),
        ("bulleted_list_item", "a", [("numbered_list_item", "b", [("to_do", "c")])]),
        ("to_do", "d"),
        ("quote", "q", [("bulleted_list_item", "r")]),
        ("table", "", [("table_row", "h i"), ("table_row", "x|y z| excess")]),
        ("code", "<page>"),
        ("code", "indented"),
        ("divider", ""),
        ("paragraph", "one\ntwo"),
    ]
    details = [block.detail for block in dialect.walk(blocks) if block.type in ("heading", "to_do", "code")]
    assert details == [1, 4, True, False, "python", ""]


@pytest.mark.parametrize(
    ("markdown", "spans"),
    [
        ("**b** *i* ~~s~~", [("b", "b", None), ("i", "i", None), ("s", "s", None)]),
        ("[a](https://x.example/(1)?a&amp;copy;)", [("a", "", "https://x.example/(1)?a&copy;")]),
        (
            "https://x.example/a_b_c.",
            [("https://x.example/a_b_c", "", "https://x.example/a_b_c"), (".", "", None)],
        ),
        ("![alt](https://x.example/a.png)", [("alt", "", "https://x.example/a.png")]),
        ("[a](gone.md 'T') <me@x.example>", [("a (gone.md) (T) me@x.example", "", None)]),
        (
            "[[gone|alias]] [[here|alias]]",
            [("[[gone|alias]] ", "", None), ("alias", "", "https://n.example")],
        ),
        ("$5 and $6 :smile: [^1] {color=red}", [("$5 and $6 :smile: [^1] {color=red}", "", None)]),
        ("[^1]: footnote", [("[^1]: footnote", "", None)]),
    ],
)
def test_inline_text(markdown, spans):
    (block,) = arrive(markdown, lambda target, wiki: "https://n.example" if target == "here" else None)
    assert [(s.text, "".join(s.styles), s.url) for s in block.spans if s.text.strip()] == spans


def test_links_find_notes_as_obsidian_does():
    paths = ["a/Plan.md", "b/plan.md", "b/deep/café notes.md", "top.md"]
    links = Links(Note(path, "", "---\ntopic: Bug #42\n---\n" if path == "top.md" else "") for path in paths)
    assert links.find("b/x.md", "Plan#Goals", True) == "b/plan.md"
    assert links.find("c/x.md", "plan", True) == "a/Plan.md"
    assert links.find("a/Plan.md", "../b/deep/cafe%CC%81%20notes.md", False) == "b/deep/café notes.md"
    assert links.find("a/Plan.md", "/top.md", False) == links.find("a/Plan.md", "bug #42", True) == "top.md"
    assert links.find("a/Plan.md", "#Goals", False) is links.find("a/Plan.md", "nowhere", True) is None


def test_every_commonmark_example_keeps_its_text(samples, notion, mirror):
    examples = json.loads((samples / "commonmark" / "examples.json").read_text())
    assert len(examples) == 655
    for example in examples:
        assert_kept(visible(example["markdown"]), text_of(arrive(example["markdown"])))
    driver = mirror("single")
    driver.sync({f"{e['example']:03}.md": f"---\ntags: []\n---\n{e['markdown']}" for e in examples})
    assert {request.status for request in notion.requests} == {200}
    assert driver.verify() == Drift()


@pytest.mark.parametrize("vault", ["kepano", "foam"])
def test_a_real_vault_keeps_its_text(samples, notion, mirror, vault):
    folder = samples / "vaults" / vault
    notes = {str(file.relative_to(folder)): file.read_text() for file in sorted(folder.rglob("*.md"))}
    driver = mirror()
    driver.sync(notes)
    assert {request.status for request in notion.requests} == {200}
    pages = {page.blocks[0].spans[-1].text: page for page in notion.under()}
    for path, content in notes.items():
        # A link to a page shows its alias alone, and a task's box is no longer text.
        body = re.sub(r"\[\[[^\]|\n]*\||(?<=- )\[[xX]\] ", "[[", Note(path, "", content).body)
        assert_kept(
            words(visible(body)), "".join(page.text for page in [pages[path], *notion.under(pages[path])])
        )
    assert any(link in notion.pages for path in notes for link in pages[path].links.values())
    assert driver.verify() == Drift()


FRAGMENTS = [
    *"*_~`$[]()<>|^&#!\\-+=:.\"' \t\n{}",
    *[
        "\n\n",
        "**",
        "~~",
        "```",
        "- ",
        "1. ",
        "> ",
        "    ",
        "# ",
        "---",
        "| a | b |\n|-|-|\n",
        "&#10;",
        "&nbsp;",
    ],
    *[
        "word",
        "é",
        "😀",
        "\r\n",
        "](https://x.example)",
        "https://x.example/",
        "![",
        "<b>",
        "</b>",
        "<br />",
        "$$",
    ],
    *[f'<page url="https://app.notion.com/p/{"a" * 32}">\nT\n</page>', "<!-- c -->", "- [ ] ", "[[", "]]"],
]
markdown = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)


@settings(max_examples=500)
@given(markdown)
def test_any_note_is_accepted_keeps_its_words_and_reads_back_the_same(source):
    sent = render.join(render.render(source, lambda *_: None))
    blocks = dialect.parse(sent.text)
    kinds = [block.type for block in dialect.walk(blocks)]
    assert not {"child_page", "image"} & set(kinds)
    assert len(kinds) <= sent.blocks
    assert_kept(words(visible(source)), text_of(blocks))
    read_back = readback.read(dialect.write(blocks, None))
    assert (read_back.letters, read_back.children) == (readback.read(sent.text).letters, {})


runs = st.builds(
    Run,
    st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=4).map("".join),
    st.frozensets(st.sampled_from(["strong", "em", "s"])),
    st.sampled_from([None, "https://x.example/(a)"]),
    st.just(False),
)


@settings(max_examples=300)
@given(st.lists(runs, min_size=1, max_size=5), st.booleans())
def test_any_styled_text_arrives_exactly(line, as_heading):
    def characters(parts):
        return [(c, len(styles), url) for text, styles, url in parts for c in text if not c.isspace()]

    blocks = dialect.parse(render.heading(2, line).text if as_heading else inline.write(line))
    assert [block.type for block in blocks] in ([], ["heading" if as_heading else "paragraph"])
    found = [(span.text, span.styles, span.url) for block in blocks for span in block.spans]
    assert characters(found) == characters(run[:3] for run in line)


@pytest.mark.parametrize(
    "source",
    [
        "😀$" * 30_000,
        "```\n" + "line\n" * 20_000 + "```",
        "- top\n" + "  - item\n" * 1100,
        "| a |\n|-|\n" + "| row |\n" * 1100,
        "| a |\n|-|\n| " + "wide " * 12_000 + "|",
        "**b** c " * 300,
        "> " * 200 + "deep",
        "*a " * 1000 + "b" + " a*" * 1000,
    ],
    ids=["paragraph", "code", "list", "table", "cell", "styles", "quotes", "emphasis"],
)
def test_what_is_too_big_for_a_block_is_split_and_not_cut(source):
    blocks = render.render(source, lambda *_: None)
    assert max(render.size(block.text) for block in blocks) <= render.MAX_BYTES
    assert max(block.blocks for block in blocks) <= render.MAX_BLOCKS
    assert_kept(words(source), text_of(dialect.parse(render.join(blocks).text)))
