"""An answer as text for a terminal. Text from telemetry is never markup here."""

import sys
from collections.abc import Sequence

from fabcore.answers.tables import Grid

# Piped output has no width, and a table squeezed into 80 columns loses digits.
_PIPED_WIDTH = 200


def printable(text: str) -> str:
    """Return text with escapes for control characters, and for any that stdout cannot encode."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def terminal_text(
    answer: str, grids: Sequence[Grid], notes: Sequence[str], hidden_notes: int, is_terminal: bool
) -> str:
    """Return the answer, its tables and its notes. Only on a terminal are they wrapped or bold."""
    from rich import box, console, table, text  # slow to load, and JSON does not need it

    width = None if is_terminal else _PIPED_WIDTH
    screen = console.Console(width=width, force_terminal=is_terminal, highlight=False)

    def say(words: str = "", style: str = "", wraps: bool = is_terminal) -> None:
        screen.print(text.Text(printable(words), style=style), soft_wrap=not wraps)

    def draw(grid: Grid) -> None:
        if grid.is_list:
            for position, (first, *others) in enumerate(grid.rows, 1):
                say(f"{position}. {first}")
                # These may be commands, which a line break would spoil.
                for line in (line for cell in others for line in cell.splitlines()):
                    say(f"   {line}", wraps=False)
            return
        drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for header, is_figure in zip(grid.headers, grid.figures, strict=True):
            side: console.JustifyMethod = "right" if is_figure else "left"
            drawn.add_column(text.Text(printable(header)), justify=side, overflow="fold")
        for row in grid.rows:
            drawn.add_row(*(text.Text(printable(cell)) for cell in row))
        screen.print(drawn)

    with screen.capture() as captured:
        say(answer, "bold")
        for grid in grids:
            if grid.lead:
                say()
                say(grid.lead)
            if grid.rows:
                say()
                if grid.title:
                    say(grid.title, "bold")
                draw(grid)
        if notes:
            say()
            say("Notes", "bold")
        for note in notes:
            say(f"- {note}")
        if hidden_notes:
            say(f"--verbose shows {hidden_notes} more.", "dim")
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
