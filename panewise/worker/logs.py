"""Log lines on standard error, for people or as JSON. Callers use plain `logging`.

Each record is one line, whatever text an event held, and no statement in the code can flood the log.
"""

import logging
import sys
from dataclasses import dataclass
from datetime import UTC, datetime

import orjson

LOG_FORMATS = ("text", "json")
LOG_LEVELS = ("debug", "info", "warning", "error")
BURST = 20
REFILL_SECONDS = 3.0
"""A statement may write `BURST` lines at once, and earns one more every `REFILL_SECONDS`."""
MAX_CHARACTERS = 4000

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure_logs(format: str = "text", level: str = "info") -> None:
    """Send Panewise's log to standard error. Calling it again replaces the earlier choice."""
    logger = logging.getLogger("panewise")
    logger.handlers = [_Handler(json=format == "json")]
    logger.setLevel(level.upper())


def printable(text: str) -> str:
    """Spell out line breaks, terminal controls and other invisible characters."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


@dataclass
class Allowance:
    """How many lines one logging statement may still write. It is told the time."""

    checked: float
    lines: float = BURST
    suppressed: int = 0

    def take(self, now: float) -> int | None:
        """Return None if this line must be dropped, or else how many were dropped since the last one written."""
        self.lines = min(BURST, self.lines + max(0, now - self.checked) / REFILL_SECONDS)
        self.checked = now
        if self.lines < 1:
            self.suppressed += 1
            return None
        self.lines -= 1
        suppressed, self.suppressed = self.suppressed, 0
        return suppressed


class _Handler(logging.Handler):
    def __init__(self, json: bool) -> None:
        super().__init__()
        self._line = _json_line if json else _text_line
        self._allowances: dict[tuple[str, int, int], Allowance] = {}

    def emit(self, record: logging.LogRecord) -> None:
        statement = record.pathname, record.lineno, record.levelno
        allowance = self._allowances.setdefault(statement, Allowance(record.created))
        suppressed = 0 if record.levelno == logging.DEBUG else allowance.take(record.created)
        if suppressed is None:
            return
        try:
            message = self.format(record)
            if len(message) > MAX_CHARACTERS and not record.exc_info:
                message = message[:MAX_CHARACTERS] + "..."
            # Looked up for each line, because a live view replaces sys.stderr while it is on screen.
            sys.stderr.write(self._line(record, printable(message), suppressed) + "\n")
        except Exception:
            self.handleError(record)


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _text_line(record: logging.LogRecord, message: str, suppressed: int) -> str:
    note = f" ({suppressed} similar lines suppressed)" if suppressed else ""
    return f"{_time(record)} {record.levelname:<7} {message}{note}"


def _json_line(record: logging.LogRecord, message: str, suppressed: int) -> str:
    fields: dict[str, object] = {
        "time": _time(record),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": message,
    }
    fields |= {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
    if suppressed:
        fields["suppressed"] = suppressed
    return orjson.dumps(fields, default=str).decode()
