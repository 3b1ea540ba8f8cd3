"""Every command, and each option that changes its work, on a small and a large input. Slow outliers are the finding.

The Kafka commands use the broker in PANEWISE_TEST_BROKERS, or else start one.
"""

import json
import os
import shlex
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka.admin import AdminClient

from benchmarks.commands import PANEWISE, cost, generated, row
from deploy.kafka import LocalKafka
from tests.support.topics import TIMEOUT, client_settings, delete_topics, unique

STREAM = "--seed 21 --length 12 --distinct-items 5000 --drift 0.01"
ONE_HOT_ITEMS = 60
SIZES = {2000: "0.5%", 300_000: "0.1%"}
"""The rows of each input, and the support at which `mine` takes it as one window."""

MINE = [
    *("", "--format jsonl", "--format csv", "--format fimi", "--miner tifim"),
    *("--kind closed", "--kind maximal", "--min-length 3", "--max-length 2", "--with-item 7", "--exclude-item '1*'"),
    *("--rules", "--rules --format csv", "--rules --kind closed --min-lift 2", "--max-itemsets 1000"),
    "--pane-size 1000 --window-panes 2 --min-support 0.5%",
    "--pane-size 100 --window-panes 20 --min-support 1%",
    "--pane-size 1000 --window-panes 2 --min-support 0.5% --miner tifim",
]
COMMANDS = [
    "generate --transactions {rows} --drift 0.1",
    *(f"mine {{folder}}/rows.dat {options}" for options in MINE),
    "mine {folder}/rows.dat --top-k 100 --min-count 1",
    "mine {folder}/rows.dat --min-count 2",
    "mine {folder}/baskets.csv",
    "mine {folder}/long.csv --input-format long --basket-column 1 --item-column 2",
    "mine {folder}/onehot.csv --input-format onehot",
    "mine {folder}/events.jsonl --items 'lines[*].sku' --where type=paid",
    "replay {folder}/rows.dat --topic {name} --partitions 2",
    "replay {folder}/events.jsonl --topic {name}-nested --partitions 2",
    *(
        f"worker --input {{name}}{suffix} --output {{name}}-{number} --group {{name}}-{number} {options}"
        for number, (suffix, options) in enumerate(
            [
                ("", ""),
                ("", "--scope topic"),
                ("", "--rules --changes-topic {name}-changes"),
                ("-nested", "--items 'lines[*].sku' --where type=paid"),
            ]
        )
    ),
    "watch --topic {name}-0",
    "watch --topic {name}-2 --history 1000 --item 7",
    "demo {folder}/rows.dat --duration 1",
]
KAFKA_SETTINGS = {"PANEWISE_PANE_SIZE": "500", "PANEWISE_WINDOW_PANES": "2", "PANEWISE_MIN_SUPPORT": "1%"}


def _write_inputs(folder: Path, rows: int) -> None:
    """Save one stream in every shape of file."""
    folder.mkdir()
    source = generated(folder / "rows.dat", rows, STREAM)
    shapes: dict[str, Callable[[int, list[str]], str]] = {
        "baskets.csv": lambda _, items: ",".join(f"product {item}" for item in items),
        "long.csv": lambda basket, items: "\n".join(f"{basket},product {item}" for item in items),
        "onehot.csv": lambda _, items: _one_hot({int(item) % ONE_HOT_ITEMS for item in items[:4]}),
        "events.jsonl": lambda _, items: json.dumps({"type": "paid", "lines": [{"sku": item} for item in items]}),
    }
    headers = {"long.csv": "basket,item\n", "onehot.csv": ",".join(f"p{n}" for n in range(ONE_HOT_ITEMS)) + "\n"}
    for name, line_of in shapes.items():
        with source.open() as lines, (folder / name).open("w") as out:
            out.write(headers.get(name, ""))
            out.writelines(line_of(number, line.split()) + "\n" for number, line in enumerate(lines))


def _one_hot(items: set[int]) -> str:
    return ",".join("01"[column in items] for column in range(ONE_HOT_ITEMS))


def _delete_topics_of(brokers: str, prefix: str) -> None:
    topics = AdminClient(client_settings(brokers)).list_topics(timeout=TIMEOUT).topics
    if own := [topic for topic in topics if topic.startswith(prefix)]:
        delete_topics(brokers, *own)


def main() -> None:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = os.environ.get("PANEWISE_TEST_BROKERS") or stack.enter_context(LocalKafka()).brokers
        names = {rows: unique("sweep") for rows in SIZES}
        for rows in SIZES:
            stack.callback(_delete_topics_of, brokers, names[rows])
            _write_inputs(home / str(rows), rows)
        for miner in ("cofi2", "tifim"):
            cost([*PANEWISE, "demo", "--duration", 0.1, "--miner", miner], home / "output")
        row("Command", *(f"{rows:,} rows" for rows in SIZES), "Output of the large one")
        row(*["---"] * 4)
        for command in COMMANDS:
            costs = []
            for rows in SIZES:
                variables = {"PANEWISE_MIN_SUPPORT": SIZES[rows]} if command.startswith("mine") else KAFKA_SETTINGS
                if not command.startswith("demo"):
                    variables = variables | {"PANEWISE_BROKERS": brokers, "PANEWISE_EXIT_WHEN_IDLE": "0"}
                words = [
                    word.format(folder=home / str(rows), rows=rows, name=names[rows]) for word in shlex.split(command)
                ]
                costs.append(cost([*PANEWISE, *words], home / "output", **variables))
            shown = command.format(folder=".", rows="N", name="T").replace("./", "").strip()
            row(f"`{shown}`", *costs, f"{(home / 'output').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
