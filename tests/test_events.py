"""The event decoder: what each record means, and that its kernels agree with its plain rules."""

import json
import random
from fnmatch import fnmatchcase

import numpy as np
import orjson
import pytest

from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS
from panewise.errors import InputError
from panewise.worker import events_exclusion
from panewise.worker.events import EventOptions
from panewise.worker.events_decoder import Decoder
from panewise.worker.events_rules import BadRecord, Rules

PREFIX = b"\x00\x00\x00\x00\x07"
PRODUCTS = "properties.products[*].product_id"


def outcomes(values, **options):
    """Return each value's set of items, its reason, or None."""
    decoded = Decoder(EventOptions(**options)).decode(values)
    found = [None] * len(values)
    for index, row in zip(decoded.kept.tolist(), decoded.baskets.rows(), strict=True):
        found[index] = set(row)
    for index, reason in decoded.bad:
        found[index] = reason
    assert decoded.filtered == found.count(None) - values.count(None)
    return found


def plain_outcomes(values, **options):
    """Return what `outcomes` should, by the plain rules alone."""
    rules, globs = Rules(EventOptions(**options)), options.get("exclude", ())

    def plainly(value):
        try:
            names = None if value is None else rules.transaction(value)
        except BadRecord as reason:
            assert str(reason).isprintable()
            return str(reason)
        return None if names is None else {n for n in names if not any(fnmatchcase(n, glob) for glob in globs)}

    return list(map(plainly, values))


def outcome(value, **options):
    return outcomes([value if isinstance(value, bytes) else value.encode()], **options)[0]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ('["tea", "milk", 42]', {"tea", "milk", "42"}),
        ('[7, 7.0, "7", 70e-1, 7.00]', {"7"}),
        ('["007", 7]', {"007", "7"}),
        ("[true, false, 1, 0]", {"true", "false", "1", "0"}),
        ("[-0, 0, -0.0, -3, 2.5, 7.05]", {"0", "-3", "2.5", "7.05"}),
        ('["a", null, "", "a"]', {"a"}),
        ('[null, ""]', set()),
        ("[ ]", set()),
        ("[9007199254740993, 9007199254740992]", {"9007199254740993", "9007199254740992"}),
        ("[18446744073709551615, -9223372036854775808]", {"18446744073709551615", "-9223372036854775808"}),
        ('["caf\\u00e9", "café", "\\ud83c\\udf75"]', {"café", "🍵"}),
        ('["a\\"b", "a\\\\", "a\\nb", " a ", "],["]', {'a"b', "a\\", "a\nb", " a ", "],["}),
    ],
)
@pytest.mark.parametrize(
    "form",
    [
        "%s",
        '{"a": -0.25, "items": %s, "b": {"c": "d"}, "e": [1]}',
        '{"items":%s}',
        ' { "items" : %s }\r\n',
        '{"id": 1, "items": %s, "x": [{}]}',
    ],
)
def test_an_item_is_text(form, items, expected):
    assert outcome(form % items) == expected
    assert outcome(PREFIX + (form % items).encode()) == expected


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "not JSON"),
        (b"tea milk", "--value-format text"),
        (b'["a",]', "not JSON"),
        (b'["a"]]', "not JSON"),
        (b'{"items":["a"]', "not JSON"),
        (b'{"items":["a"]}}', "not JSON"),
        (b"[007]", "not JSON"),
        (b'{"a":1.,"items":[]}', "not JSON"),
        (b'{"a":{1:2},"items":[]}', "not JSON"),
        (b'{"items":[],}', "not JSON"),
        (b'{"items":["a"],"items":7}', "not a list"),
        (b"[NaN]", "not JSON"),
        (b'["\xff"]', "not JSON"),
        (b'["\\ud800"]', "not JSON"),
        (b'["a\tb"]', "not JSON"),
        (b"7", "a single JSON value"),
        (b"null", "a single JSON value"),
        (b'{"items": "tea"}', "not a list"),
        (b'{"items": null}', "not a list"),
        (b'{"items": {"a": 1}}', "not a list"),
        (b'{"items": [["a"]]}', "a list or an object"),
        (b'{"items": [{"sku": 1}]}', "items[*].sku"),
        (b"[" * 600 + b"]" * 600, "a list or an object"),
        (b"[18446744073709551616]", "too large"),
        (b"[-9223372036854775809]", "too large"),
        (b"[9007199254740993.0]", "too large"),
        (b'{"order": 1, "lines": [{"sku": "secret"}]}', "fields are: order, lines[*].sku"),
        (PREFIX + b"\x06tea\x02", "Avro (or possibly Protobuf) with Schema Registry's prefix, schema id 7"),
        (PREFIX + b"\x00\x0a\x03tea", "Protobuf (or possibly Avro) with Schema Registry's prefix, schema id 7"),
        (PREFIX + b'{"items": [', "not JSON"),
        (b"Obj\x01\x04\x14avro.codec", "Avro"),
        (b"\x0a\x03tea\x10\x02", "Avro or Protobuf"),
    ],
    ids=lambda case: ascii(case)[:30],
)
def test_a_bad_record_has_a_reason_and_spares_its_neighbours(value, reason):
    before, found, after = outcomes(['["é"]'.encode(), value, b'{"id":[[2]],"items":["b"]}'])
    assert reason in found
    assert (before, after) == ({"é"}, {"b"})


def test_a_reason_is_short_and_printable():
    reason = outcome(orjson.dumps({f"\x1b[2J\n{index}" + "k" * 500: "secret" for index in range(500)}))
    assert reason.isprintable() and len(reason) < 1000 and reason.endswith("...") and "secret" not in reason


@pytest.mark.parametrize("value_format", ["json", "text"])
def test_tombstones_are_nothing(value_format):
    decoder = Decoder(EventOptions(value_format=value_format))
    decoded = decoder.decode([None, b"[1]", None])
    assert (decoded.kept.tolist(), decoded.bad, decoded.filtered) == ([1], [], 0)
    assert decoder.decode([]).baskets.size == decoder.decode([None]).baskets.size == 0


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (orjson.dumps, {}),
        (lambda row: orjson.dumps({"a": row[:5], "b": row[5:]}), {"items": ("a", "b")}),
        (lambda row: " ".join(row).encode(), {"value_format": "text"}),
    ],
)
def test_limits(write, options):
    full = [str(item) for item in range(MAX_ITEMS)]
    longest = "é" * (MAX_ITEM_BYTES // 2)
    found = outcomes([write(row) for row in (full, [*full, "x"], full * 2, [longest], [longest + "x"])], **options)
    assert (found[0], found[2], found[3]) == (set(full), set(full), {longest})
    assert "10,001 items" in found[1] and "1,025 bytes" in found[4]


@pytest.mark.parametrize(
    ("event", "paths", "expected"),
    [
        ({"line_items": [{"id": 8800000000001}, {"id": None}, {}]}, ["line_items[*].id"], {"8800000000001"}),
        (
            {"labels": {"svc": "pay", "az": "b", "retry": True, "gone": None}, "level": "error"},
            ["labels", "level"],
            {"az=b", "retry=true", "svc=pay", "level=error"},
        ),
        ({"m": {"src": "x", "dst": "y"}}, ["m"], {"src=x", "dst=y"}),
        ({"src": {"host": "x"}, "dst": {"host": "x"}}, ["src.host", "dst.host"], {"src.host=x", "dst.host=x"}),
        ({"http": {"status": 500.0}}, ["http.status", "level"], {"status=500"}),
        ({"tags": ["a", 1]}, ["$.tags"], {"a", "1"}),
        ({"tags": ["a", 1]}, ["tags[*]"], {"a", "1"}),
        ({"o": [{"l": [{"s": 1}, {"s": 2}]}, {"l": [{"s": 3}]}]}, ["o[*].l[*].s"], {"1", "2", "3"}),
        ({"o": [{"tags": ["a"]}, {"tags": ["b"]}]}, ["o[*].tags"], {"a", "b"}),
        ([{"sku": "a"}, {"sku": "b"}], ["[*].sku"], {"a", "b"}),
        ({"at": {"service.name": "pay"}}, ['at["service.name"]'], {"service.name=pay"}),
        ({"lines": []}, ["lines[*].sku"], set()),
        ({"level": None}, ["level"], set()),
    ],
)
def test_paths(event, paths, expected):
    assert outcome(orjson.dumps(event), items=tuple(paths)) == expected


@pytest.mark.parametrize("event", [{"lines": [{"id": 1}]}, {"lines": "ab"}, {"lines": {}}, {}, [1]])
def test_an_event_with_no_path_is_bad(event):
    assert outcome(orjson.dumps(event), items=("lines[*].sku", "level")).startswith(
        "no field 'lines[*].sku' or 'level'"
    )


def test_where_filters_and_counts():
    properties = {"products": [{"product_id": "007"}, {"product_id": "tea"}]}
    values = [orjson.dumps({"event": name, "properties": properties}) for name in ("Order Completed", "Cart Viewed")]
    found = outcomes([*values, b"{}", b"{", b"3"], items=(PRODUCTS,), where=("event=Order Completed",))
    assert found[:3] == [{"007", "tea"}, None, None]
    assert "not JSON" in found[3] and "single JSON value" in found[4]


@pytest.mark.parametrize(
    ("where", "passes"),
    [
        (["n=7"], True),
        (["n=7.0"], True),
        (["n=07"], False),
        (["ok=true"], True),
        (["ok=1"], False),
        (["gone=null"], True),
        (["absent=null"], False),
        (["query=a=b"], True),
        (["tags=b"], True),
        (["tags[*]=c"], False),
        (["n=7", "ok=false"], False),
        (["n=8", "n=7", "ok=true"], True),
    ],
)
def test_where_compares_text(where, passes):
    event = b'{"n": 7, "ok": true, "gone": null, "query": "a=b", "tags": ["a", "b"], "items": [1]}'
    assert outcome(event, where=tuple(where)) == ({"1"} if passes else None)


def test_exclusion_keeps_the_transactions():
    values = [b'["bag", "bags", "Bag", "tea"]', b'["bag"]', '["é1", "é\\n2", "éx"]'.encode()]
    assert outcomes(values, exclude=("bag", "é*[0-9]")) == [{"bags", "Bag", "tea"}, set(), {"éx"}]


def test_exclusion_stays_right_when_it_starts_afresh(monkeypatch):
    monkeypatch.setattr(events_exclusion, "_REMEMBERED_NAMES", 5)
    decoder = Decoder(EventOptions(exclude=("*[05]",)))
    for start in range(0, 60, 3):
        row = list(range(start, start + 4))
        assert decoder.decode([orjson.dumps(row)]).baskets.rows() == [[str(item) for item in row if item % 5]]


def test_text_values():
    found = outcomes([b"1 007\t1 \r\n", "é b".encode(), b"", b"a \xff", PREFIX + b"\x06tea"], value_format="text")
    assert found[:3] == [{"1", "007"}, {"é", "b"}, set()]
    assert "not UTF-8" in found[3] and "Avro" in found[4]
    assert "leave out --value-format" in outcome('{"items": ["a"]}', value_format="text")


@pytest.mark.parametrize(
    "options",
    [
        *({"items": (path,)} for path in ("", "a..b", "a.", "a[0]", "a[*", "a[*]b", "a\n")),
        {"where": ("event",)},
        {"where": ("=x",)},
        {"items": ("a",), "value_format": "text"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=r"--items|--where"):
        Decoder(EventOptions(**options))


def test_common_events_never_reach_the_plain_rules(monkeypatch):
    monkeypatch.delattr(Rules, "transaction")
    values = [b'{"items": ["a", 1, 2.0, null]}', b'["\\u00e9"]', b'{"id": [{}], "items": [true]}', None]
    assert outcomes(values) == [{"a", "1", "2"}, {"é"}, {"true"}, None]
    values = [PREFIX + b'{"m": {"a": 1}, "l": [{"s": "x"}, {}]}', PREFIX + b'{"v": "y"}']
    assert outcomes(values, items=("m", "v", "l[*].s")) == [{"a=1", "x"}, {"v=y"}]
    values = [b'{"t": "a", "x": {"y": [{"z": [1e9, "\\n"]}]}, "l": [{"s": 2.50}]}', b'{"t": "b", "l": [{"s": [[]]}]}']
    assert outcomes(values, items=("l[*].s",), where=("t=a",)) == [{"2.5"}, None]


SCALARS = ["a", "b", "", "é", 'q"', "x\\", "\n", "7", "]", 7, 7.0, 0, -1, 2.5, 1e15, 2**63, 2**64, True, False, None]
JUNK = [bytes([byte]) for byte in b'[]{}",:\\ \n\t\x00\xff\xc3-0.e1tn'] + [b"null", b"true", b".0", b'"items"', b""]
RESPELLED = [(b'"b"', b'"a"'), (b'"itemz"', b'"items"'), (b'"a"', b'"\\u0061"'), (b'"a"', b'"%s"' % (b"long" * 20))]


def random_json(rng, depth):
    kind = rng.random()
    if not depth or kind < 0.25:
        return rng.choice(SCALARS)
    if kind < 0.6:
        return [random_json(rng, rng.choice([0, 0, depth - 1])) for _ in range(rng.randrange(4))]
    return {key: random_json(rng, depth - 1) for key in rng.sample(["items", "a", "b", 'k"'], rng.randrange(4))}


def random_value(rng):
    flat = rng.choices(SCALARS, k=rng.randrange(4))
    extra = {"a": random_json(rng, 1), "items": flat, "itemz": random_json(rng, 1)}
    event = rng.choice([flat, {"items": flat}, extra, random_json(rng, 3), {"a": random_json(rng, 3), "b": flat}])
    value = bytearray(json.dumps(event, ensure_ascii=rng.random() < 0.3, indent=rng.choice([None, None, 1])).encode())
    if rng.random() < 0.2:
        value = value.replace(*rng.choice(RESPELLED))
    for _ in range(rng.choice([0, 0, 0, 1, 1, 3])):
        at = rng.randrange(len(value) + 1)
        value[at : at + rng.randrange(3)] = rng.choice(JUNK)
    return None if rng.random() < 0.02 else rng.choice([b""] * 9 + [PREFIX, PREFIX * 2][: rng.randrange(3)]) + value


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exclude": ("[ab]", "7*")},
        {"value_format": "text"},
        {"items": ("a",)},
        {"items": ("a.b", "b", "items[*]")},
        {"items": ("a[*].b", "[*]", "a.a[*][*]")},
        {"where": ("b=7", "b=a")},
        {"items": ("b",), "where": ("a.a=true",)},
        {"items": ("a", "$.a", "a.a", "b[*]", "b[*].a")},
        {"items": ("a", "b[*]"), "where": ("a[*]=7.0", "a[*]=null", "a[*]=[]", "b=a", "b=é", "b={}", "b=2.50")},
        {"where": ("items=7", "items=", "$.items=a", "$.items=-1")},
    ],
    ids=str,
)
def test_fuzzed_batches_agree_with_the_plain_rules(options):
    rng = random.Random(str(options))
    for _ in range(150):
        values = [random_value(rng) for _ in range(rng.choice([1, 2, 10, 150]))]
        assert outcomes(values, **options) == plain_outcomes(values, **options)
    baskets = Decoder(EventOptions(**options)).decode(values).baskets
    assert [array.dtype for array in baskets] == [np.uint8, np.int64, np.int64, np.int32, np.int64]
    assert all(array.flags.writeable and array.flags.c_contiguous for array in baskets)


def random_number(rng):
    def digits():
        return "".join(
            rng.choices(
                rng.choice(["0123456789", "0001", "9"]),
                k=rng.choice([0, 1, 1, 2, 5, 7, 8, 14, 15, 16, 18, 19, 20, 33, 400]),
            )
        )

    fraction = rng.choice(["", "." + digits(), "." + digits()])
    exponent = rng.choice([""] * 9 + ["e", "E+", "e-"])
    return (
        rng.choice(["", "-"]) + rng.choice(["0", digits()]) + fraction + (exponent and exponent + digits())
    ).encode()


def random_string(rng):
    def piece():
        point = rng.choice([0, 0x1F, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xD800, 0xDBFF, 0xDC00, 0xDFFF, 0xE000, 0xFFFF])
        return rng.choice(
            [
                b"x" * rng.randrange(40),
                rng.choice([b"\\u%04x", b"\\u%04X", b"\\ud83c\\u%04x", b"\\u%x"]) % point,
                chr(rng.choice([point, 0x10000, 0x10FFFF])).encode(errors="surrogatepass"),
                b"\\" + bytes([rng.choice(b'"\\/bfnrtux0')]),
                bytes(
                    [
                        rng.choice(b"\x80\xc0\xc1\xc2\xe0\xed\xf0\xf4\xf5\xf8"),
                        *rng.choices(b"\x80\x8f\x90\x9f\xa0\xbf", k=rng.randrange(4)),
                    ]
                ),
            ]
        )

    return b'"%s"' % b"".join(piece() for _ in range(rng.randrange(4)))


@pytest.mark.parametrize("token", [random_number, random_string])
@pytest.mark.parametrize("form", [b"[%s]", b'{"other":[{"deep":%s}],"items":[1]}'])
def test_fuzzed_tokens_agree_with_the_plain_rules(token, form):
    rng = random.Random(0)
    values = [form % token(rng) for _ in range(20_000)]
    assert outcomes(values) == plain_outcomes(values)


def test_events_beyond_the_kernel_agree_with_the_plain_rules():
    deep = [b'{"a":{"k":1},"b":%s}' % (b"[" * depth + b"]" * depth) for depth in (126, 127, 128, 129, 1023, 1025)]
    keys = [b",".join(b'"%d":%d' % (key, key) for key in range(count)) for count in (1023, 1024, 1025)]
    values = deep + [b'{"a":{%s%s}}' % (pairs, again) for pairs in keys for again in (b"", b',"0":1')]
    assert outcomes(values, items=("a",)) == plain_outcomes(values, items=("a",))
