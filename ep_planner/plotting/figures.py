"""What the pictures share: their style, the joints' colours, and saving."""

import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ep_planner.formats.files import FilePath, write_atomically

BLUE, RED = "#2a78c2", "#c2255c"
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9, "grid.color": "#e0e2e6"}


def save(figure: Figure, path: FilePath) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=Path(path).suffix[1:].lower() or "png", dpi=130)
    write_atomically(path, picture.getvalue())


def joint_colours(names: Sequence[str]) -> dict[str, Any]:
    return dict(zip(names, cycle(matplotlib.color_sequences["tab10" if len(names) <= 10 else "tab20"])))


def name_joints(plot: Any, colours: Mapping[str, Any], columns: int) -> None:
    lines = [Line2D([], [], color=colour) for colour in colours.values()]
    legend = plot.legend(
        lines, ["."] * len(lines), loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False
    )
    for text, name in zip(legend.get_texts(), colours, strict=True):
        text.set_text(name)  # a label passed to legend() is dropped if it starts with an underscore
