"""Logging for the operator and the pilots: one JSON object per line, or plain text for a person."""

import contextlib
import json
import logging
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from enum import StrEnum

_fields: ContextVar[dict[str, str]] = ContextVar("fields")


class Format(StrEnum):
    """How log lines are written."""

    JSON = "json"
    TEXT = "text"


def configure(form: Format | None = None, **fields: str) -> None:
    """Send the log to stderr, with `fields` on every line. By default a terminal gets text, and all else JSON."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(form or (Format.TEXT if sys.stderr.isatty() else Format.JSON), fields))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("pilotage").setLevel(logging.INFO)
    logging.captureWarnings(True)


@contextlib.contextmanager
def about(**fields: str) -> Iterator[None]:
    """Add `fields` to every line that the current task logs inside this context."""
    token = _fields.set(_fields.get({}) | fields)
    try:
        yield
    finally:
        _fields.reset(token)


class _Formatter(logging.Formatter):
    """Format a record with the process's fields and those of the current task."""

    def __init__(self, form: Format, fields: dict[str, str]) -> None:
        super().__init__()
        self._form, self._fields = form, fields

    def format(self, record: logging.LogRecord) -> str:
        fields = self._fields | _fields.get({})
        message = record.getMessage()
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self._form is Format.TEXT:
            pairs = "".join(f" {name}={value}" for name, value in fields.items())
            line = f"{self.formatTime(record)} {record.levelname} {record.name}: {message}{pairs}"
            return f"{line}\n{trace}" if trace else line
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {
            "time": time.replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
        }
        # In ASCII, so that no character of a user's text ends the line for any reader.
        return json.dumps(entry | fields | ({"exception": trace} if trace else {}), separators=(",", ":"))
