"""A progress bar on standard error, shown only where a person is there to see it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_TO_JUDGE_SPEED = 600
"""One block of a conversion can take minutes, so the time left is estimated over a long stretch."""


@contextmanager
def progress_bar(label: str, total: int, quiet: bool, in_bytes: bool = False) -> Iterator[Callable[[int], None]]:
    """Show a bar while the block runs, and yield the function to call with each amount of work that is done.

    The bar counts up to `total`, as '12/365', or as a percentage if the work is `in_bytes`. Nothing is shown if
    `quiet` is true, or outside a terminal or notebook.
    """
    if quiet or not _is_interactive():
        yield lambda amount: None
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        label,
        progress.BarColumn(),
        progress.TaskProgressColumn() if in_bytes else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        speed_estimate_period=_SECONDS_TO_JUDGE_SPEED,
    )
    with bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


def _is_interactive() -> bool:
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    is_notebook = "ipykernel" in sys.modules
    return is_terminal or is_notebook
