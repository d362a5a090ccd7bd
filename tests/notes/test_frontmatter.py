import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hub.errors import InvalidInput
from hub.notes import frontmatter
from hub.notes.note import Note, stamp, today


def note(text):
    return Note("folder/stem.md", "", text)


SAVED_AS = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank first line": lambda text: "\n" + text,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "CR": lambda text: text.replace("\n", "\r"),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    ("fields", "topic", "tags"),
    [
        ("topic: Atlas: phase 2\ntags: [bugs, c#]", "Atlas: phase 2", ["bugs", "c#"]),
        ("topic: Bug #42 in C# importer\ntags: null", "Bug #42 in C# importer", []),
        ("topic: @maria\ntags:\n  - one\n  # not this\n  - 'it''s'", "@maria", ["one", "it's"]),
        ('Topic: "a \\"b\\"" # why\ntags:\n- one\n- "[[two]]"', 'a "b"', ["one", "[[two]]"]),
        ('topic: "Quoted" and not\ntags: ["a, b", c] # why', '"Quoted" and not', ["a, b", "c"]),
        ("topic: >\n  folded\n  lines\ntags: [\n  a,\n  b\n]", "folded lines", ["a", "b"]),
        ("topic: [WIP] Plan [v2]\ntags: a, b", "[WIP] Plan [v2]", ["a", "b"]),
        ("date: {{date}}\nnested:\n  topic: inner", "stem", []),
    ],
)
def test_fields_as_people_write_them(save, fields, topic, tags):
    read = note(save(f"---\n{fields}\n---\nBody"))
    assert (read.topic, read.tags, read.body, read.private) == (topic, tags, "Body", False)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.parametrize(
    "text",
    [
        "---\nsync: false\n---\n",
        "---\nsync: no\n---\n",
        '---\nSync: "False"\n---\n',
        "---\nsync:false # mine\n---\n",
        "---\nsync: flase\n---\n",
        "---\nsync: true\nsync: false\n---\n",
        "---\ntopic: [unclosed\n  sync: off\n---\n",
        "---\ntopic: never closed\nsync: false\n\nBody\n",
        "topic: never opened\nsync: false\n---\n",
        "---\n{topic: x, sync: false}\n---\n",
        "topic: never opened\ntags:\n  - a\n- b\nsync: false\n---\n",
        "----\ntags:\n  - a\nsync: false\n----\n",
        "—\ntopic: a dash from autocorrect\n\nsync: false\n—\n",
        "\u200b---\nsync: false\n---\n",
        "<!-- A comment\nof two lines -->\n---\nsync: false\n---\n",
        "# Title\n\n---\ntopic: x\nsync: false\n---\n",
        "```markdown\n---\ntopic: x\nsync: false\n---\nBody\n```\n",
        "Here is the note:\n\n---\nsync: false\n---\n",
        "---\ntopic: put around it\n---\n---\nsync: false\n---\n",
    ],
)
def test_privacy_fails_closed(save, text):
    assert note(save(text)).private


@pytest.mark.parametrize(
    "text",
    [
        "",
        "---\nsync: true\n---\nsync: false",
        "---\nasync: false\nplan:\n  sync: daily\n---\n",
        "# Notes\n\nsync: false",
        "# Deploying\n---\nOur blueprint has this line.\n\n    sync: false\n",
        "Blueprint:\n\n```yaml\nsync: false\n```\n",
        "---\ntopic: Privacy\n---\nWrite this:\n---\nsync: false\n---\n",
        "---\nsync: true\n---\n---\nsync: false\n---\n",
    ],
)
def test_other_uses_of_the_word_are_not_private(text):
    assert not note(text).private


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_stamping_changes_one_line(save):
    text = save("---\ntopic: a: b  # c\nupdated: 2020-01-01\nweird: [\n---\nupdated: 2020-01-01\n")
    assert stamp(text).replace(" ", "") == text.replace("2020-01-01", today(), 1).replace(" ", "")
    assert stamp("---\nupdated: 2020-01-01\n---\n") == "---\nupdated: 2020-01-01\n---\n"
    assert stamp("---\r\ntopic: a\r\n---\r\n") == f"---\r\ntopic: a\r\nupdated: {today()}\r\n---\r\n"


def test_an_alias_bomb_is_refused_and_ordinary_aliases_are_not():
    levels = "".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 9))
    with pytest.raises(InvalidInput, match="aliases"):
        frontmatter.refuse_alias_bomb(f"---\nl0: &l0 [x]\n{levels}---\n")
    frontmatter.refuse_alias_bomb("---\nbase: &base [x]\nother: *base\ntopic: R&D *now*\n---\n")


values = st.text(min_size=1).filter(str.strip)


@given(topic=values, tags=st.lists(values, max_size=3), content=st.text())
def test_what_we_compose_is_valid_yaml_and_reads_back(topic, tags, content):
    text = frontmatter.compose({"topic": topic, "tags": tags}, content)
    assert frontmatter.read(text) == {"topic": topic, "tags": tags}
    assert frontmatter.body(text) == content
    assert [str(tag) for tag in next(yaml.safe_load_all(text.removesuffix(content)))["tags"]] == tags


pieces = st.sampled_from(
    ["---", "\n", "\r\n", "sync", ":", " ", "true", "topic", "[", '"', "\ufeff", "-", "x", "..."]
)


@given(st.lists(pieces, max_size=25).map("".join))
def test_any_text_can_be_made_private_without_losing_its_body(text):
    private = frontmatter.set_field(text, "sync", False)
    assert note(private).private
    assert note(private).body == note(text).body


@pytest.mark.parametrize(
    "unit",
    [
        " ",
        "\n",
        "[",
        '"',
        "'",
        ",",
        "a:",
        "&a ",
        "sync",
        "---\n",
        "k: v\n",
        "updated:\n",
        "] #",
        "<!--",
        "#\n",
        ', "',
        "\\",
    ],
)
@pytest.mark.parametrize("start", ["", "---\ntags: [", "---\ntopic: t\n"])
def test_long_odd_input_is_read_in_linear_time(start, unit):
    """At this size anything slower runs into the test's time limit."""
    text = start + unit * (2**19 // len(unit)) + "]\n---\n"
    frontmatter.refuse_alias_bomb(text)
    assert len(note(stamp(text)).topic) <= 300
    assert not note(text).private
