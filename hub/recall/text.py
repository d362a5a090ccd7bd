"""How notes and queries are turned into comparable text."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator

_ACCENTS = re.compile(r"[\u0300-\u036f]")
# Scripts written without spaces between words: Thai, kana, Han, and Hangul with its attached particles.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# These two take milliseconds to compile, which a command that meets only ASCII need not spend.
_UNSPACED_CHARACTER = f"[{_UNSPACED}]"
_PIECE = rf"([{_UNSPACED}]+)|[^\s{_UNSPACED}]+"
_WORD = re.compile(r"[^\W_]+")
_COMPOUND = re.compile(r"\W*[^\W\d_]+(?:[-–—/,][^\W\d_]+)+\W*")
_CONTRACTION = re.compile(r"\b\w+n['’]t\b|['’](?:s|d|m|ll|re|ve)\b")
_IDENTIFIER = re.compile(r"\w_\w|[a-z][A-Z]|[A-Za-z]-?\d|\d[A-Za-z]{3}|\w\w\.[a-z]{2}", re.ASCII)
_STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could did do does for from had has have
    he her hers him his how i if in into is it its me my no not of on or our she should so some than that
    the their them then there these they this those to us was we were what when where which who whom whose
    why will with would you your""".split()  # noqa: SIM905
)
_VISIBLE = re.compile(r"\S")
_BLOCK = 1024
MAX_TERMS = 32
SNIPPET_CHARACTERS = 220
PASSAGE_CHARACTERS = 300
# Where a passage may end, best first, and how long it must then be. A short section stays by itself.
_BREAKS = (("\n#", 40), *((mark, 100) for mark in ("\n", ". ", "? ", "! ", "。", " ")))

Span = tuple[int, int]


def fold(text: str) -> str:
    """Drop case and accents. It works a character at a time, so a substring stays a substring."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


def fold_tag(tag: str) -> str:
    return fold(tag).strip().removeprefix("#")


def for_words(text: str) -> str:
    """Text for the word index, in which each character of an unspaced script is a word."""
    if text.isascii():
        return text
    return re.sub(_UNSPACED_CHARACTER, r" \g<0> ", unicodedata.normalize("NFC", fold(text)))


def terms(query: str) -> list[str]:
    """The phrases to look for: one for each word, and one for each pair of unspaced characters."""
    found = []
    folded = unicodedata.normalize("NFC", fold(query))
    for piece in re.finditer(r"()\S+" if folded.isascii() else _PIECE, folded):
        if run := piece[1]:
            found += [" ".join(run[i : i + 2]) for i in range(max(1, len(run) - 1))]
        elif words := _WORD.findall(plain := _CONTRACTION.sub("", piece[0])):
            # "long-term" is also written "long term" or "term is long". "v1.2" and "max_age" are one thing.
            found += words if _COMPOUND.fullmatch(plain) else [" ".join(words)]
    return list(dict.fromkeys([term for term in found if term not in _STOP_WORDS] or found))[:MAX_TERMS]


def identifiers(query: str) -> list[str]:
    """The words that name one thing exactly, such as `ERR_42`, `getUser` and `app.py`, folded."""
    words = (word.strip("\"'`()[]<>,.:;!?").removesuffix("'s") for word in query.split())
    return [fold(word) for word in words if _IDENTIFIER.search(word)][:MAX_TERMS]


def is_unspaced(term: str) -> bool:
    return not term.isascii() and bool(re.match(_UNSPACED_CHARACTER, term))


def quote(term: str) -> str:
    """As an FTS5 string, in which nothing is syntax."""
    return '"' + term.replace('"', '""') + '"'


def passages(text: str) -> Iterator[Span]:
    """Cut a text into stretches of a few sentences, at the most natural break in reach. At least one."""
    start = 0
    while len(text) - start > PASSAGE_CHARACTERS * 4 // 3:
        end = start + PASSAGE_CHARACTERS
        for mark, shortest in _BREAKS:
            if (at := text.rfind(mark, start + shortest, end)) >= 0:
                end = at + 1
                break
        yield start, end
        start = end
    yield start, len(text)


def around(text: str, needle: str) -> Span | None:
    """The stretch of text around the first place that folds to `needle`."""
    reach = 2 * len(needle) + 16  # Folding drops accents, so a match may be longer than the needle.
    for block in range(0, len(text), _BLOCK):  # Folding all of a large note is slow.
        part = text[block : block + _BLOCK + reach]
        if (position := fold(part).find(needle)) < 0:
            continue
        if len(fold(part[:position])) != position:
            position = bisect_right(range(len(part)), position, key=lambda end: len(fold(part[:end]))) - 1
        start = max(0, block + position - SNIPPET_CHARACTERS // 3)
        return start, start + SNIPPET_CHARACTERS
    return None


def excerpt(text: str, span: Span) -> str:
    start, end = span
    before, after = ("…" if _VISIBLE.search(text, *rest) else "" for rest in ((0, start), (end, len(text))))
    return f"{before}{' '.join(text[start:end].split())}{after}"
