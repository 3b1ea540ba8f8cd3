"""`mine` against known answers: inputs that have broken other miners, and the published FIMI results."""

import gzip
import json
import random
import re

import pytest

from panewise.miners.query import MINERS
from tests.commands import counts, mine, run, save
from tests.reference import brute_force

both_miners = pytest.mark.parametrize("miner", MINERS)
LONG_BASKET = " ".join(f"i{number}" for number in range(40))
ORDER = {"event": "Order Completed", "properties": {"products": [{"product_id": "007"}, {"product_id": "tea"}]}}


def file_of(folder, rows):
    """Save text as a FIMI file, or a list of events as JSON lines."""
    if isinstance(rows, str):
        return save(folder, "rows.dat", rows)
    return save(folder, "rows.jsonl", map(json.dumps, rows))


CASES = {
    "float threshold": (" | ".join(["a b"] * 7 + ["c"] * 93), "--min-support 0.07", 100, "a:7,b:7,a b:7,c:93"),
    "inclusive threshold": ("a b | a b | c | d", "--min-support 50%", 4, "a:2,b:2,a b:2"),
    "repeated item": ("a a a | b | b", "--min-count 2", 3, "b:2"),
    "equal baskets": ("a b | b a | a b | c", "--min-count 3", 4, "a:3,b:3,a b:3"),
    "missing values": ([["a", None], ["a", None, "b"], [None, ""]], "--min-count 2", 3, "a:2"),
    "mixed types": ([[7, "x"], ["7", "x"]], "--min-count 2", 2, "7:2,x:2,7 x:2"),
    "codes like numbers": ("007 x | 7 x | 7-red x", "--min-count 2", 3, "x:3"),
    "item in every basket": ("p a | p a | p b", "--min-count 2", 3, "p:3,a:2,a p:2"),
    "the same, closed": ("p a | p a | p b", "--min-count 2 --kind closed", 3, "p:3,a p:2"),
    "the same, maximal": ("p a | p a | p b", "--min-count 2 --kind maximal", 3, "a p:2"),
    "closed before length": ("p a | p a | p b", "--min-count 2 --kind closed --max-length 1", 3, "p:3"),
    "with an item": ("p a | p a | p b", "--min-count 1 --with-item b --min-length 2", 3, "b p:1"),
    "top k": ("p a | p a | p b", "--top-k 4", 3, "p:3,a:2,a p:2,b:1"),
    "excluded item": ("bag a | bag a | bag | bag", "--min-support 50% --exclude-item b*", 4, "a:2"),
    "empty baskets": ([["a", "b"]] * 2 + [[]] * 3, "--min-support 50%", 5, ""),
    "fields stay apart": (
        [{"labels": {"src": "x", "dst": "y"}}, {"labels": {"src": "y", "dst": "x"}}],
        "--min-count 2 --items labels",
        2,
        "",
    ),
}


@both_miners
@pytest.mark.parametrize(("rows", "options", "transactions", "expected"), CASES.values(), ids=CASES)
def test_cases(tmp_path, miner, rows, options, transactions, expected):
    result = mine(file_of(tmp_path, rows), "--miner", miner, *options.split())
    assert counts(result) == {items: int(count) for items, count in re.findall(r"([^,:]+):(\d+)", expected)}
    assert result["transactions"] == transactions


@both_miners
@pytest.mark.parametrize(
    ("basket", "options", "size"),
    [("a b c d e", "", 31), (LONG_BASKET, "--kind closed", 1), (LONG_BASKET, "--max-length 2", 820)],
    ids=["one path", "long and closed", "long and cut"],
)
def test_two_equal_baskets(tmp_path, miner, basket, options, size):
    found = counts(mine(save(tmp_path, "rows.dat", [basket] * 2), "--min-count", 2, "--miner", miner, *options.split()))
    assert len(found) == size and set(found.values()) == {2}


@both_miners
def test_a_limited_window_exits_3_and_says_what_to_change(tmp_path, miner):
    path = save(tmp_path, "rows.dat", [LONG_BASKET] * 2 + ["z"] * 3)
    outcome = run("mine", path, "--min-count", 2, "--miner", miner, "--format", "jsonl")
    (result,) = outcome.results
    assert (outcome.code, result["limited"], result["min_count"], counts(result)) == (3, True, 3, {"z": 3})
    assert "--max-itemsets" in outcome.err and "--kind closed" in outcome.err


@both_miners
def test_a_rule_that_always_holds(tmp_path, miner):
    path = save(tmp_path, "rows.dat", "a b | a b | b | c")
    result = mine(path, "--min-count", 2, "--rules", "--min-confidence", 1, "--miner", miner)
    lift = pytest.approx(4 / 3, abs=1e-4)
    assert result["rules"] == [{"antecedent": ["a"], "consequent": ["b"], "count": 2, "confidence": 1, "lift": lift}]


@both_miners
@pytest.mark.parametrize(
    ("events", "options", "items"),
    [
        (
            [ORDER, {**ORDER, "event": "Cart Viewed"}],
            ["--items", "properties.products[*].product_id", "--where", "event=Order Completed"],
            "007 tea",
        ),
        (
            [{"line_items": [{"product_id": 8800000000001}, {"product_id": None}, {}]}],
            ["--items", "line_items[*].product_id"],
            "8800000000001",
        ),
        (
            [{"labels": {"svc": "pay", "az": "b", "retry": True}, "level": "error"}],
            ["--items", "labels", "--items", "level"],
            "az=b level=error retry=true svc=pay",
        ),
    ],
)
def test_events_as_they_arrive(tmp_path, miner, events, options, items):
    result = mine(file_of(tmp_path, events), "--kind", "maximal", "--miner", miner, *options)
    assert (counts(result), result["transactions"]) == ({items: 1}, 1)


@both_miners
def test_windows_slide_over_the_rows(tmp_path, miner):
    chance = random.Random(5)
    rows = [chance.sample("abcdefg", chance.randint(1, 5)) for _ in range(53)]
    options = ("--pane-size", 10, "--window-panes", 3, "--min-support", "20%", "--miner", miner, "--format", "jsonl")
    outcome = run("mine", save(tmp_path, "rows.dat", map(" ".join, rows)), *options)
    assert outcome.code == 0 and "3 rows left over" in outcome.err
    assert [result["id"] for result in outcome.results] == [f"rows.dat/0/{at}-{at + 29}" for at in (0, 10, 20)]
    for number, result in enumerate(outcome.results):
        expected = brute_force(rows[10 * number :][:30], 6)
        assert counts(result) == {" ".join(sorted(items)): count for items, count in expected.items()}
        assert (result["window"], result["start_time"], result["end_time"]) == (number, None, None)


def test_a_file_too_short_for_a_window(tmp_path):
    outcome = run("mine", save(tmp_path, "rows.dat", "a | b | c"), "--pane-size", 2)
    assert (outcome.code, outcome.out) == (0, "")
    assert "3 transactions" in outcome.err and "needs 20" in outcome.err


def test_a_lone_line_may_be_a_header(tmp_path):
    outcome = run("mine", save(tmp_path, "rows.csv", "Beleg,Ware"))
    assert outcome.code == 0 and "Beleg + Ware" in outcome.out and "only one transaction" in outcome.err


PUBLISHED = [
    ("chess", 2500, {"all": 11_493, "closed": 6837, "maximal": 292}),
    ("chess", 1918, {"all": 254_944, "closed": 98_392, "maximal": 3323}),
    ("connect", 60_802, {"all": 27_127, "closed": 3486, "maximal": 222}),
    ("retail", 89, {"all": 7589, "closed": 7572, "maximal": 3452}),
    ("T10I4D100K", 100, {"all": 27_532, "closed": 26_806, "maximal": 4054}),
]
FULL_LISTS = {"chess_2500_all", "T10I4D100K_100_all", "T10I4D100K_100_closed", "T10I4D100K_100_maximal"}


def parsed(lines):
    """Read `items (count)` or `items #SUP: count` lines."""
    rows = (re.findall(r"\d+", line) for line in lines)
    return {frozenset(row[:-1]): int(row[-1]) for row in rows if row[:-1]}


@pytest.mark.parametrize(
    ("name", "count", "kind", "size"),
    [(name, count, kind, size) for name, count, sizes in PUBLISHED for kind, size in sizes.items()],
)
def test_published_answers(data, name, count, kind, size):
    outcome = run("mine", data / "fimi" / f"{name}.dat.gz", "--min-count", count, "--kind", kind, "--format", "fimi")
    lines = outcome.out.splitlines()
    assert (outcome.code, len(lines), len(set(lines))) == (0, size, size)
    if (answer := f"{name}_{count}_{kind}") in FULL_LISTS:
        with gzip.open(data / "answers" / f"{answer}.txt.gz", "rt") as published:
            assert parsed(lines) == parsed(published)


@pytest.mark.parametrize(
    ("name", "options", "baskets"),
    [
        ("groceries.csv", "", 9835),
        ("Market_Basket_Optimisation.csv", "", 7501),
        (
            "Groceries_dataset.csv",
            "--input-format long --basket-column Member_number --basket-column Date --item-column itemDescription",
            14_963,
        ),
        ("online_retail_2010-12-01.csv", "--input-format long --basket-column InvoiceNo --item-column StockCode", 143),
        ("basket_analysis_onehot.csv", "--input-format onehot", 999),
        ("spmf_ecommerce_utility.txt.gz", "", 14_975),
    ],
)
def test_files_as_people_save_them(data, name, options, baskets):
    result = mine(data / "files" / name, "--top-k", 5, *options.split())
    assert (result["transactions"], len(result["itemsets"])) == (baskets, 5)
