"""A worker's resident memory over ten million events whose item names never come back."""

from functools import partial

import psutil

from benchmarks.cases import Case
from benchmarks.pipeline_rig import NO_JOIN_DELAY, Rig, cluster

CASE = Case("memory", "ever-new names", 1000, 10, "1")
STEP, STEPS = 50_000, 200
"""Events arrive a step at a time, so that what is measured is the window and not a backlog."""
_EVENT = b'{"items":["visit %d","user %d","page %d","tag %d","release %d"]}'


def main() -> None:
    print("| Events | Resident MB |\n|---:|---:|")
    with cluster(NO_JOIN_DELAY) as (brokers, fleet):
        rig = Rig(brokers, fleet)
        worker = rig.start(CASE)
        for step in range(1, STEPS + 1):
            numbers = range((step - 1) * STEP, step * STEP)
            rig.fill(_EVENT % (n, n // 3, n // 200, n // 5000 * 7 + n % 7, n // 20_000) for n in numbers)
            rig.wait(partial(rig.reached, step * STEP), worker)
            if step == 1 or step % 20 == 0:
                print(f"| {step * STEP:,} | {psutil.Process(worker.process.pid).memory_info().rss / 1e6:.0f} |")


if __name__ == "__main__":
    main()
