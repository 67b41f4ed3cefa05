"""Console output: tables, notes and progress bars. User text is never parsed as markup."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from engine.utils.progress import TaskProgressCallback


def print_note(text: str) -> None:
    """Print `text` to standard error, separately from the results."""
    print(text, file=sys.stderr)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], left_aligned: Sequence[int] = (0,)
) -> None:
    """Print aligned columns, never wrapped or truncated, so that the output can be piped.

    `left_aligned` holds the indices of the text columns; the others are right-aligned.
    """
    from rich.cells import cell_len

    def pad_cell(cell: str, index: int) -> str:
        """Pad by terminal cells, of which a CJK character takes two."""
        padding = " " * (widths[index] - cell_len(cell))
        return cell + padding if index in left_aligned else padding + cell

    cells = [
        list(headings),
        *(["".join(filter(str.isprintable, str(cell))) for cell in row] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells)]
    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        print("  ".join(pad_cell(cell, index) for index, cell in enumerate(row)).rstrip())


def format_number(value: float, digits: int = 0) -> str:
    """Format `value` with `digits` decimal places, or as "-" if it is NaN."""
    return f"{value:.{digits}f}" if value == value else "-"


@contextmanager
def show_progress_bars() -> Iterator[TaskProgressCallback]:
    """Yield a progress callback that draws a bar for each task.

    If standard error is not a terminal, each task prints one line when it completes.
    """
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TaskID,
        TaskProgressColumn,
        TextColumn,
        TimeRemainingColumn,
    )

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    tasks: dict[str, TaskID] = {}
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        def update_progress(name: str, done: int, total: int) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name)
            bars.update(tasks[name], completed=done, total=total)
            if done >= total:
                bars.remove_task(tasks.pop(name))
                console.print(f"{name}: done", markup=False, highlight=False)

        yield update_progress
