"""`panewise worker` as real processes, which can be stopped, killed and frozen."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tests.support.topics import TIMEOUT, wait_until

PANEWISE = (str(Path(sys.executable).with_name("panewise")),)


def flags(options: Mapping[str, object]) -> list[str]:
    """Spell `pane_size=5, rules=True, X=["a=1", "b=2"]` as command-line flags. None leaves an option out."""
    words = []
    for name, given in options.items():
        flag = ("-" if len(name) == 1 else "--") + name.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None:
                words += [flag] if value is True else [flag, str(value)]
    return words


class Worker:
    """One process. Its standard output and error go to `log_file`."""

    def __init__(self, command: Sequence[str], log_file: Path, env: Mapping[str, str]) -> None:
        self.log_file = log_file
        with open(log_file, "wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={**os.environ, **env}
            )

    @property
    def log(self) -> str:
        return self.log_file.read_text()

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def wait_for_log(self, text: str, timeout: float = TIMEOUT) -> None:
        wait_until(lambda: not self.alive or text in self.log, f"{text!r} in {self.log_file}", timeout, 0.05)
        assert text in self.log, f"the worker ended without logging {text!r}:\n{self.log}"

    def wait(self, timeout: float = TIMEOUT) -> int:
        """Return the exit code."""
        return self.process.wait(timeout)

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Send a signal that ends the process, and return the exit code."""
        self.process.send_signal(number)
        return self.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)


class Fleet:
    """Starts workers. As a context manager, it kills at the end those that still run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.workers: list[Worker] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.kill()

    def start(
        self, *, program: Sequence[str] = PANEWISE, env: Mapping[str, str] | None = None, **options: object
    ) -> Worker:
        """Run `PROGRAM worker` with `options` as flags. Another `program` can patch the product before it starts."""
        log_file = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker([*program, "worker", *flags(options)], log_file, env or {}))
        return self.workers[-1]
