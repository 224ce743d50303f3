"""The chart of `benchmarks.peers`."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from benchmarks.libraries import TITLES
from benchmarks.report import Row
from benchmarks.timing import ratio

#: Text stays text and ids are fixed, so an SVG is small and the same figures give the same file.
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "mhmm", "font.size": 9}


def save_chart(rows: list[Row], path: Path) -> None:
    """Draw a panel of speed-ups per operation, in the format that `path`'s suffix names."""
    with matplotlib.rc_context(STYLE):
        chart = Figure(figsize=(8, 1.2 + 0.27 * len(rows)), layout="constrained")
        panels = chart.subplots(1, len(TITLES), sharex=True, sharey=True)
        for panel, (operation, title) in zip(panels, TITLES.items(), strict=True):
            values = [row.speedup(operation) or 0 for row in rows]
            bars = panel.barh([row.name for row in rows], values, color="#3b6ea8")
            panel.bar_label(bars, [ratio(value) if value else "" for value in values], padding=2)
            panel.set_title(title)
            panel.margins(x=0.2, y=0.02)
            panel.spines[["top", "right"]].set_visible(False)
        panels[0].invert_yaxis()
        chart.supxlabel(
            "mhmm's speed as a multiple of the fastest peer's (mixtures: scikit-learn's)"
        )
        chart.savefig(path, metadata={"Date": None})
