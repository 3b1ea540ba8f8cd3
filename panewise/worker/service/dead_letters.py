"""Bad records, byte for byte, with their origin and the reason."""

import logging
from contextlib import suppress

from confluent_kafka import Message

from panewise.worker.service.outputs import Sink
from panewise.worker.service.stage import Headers, Records

MAX_REASON_BYTES = 1000

log = logging.getLogger(__name__)


def dead_letter(sink: Sink, message: Message, reason: str) -> list[Records]:
    """Return a copy of `message`. One that is too large comes in numbered parts, which join to the original."""
    partition = (message.partition() or 0) % sink.partitions
    key, value, own = message.key(), message.value(), _headers_of(message)
    origin: Headers = [
        ("panewise.topic", message.topic()),
        ("panewise.partition", str(message.partition())),
        ("panewise.offset", str(message.offset())),
        ("panewise.timestamp", str(message.timestamp()[1])),
        ("panewise.reason", reason.encode(errors="replace")[:MAX_REASON_BYTES].decode(errors="ignore").encode()),
    ]
    room = sink.max_bytes - _size(origin)
    envelope = len(key or b"") + _size(own)
    if envelope + len(value or b"") <= room:
        return [Records(sink.name, [key], [value], partition, own + origin)]
    fields = [("value", value)]
    if envelope <= room // 2:
        room -= envelope
    else:
        fields.append(("key", key))
        fields += ((f"header {index}", name.encode() + b":" + _bytes(text)) for index, (name, text) in enumerate(own))
        key, own = None, []
    pieces = [(name, text[at : at + room]) for name, text in fields if text for at in range(0, len(text), room)]
    letters = []
    for part, (name, piece) in enumerate(pieces, 1):
        place: Headers = [("panewise.field", name), ("panewise.part", str(part)), ("panewise.parts", str(len(pieces)))]
        letters.append(Records(sink.name, [key], [piece], partition, own + origin + place))
    return letters


def log_bad_records(sink: Sink, count: int, first: Message, reason: str) -> None:
    """Say why a batch's first bad record is bad."""
    topic, partition, offset = first.topic(), first.partition(), first.offset()
    others = f" and {count - 1} more" if count > 1 else ""
    place = {"topic": topic, "partition": partition, "offset": offset}
    log.warning("bad record at %s/%s offset %s%s, for %s: %s", *place.values(), others, sink.name, reason, extra=place)


def _headers_of(message: Message) -> Headers:
    # The client raises one of these for a header whose name is not UTF-8, which Kafka's protocol forbids.
    with suppress(UnicodeDecodeError, SystemError):
        headers = message.headers() or []
        return list(headers.items() if isinstance(headers, dict) else headers)
    return []


def _size(headers: Headers) -> int:
    return sum(len(name.encode()) + len(text or b"") + 10 for name, text in headers)


def _bytes(text: str | bytes | None) -> bytes:
    return text.encode() if isinstance(text, str) else text or b""
