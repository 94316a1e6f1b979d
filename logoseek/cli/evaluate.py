"""`logoseek eval`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import Device, IndexPath, Jobs, Ray, Summary
from logoseek.cli.status import finish
from logoseek.cli.terminal import Progress, print_columns, say
from logoseek.errors import UsageError
from logoseek.words import counted

if TYPE_CHECKING:
    from logoseek.evaluation import Retrieval, Trial

DAMAGE_HELP = (
    "noise, resolution, occlusion, swirl, rotation, cropped-rotation or scale, "
    "with strengths if wanted: noise=10,30. Repeatable. [default: all]"
)


def eval(
    index: IndexPath,
    preset: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A preset or an ensemble's TOML file. Repeatable.")
    ] = None,
    member: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="One member alone, such as wavelet. Repeatable.")
    ] = None,
    damage: Annotated[list[str] | None, typer.Option(metavar="NAME[=S,S...]", help=DAMAGE_HELP)] = None,
    marks: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the marks to damage.")] = 120,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Chooses the marks and their damage.")] = 0,
    queries: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Use labelled queries instead: a table of file and id.")
    ] = None,
    false_rate: Annotated[
        float, typer.Option(min=0, max=1, metavar="R", help="The share of labelled queries allowed a wrong hit.")
    ] = 0.01,
    depth: Annotated[int, typer.Option(metavar="N", help="How many hits to read for each query.")] = 100,
    plots: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write plots here.")] = None,
    format: Summary = "table",
    device: Device = "auto",
    jobs: Jobs = None,
    ray: Ray = None,
) -> None:
    """Measure how well your own marks are found."""
    from logoseek.evaluation import read_labels, run_experiments, run_labelled
    from logoseek.query.presets import single

    if queries and damage:
        raise UsageError("--damage applies to the index's own marks, so it cannot go with --queries")
    presets = [*(preset or ()), *map(single, member or ())] or ["default"]
    labels, damages = read_labels(queries) if queries else None, _parse_damages(damage or ())
    if plots:
        from logoseek.evaluation.plots import plot_retrievals, plot_trials

        plots.mkdir(parents=True, exist_ok=True)
    trials, retrievals = [], []
    with Progress() as progress, open_index(index, progress, ray=ray, device=device, cache=False) as opened:
        if labels:
            retrievals = run_labelled(
                opened, labels, presets, depth=depth, false_rate=false_rate, jobs=jobs, progress=progress
            )
        else:
            trials = run_experiments(
                opened, presets, damages, marks=marks, depth=depth, seed=seed, jobs=jobs, progress=progress
            )
    if format == "json":
        print(json.dumps([result.to_json() for result in trials or retrievals]))
    elif trials:
        print_trials(trials)
    else:
        _print_retrievals(retrievals)
    if plots:
        files = plot_trials(trials, plots) if trials else plot_retrievals(retrievals, plots)
        say(f"wrote {counted(len(files), 'plot')} to {plots}")
    if retrievals:
        _warn(retrievals[0], false_rate)


def _parse_damages(terms: Sequence[str]) -> dict[str, list[float]]:
    damages: dict[str, list[float]] = {}
    for term in terms:
        name, equals, strengths = term.partition("=")
        try:
            damages.setdefault(name, []).extend(map(float, strengths.split(",")) if equals else ())
        except ValueError:
            raise UsageError(f"--damage takes a name and numbers, such as noise=10,30, not {term!r}") from None
    return damages


def print_trials(trials: "Sequence[Trial]") -> None:
    from logoseek.evaluation import DAMAGES

    tops = (1, 2, 3, 4, 5, 6, 10)
    print(f"{counted(len(trials[0].ranks), 'damaged mark')}. Top-k is in percent; its answer tolerance is k - 1.")
    for damage in dict.fromkeys(trial.damage for trial in trials):
        rows = [["strength", "preset", "median rank", *(f"top-{k}" for k in tops)]]
        for trial in sorted((trial for trial in trials if trial.damage == damage), key=lambda trial: trial.strength):
            median = f"{trial.median_rank:g}" if trial.median_rank < math.inf else f">{trial.depth}"
            rows.append([f"{trial.strength:g}", trial.preset, median, *(f"{100 * trial.top(k):.1f}" for k in tops)])
        print(f"\n{damage} ({DAMAGES[damage].unit})")
        print_columns(rows, indent="  ")


def _print_retrievals(retrievals: "Sequence[Retrieval]") -> None:
    first = retrievals[0]
    print(f"Queries: {len(first.wrong_scores):,}. With a right mark: {len(first.right_scores):,}.\n")
    rows = [["preset", *(f"top-{k}" for k in first.top), "mAP", "normalised average rank", "suggested --min-score"]]
    for retrieval in retrievals:
        advice = "none: wrong marks score 1"
        if threshold := retrieval.threshold:
            advice = f"{threshold.score:.3f} (finds {threshold.found:.1%}; wrong hits for {threshold.false:.1%})"
        figures = f"{retrieval.mean_average_precision:.3f}", f"{retrieval.normalised_average_rank:.4f}"
        rows.append([retrieval.preset, *(f"{share:.1%}" for share in retrieval.top.values()), *figures, advice])
    print_columns(rows)


def _warn(retrieval: "Retrieval", false_rate: float) -> None:
    searched = len(retrieval.wrong_scores)
    if searched * false_rate < 1:
        say(f"too few queries ({searched:,}) to show a false rate of {false_rate:g}; take the threshold as rough")
    for query, cause in retrieval.failures.items():
        say(f"{query}: {cause}")
    finish(done=searched, failed=len(retrieval.failures))
