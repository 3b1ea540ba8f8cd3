"""The worker's loop. It never blocks for long: mining and all waiting for the cluster happen on other threads."""

import logging
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import chain, zip_longest

from panewise.cluster import Partition, UnavailableError
from panewise.worker.metrics import Metrics
from panewise.worker.service.checkpoint import Checkpoint
from panewise.worker.service.errand import Errand
from panewise.worker.service.forwarder import NO_LIMIT
from panewise.worker.service.group import Group
from panewise.worker.service.lanes import Lane, Lanes
from panewise.worker.service.offsets import Offsets
from panewise.worker.service.options import WorkerOptions
from panewise.worker.service.recovery import Plan, Recovery
from panewise.worker.service.stage import MAX_UNSENT_BYTES, Records, Stage
from panewise.worker.service.status import Status
from panewise.worker.service.survey import Survey, take_survey
from panewise.worker.service.transactions import Outcome, Transactions

READ_SECONDS, HURRIED_SECONDS = 0.01, 0.002
"""How long a turn waits for records, and how long while output that has piled up awaits the next commit."""
COMMIT_SECONDS = 0.08
"""The least time from one commit to the next, unless output piles up."""
OFFSET_SECONDS = 0.25
"""The same, when there are only offsets to commit."""
PILE_BYTES = MAX_UNSENT_BYTES // 8
"""So much output does not wait for those."""
SLOW_COMMIT_SECONDS = 3.0
MIN_ALLOWANCE = 10_000
LOOKUP_SECONDS = 0.1
WAITING_SECONDS = 4.0
SURVEY_SECONDS = 1.0
STOP_SECONDS = 3.0

log = logging.getLogger(__name__)


class Loop:
    """Moves records from the group's partitions to committed transactions."""

    def __init__(
        self,
        options: WorkerOptions,
        group: Group,
        lanes: Lanes,
        recovery: Recovery,
        transactions: Transactions,
        metrics: Metrics,
    ) -> None:
        self._options, self._group, self._lanes = options, group, lanes
        self._recovery, self._transactions, self._metrics = recovery, transactions, metrics
        self._status = Status(lanes, metrics)
        self._lookup: Errand[list[Plan]] = Errand("lookup")
        self._looked_up: list[Lane] = []
        self._commit: Errand[Outcome] = Errand("commit")
        self._committing: Counter[Stage] = Counter()
        """How many of each stage's outputs the commit that is out holds."""
        self._sent = 0
        self._allowance = PILE_BYTES
        """The bytes that fill a transaction. It shrinks when one fails or is slow, so that the next is in time."""
        self._surveying: Errand[Survey] = Errand("survey")
        self._survey = Survey()
        self._offsets = Offsets(options.cluster, options.group, stable=False)
        self._active = time.monotonic()
        """When there last was something to do or to wait for."""
        self._only_others_left = False

    def turn(self) -> None:
        """Do a little of everything."""
        self._follow_group()
        self._open_lanes()
        hurried = self._piled_up and time.monotonic() - self._commit.began < SLOW_COMMIT_SECONDS
        if self._lanes.read(HURRIED_SECONDS if hurried else READ_SECONDS) or not (
            self._group.joined and self._lanes.at_end
        ):
            self._active = time.monotonic()
        self._finish_commit()
        pace = self._survey.pace(self._lanes.owned, time.monotonic())
        if self._lanes.forwarder:
            self._lanes.forwarder.forward(pace, everything=self._commit.due(COMMIT_SECONDS))
        if self._commit_is_due():
            self._start_commit()
        self._keep_surveying(eagerly=pace < NO_LIMIT or self._only_others_left)
        self._status.report(self._survey)
        self._lanes.regulate()

    def idle(self, seconds: float) -> bool:
        """Whether all is read and committed, and no record has come for `seconds`."""
        self._only_others_left = False
        if time.monotonic() - self._active < seconds or not (self._group.joined and self._lanes.at_end):
            return False
        if self._commit.out or any(stage.busy or stage.outbox for stage in self._lanes.stages):
            return False
        # A member with no partitions may be about to get some, and in topic scope others may have more to forward.
        if self._options.merge_topic or not self._lanes.owned:
            self._only_others_left = True
            return self._survey.caught_up and self._survey.began > self._active
        return True

    def finish(self) -> None:
        """Commit what is ready, within seconds. The next owner does whatever is left."""
        deadline = time.monotonic() + STOP_SECONDS
        self._lanes.mining.close(1.0)
        self._finish_commit(deadline - time.monotonic())
        self._follow_group()
        if not self._commit.out:
            self._start_commit()
            self._finish_commit(deadline - time.monotonic())
        self._status.report(self._survey, final=True)

    def close(self) -> None:
        """End the threads that wait for the cluster."""
        for errand in self._lookup, self._commit, self._surveying:
            errand.close()

    def _follow_group(self) -> None:
        for partition, gained in self._group.poll():
            (self._lanes.gain if gained else self._lanes.lose)(partition)

    def _open_lanes(self) -> None:
        try:
            plans = self._lookup.collect()
        except UnavailableError as error:
            log.warning("waiting to read the checkpoints: %s", error)
        else:
            if plans is not None:
                self._apply({plan.partition: plan for plan in plans})
        # A commit of ours that is still out may hold the offsets of a lane that has since been reset.
        if self._lookup.due(LOOKUP_SECONDS) and not self._commit.out and (waiting := self._lanes.unopened):
            self._looked_up = waiting
            self._lookup.start(partial(self._recovery.plans, [lane.partition for lane in waiting]))

    def _apply(self, plans: dict[Partition, Plan]) -> None:
        for lane in self._looked_up:
            # If the partition has been away in the meantime, it has a new lane and the plan is stale.
            if self._lanes.owned.get(lane.partition) is not lane:
                continue
            if plan := plans.get(lane.partition):
                self._lanes.open(lane, plan)
            elif time.monotonic() - lane.waiting_since > WAITING_SECONDS:
                lane.waiting_since = time.monotonic()
                log.info("%s: waiting for its last owner's transaction to end, or for a broker", lane.partition)

    @property
    def _piled_up(self) -> bool:
        return sum(stage.unsent for stage in self._lanes.stages) > min(self._allowance, PILE_BYTES)

    def _commit_is_due(self) -> bool:
        # Back-to-back commits must leave a lookup its turn.
        if self._commit.out or (self._lookup.due(LOOKUP_SECONDS) and self._lanes.unopened):
            return False
        if self._piled_up or self._commit.due(OFFSET_SECONDS):
            return True
        return self._commit.due(COMMIT_SECONDS) and any(
            output.records for stage in self._lanes.stages for output in stage.outbox.copy()
        )

    def _start_commit(self) -> None:
        # Membership and ownership are read on this thread with no poll between, so they belong together.
        outputs = [[(stage, each) for each in stage.outbox.copy()] for stage in self._lanes.stages if stage.outbox]
        if not outputs or (member := self._group.membership()) is None:
            return
        records: list[Records] = []
        checkpoints: dict[Partition, Checkpoint] = {}
        self._committing, self._sent = Counter(), 0
        for stage, output in filter(None, chain.from_iterable(zip_longest(*outputs))):
            records += output.records
            checkpoints |= output.checkpoints
            self._committing[stage] += 1
            self._sent += output.size
            if self._sent >= self._allowance:
                break
        self._commit.start(partial(self._transactions.commit, records, checkpoints, member))

    def _finish_commit(self, seconds: float = 0) -> None:
        outcome = self._commit.collect(seconds)
        if outcome is None:
            return
        committing, self._committing = self._committing, Counter()
        took = time.monotonic() - self._commit.began
        if outcome is Outcome.COMMITTED and took < SLOW_COMMIT_SECONDS:
            self._allowance = min(2 * self._allowance, MAX_UNSENT_BYTES)
        else:
            self._allowance = max(self._sent // 4, MIN_ALLOWANCE)
        if outcome is Outcome.COMMITTED:
            self._metrics.commits.inc()
            self._metrics.stage["commit"].observe(took)
            for stage, count in committing.items():
                stage.settle(count)
            return
        self._metrics.aborts.inc()
        if outcome is Outcome.IN_DOUBT:
            log.warning("recovering from the committed offsets")
            for partition in [key for key, lane in self._lanes.owned.items() if lane.stage in committing]:
                self._lanes.reset(partition)

    def _keep_surveying(self, eagerly: bool) -> None:
        with suppress(UnavailableError):
            self._survey = self._surveying.collect() or self._survey
        # In topic scope a backlog may begin at any time, and until a survey shows it nothing sets the pace.
        usual = OFFSET_SECONDS if self._lanes.forwarder and self._active > self._surveying.began else SURVEY_SECONDS
        if self._surveying.due(COMMIT_SECONDS if eagerly else usual):
            self._surveying.start(partial(take_survey, self._options, self._offsets, self._survey))
