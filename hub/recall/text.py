"""How notes and queries are turned into comparable text."""

import re
import unicodedata
from bisect import bisect_right

_ACCENTS = re.compile(r"[\u0300-\u036f]")
# Scripts written without spaces between words: Thai, kana, Han, and Hangul with its attached particles.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_PIECE = re.compile(rf"([{_UNSPACED}]+)|[^\s{_UNSPACED}]+")
_WORD = re.compile(r"[^\W_]+")
_STOP_WORDS = frozenset(
    """a about an and are as at be by did do does for from had has have how i in is it me my of on or
    that the this to was we were what when where which who why with you your""".split()  # noqa: SIM905
)
MAX_TERMS = 32
SNIPPET_CHARACTERS = 220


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
    return _UNSPACED_CHARACTER.sub(r" \g<0> ", unicodedata.normalize("NFC", fold(text)))


def terms(query: str) -> list[str]:
    """The phrases to look for: one for each word, and one for each pair of unspaced characters."""
    found = []
    for piece in _PIECE.finditer(unicodedata.normalize("NFC", fold(query))):
        if run := piece[1]:
            found += [" ".join(run[i : i + 2]) for i in range(max(1, len(run) - 1))]
        elif words := _WORD.findall(re.sub(r"['’]s\b", "", piece[0])):
            found.append(" ".join(words))
    return list(dict.fromkeys([term for term in found if term not in _STOP_WORDS] or found))[:MAX_TERMS]


def quote(term: str) -> str:
    """As an FTS5 string, in which nothing is syntax."""
    return '"' + term.replace('"', '""') + '"'


def snippet(text: str, query: str) -> str:
    """The stretch of text around the best place where the query occurs."""
    folded = fold(text)
    words = sorted((word for term in terms(query) for word in term.split()), key=len, reverse=True)
    needles = (query, *words, *(word[:-3] for word in words if len(word) > 6), *(word[:4] for word in words))
    position = next((at for needle in needles if (at := folded.find(fold(needle))) >= 0), 0)
    if len(folded) != len(text):
        position = bisect_right(range(len(text)), position, key=lambda end: len(fold(text[:end]))) - 1
    start = max(0, position - SNIPPET_CHARACTERS // 3)
    end = start + SNIPPET_CHARACTERS
    return f"{'…' if start else ''}{' '.join(text[start:end].split())}{'…' if end < len(text) else ''}"
