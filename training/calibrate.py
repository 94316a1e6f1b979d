"""Fits each preset's `similar_at` and `match_at`, by searching an index of the trials.

A query's best wrong hit is what it would get if its own mark were absent. `match` begins where few queries get such a
hit, and `similar` where many do.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from logoseek import Index, NewMark
from logoseek.query import presets
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE
from training import cases, trials
from training.examples import twins_among
from training.fit_judges import update_settings
from training.trials import Trial

FALSE_MATCHES, FALSE_SIMILARS = 0.02, 0.35
"""Among all the trials' marks, many of which are near twins. Fewer marks give fewer in proportion."""
KINDS = ("damaged", "defaced", "copy", "brand")
EFFORTS = ((("default", "shape", "colour"), 1, 2400), (("cyganek", "neumann"), 4, 200))
"""Presets, the stride of their marks and how many queries they get. The papers' presets are slow."""
HITS = 12


def best_wrong(made: list[Trial], names: tuple[str, ...], stride: int, count: int, jobs: int) -> dict[str, np.ndarray]:
    """For each preset, the fused score of each query's best wrong hit."""
    marks = [trial for trial in made if trial.kind == trials.MARK and trial.family < 0][::stride]
    queries = [trial for trial in made if trial.kind in KINDS and trial.family < 0]
    queries, scores = queries[:: max(1, len(queries) // count)], {}
    with TemporaryDirectory() as folder, Index.open(folder, create=True, cache=False) as index:
        index.add_many([NewMark(mark.png, str(number)) for number, mark in enumerate(marks)], jobs=jobs)
        twins = twins_among(
            [marks[int(record.id)] for record in index.records()], [r.features for r in index.records()]
        )
        for name in names:
            preset, wrong = presets.resolve(name), []
            for query, hits in zip(
                queries, index.search_many([q.png for q in queries], HITS, preset=name, jobs=jobs), strict=True
            ):
                own = twins.get(query.label, set()) | {query.label}
                wrong.append(next((hit.score for hit in hits if marks[int(hit.id)].label not in own), 0.0))
            scores[name] = np.interp(
                wrong, (0, SIMILAR_SCORE, MATCH_SCORE, 1), (0, preset.similar_at, preset.match_at, 1)
            )
    return scores


def run(folder: Path, jobs: int) -> dict[str, float]:
    made = trials.load(folder, jobs)
    for names, stride, count in EFFORTS:
        scores = cases.kept(folder / f"wrong-{names[0]}.pickle", partial(best_wrong, made, names, stride, count, jobs))
        thresholds = {
            name: np.quantile(wrong, (1 - FALSE_SIMILARS / stride, 1 - FALSE_MATCHES / stride))
            for name, wrong in scores.items()
        }
        update_settings({name: [float(f"{each:.4g}") for each in pair] for name, pair in thresholds.items()})
    return {"false matches": FALSE_MATCHES, "false similars": FALSE_SIMILARS}
