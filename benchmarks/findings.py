"""Checks the findings of Neumann's and Cyganek's papers on 120 of the bundled marks, in black and white.

python benchmarks/findings.py [--plots FOLDER] [--tables]
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from logoseek import Index, sample
from logoseek.cli.evaluate import print_trials
from logoseek.cli.terminal import Progress, print_columns
from logoseek.evaluation import run_experiments
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.picture import Picture
from logoseek.query.presets import resolve, single

MARKS = 120
RESAMPLES = 2000
FOLLOWS_WITHIN = 3
"""Neumann's combination "lags slightly" at worst. This many points of top-5 is our reading of that."""
CLAIMED_GAIN = 20

NEUMANN_WINNERS = {"noise": "wavelet", "resolution": "wavelet", "occlusion": "negative", "swirl": "negative"}
CYGANEK_MEMBERS = ("phase", "hausdorff", "ami")
CYGANEK_DAMAGES = {"cropped-rotation": (10, 20, 30), "rotation": (10, 20, 30), "scale": (0.7, 1.3), "noise": (10, 30)}
HEADLINE = ("cropped-rotation", 20)
"""The experiment of Cyganek's Figure 16, on which both of his claims rest."""


def accuracy(trials, preset, tops):
    """For each mark, the percentage of the trials and of the cut-offs in which it was found."""
    ranks = np.array([list(trial.ranks.values()) for trial in trials if trial.preset == preset])
    return 100 * np.mean([ranks <= k for k in tops], axis=(0, 1))


def finding(claim, ours, theirs, margin=0):
    """A claim is reproduced if the 95% interval of the difference, from resampling the marks, lies above `margin`."""
    gains = ours - theirs
    resampled = np.random.default_rng(0).choice(gains, (RESAMPLES, len(gains))).mean(1)
    low, high = np.percentile(resampled, (2.5, 97.5))
    verdict = "reproduced" if low > margin else "not reproduced" if high < margin else "undecided"
    return (
        claim,
        f"{ours.mean():.1f} v {theirs.mean():.1f}",
        f"{gains.mean():+.1f} ({low:+.1f} to {high:+.1f})",
        verdict,
    )


def neumann_findings(trials):
    for damage, winner in NEUMANN_WINNERS.items():
        under = [trial for trial in trials if trial.damage == damage]
        top5 = {preset: accuracy(under, preset, [5]) for preset in ("wavelet", "negative", "neumann")}
        loser = "negative" if winner == "wavelet" else "wavelet"
        yield finding(f"{damage}: {winner} beats {loser}", top5[winner], top5[loser])
        better = max(top5[winner], top5[loser], key=np.mean)
        yield finding(f"{damage}: the combination follows the better", top5["neumann"], better, -FOLLOWS_WITHIN)


def cyganek_findings(trials):
    headline = [trial for trial in trials if (trial.damage, trial.strength) == HEADLINE]
    for scope, under in (("20 degrees, cropped", headline), ("all ten conditions", trials)):
        ensemble = accuracy(under, "cyganek", range(1, 7))
        for name in CYGANEK_MEMBERS:
            alone = accuracy(under, name, range(1, 7))
            yield finding(f"{scope}: the ensemble beats {name}", ensemble, alone)
            yield finding(f"{scope}: ... by {CLAIMED_GAIN} points or more", ensemble, alone, CLAIMED_GAIN)
        yield finding(f"{scope}: product beats sum", accuracy(under, "cyganek", [1]), accuracy(under, "sum", [1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plots", type=Path, metavar="FOLDER")
    parser.add_argument("--tables", action="store_true", help="print every trial too")
    arguments = parser.parse_args()
    if arguments.plots:
        from logoseek.evaluation.plots import plot_trials

    cyganek = resolve("cyganek")
    summed = replace(cyganek, name="sum", stages=[*cyganek.stages[:-1], replace(cyganek.stages[-1], fusion="sum")])
    papers = {
        "neumann": ([single("wavelet"), single("negative")], dict.fromkeys(NEUMANN_WINNERS, ()), neumann_findings),
        "cyganek": ([*map(single, CYGANEK_MEMBERS), summed], CYGANEK_DAMAGES, cyganek_findings),
    }
    with tempfile.TemporaryDirectory() as folder, Index.open(folder, create=True, cache=False) as index:
        for path in np.random.default_rng(0).choice(sample.paths(), MARKS, replace=False):
            index.add(255 - plain_part(Picture.read(path).rgb).ink, id=path.stem)
        for paper, (rivals, damages, findings) in papers.items():
            with Progress() as progress:
                trials = run_experiments(index, [*rivals, paper], damages, marks=MARKS, progress=progress)
            if arguments.tables:
                print_trials(trials)
            print()
            print_columns([(paper, "percent", "difference (95% interval)", "verdict"), *findings(trials)])
            print()
            if arguments.plots:
                plot_trials(trials, arguments.plots / paper)


if __name__ == "__main__":
    main()
