"""Draws the real TUI as SVG: runs `nixie demo` in a private tmux, presses keys, and converts the screen.

Usage: screenshot.py NIXIE FOLDER
"""

import html
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 14
FONT = "DejaVu Sans Mono, Menlo, Consolas, monospace"
PATIENCE_SECONDS = 20
# Fonts leave gaps between these, so they are drawn as paths from the middle of their cell.
BOX_PATHS = {
    "─": "m-4.5 0h9",
    "│": "m0-9.5v19",
    "╭": "m0 9.5v-5q0-4.5 4.5-4.5",
    "╮": "m0 9.5v-5q0-4.5-4.5-4.5",
    "╰": "m0-9.5v5q0 4.5 4.5 4.5",
    "╯": "m0-9.5v5q0 4.5-4.5 4.5",
}


@dataclass(frozen=True)
class Theme:
    ink: str
    paper: str


DARK = Theme(ink="#dcdfe4", paper="#14161b")


@dataclass(frozen=True)
class Pen:
    ink: str | None = None
    paper: str | None = None
    bold: bool = False
    underline: bool = False
    reverse: bool = False


def colour(index: int) -> str:
    """One of xterm's colours from 16 up, which are all that the TUI uses."""
    if index >= 232:
        return "#" + f"{8 + (index - 232) * 10:02x}" * 3
    levels = ((index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6)
    return "#" + "".join(f"{55 + level * 40 if level else 0:02x}" for level in levels)


def restyled(pen: Pen, sequence: str) -> Pen:
    codes = iter(int(code or 0) for code in sequence.split(";"))
    for code in codes:
        match code:
            case 0:
                pen = Pen()
            case 1 | 22:
                pen = replace(pen, bold=code == 1)
            case 4 | 24:
                pen = replace(pen, underline=code == 4)
            case 7 | 27:
                pen = replace(pen, reverse=code == 7)
            case 38 | 39 | 48 | 49:
                chosen = colour([next(codes), next(codes)][1]) if code % 10 == 8 else None
                pen = replace(pen, ink=chosen) if code < 40 else replace(pen, paper=chosen)
    return pen


def width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def run_to_svg(text: str, pen: Pen, theme: Theme, column: int, row: int) -> Iterator[str]:
    ink, paper = pen.ink or theme.ink, pen.paper or theme.paper
    if pen.reverse:
        ink, paper = paper, ink
    x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
    length = sum(map(width, text)) * CELL_WIDTH
    if paper != theme.paper:
        yield f'<rect x="{x}" y="{y}" width="{length}" height="{CELL_HEIGHT}" fill="{paper}"/>'
    if pen.underline:
        yield f'<rect x="{x}" y="{y + CELL_HEIGHT - 2}" width="{length}" height="1" fill="{ink}"/>'
    path, letters, places = "", "", []
    for character in text:
        if character in BOX_PATHS:
            path += f"M{x + CELL_WIDTH / 2} {y + CELL_HEIGHT / 2}{BOX_PATHS[character]}"
        elif character != " ":
            letters += character
            places.append(str(x))
        x += width(character) * CELL_WIDTH
    if path:
        yield f'<path d="{path}" stroke="{ink}" fill="none"/>'
    if letters:
        weight = ' font-weight="bold"' if pen.bold else ""
        yield f'<text x="{" ".join(places)}" y="{y + 14}" fill="{ink}"{weight}>{html.escape(letters)}</text>'


def to_svg(screen: str, columns: int, rows: int, theme: Theme) -> str:
    size = f'width="{columns * CELL_WIDTH + 2 * MARGIN}" height="{rows * CELL_HEIGHT + 2 * MARGIN}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="{FONT}" font-size="15">',
        f'<rect {size} rx="8" fill="{theme.paper}"/>',
    ]
    pen = Pen()
    for row, line in enumerate(screen.split("\n")):
        column = 0
        for number, piece in enumerate(re.split(r"\x1b\[([0-9;]*)m", line)):
            if number % 2:
                pen = restyled(pen, piece)
            elif piece:
                parts.extend(run_to_svg(piece, pen, theme, column, row))
                column += sum(map(width, piece))
    return "\n".join([*parts, "</svg>\n"])


@dataclass(frozen=True)
class Terminal:
    socket: Path
    columns: int
    rows: int

    def tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.socket), *arguments]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout

    def press(self, *keys: str, until: str) -> None:
        self.tmux("send-keys", *keys)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while until not in (screen := self.tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                sys.exit(f"The screen never showed {until!r}:\n{screen}")
            time.sleep(0.05)

    def picture(self, theme: Theme = DARK) -> str:
        return to_svg(self.tmux("capture-pane", "-p", "-e", "-N"), self.columns, self.rows, theme)


@contextmanager
def running(command: list[str], columns: int, rows: int) -> Iterator[Terminal]:
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder) / "tmux", columns, rows)
        terminal.tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), *command)
        try:
            yield terminal
        finally:
            terminal.tmux("kill-server")


def main(nixie: str, folder: str) -> None:
    if not shutil.which("tmux"):
        sys.exit("The screenshots need tmux, which is not on your PATH.")
    demo = ["env", "NO_COLOR=", "TZ=UTC", str(Path(nixie).resolve()), "demo"]
    with running(demo, columns=100, rows=24) as terminal:
        terminal.press(until="1 of 47")
        terminal.press("e", until="Already tried")
        terminal.press("2", "Enter", "Checked the register", "Enter", until="failed again")
        terminal.press("Escape", until="Demo:")
        terminal.press("Up", "e", until="Already tried")
        terminal.press("4", until="was 2")
        Path(folder, "edit.svg").write_text(terminal.picture(), encoding="utf-8")

        terminal.press("C-r", "Escape", until="Enter open")
        terminal.tmux("resize-window", "-x", "140", "-y", "40")
        terminal = replace(terminal, columns=140, rows=40)
        terminal.press("Down", "e", until="Already tried")
        terminal.press("4", "Enter", "Down", "Enter", until="was delivered")
        terminal.press("Home", until="Record Number: 3 → 2")
        Path(folder, "screenshot.svg").write_text(terminal.picture(), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
