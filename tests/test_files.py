"""Files as people save them: each is read rightly, or refused with the options that read it."""

import csv
import gzip
import io
import logging
import os
import random
import re
import shlex
import sys
from itertools import pairwise

import orjson
import pytest

from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS
from panewise.errors import InputError
from panewise.producers import source
from panewise.producers.cells import read_cells
from panewise.producers.dialect import Table
from panewise.producers.events import read_events
from panewise.producers.options import INPUT_FORMATS, FileOptions
from panewise.worker.events import EventOptions
from panewise.worker.events_files import read_transactions

FUZZ_RUNS = 10_000
SHOP = [{"whole milk", "tea"}, {"tea"}, {"007", "whole milk", "jam"}]
LONG = "--basket-column order --item-column item"


def brief(case):
    """Return a test id that is the same in every process, which a set's order or a gzip header's time is not."""
    return case[:24] if isinstance(case, str) else type(case).__name__


def file_options(flags):
    words = shlex.split(flags)
    pairs = [(flag[2:].replace("-", "_"), value) for flag, value in zip(words[::2], words[1::2], strict=True)]
    single = {key: int(value) if key == "skip_lines" else value for key, value in pairs if key != "basket_column"}
    return FileOptions(basket_columns=tuple(value for key, value in pairs if key == "basket_column"), **single)


def rows_of(path, flags="", **events):
    batches = read_transactions(str(path), file_options(flags), EventOptions(**events))
    return [set(row) for batch in batches for row in batch.rows()]


def advice(path):
    """Return the options named by the refusal of a file."""
    with pytest.raises(InputError, match="looks like") as refusal:
        rows_of(path)
    return re.search(r"read it with (.*) \(--input-format", str(refusal.value))[1]


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.dat", "1 2 \n\n007\t3  4\n \n5", [{"1", "2"}, {"007", "3", "4"}, {"5"}]),
        ("a.dat", "", []),
        ("a.txt", "a b\tc\nb\tc\na b\tc\n", [{"a", "b", "c"}, {"b", "c"}, {"a", "b", "c"}]),
        ("a.txt", "#remark\n%remark\n@meta\n1 2\n", [{"1", "2"}]),
        ("a.txt", "# remark\n#tag @name\n@name 5%\n", [{"#tag", "@name"}, {"@name", "5%"}]),
        ("a.txt", "@CONVERTED_FROM_TEXT\n@ITEM=1=a, b\n@ITEM=2=c=d\n1 2 3\n", [{"a, b", "c=d", "3"}]),
        ("a.txt", "@ITEM=1=x\n@ITEM=2=x\n1 2:9:4 5\n", [{"x (1)", "x (2)"}]),
        ("a.txt", "\n" * 200 + "1 2:9:4 5\n2:4:4\n", [{"1", "2"}, {"2"}]),
        ("a.txt", "10:30:00\n11:15:20\n", [{"10:30:00"}, {"11:15:20"}]),
        ("a.dat", "0 1\n1\n0 1\n0\n", [{"0", "1"}, {"1"}, {"0", "1"}, {"0"}]),
        ("a.dat", "a b\nx y\nx y\n", [{"a", "b"}, {"x", "y"}, {"x", "y"}]),
        ("a.dat", "a a a\nb\nb\n", [{"a"}, {"b"}, {"b"}]),
        ("a.csv", "1,2,3\n4,5\n6,7\n", [{"1", "2", "3"}, {"4", "5"}, {"6", "7"}]),
        ("a.csv", "item1,item2\nitem2,item3\n", [{"item1", "item2"}, {"item2", "item3"}]),
        ("a.csv", "ticket,beer\nbeer\nwine,beer\n", [{"ticket", "beer"}, {"beer"}, {"wine", "beer"}]),
        ("a.csv", "x,y\n" + "a,b\n" * 60, [{"x", "y"}] + [{"a", "b"}] * 60),
        ("a.csv", '"a, b" , "say ""hi"" , ok"\n12" pizza,c\n', [{"a, b", 'say "hi" , ok'}, {'12" pizza', "c"}]),
        ("a.csv", '"two\nlines",a\n', [{"two\nlines", "a"}]),
        ("a.csv", "milk 1,5%;tea\ntea;jam\n", [{"milk 1,5%", "tea"}, {"tea", "jam"}]),
        ("a.csv", "a;b,c\nc,d\n", [{"a;b", "c"}, {"c", "d"}]),
        ("a.csv", "whole milk,tea,\n , ,\n tea ,,\n007,whole milk,jam", SHOP),
        ("a.CSV", "sep=;\nwhole milk;tea\ntea\n007;whole milk;jam\n", SHOP),
        ("a.tsv", "whole milk\ttea\ntea\n007\twhole milk\tjam\n", SHOP),
        ("a.jsonl", '["whole milk","tea"]\n\n{"items":["tea"]}\n["007","whole milk","jam"]', SHOP),
    ],
    ids=brief,
)
def test_files_read_without_options(save, name, text, expected):
    assert rows_of(save(name, text)) == expected
    assert rows_of(save(name, "\ufeff" + text.replace("\n", "\r\n"))) == expected
    assert rows_of(save(name + ".gz", gzip.compress(text.replace("\n", "\r").encode()))) == expected
    assert rows_of(save(name, text.encode("utf-16")), "--encoding utf-16") == expected
    events = [orjson.loads(value) for batch in read_events(str(save(name, text)), FileOptions()) for value in batch]
    assert [set(event if isinstance(event, list) else event["items"]) for event in events] == expected


LINES = "1,whole milk\n2,tea\n3,007\n1,tea\n3,whole milk\n3,jam\n"
BASKETS = "whole milk,tea\ntea\n007,whole milk,jam\n"
FLAGS = "whole milk,tea,007,jam\n1,1,0,0\n0,1,0,0\n1,0,1,1\n"
WRONG_SHAPES = {
    "flags.csv": FLAGS,
    "flags.txt": FLAGS,
    "flags-tabs.txt": FLAGS.replace(",", "\t"),
    "flags-title.csv": "Shop report\n\n" + FLAGS,
    "flags-pandas.csv": ",whole milk,tea,007,jam\n0,True,True,False,False\n1,False,True,False,False\n2,True,,True,True",
    "flags-ids.csv": "TID;whole milk;tea;007;jam\nT1;1.0;1.0;;\nT2;;1.0;;\nT3;1.0;;1.0;1.0\n",
    "long.csv": "order_id,product\n" + LINES,
    "long.txt": "Order No\tItem Name\n" + LINES.replace(",", "\t"),
    "long-german.csv": "Beleg;Ware\n" + LINES.replace(",", ";"),
    "long-title.csv": "Sales,\n,\nInvoiceNo,Description\n" + LINES,
    "long-bare.csv": LINES.replace("007", "zero"),
    "header.csv": "Item 1,Item 2,Item 3\n" + BASKETS,
    "header-pandas.csv": "\n0,1,2\n" + BASKETS.replace("007", "zero"),
    "header-mixed.csv": "Item 2,Item 1,Remarks\n" + BASKETS,
    "header-one.csv": "Items\n" + BASKETS,
    "header-ids.csv": "id,item1,item2,item3\n7,whole milk,tea,\n8,tea,,\n9,007,whole milk,jam\n",
    "header-lists.csv": 'TID,Items\n1,"whole milk, tea"\n2,tea\n3,"007,whole milk,jam"\n',
    "lists.csv": '"whole milk,tea"\n"tea"\n"007,whole milk,jam"\n',
    "title.csv": "Shop report,,\n,,\n" + BASKETS,
    "remarks.csv": "# Exported: today\n# Source: till\n" + BASKETS,
    "baskets.txt": BASKETS,
    "baskets-semicolons.dat": BASKETS.replace(",", ";"),
    "baskets-tabs.txt": BASKETS.replace(",", "\t"),
    "events.txt": '{"items":["whole milk","tea"]}\n["tea"]\n["007","whole milk","jam"]\n',
}


@pytest.mark.parametrize("name", WRONG_SHAPES)
def test_a_wrong_shape_is_refused_with_options_that_read_it(save, name):
    path = save(name, WRONG_SHAPES[name])
    assert [{item.replace("zero", "007") for item in row} for row in rows_of(path, advice(path))] == SHOP


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "1 2 3\n2 3\n", [{"1", "2", "3"}, {"2", "3"}]),
        ("a.txt", "a b c\n1 0 0\n1 1 0\n", [{"a"}, {"a", "b"}]),
        ("a.txt", "order item\n1 a\n1 b\n", [{"a", "b"}]),
        ("a.dat", "Retail data\n" + "1 2\n" * 11, [{"1", "2"}] * 11),
        ("a.csv", "".join(f"{row},a,b\n" for row in range(5)), [{"a", "b"}] * 5),
    ],
)
def test_other_wrong_shapes(save, name, text, expected):
    assert rows_of(save(name, text), advice(save(name, text))) == expected


@pytest.mark.parametrize("name", WRONG_SHAPES)
def test_an_explicit_format_is_obeyed(save, name):
    lines = WRONG_SHAPES[name].splitlines()
    expected = [set(line.split()) for line in lines if line and not line.startswith("# ")]
    assert rows_of(save(name, WRONG_SHAPES[name]), "--input-format fimi") == expected


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.csv", "Groceries\n\n" + BASKETS, 1),
        ("a.csv", "\nGroceries,,\n" + BASKETS * 7, 2),
        ("a.txt", "# remark\nGroceries\n" + "tea jam\ntea\n" * 10, 2),
        ("a.csv", "Groceries\n" + BASKETS, None),
        ("a.csv", "tea\n" + BASKETS * 7, None),
        ("a.csv", "figs\n" + BASKETS * 7 + "nuts\n", None),
        ("a.dat", "9\n" + "1 2\n" * 30, None),
    ],
    ids=brief,
)
def test_a_likely_title_of_one_word_is_read_with_a_note(save, caplog, name, text, line):
    rows = rows_of(save(name, text))
    assert len(rows[0]) == 1
    assert re.findall(r"'Groceries' is read as a basket.*--skip-lines (\d+)", caplog.text) == [str(line)] * bool(line)
    assert len(caplog.records) == bool(line)
    assert not line or rows_of(save(name, text), f"--skip-lines {line}") == rows[1:]


def test_random_basket_files_are_not_refused(save):
    rng = random.Random(1)
    words = "milk tea jam bread eggs rice salt soap beer wine figs nuts".split()
    for _ in range(300):
        names = rng.choice([words, "abcdefg", "uvwxyz", list(map(str, range(30))), [f"item{n}" for n in range(12)]])
        rows = [rng.sample(names, rng.randint(1, 5)) for _ in range(rng.choice([3, 8, 100]))]
        name, separator = rng.choice([("a.csv", ","), ("a.dat", " "), ("a.dat", "\t"), ("a.tsv", "\t")])
        assert rows_of(save(name, "\n".join(map(separator.join, rows)))) == list(map(set, rows))


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("order,item\n1,a\n01,b\n 1 , c \n\n,\n1,a\n", LONG, [{"a", "c"}, {"b"}]),
        ("Order,ITEM,qty\n1,a,1\nOrder,ITEM,qty\n2,,0\nTotal,,1\n", LONG, [{"a"}, set()]),
        ("order,day,item\n1,23,a\n12,3,b\n1,23,c\n", LONG + " --basket-column 2", [{"a", "c"}, {"b"}]),
        ("order,item\n1,a\n1,b\n", "--basket-column 1 --item-column 2", [{"a", "b"}]),
        ("order,item\n", LONG, []),
        ('"order","item"\n1,"a ""b""" \n order , item\n1,"" \n', LONG, [{'a "b"'}]),
        (",\n", LONG, []),
        (",\n" * 40_000 + "a,b\n", "", [{"a", "b"}]),
        ("a,b,note\n0,0,hi\n,,\nyes,1E+00,\n", "--input-format onehot --basket-column note", [set(), {"a", "b"}]),
        ("10,20\n1,0\n1,1\n", "--input-format onehot", [{"10"}, {"10", "20"}]),
        ("a:b,c\n", "--separator :", [{"a", "b,c"}]),
        ("a\tb c\n", "--separator '\\t'", [{"a", "b c"}]),
        ("café,thé\n".encode("cp1252"), "--encoding cp1252", [{"café", "thé"}]),
    ],
    ids=brief,
)
def test_options(save, text, flags, expected):
    assert rows_of(save("a.csv", text), flags) == expected


@pytest.mark.parametrize(
    ("name", "content", "flags", "message"),
    [
        ("a.csv", "a\ncafé\n".encode("cp1252"), "", "line 2: not UTF-8 text.*--encoding"),
        ("a.csv", "a,b\n".encode("utf-16"), "", "line 1: .*--encoding utf-16"),
        ("a.csv", "a", "--encoding nope", "no such encoding"),
        ("a.csv", "a", "--encoding hex", "no such encoding"),
        ("a.csv", "a", "--separator ab", "one character"),
        ("a.dat", "a", "--input-format fimi --separator ,", "not fimi"),
        ("a.csv", '"a\nb",c\nd,"e\nf\n', "", "line 3: not CSV"),
        ("a.csv", "a" * 200_000 + ",b\n", "", "line 1: not CSV"),
        ("a.csv", "a" * 200_000 + ",b\n", LONG, "line 1: not CSV"),
        ("a.csv", ",\n" * 40_000 + "order,item\n", LONG, "line 40001: .*--skip-lines 40000"),
        ("a.gz", gzip.compress(b"1 2\n" * 99)[:-9], "", "incomplete gzip"),
        ("a.dat", "a\n\n" + "x" * (MAX_ITEM_BYTES + 1), "", "line 3: an item of 1,025 bytes"),
        ("a.csv", "a\n" + ",".join(map(str, range(MAX_ITEMS + 1))), "--input-format basket", "line 2: 10,001 items"),
        ("a.csv", "order,item\n" + "".join(f"7,{n}\n" for n in range(MAX_ITEMS + 1)), LONG, "basket '7': 10,001"),
        ("a.csv", "a,b,c,d,e\n" + "0,1,1,0,0\n" * 3 + "0,1,#DIV/0!,0,0\n", "", "a 0/1 table"),
        ("a.csv", "InvoiceNo,StockCode,Quantity\n", "", "a line per item"),
        ("a.dat", "1 -1 2 -1 -2\n3 -1 -2\n", "", "SPMF sequences"),
        ("a.json", '[\n  ["a"]\n]\n', "", "one JSON document"),
        ("a.jsonl", '\n{"lines": [1]}\n', "", "line 2: no field 'items'.*lines"),
        ("a.csv", "order,sku\n1,a\n", LONG, "--item-column 'item'.*only 'order', 'sku'"),
        ("a.csv", "order,item,item\n1,a,b\n", LONG, "two such columns"),
        ("a.csv", "order,item\n1,a\n", "--input-format long", "needs --basket-column and --item-column"),
        ("a.csv", "order,item\n1,a\n,b\n", LONG, "line 3: column 'order' is empty"),
        ("a.csv", "order,item\n1,a, large\n", LONG, "line 2: 3 cells under a header of 2"),
        ("a.csv", "order,item\n1,a\n2\n", LONG, "line 3: only 1 of 2 cells"),
        ("a.csv", "a,b\n\n0,1\n0,2\n", "--input-format onehot", "line 4: column 'b' holds '2'"),
        ("a.csv", "0,1,1\n1,0,0\n", "--input-format onehot", "no header"),
        ("a.csv", "0,1\n0,1\n1,1\n", "--input-format onehot", "no header"),
    ],
    ids=brief,
)
def test_errors_name_the_cause_and_the_place(save, name, content, flags, message):
    with pytest.raises(InputError, match=message):
        rows_of(save(name, content), flags)


def test_a_file_that_cannot_be_opened(tmp_path):
    for path in (tmp_path / "absent.dat", tmp_path):
        with pytest.raises(InputError, match="cannot read"):
            rows_of(path)


def test_an_endless_line_is_refused(save, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE", 1000)
    with pytest.raises(InputError, match="line 1: longer than 1,000"):
        rows_of(save("a.dat", "1 " * 600))


def test_repeats_do_not_count_against_the_limit(save):
    assert rows_of(save("a.dat", "a b " * MAX_ITEMS)) == [{"a", "b"}]


def test_event_options_apply_to_files(save, caplog):
    path = save("events.log", '{"t":"a","l":[1,2]}\n{"t":"b","l":[3]}\n{oops\n{"t":"a","l":[2]}\n')
    with caplog.at_level(logging.WARNING):
        assert rows_of(path, items=("l",), where=("t=a",), exclude=("2",)) == [{"1"}, set()]
    assert "line 3: not JSON" in caplog.text and "1 bad record of 4" in caplog.text
    assert rows_of(save("a.csv", "bag,tea\nbag\n"), exclude=("b*",)) == [{"tea"}, set()]
    with pytest.raises(InputError, match="--items and --where"):
        rows_of(save("a.csv", "a,b\n"), items=("l",))


def test_events_are_json_and_json_lines_pass_as_they_are(save):
    def events(*arguments, flags=""):
        return [value for batch in read_events(str(save(*arguments)), file_options(flags)) for value in batch]

    assert events("a.jsonl", '{ "x": 1 }\r\n\nbroken\n') == [b'{ "x": 1 }', b"broken"]
    assert events("a.csv", "a,b\n0,0\n1,1\n", flags="--input-format onehot") == [
        b'{"items":[]}',
        b'{"items":["a","b"]}',
    ]
    assert events("a.dat", 'a" b\\ \x01\nc\n') == [b'{"items":["a\\"","b\\\\","\\u0001"]}', b'{"items":["c"]}']


@pytest.mark.parametrize(("kind", "line"), [("fimi", b"a b\n"), ("basket", b"a,b\n"), ("jsonl", b'["a","b"]\n')])
def test_lines_from_a_pipe_are_handed_on_at_once(monkeypatch, kind, line):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        batches = read_transactions("-", FileOptions(kind), EventOptions())
        for _ in range(2):
            pipe.write(line)
            assert next(batches).rows() == [["a", "b"]]


def test_gzip_on_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"1 2\n"))))
    assert rows_of("-") == [{"1", "2"}]


def test_block_boundaries_change_nothing(save, monkeypatch):
    rng = random.Random(2)
    rows = [set(rng.sample(["é", "a,b", 'q"', "two\nlines", "🍵", "7"], 3)) for _ in range(100)]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    for size in (1, 7, 64):
        monkeypatch.setattr(source, "BLOCK_BYTES", size)
        path = save("a.csv", "title\r\n\r\n" + text.getvalue())
        assert rows_of(path, "--input-format basket --separator , --skip-lines 2") == rows


@pytest.mark.parametrize("separator", [",", "\t", " ", "§", "→"])
def test_fuzzed_cells_agree_with_the_csv_module(save, monkeypatch, separator):
    rng = random.Random(separator)
    pieces = [separator] * 4 + [
        '"',
        '"',
        '""',
        "\n",
        "\n",
        " ",
        "\t",
        "\xa0",
        "\u3000",
        "\x1c",
        "a",
        "¢",
        "←",
        "🍵",
        "b" * 40,
    ]
    for _ in range(1000):
        monkeypatch.setattr(source, "BLOCK_BYTES", rng.choice([3, 1000]))
        text = "".join(rng.choices(pieces, k=rng.randrange(20))) + "\n"
        if separator != " " and '" ' in text:
            continue
        table = Table(source.Source(str(save("a.csv", "x\n" + text)), FileOptions(separator=separator)))
        reader = csv.reader(io.StringIO("x\n" + text), delimiter=separator, skipinitialspace=True, strict=True)
        expected, found, line = [], [], 1
        try:
            for row in reader:
                expected += [(line, [cell.strip() for cell in row])] * any(map(str.strip, row))
                line = reader.line_num + 1
        except csv.Error:
            expected.append(line)
        try:
            for cells in read_cells(table):
                for line, (start, stop) in zip(cells.lines, pairwise(cells.starts), strict=True):
                    found.append((line, list(map(cells.cell, range(start, stop)))))
        except InputError as error:
            found.append(int(re.search(r"line (\d+): not CSV", str(error))[1]))
        assert found == expected, text


@pytest.mark.parametrize("flags", [LONG, LONG + " --basket-column day"])
def test_a_large_shuffled_long_file(save, monkeypatch, flags):
    monkeypatch.setattr(source, "BLOCK_BYTES", 4096)
    rng = random.Random(4)
    lines = [
        (f"order {rng.randrange(900)}", rng.choice("ab"), "é" * rng.randrange(30) + str(n % 50)) for n in range(5000)
    ]
    baskets = {}
    for order, day, item in lines:
        baskets.setdefault((order, day * ("day" in flags)), set()).add(item)
    assert rows_of(save("a.csv", "\n".join(["order,day,item", *map(",".join, lines)])), flags) == list(baskets.values())


def test_fuzzed_files_are_read_or_refused_in_one_line(save):
    rng = random.Random(3)
    seeds = [text.encode() for text in WRONG_SHAPES.values()] + [b"@ITEM=1=a\n1 2:3:1 2\n", gzip.compress(b"1 2\n3\n")]
    junk = [bytes([byte]) for byte in b',;|\t "\n\r\x00\xff\x1b#@:=01[{'] + [b"", b"\n\n", b"sep=", "²٣".encode()]
    flags = ["", "", "", LONG, "--basket-column 1 --item-column 2", "--separator space", "--encoding utf-16"]
    flags += [f"--input-format {kind}" for kind in INPUT_FORMATS]
    flags += ["--input-format basket --item-column 2", "--input-format onehot --basket-column 1", "--skip-lines 1"]
    read = 0
    for _ in range(FUZZ_RUNS):
        content = bytearray(rng.choice(seeds))
        for _ in range(rng.randrange(5)):
            at = rng.randrange(len(content) + 1)
            content[at : at + rng.choice([0, 1, 2, 30])] = rng.choice(junk)
        try:
            rows = rows_of(save(rng.choice(["a.csv", "a.tsv", "a.txt", "a.jsonl"]), bytes(content)), rng.choice(flags))
        except InputError as error:
            assert str(error).isprintable()
        else:
            read += 1
            assert all(name for row in rows for name in row)
    assert read > 500


@pytest.mark.parametrize(
    ("name", "refused", "baskets", "items"),
    [
        ("files/groceries.csv", False, 9835, 169),
        ("files/Market_Basket_Optimisation.csv", False, 7501, 119),
        ("files/Groceries_dataset.csv", True, 14963, 167),
        ("files/online_retail_2010-12-01.csv", True, 143, 1351),
        ("files/basket_analysis_onehot.csv", True, 999, 16),
        ("files/spmf_ecommerce_utility.txt.gz", False, 14975, 3468),
        ("fimi/chess.dat.gz", False, 3196, 75),
        ("fimi/retail.dat.gz", False, 88162, 16470),
    ],
)
def test_public_files(data, name, refused, baskets, items):
    rows = rows_of(data / name, advice(data / name) if refused else "")
    assert (len(rows), len(set().union(*rows))) == (baskets, items)
