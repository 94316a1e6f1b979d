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
from logoseek.query.fusion import Judge

from logoseek.indexer.describe import describe_mark, table
from logoseek.indexer.network import Layer, Network
from logoseek.indexer.outline import LENGTH_AT, SHARE_AT
from logoseek.indexer.picture import Picture
from logoseek.query import presets
from logoseek.query.collection import Described
from logoseek.query.probe import describe_query
from logoseek.query.rank import Ranker, sieve
from logoseek.query.shortlist import candidates
from training import cases, trials
from training.trials import MARK, Trial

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
    if trial.kind != MARK:
        return describe_query(picture, presets.DEFAULT)
    return describe_mark(picture, presets.DEFAULT.members)


class Bench:
    """The trials, described and shortlisted."""

    def __init__(self, made: list[Trial], jobs: int) -> None:
        described = list(cases.in_parallel(_describe, made, jobs))
        marks = [n for n, trial in enumerate(made) if trial.kind == MARK]
        queries = [n for n, trial in enumerate(made) if trial.kind != MARK]
        self.gallery, self.queries = Described([described[n] for n in marks]), [described[n] for n in queries]
        self.mark_labels, self.labels = (np.array([made[n].label for n in some]) for some in (marks, queries))
        self.kinds = np.array([made[n].kind for n in queries])
        self.twins = self._twins()
        self.candidates = []
        for start in range(0, len(queries), BATCH):
            found = candidates(self.queries[start : start + BATCH], self.gallery, presets.DEFAULT, 1)
            for label, numbers in zip(self.labels[start:], found, strict=False):
                self.candidates.append(numbers[~np.isin(self.mark_labels[numbers], list(self.twins[label]))])

    def _twins(self) -> dict[int, set[int]]:
        """Icon sets repeat each other. A mark that is, or holds, the double of another is neither right nor wrong."""
        (layouts, starts), (outlines, _) = (
            table(member, self.gallery.blobs(member.column, self.gallery.numbers()))
            for member in (presets.LAYOUT, presets.OUTLINE)
        )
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
        inputs, places = [[] for _ in judges], []
        for start in range(0, len(self.queries), BATCH):
            ranker = Ranker(self.queries[start : start + BATCH], self.gallery, presets.DEFAULT, "cpu")
            numbers = self.candidates[start : start + BATCH]
            if sieved:
                links = sieve(ranker.score(ranker.pair(numbers), presets.DEFAULT.stages[0]), 24, 0)
            else:
                links = ranker.pair([some[:CANDIDATES] for some in numbers])
            for judge, rows in zip(judges, inputs, strict=True):
                links = ranker.measure(links, judge.members)
                rows.append(judge.inputs(links.outcomes))
            places.append([links.query + start, links.number])
        query, number = np.hstack(places)
        column = np.arange(len(query)) - np.searchsorted(query, query)

        def padded(values: np.ndarray) -> np.ndarray:
            grid = np.zeros((len(self.queries), column.max() + 1, *values.shape[1:]), values.dtype)
            grid[query, column] = values
            return grid

        right, present = padded(self.mark_labels[number] == self.labels[query]), padded(np.ones(len(query), bool))
        return [Examples(padded(np.concatenate(rows)), right, present, self.kinds) for rows in inputs]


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
    ranker = Ranker(bench.queries[:1], bench.gallery, presets.DEFAULT, "cpu")
    outcomes = ranker.measure(ranker.pair([bench.candidates[0][:1]]), members).outcomes
    widths = [0 if outcomes[member].evidence is None else outcomes[member].evidence.shape[1] for member in members]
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
