"""Progress on the terminal. It goes to standard error, which leaves standard output to results."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.filesize import decimal

from tabmind_export.progress import Progress, Report


@contextmanager
def progress_bar() -> Iterator[Report]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(),
        bars.TextColumn("{task.description}"),
        bars.TimeRemainingColumn(),
    )
    bar = bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    step = ""

    def report(progress: Progress) -> None:
        nonlocal step
        if progress.step != step:
            step = progress.step
            console.print(step)
            for old in bar.task_ids:
                bar.remove_task(old)
            bar.add_task("", total=None)
        amount = decimal if progress.unit == "bytes" else str
        detail = f"{amount(progress.done)} of {amount(progress.total)}" if progress.total else ""
        bar.update(bar.task_ids[0], description=detail, completed=progress.done, total=progress.total or None)

    with bar:
        yield report
