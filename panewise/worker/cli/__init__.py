"""The command line. Modules here import numba, Kafka and rich only inside the commands that use them."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

import click

from panewise.errors import InputError, ServiceError
from panewise.worker.cli.commands import panewise
from panewise.worker.cli.process import BAD_INPUT, DONE, FAILED, INTERRUPTED, exit_code, say


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. Every expected failure is one line on standard error."""
    if arguments is None:
        arguments = sys.argv[1:]
        _start_quickly()
    try:
        with panewise.make_context("panewise", list(arguments)) as context:
            code: int = panewise.invoke(context) or DONE
        sys.stdout.flush()
        return code
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return BAD_INPUT
    except click.ClickException as error:
        say(f"error: {error.format_message()}")
        return BAD_INPUT
    except (InputError, ServiceError) as error:
        say(f"error: {error}")
        return exit_code(error)
    except MemoryError:
        say("error: out of memory: use a shorter window, a higher --min-support or a lower --max-itemsets")
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return DONE
    except OSError as error:
        _abandon_output()
        say(f"error: {error}")
        return FAILED


def _start_quickly() -> None:
    """Tune a process that is ours alone. Loading numba makes many objects, and next to none is garbage."""
    gc.set_threshold(250_000)
    atexit.register(gc.freeze)
    # Nothing here multiplies matrices, so a BLAS thread for each core would be started for nothing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _abandon_output() -> None:
    """Keep Python's last flush of standard output from failing again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
