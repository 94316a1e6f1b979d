"""Fits the judges: the networks that weigh the members in the `default`, `shape`, `colour` and `deep` presets.

    python -m training.fit_judges SOURCES      # after training.fit_layout; needs torch

A judge learns to put the right mark first among a query's real candidates, and to put "none of these" first when the
right mark is taken away. The second task makes its odds mean the same from one query to the next.
"""

from __future__ import annotations

import argparse
import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from logoseek.indexer.describe import describe_mark
from logoseek.indexer.matcher import DISTANCE, EVIDENCE, MARK
from logoseek.indexer.network import Layer, Network
from logoseek.indexer.outline import LENGTH_AT, SHARE_AT
from logoseek.indexer.picture import Picture
from logoseek.query import presets
from logoseek.query.judge import Judge
from logoseek.query.plan import Plan
from logoseek.query.probe import describe_query
from logoseek.query.rank import Cut, Ranker, on_device, sieve
from logoseek.query.shortlist import shortlist
from logoseek.runtime.kernel import CPU
from logoseek.store.features import Table
from logoseek.store.vectors.engine import faiss
from training import cases, trials
from training.trials import Trial

TWIN_DISTANCE = 0.1
INTRICATE_LENGTH = 110
CANDIDATES = 40
BATCH = 250
KIND_WEIGHTS = {
    "damaged": 2.5,
    "redrawn": 2.5,
    "lockup": 1.8,
    "photo": 1.2,
    "namesake": 0.5,
    "relative": 0.5,
    "copy": 0.3,
    "scan": 0.5,
    "shape": 0.7,
}
"""How much each kind of query counts in all; 1 for the others."""
LOOK_ALIKES = ("namesake", "relative", "shape")
"""These should rank first, but are no copies, so they do not teach what a match is."""
HIDDEN = (48, 24)
STEPS = 2500
ABSOLUTE_WEIGHT = 0.4
INPUT_NOISE = 0.12
TELLING = 0.9
"""An input is telling if right and wrong marks differ in it by this many standard deviations."""


@dataclass(frozen=True)
class Examples:
    """A row for each query, padded with zeros to one length."""

    inputs: np.ndarray
    right: np.ndarray
    present: np.ndarray
    kinds: np.ndarray


def _describe(trial: Trial):
    picture = Picture.from_bytes(trial.png)
    if trial.kind != trials.MARK:
        return describe_query(picture, presets.DEFAULT)
    return describe_mark(picture, presets.DEFAULT.members)


def judge_inputs(judge: Judge, plan: Plan, values: np.ndarray) -> np.ndarray:
    """What `fusion.by_judge` gives the network, for each row of `values`."""
    outputs = [(member, values[..., plan.outputs_at[member] :]) for member in judge.members]
    distances = [np.sqrt(own[..., [DISTANCE]].clip(0)) for _, own in outputs]
    evidence = [own[..., EVIDENCE : EVIDENCE + member.evidence] for member, own in outputs]
    return np.concatenate(distances + evidence, axis=-1)


class Bench:
    """The trials, described and shortlisted."""

    def __init__(self, made: list[Trial], jobs: int) -> None:
        described = list(cases.in_parallel(_describe, made, jobs))
        marks = [n for n, trial in enumerate(made) if trial.kind == trials.MARK]
        queries = [n for n, trial in enumerate(made) if trial.kind != trials.MARK]
        self.gallery = Table.of(presets.DEFAULT.columns, [described[n] for n in marks])
        self.queries = [described[n] for n in queries]
        self.mark_labels, self.labels = (np.array([made[n].label for n in some]) for some in (marks, queries))
        self.kinds = np.array([made[n].kind for n in queries])
        self.candidates, twins = self._shortlists(), self._twins()
        for label, numbers in zip(self.labels, self.candidates, strict=True):
            kept = numbers[(numbers >= 0) & ~np.isin(self.mark_labels[numbers], list(twins[label]))]
            numbers[: len(kept)], numbers[len(kept) :] = kept, -1

    def _shortlists(self) -> np.ndarray:
        [only] = presets.DEFAULT.shortlists
        vectors, owners = only.vectors(self.gallery.columns), np.append(self.gallery.owners(presets.LAYOUT), -1)

        def nearest(_, probes: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
            distances, rows = faiss.knn(probes, vectors, depth)
            return distances, owners[rows]

        return shortlist(self.queries, nearest, presets.DEFAULT, 1, CPU)

    def _twins(self) -> dict[int, set[int]]:
        """Icon sets repeat each other. A mark that is, or holds, the double of another is neither right nor wrong."""
        layouts, outlines = (self.gallery.columns[member.column] for member in (presets.LAYOUT, presets.OUTLINE))
        starts = self.gallery.starts
        vectors = presets.LAYOUT.vectors(layouts)[:, :-1]
        owners = np.repeat(self.mark_labels, np.diff(starts))
        counted = (outlines[:, LENGTH_AT] > INTRICATE_LENGTH) | (outlines[:, SHARE_AT] == 255)
        twins = defaultdict(set)
        for mark, row in np.argwhere(2 * vectors[starts[:-1]] @ vectors[counted].T > 1 - TWIN_DISTANCE):
            label, other = self.mark_labels[mark], owners[counted][row]
            if label != other:
                twins[label].add(other)
                twins[other].add(label)
        return twins

    def examples(self, judges: list[Judge], *, sieved: bool) -> list[Examples]:
        """The pairs that the first stage sees or, if `sieved`, those that it passes on."""
        gallery, inputs, numbers = on_device(self.gallery, CPU), [[] for _ in judges], []
        for start in range(0, len(self.queries), BATCH):
            ranker = Ranker(self.queries[start : start + BATCH], gallery, presets.DEFAULT, CPU)
            candidates = CPU.upload(self.candidates[start : start + BATCH, : None if sieved else CANDIDATES])
            scored, (first, last) = ranker.pair(candidates), ranker.plan.stages
            ranker.compare(scored, first.comparing)
            if sieved:
                ranker.fuse(scored, first)
                scored, _ = sieve(
                    scored, candidates.shape, first.score_at, Cut(presets.DEFAULT.stages[0].keep, 0.0), CPU
                )
                ranker.compare(scored, last.comparing)
            marks = scored.pairs[:, MARK].reshape(len(candidates), -1)
            values = scored.values.reshape(*marks.shape, -1)
            values[marks < 0] = 0
            filled_first = np.arange(len(marks))[:, None], np.argsort(marks < 0, kind="stable")
            numbers.append(marks[filled_first])
            for judge, rows in zip(judges, inputs, strict=True):
                rows.append(judge_inputs(judge, ranker.plan, values)[filled_first])
        marks = np.concatenate(numbers)
        right = (marks >= 0) & (self.mark_labels[marks] == self.labels[:, None])
        return [Examples(np.concatenate(rows), right, marks >= 0, self.kinds) for rows in inputs]


def fit(examples: Examples) -> Network:
    import torch
    from torch import nn
    from torch.nn.functional import softplus

    torch.manual_seed(0)
    found = examples.right.any(1)
    counts = Counter(examples.kinds[found])
    odds = torch.tensor([KIND_WEIGHTS.get(kind, 1) / counts[kind] for kind in examples.kinds]) * torch.tensor(found)
    rows = examples.inputs[examples.present]
    mean, spread = rows.mean(0), rows.std(0) + 1e-3
    inputs = torch.tensor((examples.inputs - mean) / spread)
    right, wrong = torch.tensor(examples.right), torch.tensor(examples.present & ~examples.right)
    is_copy = torch.tensor(~np.isin(examples.kinds, LOOK_ALIKES))

    # A better fit must never lower the odds, even beyond any fit that the examples show.
    gaps = inputs[right].mean(0) - inputs[wrong].mean(0)
    telling = gaps.sign() * (gaps.abs() > TELLING)

    sizes = (len(mean), *HIDDEN, 1)
    linears = [nn.Linear(*pair) for pair in pairwise(sizes)]
    model = nn.Sequential(*[module for linear in linears for module in (linear, nn.ReLU())][:-1])
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.15)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=STEPS, pct_start=0.1)
    jitter = torch.randn(1024, *inputs.shape[1:]) * INPUT_NOISE
    for _ in range(STEPS):
        batch, at = torch.multinomial(odds, 128, replacement=True), int(torch.randint(1024 - 128, ()))
        logits = model(inputs[batch] + jitter[at : at + 128])[..., 0]
        for_right = logits.masked_fill(~right[batch], -1e4).logsumexp(1)
        for_wrong = logits.masked_fill(~wrong[batch], -1e4).logsumexp(1)
        loss = softplus(for_wrong - for_right) + ABSOLUTE_WEIGHT * (
            is_copy[batch] * softplus(-for_right).clamp(max=4) + 2 * softplus(for_wrong)
        )
        some = inputs[batch, :4].flatten(0, 1) + torch.rand(512, 1) * telling
        backslide = (model(some) - model(some + torch.rand(512, len(mean)) * telling * 0.5)).add(0.3).relu()
        optimiser.zero_grad()
        (loss.mean() + backslide.mean()).backward()
        optimiser.step()
        schedule.step()

    weights = [layer.weight.detach().T.numpy().copy() for layer in linears]
    biases = [layer.bias.detach().numpy() for layer in linears]
    weights[0] /= spread[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    return Network(list(map(Layer.rounded, weights, biases)))


def top_one(fitted: Network, examples: Examples) -> dict[str, float]:
    odds = np.full(examples.present.shape, -np.inf)
    odds[examples.present] = fitted(examples.inputs[examples.present])[:, 0]
    first = odds.argmax(1)
    hits = examples.right[np.arange(len(first)), first]
    return {str(kind): round(100 * float(hits[examples.kinds == kind].mean()), 1) for kind in np.unique(examples.kinds)}


def fit_all(bench: Bench) -> None:
    finals = [presets.DEFAULT.stages[-1].judge, presets.SHAPE.stages[-1].judge]
    for judges, sieved in (([presets.DEFAULT.stages[0].judge], False), (finals, True)):
        for judge, examples in zip(judges, bench.examples(judges, sieved=sieved), strict=True):
            fitted = fit(examples)
            fitted.save(judge.name)
            print(judge.name, top_one(fitted, examples), flush=True)


def ablate(bench: Bench) -> None:
    """Refit the last judge without each member, then without the papers' six, on half the marks. Test on the rest."""
    members = presets.DEFAULT.stages[-1].judge.members
    left_out = {"nothing": (), **{member.name: (member,) for member in members}}
    left_out["the papers' six"] = [member for member in members if member.name not in ("layout", "outline", "tone")]
    [everything] = bench.examples([Judge("all", members)], sieved=True)
    widths = [member.evidence for member in members]
    owners = np.concatenate([np.arange(len(members)), np.repeat(np.arange(len(members)), widths)])
    for name, missing in left_out.items():
        inputs = everything.inputs[..., ~np.isin(owners, [members.index(member) for member in missing])]
        learn, test = (
            Examples(inputs[rows], everything.right[rows], everything.present[rows], everything.kinds[rows])
            for rows in (bench.labels % 2 == 0, bench.labels % 2 == 1)
        )
        scores = top_one(fit(learn), test)
        print(f"without {name}: mean {np.mean(list(scores.values())):.1f}", scores, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", type=Path)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--ablate", action="store_true", help="fit nothing; measure what each member adds")
    options = parser.parse_args()
    (ablate if options.ablate else fit_all)(Bench(trials.make(options.sources, options.jobs), options.jobs))


if __name__ == "__main__":
    main()
