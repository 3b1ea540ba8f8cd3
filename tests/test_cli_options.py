"""Options: their values, their three sources, their secrets, and the errors that end a command."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from fractions import Fraction

import pytest

from panewise.worker.cli.commands import panewise
from tests.commands import run, save, spawn
from tests.support.topics import create_topic, events, produce, read_committed, read_results, unique, wait_until

WORKER = ("worker", "--brokers", "127.0.0.1:1", "--input", "in", "--output", "out", "--group", "g")
SECRET = "hunter2-swordfish"


@pytest.fixture
def given(monkeypatch):
    """Runs `worker` up to the service, and returns the options, settings and event options that it is handed."""
    calls = []
    monkeypatch.setattr("panewise.worker.service.run.run_worker", lambda *arguments: calls.append(arguments[:3]))

    def parse(*arguments, **variables):
        outcome = run(*WORKER, *arguments, **variables)
        assert outcome.code == 0, outcome.err
        return calls.pop()

    return parse


@pytest.fixture
def closed_port():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"


@pytest.mark.parametrize("command", panewise.commands)
def test_help_has_an_example_that_parses(command):
    outcome = run(command, "--help", PANEWISE_KAFKA=f"sasl.password={SECRET}", PANEWISE_X_SASL_PASSWORD=SECRET)
    assert outcome.code == 0 and SECRET not in outcome.out
    examples = outcome.out.split("Example:\n")[1].replace("\\\n", "").replace("|", "\n").splitlines()
    for program, name, *arguments in map(shlex.split, examples):
        assert program == "panewise"
        assert not panewise.commands[name].make_context(name, arguments).args


def test_help_loads_nothing_heavy():
    script = "import sys; from panewise.worker.cli import main; main(['worker', '--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded
    assert not {"numba", "numpy", "rich", "confluent_kafka", "prometheus_client"} & set(loaded)


def test_defaults(given):
    options, settings, _ = given()
    assert (settings.pane_size, settings.window_panes, settings.miner) == (1000, 10, "cofi2")
    assert (settings.query.min_support, settings.query.min_count) == (Fraction(1, 100), None)
    assert (options.start, options.scope, options.http, options.exit_when_idle) == ("earliest", "partition", None, None)


@pytest.mark.parametrize(
    ("text", "support"),
    [("0.07", "7/100"), ("7%", "7/100"), (".5", "1/2"), ("0.1%", "1/1000"), ("1e-3", "1/1000"), ("100%", "1")],
)
def test_support_is_exact(given, text, support):
    assert given("--min-support", text)[1].query.min_support == Fraction(support)


def test_flag_beats_variable_beats_file(given, tmp_path):
    config = save(tmp_path, "c.toml", ["pane-size = 5", "window_panes = 6", "min-support = 0.07", "format = 'csv'"])
    variables = {"PANEWISE_PANE_SIZE": "7", "PANEWISE_WINDOW_PANES": "8", "PANEWISE_CONFIG": str(config)}
    settings = given("--pane-size", 9, **variables)[1]
    assert (settings.pane_size, settings.window_panes, settings.query.min_support) == (9, 8, Fraction(7, 100))
    assert given("--config", config)[1].pane_size == 5


def test_stronger_threshold_replaces_the_other_kind(given):
    assert given("--min-support", "5%", PANEWISE_MIN_COUNT="3")[1].query.threshold(1000) == 50
    assert given("--min-count", 3, PANEWISE_MIN_SUPPORT="5%")[1].query.threshold(1000) == 3


def test_top_k_needs_no_support_but_keeps_one(given):
    assert given("--top-k", 5)[1].query.threshold(1000) == 1
    assert given("--top-k", 5, PANEWISE_MIN_SUPPORT="1%")[1].query.threshold(1000) == 10
    assert given("--top-k", 5, "--min-count", 4)[1].query.threshold(1000) == 4


def test_repeatable_options_and_switches(given, tmp_path):
    config = save(tmp_path, "c.toml", ["items = ['a', 'b']", "with-item = 7", "rules = true", "min-lift = 1.1"])
    _, settings, decoding = given("--config", config, PANEWISE_WHERE="event=Order Completed\nshop=1\n")
    assert (decoding.items, decoding.where) == (("a", "b"), ("event=Order Completed", "shop=1"))
    assert (settings.query.with_items, settings.query.rules, settings.query.min_lift) == (("7",), True, Fraction("1.1"))
    assert not given("--config", config, "--no-rules")[1].query.rules
    assert not given("--config", config, PANEWISE_RULES="false")[1].query.rules


def test_kafka_settings_merge_key_by_key(given, tmp_path):
    secret = save(tmp_path, "secret", [SECRET])
    lines = ["[kafka]", "a.x = 'file'", "'b.x' = 'file'", "c.x = true", "sasl.password = 'file'", "e = 10"]
    options, _, _ = given(
        *("--config", save(tmp_path, "c.toml", lines), "-X", "a.x=flag=1"),
        PANEWISE_X_A_X="variable",
        PANEWISE_X_B_X="variable",
        PANEWISE_KAFKA="d=two words",
        PANEWISE_KAFKA_FILE=f"sasl.password={secret}",
    )
    expected = {"a.x": "flag=1", "b.x": "variable", "c.x": "true", "d": "two words", "e": "10", "sasl.password": SECRET}
    assert options.cluster.settings == expected
    assert SECRET not in repr(options)


@pytest.mark.parametrize(
    "arguments",
    [
        ("-X", SECRET),
        ("-X", f"sasl.password:{SECRET}="),
        ("-X", "sasl.password", SECRET),
        ("-X", "sasl.password=", SECRET),
        ("-X", f"sasl.pasword={SECRET}"),
        ("--kafka-file", f"sasl.password={SECRET}"),
        (f"--sasl.password={SECRET}",),
    ],
)
def test_a_mistyped_secret_is_not_repeated(arguments):
    assert SECRET not in run(*WORKER, *arguments).refusal()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--min-support 5", ["--min-count 5", "5%"]),
        ("--min-support 500", ["--min-count 500"]),
        ("--min-support 0", ["above 0"]),
        ("--min-support 0%", ["above 0"]),
        ("--min-support 101%", ["100%"]),
        ("--min-support nan", ["0.01", "1%"]),
        ("--min-support 0,5", ["0.01"]),
        ("--min-support 1e-999999999", ["0.01"]),
        ("--min-support 1% --min-count 2", ["--min-support", "--min-count"]),
        ("--min-count 0", ["--min-count"]),
        ("--min-count 10001", ["10,000"]),
        ("--pane-size 1.5", ["--pane-size"]),
        ("--pane-size 1000000 --window-panes 1000000", ["limit"]),
        ("--min-length 3 --max-length 2", ["--min-length", "--max-length"]),
        ("--with-item a --with-item b --max-length 1", ["--with-item"]),
        ("--with-item ab --exclude-item a*", ["--exclude-item"]),
        ("--with-item=", ["empty"]),
        ("--top-k 11 --max-itemsets 10", ["--max-itemsets"]),
        ("--min-confidence 0.5", ["--rules"]),
        ("--min-lift 2", ["--rules"]),
        ("--rules --min-confidence 80", ["80%"]),
        ("--rules --max-length 1", ["--max-length"]),
        ("--exit-when-idle inf", ["--exit-when-idle"]),
        ("--kind open", ["closed"]),
        ("--output in", ["twice"]),
        ("--pane-sise 5", ["--pane-size"]),
        ("stray", ["stray"]),
    ],
)
def test_refusals(arguments, words):
    line = run(*WORKER, *arguments.split()).refusal()
    assert all(word in line for word in words), line


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("pane-sise = 5", ["unknown key 'pane-sise'", "'pane-size'"]),
        ("[worker]", ["unknown key 'worker'"]),
        ("config = 'other.toml'", ["unknown key"]),
        ("pane-size = ", ["TOML", "line 1"]),
        ("pane-size = true", ["pane-size in the --config file"]),
        ("pane-size = [1]", ["one value"]),
        ("pane-size = 1 | pane_size = 2", ["twice"]),
        ("min-support = 5", ["--min-count 5"]),
        ("min-support = 0.1 | min-count = 5", ["one of them"]),
        (f"kafka = ['{SECRET}']", ["KEY=VALUE"]),
    ],
)
def test_config_errors(tmp_path, content, words):
    line = run(*WORKER, "--config", save(tmp_path, "c.toml", content)).refusal()
    assert all(word in line for word in words) and SECRET not in line, line


def test_errors_name_their_place(tmp_path):
    assert "PANEWISE_PANE_SIZE" in run(*WORKER, PANEWISE_PANE_SIZE="many").refusal()
    assert "--group" in run(*WORKER[:-2]).refusal()
    assert "absent.toml" in run(*WORKER, "--config", tmp_path / "absent.toml").refusal()
    assert "absent\\x1b.dat" in run("mine", tmp_path / "absent\x1b.dat").refusal()
    assert "--pane-size" in run("mine", "any.dat", "--window-panes", 3).refusal()
    assert "--repeat" in run("replay", "-", "--brokers", "127.0.0.1:1", "--topic", "t", "--repeat", 2).refusal()


def test_a_worker_that_logs_json_fails_in_json():
    outcome = run(*WORKER, "--log-format", "json", "--output", "in")
    assert outcome.code == 2
    assert "twice" in json.loads(outcome.err)["message"]


def test_unreachable_broker(closed_port, tmp_path):
    commands = [
        ("worker", *WORKER[3:]),
        ("watch", "--topic", "t"),
        ("replay", save(tmp_path, "rows.dat", "a b"), "--topic", "t"),
        ("demo",),
    ]
    for process in [spawn(*command, "--brokers", closed_port, text=True) for command in commands]:
        _, errors = process.communicate(timeout=120)
        (line,) = [line for line in errors.splitlines() if "compiling" not in line.lower()]
        assert process.returncode == 1 and closed_port in line


@pytest.mark.parametrize("command", [("watch", "--topic"), ("worker", "--output", "o", "--group", "g", "--input")])
def test_absent_topic(brokers, command):
    topic = unique("absent")
    assert topic in run(*command, topic, "--brokers", brokers).refusal()


def test_ctrl_c_ends_a_worker_cleanly(brokers):
    source, output = create_topic(brokers), create_topic(brokers)
    produce(brokers, source, events([["a"]] * 10))
    arguments = ("--brokers", brokers, "--input", source, "--output", output, "--group", unique("group"))
    with spawn("worker", *arguments, "--pane-size", 1) as process:
        try:
            wait_until(lambda: read_results(brokers, output), "a result", 120)
        finally:
            process.send_signal(signal.SIGINT)
        out, errors = process.communicate(timeout=30)
    assert (process.returncode, out) == (0, b"") and b"Traceback" not in errors


def test_generate_is_seeded_and_replay_deals_its_rows(brokers, tmp_path):
    first, again, other = (run("generate", "--transactions", 9, "--seed", seed).out for seed in (1, 1, 2))
    assert first == again != other
    rows, topic = [line.split() for line in first.splitlines()], unique("replayed")
    path = save(tmp_path, "rows.dat", first.splitlines())
    outcome = run("replay", path, "--brokers", brokers, "--topic", topic, "--partitions", 3, "--repeat", 2)
    assert (outcome.code, outcome.out) == (0, "") and "18 events" in outcome.err
    sent = [(record.partition(), json.loads(record.value())["items"]) for record in read_committed(brokers, topic)]
    assert sent == [(partition, row) for partition in range(3) for row in (rows * 2)[partition::3]]


def test_replay_stops_while_it_waits_for_input(brokers):
    topic = create_topic(brokers)
    with spawn("replay", "-", "--brokers", brokers, "--topic", topic, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"a b\n" * 50_000)  # More than a pipe holds, so this returns once replay is reading.
        process.stdin.flush()
        process.terminate()
        assert process.wait(60) == 130 and b"Traceback" not in process.stderr.read()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_a_failure():
    with open("/dev/full", "wb") as full, spawn("generate", "--transactions", 1, stdout=full, text=True) as process:
        assert process.stderr.read().splitlines()[-1].endswith("No space left on device")
        assert process.wait(60) == 1


def test_a_closed_pipe_ends_quietly():
    with spawn("generate", "--transactions", 10**9) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")
