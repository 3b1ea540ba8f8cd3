"""A progress bar on standard error, shown on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from panewise.worker.logs import printable


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number of events done so far."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,} events, {task.fields[rate]:,.0f}/s"),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task(printable(title), total=None, rate=0)
        yield lambda done: bar.update(task, completed=done, rate=bar.tasks[0].speed or 0)
