"""Signing a browser in, without handing it the long-lived token.

`memstream dashboard` puts a ticket in the link, and the page trades it for a session key, once.
The page keeps the key in its own storage and sends it in a header, which no other origin can do.
The cookie opens only the dashboard's own files, since a browser also sends it to every other port of the host.
Each is kept as an empty file named by a digest, so that sessions outlive the hub and end when the token changes.
"""

import hashlib
import hmac
import secrets
import time
from pathlib import Path

from hub.home import Home, write_private

TICKET_SECONDS = 5 * 60
SESSION_SECONDS = 30 * 86400


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _is_younger(file: Path, seconds: float) -> bool:
    try:
        return time.time() - file.stat().st_mtime < seconds
    except FileNotFoundError:
        return False


def _record(file: Path, seconds: float) -> None:
    write_private(file, "")
    for other in file.parent.iterdir():
        if not _is_younger(other, seconds):
            other.unlink(missing_ok=True)


def _ticket_file(home: Home, ticket: str) -> Path:
    return home.state / "tickets" / _digest(ticket)


def sign_in_link(home: Home, url: str) -> str:
    """The ticket follows `#`, so that it reaches no server's or proxy's log."""
    ticket = secrets.token_urlsafe(24)
    _record(_ticket_file(home, ticket), TICKET_SECONDS)
    return f"{url}/sign-in#ticket={ticket}"


def cookie_name(host: str) -> str:
    """Hubs on different ports of one host must not replace each other's cookie."""
    return f"memstream-{_digest(host.lower())[:8]}"


def cookie_of(key: str) -> str:
    return _digest(key)


class Sessions:
    def __init__(self, home: Home, token: str) -> None:
        self._home = home
        self._token = token.encode()

    def _file(self, cookie: str) -> Path:
        return self._home.state / "sessions" / hmac.digest(self._token, cookie.encode(), "sha256").hex()

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), self._token)

    def redeem(self, ticket: str) -> bool:
        file = _ticket_file(self._home, ticket)
        if is_good := _is_younger(file, TICKET_SECONDS):
            file.unlink()
        return is_good

    def start(self) -> str:
        """A new session's key."""
        key = secrets.token_urlsafe(32)
        _record(self._file(cookie_of(key)), SESSION_SECONDS)
        return key

    def has(self, cookie: str) -> bool:
        return _is_younger(self._file(cookie), SESSION_SECONDS)

    def end(self, cookie: str) -> None:
        self._file(cookie).unlink(missing_ok=True)
