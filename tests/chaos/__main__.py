"""The long chaos run, on a cluster of its own."""

import argparse
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from deploy.kafka import LocalKafka
from tests.chaos.faults import PROTOCOLS, WINDOW, Chaos, plan
from tests.chaos.verify import verify
from tests.support.workers import Fleet


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scope", choices=["partition", "topic"], default="partition")
    parser.add_argument("--protocol", choices=list(PROTOCOLS), default="classic")
    parser.add_argument("--nodes", type=int, default=1, help="brokers in the cluster")
    options = parser.parse_args()
    say = partial(print, flush=True)
    logs = Path(tempfile.mkdtemp(prefix="panewise-chaos-"))
    say(f"The workers' logs are kept in {logs}")
    started = time.monotonic()
    with LocalKafka(options.nodes) as kafka, Fleet(logs) as fleet:
        chaos = Chaos(kafka, fleet, options.seed, options.scope, options.protocol, say=say)
        try:
            totals = verify(chaos.run(plan(options.seed, options.faults, options.scope)), options.scope, WINDOW)
        except Exception:
            kafka.stop(kill=True)
            say(f"The brokers' data and logs are kept in {shutil.copytree(kafka.folder, logs / 'kafka')}")
            raise
    say(f"Exactly once through {chaos.done.total()} faults in {time.monotonic() - started:.0f} s: {dict(chaos.done)}")
    say(", ".join(f"{count:,} {what}" for what, count in totals.items()))


if __name__ == "__main__":
    main()
