"""The six commands: what each takes, and the call that does its work."""

import logging
from typing import Any

import click

from panewise.errors import InputError, ServiceError
from panewise.producers.options import FileOptions
from panewise.worker.cli.options import (
    answer_options,
    build,
    cluster_of,
    cluster_options,
    event_options,
    file_options,
    idle_option,
    scope_options,
    settings_of,
    view_options,
    window_options,
)
from panewise.worker.cli.process import DONE, INTERRUPTED, emit, exit_code, say, stop_flag
from panewise.worker.cli.sources import DEFAULT, FLAG, Command, option, rank
from panewise.worker.cli.values import Amount, Count
from panewise.worker.events import EventOptions
from panewise.worker.logs import LOG_FORMATS, LOG_LEVELS, configure_logs
from panewise.worker.service.options import STARTS, WorkerOptions
from panewise.worker.settings import Settings
from panewise.worker.view.figures import counted

FORMATS = ("table", "jsonl", "csv", "fimi")
MAX_PARTITIONS = 10_000
PATIENCE_SECONDS = 5

log = logging.getLogger(__name__)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="panewise", prog_name="panewise")
def panewise() -> None:
    """Exact frequent itemsets over sliding windows of a Kafka topic.

    Try `panewise demo` first: it needs no broker. `panewise COMMAND --help` shows a command's options.
    """
    configure_logs(level="warning")


@panewise.command(
    cls=Command,
    example="panewise worker --brokers localhost:9092 --input orders --output itemsets --group panewise \\\n"
    "    --items 'lines[*].sku' --min-support 0.5% --rules",
)
@option("--input", metavar="TOPIC", required=True, help="The topic of events.")
@option("--output", metavar="TOPIC", required=True, help="The topic for results. Bad records go to TOPIC.dlq.")
@option("--group", metavar="NAME", required=True, help="The consumer group. Its workers share the partitions.")
@option("--start", type=click.Choice(STARTS), default=WorkerOptions.start, help="Where a new group begins.")
@idle_option
@scope_options
@cluster_options()
@window_options(Settings.pane_size)
@answer_options
@event_options
@option("--http", metavar="HOST:PORT", heading="Operations", help="Serve /metrics, /healthz and /readyz here.")
@option("--log-format", type=click.Choice(LOG_FORMATS), default="text", heading="Operations", help="How to log.")
@option("--log-level", type=click.Choice(LOG_LEVELS), default="info", heading="Operations", help="How much to log.")
def worker(log_format: str, log_level: str, **values: Any) -> int:
    """Publish the itemsets of each window of a topic.

    Every window is published exactly once, through crashes and rebalances. To scale, run more workers in the same
    group. SIGTERM or Ctrl-C commits and leaves the group.
    """
    configure_logs(log_format, log_level)
    try:
        settings = settings_of(values)
        options = build(WorkerOptions, values, cluster=cluster_of(values))
        with stop_flag() as stop:
            from panewise.worker.service.run import run_worker
            from panewise.worker.warmup import announce_compiling

            announce_compiling(log.info)
            run_worker(options, settings, build(EventOptions, values), stop)
    except (InputError, ServiceError) as error:
        if log_format == "text":
            raise
        log.error("%s", error)
        return exit_code(error)
    return DONE


@panewise.command(cls=Command, example="panewise mine groceries.csv --min-support 1% --min-length 2 --rules")
@click.argument("file")
@option("--format", type=click.Choice(FORMATS), default="table", help="With --rules, csv lists the rules alone.")
@window_options(None, "the whole file")
@answer_options
@file_options
@event_options
def mine(file: str, format: str, **values: Any) -> int:
    """Print the itemsets of a file, with no Kafka.

    FILE may be gzipped, or - for standard input. Without --pane-size it is one window.
    """
    if values["pane_size"] is None and rank("window_panes") == FLAG:
        raise InputError("--window-panes needs --pane-size: without it the whole file is one window")
    settings = settings_of(values)
    from panewise.worker.cli.mine import mine_file

    return mine_file(file, build(FileOptions, values), build(EventOptions, values), settings, format)


@panewise.command(
    cls=Command, example="panewise replay retail.dat.gz --brokers localhost:9092 --topic orders --partitions 4"
)
@click.argument("file")
@option("--topic", metavar="TOPIC", required=True, help="The topic to send to.")
@option(
    "--partitions",
    type=Count(most=MAX_PARTITIONS),
    show_default="all the topic has",
    help="Row i goes to partition i mod N. A missing topic is created with N.",
)
@option("--rate", type=Amount(), metavar="PER_SECOND", help="Send at most this many events a second.")
@option("--repeat", type=Count(), default=1, help="Send the file this many times.")
@cluster_options()
@file_options
def replay(file: str, topic: str, partitions: int | None, rate: float | None, repeat: int, **values: Any) -> int:
    """Send a file's transactions to a topic as JSON events.

    FILE may be gzipped, or - for standard input.
    """
    if file == "-" and repeat > 1:
        raise InputError("--repeat cannot read standard input twice: save it to a file first")
    from panewise.producers.events import read_events
    from panewise.producers.replay import replay as send
    from panewise.worker.view.progress import progress_bar
    from panewise.worker.warmup import announce_compiling

    announce_compiling(say)
    layout, cluster = build(FileOptions, values), cluster_of(values)
    with stop_flag(PATIENCE_SECONDS) as stop, progress_bar(f"sending to {topic}") as progress:
        sent = send(lambda: read_events(file, layout), cluster, topic, partitions, rate, repeat, progress, stop)
    say(f"{'stopped after sending' if stop.is_set() else 'sent'} {counted(sent, 'event')} to {topic}")
    return INTERRUPTED if stop.is_set() else DONE


@panewise.command(cls=Command, example="panewise watch --brokers localhost:9092 --topic itemsets --item tea")
@option("--topic", metavar="TOPIC", required=True, help="A worker's --output topic.")
@option("--history", type=Count(0), default=100, help="Begin this many offsets before each partition's end.")
@idle_option
@view_options
@cluster_options()
def watch(topic: str, history: int, exit_when_idle: float | None, top: int | None, **values: Any) -> None:
    """Show a worker's results as they come.

    A terminal gets a live view, and a pipe gets plain lines. It joins no group and commits nothing.
    """
    from panewise.worker.view.board import Board
    from panewise.worker.view.watch import Follower, watch

    with stop_flag(PATIENCE_SECONDS) as stop:
        follower = Follower(cluster_of(values), topic, history)
        watch(follower, Board(values["item"], values["partition"]), top, exit_when_idle, stop)


@panewise.command(cls=Command, example="panewise demo\npanewise demo --scope topic --item coffee")
@click.argument("file", required=False)
@option("--duration", type=Amount(), metavar="SECONDS", default="15", help="Spread the events over this long.")
@option(
    "--partitions",
    type=Count(most=MAX_PARTITIONS),
    show_default="1, or 4 with --scope topic",
    help="Partitions of the input topic. The embedded broker has up to 4.",
)
@scope_options
@view_options
@cluster_options(required=False)
@window_options(None, "1000, or less for a short file")
@answer_options
@file_options
@event_options
def demo(file: str | None, **values: Any) -> None:
    """Watch it all run, with no broker to set up.

    Replays a generated shop whose tastes drift, or FILE, into an embedded Kafka broker, runs the real worker, and
    shows its results as they come off the output topic. With --brokers it uses that cluster instead, and deletes
    its own topics afterwards.
    """
    from panewise.worker.demo.plan import DemoOptions, plan
    from panewise.worker.demo.run import run_demo
    from panewise.worker.warmup import announce_compiling, warm_up

    if not values["brokers"] and FLAG in (rank("kafka"), rank("kafka_file")):
        raise InputError("-X and --kafka-file need --brokers: the embedded broker takes no settings")
    if file is None and rank("rules") == DEFAULT and values["max_length"] != 1:
        values["rules"] = True
    layout, events = build(FileOptions, values), build(EventOptions, values)
    cluster = cluster_of(values) if values["brokers"] else None
    options = build(DemoOptions, values, file=file, layout=layout, events=events, cluster=cluster)
    settings = settings_of(values)
    if cluster:
        cluster.check()
    announce_compiling(say)
    planned = plan(options, settings, say)
    warm_up(planned.settings)
    with stop_flag() as stop:
        run_demo(planned, say, stop)


@panewise.command(
    cls=Command,
    example="panewise generate --transactions 1000000 --drift 0.1 | panewise mine - --pane-size 100000 --top-k 5",
)
@option("--transactions", type=Count(0, 10**11), default=100_000, help="Rows to write.")
@option("--distinct-items", type=Count(), default=1000, help="Items to draw from.")
@option("--length", type=Amount(), default="10", help="The mean length of a transaction.")
@option("--pattern-length", type=Amount(), default="4", help="The mean length of a planted pattern.")
@option("--patterns", type=Count(), default=2000, help="Patterns to plant.")
@option(
    "--drift", type=Amount(zero=True), default="0", help="The share of items that new ones replace in each 10,000 rows."
)
@option("--seed", type=Count(0), default=0, help="The same seed gives the same stream.")
def generate(distinct_items: int, **values: Any) -> None:
    """Write a seeded stream of market baskets.

    The stream is in FIMI format, in the style of IBM's Quest generator. The defaults are like T10I4D100K.
    """
    from panewise.producers.generate import fimi_bytes, generate
    from panewise.worker.warmup import announce_compiling

    announce_compiling(say)
    for baskets in generate(items=distinct_items, **values):
        emit(fimi_bytes(baskets))
