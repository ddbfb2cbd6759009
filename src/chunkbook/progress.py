"""A progress bar on standard error, where a person is there to see it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, total: int, quiet: bool, in_bytes: bool = False) -> Iterator[Callable[[int], None]]:
    """Yield the function that counts work done."""
    if quiet or not ((sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules):
        yield lambda amount: None
        return
    from rich import progress
    from rich.console import Console

    count = progress.TaskProgressColumn() if in_bytes else progress.MofNCompleteColumn()
    columns = progress.BarColumn(), count, progress.TimeRemainingColumn()
    # Blocks of a conversion can take minutes, so the time left is judged over a long stretch.
    with progress.Progress(
        label, *columns, console=Console(stderr=True), transient=True, speed_estimate_period=600
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
