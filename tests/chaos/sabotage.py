"""`panewise` with its recovery broken on purpose: `python -m tests.chaos.sabotage WHAT_TO_FORGET worker ...`."""

import sys

from panewise.worker.cli import main
from panewise.worker.service import recovery

decide = recovery.decide
FORGETTING = {
    "checkpoints": lambda offset, _, *rest: decide(offset, None, *rest),
    "offsets": lambda _, metadata, *rest: decide(-1, metadata, *rest),
}

if __name__ == "__main__":
    recovery.decide = FORGETTING[sys.argv.pop(1)]
    main()
