"""The log: one JSON object a line, rotated. Nothing logs a secret or a note's text."""

import json
import logging
import os
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler

from hub.config import read_env_file
from hub.errors import ConfigError
from hub.home import Home
from hub.notes import secrets
from hub.notes.note import timestamp

FORMAT = 1
MAX_BYTES = 5_000_000
OLD_FILES = 3

_SECRET_NAME = re.compile("secret|token|pass|key|credential|hook", re.IGNORECASE)
_URL_LOGIN = re.compile(r"(?<=://)[^\s/]{1,500}@")
_SHORTEST_SECRET = 8


class _Lines(logging.Formatter):
    def __init__(self, home: Home, *, as_json: bool) -> None:
        super().__init__()
        self._home = home
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        """No traceback is written: it quotes what the code was working on."""
        message = record.getMessage()
        if record.levelno >= logging.WARNING:  # Only these quote what another program said.
            message = self._without_secrets(message)
        if not self._as_json:
            shown = "".join(character if character.isprintable() else " " for character in message)
            return f"{self.formatTime(record, '%H:%M:%S')} {shown}"
        line = {
            "time": timestamp(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "message": message,
            **{key: value for key in ("sink", "source", "event_id") if (value := getattr(record, key, None))},
            "pid": record.process,
            "format": FORMAT,
        }
        return json.dumps(line)

    def _without_secrets(self, message: str) -> str:
        variables = list(os.environ.items())
        with suppress(ConfigError):
            variables += read_env_file(self._home.env).items()
        known = [value for name, value in variables if _SECRET_NAME.search(name)]
        for secret in sorted(known, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                message = message.replace(secret, "***")
        return secrets.mask(_URL_LOGIN.sub("***@", message))[0]


def start_logging(home: Home | None, *, to_terminal: bool) -> None:
    """With a home, to its log file. Standard error gets JSON too, unless a person is reading it.

    Only memstream's own records are kept: libraries log URLs, which may be secrets.
    """
    logging.getLogger().addHandler(logging.NullHandler())
    logging.raiseExceptions = False  # On a full disk, each record would print a traceback.
    logger = logging.getLogger("hub")
    logger.setLevel(logging.INFO)
    if home:
        file = RotatingFileHandler(home.log, maxBytes=MAX_BYTES, backupCount=OLD_FILES)
        file.setFormatter(_Lines(home, as_json=True))
        logger.addHandler(file)
    if to_terminal:
        terminal = logging.StreamHandler()
        terminal.setFormatter(_Lines(home or Home(), as_json=not sys.stderr.isatty()))
        logger.addHandler(terminal)
