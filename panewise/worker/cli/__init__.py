"""The command line. Modules here import numba, Kafka and rich only inside the commands that use them."""

import os
import sys
from collections.abc import Sequence

import click

from panewise.errors import InputError, ServiceError
from panewise.worker.cli.commands import panewise
from panewise.worker.cli.process import BAD_INPUT, DONE, FAILED, INTERRUPTED, exit_code, say


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code. Every expected failure is one line on standard error."""
    # Nothing here multiplies matrices, and starting a BLAS thread for each core would slow every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with panewise.make_context("panewise", list(sys.argv[1:] if arguments is None else arguments)) as context:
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


def _abandon_output() -> None:
    """Keep Python's last flush of standard output from failing again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
