"""The options that several commands share, and the objects that are built from them."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from panewise.errors import InputError
from panewise.miners.query import KINDS, MINERS, Query
from panewise.producers.options import INPUT_FORMATS
from panewise.worker.cli.sources import DEFAULT, FLAG, KAFKA_VARIABLE, Function, kafka_settings, option, rank
from panewise.worker.cli.values import LARGEST, Amount, Count, Pair, Share, Support
from panewise.worker.events import VALUE_FORMATS, EventOptions
from panewise.worker.service.options import SCOPES, WorkerOptions
from panewise.worker.settings import Settings

if TYPE_CHECKING:
    from panewise.cluster import Cluster

Built = TypeVar("Built")
Values = Mapping[str, Any]


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    """Join options into one decorator, which keeps their order."""

    def decorate(function: Function) -> Function:
        for add in reversed(options):
            add(function)
        return function

    return decorate


_kafka = partial(option, heading="Kafka")
_window = partial(option, heading="Windows")
_answer = partial(option, heading="Answers")
_event = partial(option, heading="Events")
_file = partial(option, heading="Files")
_view = partial(option, heading="View")


def cluster_options(required: bool = True) -> Callable[[Function], Function]:
    """Declare the options that reach a cluster."""
    return together(
        _kafka("--brokers", metavar="HOST:PORT,...", required=required, help="The Kafka cluster to use."),
        _kafka(
            "-X",
            "--kafka",
            type=Pair(),
            multiple=True,
            help=f"A librdkafka setting. Repeatable. A variable such as {KAFKA_VARIABLE}SASL_PASSWORD sets one too.",
        ),
        _kafka(
            "--kafka-file",
            type=Pair(),
            metavar="KEY=PATH",
            multiple=True,
            help="A librdkafka setting whose value is in a file, such as a mounted secret. Repeatable.",
        ),
    )


def window_options(pane_size: int | None, unset: str | bool = True) -> Callable[[Function], Function]:
    """Declare the options that cut windows. `unset` says what a command does when it has no pane size."""
    return together(
        _window("--pane-size", type=Count(), default=pane_size, show_default=unset, help="Transactions in a pane."),
        _window("--window-panes", type=Count(), default=Settings.window_panes, help="Panes in a window."),
        _window(
            "--min-support",
            type=Support(),
            default=f"{Query.min_support * 100}%",
            help="The share of a window's transactions that must hold an itemset, as 0.01 or 1%.",
        ),
        _window("--min-count", type=Count(), help="That threshold as a number of transactions."),
        _window("--miner", type=click.Choice(MINERS), default=Settings.miner, help="Both give the same answers."),
    )


idle_option = option(
    "--exit-when-idle", type=Amount(zero=True), metavar="SECONDS", help="End after this long with nothing to read."
)

scope_options = together(
    option(
        "--scope",
        type=click.Choice(SCOPES),
        default=WorkerOptions.scope,
        help="A window for each partition, or one for the whole topic.",
    ),
    option("--changes-topic", metavar="TOPIC", help="Also keep this compacted topic of each itemset's latest count."),
)

answer_options = together(
    _answer(
        "--kind",
        type=click.Choice(KINDS),
        default=Query.kind,
        help="closed: no superset has the same count. maximal: no superset is frequent.",
    ),
    _answer("--min-length", type=Count(), default=Query.min_length, help="Leave out itemsets with fewer items."),
    _answer("--max-length", type=Count(), help="Leave out itemsets with more items."),
    _answer("--with-item", "with_items", metavar="ITEM", multiple=True, help="Only itemsets that hold it. Repeatable."),
    _answer("--top-k", type=Count(), help="Only the N most frequent itemsets. Needs no --min-support."),
    _answer(
        "--max-itemsets",
        type=Count(),
        default=Query.max_itemsets,
        help="A window with more is answered at the lowest count that fits, and marked as limited.",
    ),
    _answer("--rules/--no-rules", is_flag=True, help="Add association rules."),
    _answer(
        "--min-confidence",
        type=Share(),
        default=f"{Query.min_confidence * 100}%",
        help="Leave out rules that hold less often.",
    ),
    _answer("--min-lift", type=Amount(Fraction, zero=True), default=Query.min_lift, help="Leave out weaker rules."),
)

event_options = together(
    _event(
        "--items",
        metavar="PATH",
        multiple=True,
        help="Where a JSON event's items are, such as 'lines[*].sku'. Repeatable. "
        'Without it, an event is {"items": [...]} or an array.',
    ),
    _event("--where", metavar="PATH=VALUE", multiple=True, help="Only events with this value. Repeatable."),
    _event("--exclude-item", "exclude", metavar="GLOB", multiple=True, help="Drop items that match. Repeatable."),
    _event(
        "--value-format",
        type=click.Choice(VALUE_FORMATS),
        default=EventOptions.value_format,
        help="text: each record is a line of items with spaces between them.",
    ),
)

file_options = together(
    _file(
        "--input-format",
        type=click.Choice(INPUT_FORMATS),
        help="The file's shape. Without it, .csv and .tsv are basket, .jsonl is jsonl and the rest are fimi.",
    ),
    _file(
        "--basket-column",
        "basket_columns",
        metavar="NAME",
        multiple=True,
        help="The column that says which basket a line is in, and is not an item. Repeatable.",
    ),
    _file("--item-column", metavar="NAME", help="The column of the item or, in a basket file, of a list of them."),
    _file("--separator", metavar="CHARACTER", help="What lies between cells, such as ';' or tab."),
    _file("--skip-lines", type=Count(0), default=0, help="Ignore the first N lines, such as a title or a header."),
    _file("--encoding", metavar="NAME", help="The file's text encoding, such as cp1252, if it is not UTF-8."),
)

view_options = together(
    _view("--item", metavar="ITEM", help="Show what goes with this item."),
    _view("--top", type=Count(most=1000), show_default="what fits, or 10 when piped", help="Rows in each list."),
    _view("--partition", type=Count(0), help="Show only this input partition's results."),
)


def build(kind: Callable[..., Built], values: Values, **others: Any) -> Built:
    """Make a dataclass from the options that are named as its fields."""
    named = {field.name: values[field.name] for field in fields(kind) if field.name in values}  # type: ignore[arg-type]
    return kind(**{**named, **others})


def cluster_of(values: Values) -> "Cluster":
    """Return the cluster that the options name."""
    from panewise.cluster import Cluster

    return Cluster(values["brokers"], kafka_settings())


def settings_of(values: Values) -> Settings:
    """Return the window and answer options, or refuse those that contradict each other."""
    query = build(Query, values)
    if rank("min_count") == rank("min_support") != DEFAULT:
        raise InputError("--min-support and --min-count both set the threshold: give one of them")
    if rank("min_support") > rank("min_count"):
        query = replace(query, min_count=None)
    elif query.top_k and not query.min_count:
        query = replace(query, min_count=1)
    _check_query(query, values["exclude"])
    settings = build(Settings, values, query=query)
    if settings.pane_size:
        _check_window(settings.pane_size * settings.window_panes, query)
    return settings


def _check_query(query: Query, excluded: tuple[str, ...]) -> None:
    longest = query.max_length or LARGEST
    if query.min_length > longest:
        raise InputError(f"--min-length {query.min_length} is above --max-length {longest}: no itemset can be both")
    if len(set(query.with_items)) > longest:
        raise InputError(f"--with-item names more items than --max-length {longest} allows")
    if query.rules and longest == 1:
        raise InputError("--rules needs itemsets of 2 items or more: raise --max-length")
    if query.top_k and query.top_k > query.max_itemsets:
        raise InputError(f"--top-k {query.top_k} is above --max-itemsets {query.max_itemsets}: raise that too")
    for name in ("min_confidence", "min_lift"):
        if not query.rules and rank(name) == FLAG:
            raise InputError(f"--{name.replace('_', '-')} applies to rules: add --rules")
    for item in query.with_items:
        if any(fnmatchcase(item, glob) for glob in excluded):
            raise InputError(f"--with-item {item!r} is dropped by --exclude-item: no itemset can hold it")


def _check_window(transactions: int, query: Query) -> None:
    window = f"a window's {transactions:,} transactions (--pane-size x --window-panes)"
    if transactions > LARGEST:
        raise InputError(f"{window} are above the limit of {LARGEST:,}")
    if query.threshold(transactions) > transactions:
        raise InputError(f"--min-count {query.min_count} is above {window}: nothing could be frequent")
