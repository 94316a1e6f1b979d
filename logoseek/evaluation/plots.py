"""Evaluations as pictures. Needs the `plots` extra."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from logoseek.errors import UsageError
from logoseek.evaluation.damage import DAMAGES
from logoseek.evaluation.experiments import TOLERANCES, Trial
from logoseek.evaluation.labelled import Retrieval
from logoseek.evaluation.metrics import reaching

try:
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullLocator
except ImportError:
    raise UsageError("plots need matplotlib: pip install 'logoseek[plots]'") from None

MARKERS = "osD^vPX*"
PERCENT = (-3, 103)


def plot_trials(trials: Sequence[Trial], folder: Path) -> list[Path]:
    """A file for each damage: the median rank, top-1 and top-5 by strength, and accuracy by answer tolerance."""
    files = []
    for damage in dict.fromkeys(trial.damage for trial in trials):
        shown = [trial for trial in trials if trial.damage == damage]
        presets, depth = list(dict.fromkeys(trial.preset for trial in shown)), shown[0].depth
        figure = Figure(figsize=(12, 3.4), layout="constrained")
        median, first, five, tolerance = panels = figure.subplots(1, 4)
        for n, preset in enumerate(presets):
            own = [trial for trial in shown if trial.preset == preset]
            strengths, style = [trial.strength for trial in own], {"marker": MARKERS[n % len(MARKERS)], "mfc": "none"}
            median.plot(strengths, [min(trial.median_rank, depth) for trial in own], **style)
            first.plot(strengths, [100 * trial.top(1) for trial in own], **style)
            five.plot(strengths, [100 * trial.top(5) for trial in own], **style)
            tolerance.plot(TOLERANCES, 100 * np.mean([trial.by_tolerance for trial in own], 0), **style)
        across = {"xlabel": DAMAGES[damage].unit, "xticks": strengths}
        ticks = [tick for tick in (1, 3, 10, 30, 100, 300, 1000) if tick < depth / 1.5]
        median.set(title="Median rank", yscale="log", ylim=(0.85, 1.15 * depth), **across)
        median.set_yticks([*ticks, depth], [*map(str, ticks), f"≥{depth}"])
        median.yaxis.set_minor_locator(NullLocator())
        first.set(title="Top-1, %", ylim=PERCENT, **across)
        five.set(title="Top-5, %", ylim=PERCENT, **across)
        tolerance.set(title="Accuracy over all strengths, %", xlabel="answer tolerance", ylim=PERCENT)
        figure.suptitle(f"{damage}, {len(shown[0].ranks)} marks")
        files.append(_save(figure, panels, median.lines, presets, folder / f"{damage}.png"))
    return files


def plot_retrievals(retrievals: Sequence[Retrieval], folder: Path) -> list[Path]:
    """What each threshold would find and let through, with a dotted line at the suggested one."""
    figure, scores, lines = Figure(figsize=(9, 3.4), layout="constrained"), np.linspace(0.001, 1, 1000), []
    found, false = panels = figure.subplots(1, 2)
    for retrieval in retrievals:
        lines += found.plot(scores, 100 * reaching(retrieval.right_scores, scores))
        false.plot(scores, 100 * reaching(retrieval.wrong_scores, scores))
        if retrieval.threshold:
            for panel in panels:
                panel.axvline(retrieval.threshold.score, color=lines[-1].get_color(), linestyle=":")
    found.set(title="Queries with a right hit, %", xlabel="least score", ylim=PERCENT)
    false.set(title="Queries with a wrong hit, %", xlabel="least score", ylim=PERCENT)
    return [_save(figure, panels, lines, [retrieval.preset for retrieval in retrievals], folder / "threshold.png")]


def _save(figure: Figure, panels: Any, lines: Any, presets: Sequence[str], file: Path) -> Path:
    for panel in panels:
        panel.grid(alpha=0.3)
    for text in figure.legend(lines, presets, loc="outside right center", frameon=False).get_texts():
        text.set_parse_math(False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=90)
    return file
