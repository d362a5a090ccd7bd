import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.clients.jsonc import JsonDocument

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "a//b", "/* c */", '"', "é,}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)
gaps = st.sampled_from(["", " ", "\n  ", " // note, }\n", "/* note ] */", "\r\n\t// note\r\n"])


@st.composite
def texts(draw, value):
    """The value, with comments and trailing commas wherever they may be."""
    if isinstance(value, dict):
        members = [f'"{key}"{draw(gaps)}:{draw(gaps)}{draw(texts(item))}' for key, item in value.items()]
    elif isinstance(value, list):
        members = [draw(texts(item)) for item in value]
    else:
        return json.dumps(value, ensure_ascii=False)
    inside = ",".join(draw(gaps) + member + draw(gaps) for member in members)
    inside += "," * (bool(members) and draw(st.booleans())) + draw(gaps)
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


@given(st.data(), st.dictionaries(st.sampled_from("abc"), values), values)
def test_adding_and_removing_keeps_every_other_value_and_comment(data, original, added):
    text = data.draw(texts(original))
    document = JsonDocument(text)
    assert document.data == original

    document.set(["new"], added)
    assert JsonDocument(document.text).data == {**original, "new": added}
    document.remove(["new"])
    assert JsonDocument(document.text).data == original
    assert re.sub(r"\s", "", document.text) == re.sub(r"\s", "", text)

    for key in data.draw(st.permutations(list(original))):
        document.remove([key])
        del original[key]
        assert JsonDocument(document.text).data == original


@given(st.dictionaries(st.sampled_from("abc"), values), values, st.sampled_from([None, 2, 4, "\t"]))
def test_plain_json_stays_plain_and_comes_back_byte_for_byte(original, added, indent):
    document = JsonDocument(text := json.dumps(original, indent=indent))
    document.set(["new"], added)
    assert json.loads(document.text) == {**original, "new": added}
    document.remove(["new"])
    assert document.text == text


@pytest.mark.parametrize("text", ["{", '{"a" 1}', "{a: 1}", '{"a": 1 "b": 2}', "{,}", "{} {}", "{/* }"])
def test_what_no_client_reads_is_refused(text):
    with pytest.raises(json.JSONDecodeError):
        JsonDocument(text)
