"""Where to resume a partition. One path serves an assignment, a restart and any commit of unknown outcome."""

import logging
from enum import Enum, auto
from typing import NamedTuple

from panewise.cluster import Partition, UnavailableError
from panewise.worker.events import EventOptions
from panewise.worker.service.changes import Changes, restore_changes
from panewise.worker.service.checkpoint import Checkpoint, Mark, fingerprint
from panewise.worker.service.offsets import Offsets, group_partitions
from panewise.worker.service.options import WorkerOptions
from panewise.worker.service.outputs import Sink
from panewise.worker.settings import Settings

log = logging.getLogger(__name__)


class Found(Enum):
    """What the group had committed."""

    NO_OFFSET = auto()
    CHECKPOINT = auto()
    OTHER_SETTINGS = auto()
    RECORDS_GONE = auto()
    NO_CHECKPOINT = auto()
    OTHER_TOPIC = auto()


class Plan(NamedTuple):
    """Read from `checkpoint.start`, and publish what lies past `checkpoint.position`."""

    partition: Partition
    found: Found
    checkpoint: Checkpoint
    changes: Changes | None = None

    def log(self) -> None:
        """Say what will happen, and why."""
        checkpoint, level = self.checkpoint, logging.WARNING
        start, position = checkpoint.start.offset, checkpoint.position.offset
        resume = f"re-reading from offset {start} and resuming at offset {position}, with window {checkpoint.window}"
        match self.found:
            case Found.NO_OFFSET:
                level, text = logging.INFO, f"no committed offset: starting at offset {start}"
            case Found.CHECKPOINT:
                level, text = logging.INFO, f"found a checkpoint: {resume}"
            case Found.OTHER_SETTINGS:
                text = f"the checkpoint was made under other settings: {resume}"
            case Found.RECORDS_GONE:
                level, text = logging.ERROR, f"{GAP_ADVICE}; {resume}"
            case Found.NO_CHECKPOINT:
                text = f"the offset has no checkpoint, as after a reset: starting an empty window at offset {start}"
            case Found.OTHER_TOPIC:
                text = f"the checkpoint is of another topic of this name: starting an empty window at offset {start}"
        log.log(level, "%s: %s", self.partition, text, extra=self.partition.fields)


GAP_ADVICE = 'records that the window needs are gone, so the next result has "gap": true (keep the topic for longer)'


class Recovery:
    """Looks up what is committed. A call blocks, so it is made beside the worker's loop."""

    def __init__(self, options: WorkerOptions, settings: Settings, events: EventOptions, changes: Sink | None) -> None:
        self._options = options
        self._changes = changes
        self._offsets = Offsets(options.cluster, options.group, stable=True)
        panes = settings.pane_size, settings.window_panes
        decoding = events.items, events.where, events.exclude, events.value_format
        self._settings = {options.input: fingerprint(*panes, *decoding)}
        if options.merge_topic:
            self._settings = {options.input: fingerprint(*decoding), options.merge_topic: fingerprint(*panes)}

    def plans(self, partitions: list[Partition]) -> list[Plan]:
        """Return a plan for each partition that is ready for one. The others must be asked for again."""
        options, cluster = self._options, self._options.cluster
        ids = {}
        for name in {partition.topic for partition in partitions}:
            if (topic := cluster.topic(name)) is None:
                raise UnavailableError(f"topic {name!r} does not exist")
            ids[name] = fingerprint(topic.id)
        committed = self._offsets.committed(partitions)
        firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions)
        new_group = all(each.offset < 0 for each in committed.values()) and self._merges_anew()
        plans = []
        for partition in sorted(committed.keys() & firsts.keys() & ends.keys()):
            held, offset = range(firsts[partition], ends[partition]), committed[partition]
            if new_group and partition.topic == options.input:
                continue
            at_end = options.start == "latest" if partition.topic == options.input else new_group
            start = Mark(held.stop if at_end else held.start)
            empty = Checkpoint(ids[partition.topic], self._settings[partition.topic], start, start)
            plans.append(Plan(partition, *decide(offset.offset, offset.metadata, held, empty)))
        return self._with_changes(plans)

    def _merges_anew(self) -> bool:
        """Whether this is topic scope and the group has no offsets at all.

        Any batch in the merge topic is then a deleted group's. Its owner commits its end before anyone forwards.
        """
        options = self._options
        if not options.merge_topic or options.cluster.embedded:
            return False
        partitions = group_partitions(options)
        committed = Offsets(options.cluster, options.group, stable=False).committed(partitions)
        if len(committed) < len(partitions):
            raise UnavailableError(f"group {options.group!r} does not answer")
        return all(each.offset < 0 for each in committed.values())

    def _with_changes(self, plans: list[Plan]) -> list[Plan]:
        options = self._options
        sources = {plan.partition: options.source_of(plan.partition) for plan in plans if options.mines(plan.partition)}
        if not (self._changes and sources):
            return plans
        tables = restore_changes(options.cluster, options.group, self._changes, options.input, set(sources.values()))
        return [
            plan._replace(changes=tables[sources[plan.partition]]) if plan.partition in sources else plan
            for plan in plans
        ]


def decide(offset: int, metadata: str | None, held: range, empty: Checkpoint) -> tuple[Found, Checkpoint]:
    """Apply the recovery table to a committed offset.

    `held` is the offsets that the partition has, and `empty` the checkpoint to use if the group has no offset.
    """

    def clamped(mark: Mark) -> Mark:
        return min(max(mark, Mark(held.start)), Mark(held.stop))

    if offset < 0:
        return Found.NO_OFFSET, empty
    stored = Checkpoint.parse(offset, metadata)
    if stored is None or stored.topic != empty.topic:
        there = clamped(Mark(offset))
        return Found.OTHER_TOPIC if stored else Found.NO_CHECKPOINT, empty._replace(start=there, position=there)
    resumed = stored._replace(settings=empty.settings, start=clamped(stored.start), position=clamped(stored.position))
    if (resumed.start, resumed.position) != (stored.start, stored.position):
        return Found.RECORDS_GONE, resumed._replace(gap=True)
    return Found.CHECKPOINT if stored.settings == empty.settings else Found.OTHER_SETTINGS, resumed
