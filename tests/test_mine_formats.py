"""`mine`'s output formats, and how it behaves in a pipe."""

import csv
import io
import json
import subprocess

import pandas
import pytest

from tests.commands import counts, mine, run, save, spawn

AWKWARD = ["=1+1", "@SUM(A1)", "-2", "007", "NA", 'say "hi", twice', "a;=b", "two\nlines", "\x1b[2J", "\x9b", "茶"]


@pytest.fixture
def shop(tmp_path):
    return save(tmp_path, "shop.dat", "a b | a b | b | c")


@pytest.fixture
def awkward(tmp_path):
    return save(tmp_path, "awkward.jsonl", (json.dumps([name, "ж"]) for name in AWKWARD))


def test_table(shop):
    assert run("mine", shop, "--min-count", 2, "--rules").out.splitlines() == [
        "window 0, rows 0-3: 4 transactions, min count 2, 3 itemsets, 2 rules",
        "",
        "count  support  itemset",
        "    3   75.00%  b",
        "    2   50.00%  a",
        "    2   50.00%  a + b",
        "",
        "count  support  confidence    lift  rule",
        "    2   50.00%      66.67%    1.33  b => a",
        "    2   50.00%     100.00%    1.33  a => b",
    ]


def test_fimi(shop):
    assert run("mine", shop, "--min-count", 2, "--format", "fimi").out == "b (3)\na (2)\na b (2)\n"
    ruled = run("mine", shop, "--min-count", 2, "--format", "fimi", "--rules", "--min-confidence", "100%").out
    assert ruled.splitlines()[-1] == "a => b (2, 1, 1.33333)"


def test_fimi_marks_windows_and_quotes_names_with_spaces(tmp_path):
    path = save(tmp_path, "rows.jsonl", ['["whole milk"]', '["#1"]'])
    outcome = run("mine", path, "--pane-size", 1, "--window-panes", 1, "--format", "fimi")
    assert outcome.out == '# window 0, rows 0-0\n"whole milk" (1)\n# window 1, rows 1-1\n"#1" (1)\n'


def test_csv_is_one_table_over_all_windows(shop):
    text = run("mine", shop, "--pane-size", 1, "--window-panes", 3, "--min-count", 2, "--format", "csv").out
    table = pandas.read_csv(io.StringIO(text), converters={"items": json.loads})
    assert list(table.columns) == ["window", "items", "length", "count", "support"]
    assert table.values.tolist() == [
        [0, ["b"], 1, 3, 1],
        [0, ["a"], 1, 2, pytest.approx(2 / 3)],
        [0, ["a", "b"], 2, 2, pytest.approx(2 / 3)],
        [1, ["b"], 1, 2, pytest.approx(2 / 3)],
    ]


def test_csv_of_nothing_still_has_its_header(shop):
    assert pandas.read_csv(io.StringIO(run("mine", shop, "--min-count", 4, "--format", "csv").out)).shape == (0, 5)


def test_csv_rules_equal_jsonl_rules(awkward):
    options = ("--min-count", 1, "--rules", "--min-confidence", 0)
    text = run("mine", awkward, *options, "--format", "csv").out
    table = pandas.read_csv(io.StringIO(text), converters={"antecedent": json.loads, "consequent": json.loads})
    rules = mine(awkward, *options)["rules"]
    assert len(rules) == 2 * len(AWKWARD)
    for row, rule in zip(table.to_dict("records"), rules, strict=True):
        ratios = {name: pytest.approx(rule[name], abs=1e-4) for name in ("confidence", "lift")}
        assert row == {**rule, **ratios, "window": 0, "support": pytest.approx(1 / len(AWKWARD))}


@pytest.mark.parametrize("options", [(), ("--rules",)])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_csv_cell_is_a_formula(awkward, options, delimiter):
    text = run("mine", awkward, "--min-count", 1, "--format", "csv", *options).out
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
    assert len(cells) > len(AWKWARD) and not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_csv_keeps_every_name(awkward):
    rows = csv.DictReader(io.StringIO(run("mine", awkward, "--min-count", 1, "--format", "csv").out))
    listed = {" ".join(json.loads(row["items"])): int(row["count"]) for row in rows}
    assert listed == counts(mine(awkward, "--min-count", 1))
    assert set(AWKWARD) < set(listed)


@pytest.mark.parametrize(("format", "headings"), [("table", 3), ("csv", 1), ("fimi", 0)])
def test_control_characters_stay_text(awkward, format, headings):
    lines = run("mine", awkward, "--min-count", 1, "--format", format).out.split("\n")[:-1]
    assert len(lines) == headings + 2 * len(AWKWARD) + 1
    assert all(line.isprintable() for line in lines)


def test_formats_agree_on_a_result_of_many_chunks(tmp_path):
    path = save(tmp_path, "rows.dat", [" ".join("abcdefghijklmnopq"), "a b c"])
    expected = [f"{items} ({count})" for items, count in counts(mine(path, "--min-count", 1)).items()]
    assert len(expected) == 2**17 - 1
    assert run("mine", path, "--min-count", 1, "--format", "fimi").out.splitlines() == expected


def test_standard_input_to_a_pipe_that_closes(shop):
    run("mine", shop)
    with spawn("mine", "-", "--min-count", 1, "--format", "fimi", stdin=subprocess.PIPE) as process:
        process.stdin.write(" ".join("abcdefghijklmnopq").encode())
        process.stdin.close()
        assert process.stdout.readline() == b"a (1)\n"
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")
