"""Reading an agent's shell commands: which are worth keeping, and what in them is secret."""

import re
import shlex
from itertools import dropwhile
from pathlib import PurePath

from hub.notes import secrets

MAX_COMMAND = 400

# Looking around and one-off changes say nothing about how the project is built, tested or run.
_ROUTINE = frozenset(
    """[ ag apply_patch awk basename bat cat cd chmod chown cp cut date df diff dirname du echo env exit
    export false fd file find git grep head history hostname id jq kill less ln ls lsof memstream mkdir mv nl
    open pgrep pkill printenv printf ps pwd readlink realpath rg rm rmdir sed set sleep sort stat tail test
    touch tr tree true type uname uniq wc which whoami""".split()  # noqa: SIM905
)
_ASSIGNMENT = re.compile(r"\w+=")
_VALUE = r"""(?P<secret>"[^"\n]{0,400}+"|'[^'\n]{0,400}+'|[^\s"'`]++)"""
_SECRET_NAME = r"(?i:pass(?:word|wd|phrase)?|pwd?|secret|token|key|credentials?|auth)"
# `secrets.mask` knows credentials by their shape. These know them by their place.
_SECRET_PLACES = tuple(
    re.compile(place + _VALUE)
    for place in (
        rf"{_SECRET_NAME}(?:_[A-Z_]{{1,30}}+)?=",
        rf"(?<!\S)--?(?:[\w-]{{0,30}}[-_]|api)?{_SECRET_NAME}[ \t]++(?!-)",
        r"(?i:password|secret|token|api[-_]?key|cookie)[\"']?:[ \t]*+",
        r"(?i:authorization): *+(?:\w{1,20}+ )?",
        r"(?<!\S)(?:-u|--user)[ =]?[\"']?[^\s:]{0,100}+:",
        r"\b(?:mysql\w{0,8}|mariadb|mongosh|sshpass|login)\b[^\n&]{0,200}? -p ?",
        r"(?<!\w)pass:",
        r"\bsecret set\b[^\n&]{0,200}? (?:--body|-b)[ =]",
        r"\bsqlcmd\b[^\n&]{0,200}? -P ?",
        r"(?i:_auth(?:token)?|_password)[ \t]++",
        r"\bredis-cli\b[^\n&]{0,200}? -a ",
    )
)


def mask(text: str) -> str:
    """Nobody reads captured text before it is stored, so this errs on the side of hiding."""
    text = secrets.mask(text)[0]
    for place in _SECRET_PLACES:
        text = place.sub(_hide, text)
    return text


def _hide(match: re.Match[str]) -> str:
    if match["secret"].strip("\"'").startswith(("$", "[REDACTED:")):
        return match[0]
    return match[0].removesuffix(match["secret"]) + "[REDACTED:secret]"


def is_worth_keeping(command: str) -> bool:
    """Whether its success proves something that a later agent could use."""
    if len(command) > MAX_COMMAND or "\n" in command:
        return False
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return False
    # `make | tail`, `make; ls` and `make || true` succeed even when make fails.
    if {"|", "|&", ";", "||", "&", "<<", "<<<", "!"} & {word.strip("()") for word in words}:
        return False
    steps: list[list[str]] = [[]]
    for word in words:
        if word == "&&":
            steps.append([])
        else:
            steps[-1].append(word)
    return any(map(_does_something, steps))


def _does_something(words: list[str]) -> bool:
    words = list(dropwhile(lambda word: word in ("env", "sudo", "time") or _ASSIGNMENT.match(word), words))
    if not words or (PurePath(words[0]).name in _ROUTINE and not words[0].startswith(".")):
        return False
    is_inline_script = words[1:2] in (["-c"], ["-e"]) and words[0].startswith(
        ("python", "node", "perl", "ruby")
    )
    return not is_inline_script and not {"--help", "--version"} & set(words)
