"""Run `panewise` as a user would: in this process where that proves as much, and in its own otherwise."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from panewise.worker.cli import main
from tests.support.topics import join_parts


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def results(self):
        """The results that `mine --format jsonl` printed."""
        return join_parts(self.out.encode().splitlines())

    def refusal(self, code=2):
        """Check that the command failed with one line and no output, and return the line."""
        assert (self.code, self.out) == (code, ""), self
        (line,) = self.err.splitlines()
        assert line.startswith("panewise: error: ")
        return line


def run(*arguments, **variables):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with mock.patch.dict(os.environ, variables), redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    notes = [line for line in err.getvalue().splitlines(keepends=True) if "compiling" not in line.lower()]
    return Outcome(code, out.buffer.getvalue().decode(), "".join(notes))


def spawn(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, **options}
    return subprocess.Popen([sys.executable, "-m", "panewise", *map(str, arguments)], **options)


def mine(path, *options):
    """Return the one result of mining a file whole."""
    outcome = run("mine", path, "--format", "jsonl", *options)
    assert outcome.code == 0, outcome.err
    (result,) = outcome.results
    return result


def counts(result):
    """Return a result's itemsets as `{"a b": 3}`."""
    found = {" ".join(itemset["items"]): itemset["count"] for itemset in result["itemsets"]}
    assert len(found) == len(result["itemsets"])
    return found


def save(folder, name, lines):
    """Write lines, or text whose lines are parted by ` | `, and return the path."""
    path = folder / name
    path.write_text("".join(f"{line}\n" for line in (lines.split(" | ") if isinstance(lines, str) else lines)), "utf-8")
    return path
