"""The partitions that a worker owns: opening each, reading it into its stage, and holding it back."""

import logging
import time
from dataclasses import dataclass, field

from panewise.cluster import Partition
from panewise.worker.service.decoding import Decoding
from panewise.worker.service.forwarder import Forwarder
from panewise.worker.service.mining import MiningThread
from panewise.worker.service.options import WorkerOptions
from panewise.worker.service.outputs import Outputs
from panewise.worker.service.reader import Reader
from panewise.worker.service.recovery import Found, Plan
from panewise.worker.service.stage import Stage
from panewise.worker.service.window import Window, WindowSetup

SLOW_BYTES = 12 << 20
SLOW_SECONDS = 0.025
"""Past that backlog the loop reads only this often, which is far cheaper than a pause."""
PAUSE_BYTES = 96 << 20
"""Past this backlog, the partitions that hold more than their share of it are paused."""

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Lane:
    """One tenure of one partition. It has no stage until its plan is known."""

    partition: Partition
    stage: Stage | None = None
    waiting_since: float = field(default_factory=time.monotonic)
    """Since when the log has not said that it lacks one."""


class Lanes:
    """All of a worker's lanes. Only the worker's loop uses them."""

    def __init__(self, options: WorkerOptions, outputs: Outputs, decoding: Decoding, setup: WindowSetup) -> None:
        self.owned: dict[Partition, Lane] = {}
        self.forwarder: Forwarder | None = None
        self.mining = MiningThread()
        self._options, self._merge, self._decoding, self._setup = options, outputs.merge, decoding, setup
        self._readers = {topic: Reader(options.cluster, topic, options.group) for topic in options.sources}
        self._flowing: list[Window] = []
        """The windows whose partitions are not paused."""
        self._last_read = 0.0

    @property
    def stages(self) -> list[Stage]:
        """Each stage once."""
        return list(dict.fromkeys(lane.stage for lane in self.owned.values() if lane.stage))

    @property
    def unopened(self) -> list[Lane]:
        """The lanes that await a plan."""
        return [lane for lane in self.owned.values() if lane.stage is None]

    @property
    def at_end(self) -> bool:
        """Whether every partition is open and read to its end."""
        return all(map(self.is_at_end, self.owned))

    def is_at_end(self, partition: Partition) -> bool:
        """Whether a partition is open and read to its end."""
        cursor = self._readers[partition.topic].cursors.get(partition.number)
        return cursor is not None and cursor.at_end

    def gain(self, partition: Partition) -> None:
        """Own a partition. Of the merge topic, only the first is used."""
        if partition.topic == self._options.input or partition.number == 0:
            self.reset(partition)
            self.owned[partition] = Lane(partition)

    def lose(self, partition: Partition) -> None:
        """Drop a partition, with all that is in memory for it."""
        self.reset(partition)
        if self.owned.pop(partition, None):
            self._setup.metrics.forget(*partition)

    def reset(self, partition: Partition) -> None:
        """Drop a partition's stage. Every partition that fed it must be opened again."""
        lane = self.owned.get(partition)
        if lane is None or lane.stage is None:
            return
        if isinstance(lane.stage, Window):
            self.mining.remove(lane.stage)
        else:
            self.forwarder = None
        for each in [key for key, other in self.owned.items() if other.stage is lane.stage]:
            self._readers[each.topic].stop(each.number)
            self.owned[each] = Lane(each)

    def open(self, lane: Lane, plan: Plan) -> None:
        """Give a lane its stage, and begin to read."""
        partition, checkpoint = plan.partition, plan.checkpoint
        if self._merge and not self._options.mines(partition):
            plan = plan._replace(checkpoint=checkpoint._replace(start=checkpoint.position))
            lane.stage = self.forwarder = self.forwarder or Forwarder(self._merge, self._decoding, self._setup.metrics)
            self.forwarder.add(plan)
        else:
            lane.stage = Window(plan, self._options.source_of(partition), self._setup)
            self.mining.add(lane.stage)
        plan.log()
        self._setup.metrics.gaps.inc(plan.found is Found.RECORDS_GONE)
        self._readers[partition.topic].start(partition.number, plan.checkpoint.start.offset)

    def read(self, seconds: float) -> bool:
        """Read a batch of each topic, waiting about so long. Return whether there were records, or may have been."""
        self.mining.wake()
        if not self.mining.wait_for(self._has_room, seconds) and time.monotonic() < self._last_read + SLOW_SECONDS:
            return True
        self._last_read = time.monotonic()
        any_records = False
        for topic, reader in self._readers.items():
            for run in reader.read(seconds if topic == self._options.input else 0):
                stage = self.owned[run.partition].stage
                assert stage is not None
                stage.accept(run)
                any_records |= bool(run.messages)
            self.mining.wake()
            for number in [number for number, cursor in reader.cursors.items() if cursor.out_of_range]:
                log.warning("%s no longer holds the offset that is being read: recovering", Partition(topic, number))
                self.reset(Partition(topic, number))
        return any_records

    def regulate(self) -> None:
        """Keep the backlog bounded, at the expense of the partitions that cause it."""
        backlogs = {key: lane.stage.backlog(key) for key, lane in self.owned.items() if lane.stage}
        share, excess = PAUSE_BYTES // max(1, len(backlogs)), sum(backlogs.values()) - PAUSE_BYTES
        self._flowing = []
        for partition, backlog in backlogs.items():
            reader, stage = self._readers[partition.topic], self.owned[partition].stage
            if backlog > share and excess > 0:
                reader.pause(partition.number)
            elif backlog < share // 2:
                reader.resume(partition.number)
            if isinstance(stage, Window) and not reader.cursors[partition.number].paused:
                self._flowing.append(stage)

    def close(self) -> None:
        """End the mining thread and release the clients."""
        self.mining.close(0)
        for reader in self._readers.values():
            reader.close()

    def _has_room(self) -> bool:
        return sum(window.backlog(window.partition) for window in self._flowing) < SLOW_BYTES
