"""The hub's log: one JSON object a line, rotated. Nothing logs a secret or a note's text."""

import json
import logging
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler

from hub.home import Home
from hub.notes.note import timestamp


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": timestamp(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        extra = {key: value for key in ("sink", "event_id") if (value := getattr(record, key, None))}
        return json.dumps(line | extra, ensure_ascii=False)


def start_logging(home: Home | None, *, to_terminal: bool) -> None:
    """Only memstream's own records are kept: libraries log URLs, which may be secrets."""
    logging.getLogger().addHandler(logging.NullHandler())
    logger = logging.getLogger("hub")
    logger.setLevel(logging.INFO)
    if home:
        file = RotatingFileHandler(home.log, maxBytes=5_000_000, backupCount=3, encoding="utf-8")
        file.setFormatter(_JsonLines())
        logger.addHandler(file)
    if to_terminal:
        terminal = logging.StreamHandler()
        terminal.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        logger.addHandler(terminal)
