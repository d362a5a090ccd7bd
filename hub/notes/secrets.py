"""Masking credentials.

Only shapes that identify themselves are masked. There is no entropy test, which would also hit
commit ids and hashes. A rule runs only if one of its keywords occurs, and each is linear in its input.
"""

import re
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class _Rule:
    kind: str
    keywords: tuple[str, ...]
    pattern: str
    """The group named `secret` is what gets replaced."""


def _token(kind: str, keywords: str, pattern: str) -> _Rule:
    return _Rule(kind, tuple(keywords.lower().split()), rf"(?<![A-Za-z0-9_-])(?P<secret>{pattern})")


_URL_SAFE = "[A-Za-z0-9_-]"
_RULES = (
    _Rule(
        "private key",
        ("private key",),
        # Without its END line a key is still a key, so the body is matched by its alphabet.
        r"(?P<secret>-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[\s>]|\\[nr])*+(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{0,200}+){0,5}+"
        r"(?:(?:[\s>]|\\[nr])*+[A-Za-z0-9+/=]{16,}+)++"
        r"(?:(?:[\s>A-Za-z0-9+/=]|\\[nr]){0,80}+-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)?)",
    ),
    _token("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_[A-Za-z0-9]{30,}+"),
    _token("GitHub token", "github_pat_", r"github_pat_[A-Za-z0-9_]{40,}+"),
    _token("GitLab token", "glpat-", rf"glpat-{_URL_SAFE}{{20,}}+"),
    _token("AWS access key", "AKIA ASIA", r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _Rule(
        "AWS secret key",
        ("secret_access_key", "secretaccesskey", "secret access key"),
        r"(?i:secret[_ ]?access[_ ]?key)[\"'` \t:=]{1,8}(?P<secret>[A-Za-z0-9/+]{40})(?![A-Za-z0-9/+])",
    ),
    _token("Slack token", "xox xapp-", r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{16,}+"),
    _Rule(
        "Slack webhook",
        ("hooks.slack.com",),
        r"hooks\.slack\.com/(?:services|workflows|triggers)/(?P<secret>[A-Z0-9]{6,}+/[A-Za-z0-9/]{20,}+)",
    ),
    _token(
        "API key", "sk-", rf"sk-(?:(?:ant|proj|svcacct|admin|or)-{_URL_SAFE}{{32,}}+|[A-Za-z0-9]{{32,}}+)"
    ),
    _token("Stripe key", "k_live_ k_test_", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}+"),
    _token("webhook secret", "whsec_", r"whsec_[A-Za-z0-9+/]{24,}+={0,2}"),
    _token("Google API key", "AIza", rf"AIza{_URL_SAFE}{{35,}}+"),
    _token("Google token", "ya29. GOCSPX- 1//0", rf"(?:ya29\.|GOCSPX-|1//0){_URL_SAFE}{{28,}}+"),
    _token("Notion token", "ntn_ secret_", r"(?:ntn_|secret_)[A-Za-z0-9]{40,}+"),
    _token("npm token", "npm_", r"npm_[A-Za-z0-9]{36,}+"),
    _token("PyPI token", "pypi-AgE", rf"pypi-AgE{_URL_SAFE}{{40,}}+"),
    _token("Hugging Face token", "hf_", r"hf_[A-Za-z0-9]{34,}+"),
    _token("SendGrid key", "SG.", rf"SG\.{_URL_SAFE}{{22}}\.{_URL_SAFE}{{43}}"),
    _token(
        "provider token",
        "dop_v1_ shpat_ lin_api_ gsk_ xai-",
        r"(?:dop_v1_|shpat_|lin_api_|gsk_|xai-)[A-Za-z0-9]{32,}+",
    ),
    _token("JWT", "eyJ", rf"eyJ{_URL_SAFE}{{8,}}+\.{_URL_SAFE}{{8,}}+\.{_URL_SAFE}{{8,}}+"),
    _Rule(
        "bearer token",
        ("bearer",),
        r"\b(?i:bearer)[ \t]{1,4}(?!(?i:auth(?:entication|orization)?|tokens?)[/.-])"
        r"(?P<secret>(?=[A-Za-z._~+/-]*+\d|[a-z]++[A-Z]++[a-z]++[A-Z])[A-Za-z0-9._~+/-]{16,}+=*+)",
    ),
    _Rule(
        "password", ("basic",), r"(?i:authorization[\"']?: [\"']?basic) (?P<secret>[A-Za-z0-9+/]{12,}+=*+)"
    ),
    _Rule(
        "password",
        ("://",),
        r"://[^\s:/@\[]{0,128}+:(?!\d{1,5}[?#])(?P<secret>[^\s/\[]{1,256})@(?!sha\d{3}:)[\w\[]",
    ),
    _Rule(
        "password",  # With a slash in it, which in other URLs would begin the path.
        ("postgres", "mysql", "mariadb", "mongodb", "redis", "amqp"),
        r"\b(?:postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|amqps?)(?:\+\w{1,20}+)?://[^\s:/@\[]{0,128}+:"
        r"(?!\d{1,5}[/?#,])(?P<secret>[^\s@\[]{1,256}+)@[\w\[]",
    ),
    _Rule(
        "password",  # The first of several settings.
        ("password=", "pwd="),
        r"\b(?i:password|pwd)=(?P<secret>[^\s;&\"'`\[]{3,256}+); ?(?i:server|host|data source|user|uid|database)\b",
    ),
    _Rule(
        "password",
        ("password=", "pwd=", "accountkey="),
        r"(?:[;?&] ?|\b(?:host|user|dbname|port)=\S{1,128}+ )(?i:password|pwd|accountkey)="
        r"(?P<secret>[^\s;&\"'`\[]{3,256}+)",
    ),
)
_BY_KEYWORD = [(keyword, rule) for rule in _RULES for keyword in rule.keywords]
# What documentation puts where a secret would go.
_PLACEHOLDER = re.compile(
    r"[$<{%].*[>}%]|\$[A-Z_]+|[*x.…]+|(?i:(?:your|my)?[_-]?(?:password|pass|pwd|token))"
)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def mask(text: str) -> tuple[str, list[str]]:
    """The text with each credential replaced by `[REDACTED:kind]`, and the kind of each one found."""
    found: list[str] = []
    lowered = text.lower()
    for rule in dict.fromkeys([rule for keyword, rule in _BY_KEYWORD if keyword in lowered]):
        pieces, position = [], 0
        for match in _compiled(rule.pattern).finditer(text):
            if not _PLACEHOLDER.fullmatch(match["secret"]):
                found.append(rule.kind)
                pieces += [
                    text[position : match.start("secret")],
                    f"[REDACTED:{rule.kind.replace(' ', '-')}]",
                ]
                position = match.end("secret")
        text = "".join([*pieces, text[position:]])
    return text, found
