"""Log lines: one a record, inert on a terminal, and limited in rate."""

import json
import logging
import re

import pytest

from panewise.worker.logs import BURST, MAX_CHARACTERS, REFILL_SECONDS, Allowance, configure_logs

log = logging.getLogger("panewise.test")


@pytest.fixture(autouse=True)
def restored_logger(monkeypatch):
    logger = logging.getLogger("panewise")
    monkeypatch.setattr(logger, "handlers", [])
    # pytest-xdist cannot report a captured line that holds a lone surrogate.
    monkeypatch.setattr(logger, "propagate", False)
    level = logger.level
    yield
    logger.setLevel(level)


def test_text_has_time_level_and_message_on_standard_error(capsys):
    configure_logs("json")
    configure_logs("text", "warning")
    log.info("left out")
    log.warning("thé %d", 7)
    out, err = capsys.readouterr()
    assert out == ""
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z WARNING thé 7\n", err)


def test_json_carries_extra_fields(capsys):
    configure_logs("json")
    log.error("gone", extra={"topic": "orders", "partition": 3})
    line = json.loads(capsys.readouterr().err)
    del line["time"]
    assert line == {"level": "error", "logger": "panewise.test", "message": "gone", "topic": "orders", "partition": 3}


@pytest.mark.parametrize("format", ["text", "json"])
def test_text_from_an_event_stays_text(capsys, format):
    configure_logs(format)
    log.info("field %s", "a\nERROR b\x1b[2J\x9b\u202e\u2028\ud800" + "x" * 100_000)
    line = capsys.readouterr().err
    assert line[:-1].isprintable() and len(line) < MAX_CHARACTERS + 200
    assert r"a\nERROR b\x1b[2J\x9b\u202e\u2028\ud800x" in (json.loads(line)["message"] if format == "json" else line)


def test_a_flooding_statement_is_cut_and_silences_no_other(capsys):
    configure_logs()
    for number in range(1000):
        log.warning(f"bad record {number}")
    log.warning("something else")
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == BURST + 1 and lines[-1].endswith("something else")


@pytest.mark.parametrize(("format", "note"), [("text", "(5 similar lines suppressed)"), ("json", '"suppressed":5}')])
def test_the_next_line_says_how_many_were_dropped(capsys, format, note):
    configure_logs(format)
    for created in [0] * (BURST + 5) + [REFILL_SECONDS]:
        log.handle(logging.makeLogRecord({"msg": "again", "levelno": 20, "levelname": "INFO", "created": created}))
    assert capsys.readouterr().err.endswith(note + "\n")


def test_a_long_silence_earns_one_burst_only():
    allowance = Allowance(0)
    assert [allowance.take(1e6) for _ in range(BURST + 1)] == [0] * BURST + [None]
