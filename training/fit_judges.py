"""Fits the judges: the networks that weigh the members in the `default`, `shape`, `colour` and `deep` presets.

A judge learns to put the right mark first among a query's real candidates, and to put "none of these" first when the
right mark is taken away. The second task makes its odds mean the same from one query to the next. The last judge
also learns how the two marks are related.
"""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from logoseek.indexer.network import Layer, Network
from logoseek.query import presets
from logoseek.query.hits import RELATIONS
from logoseek.query.judge import Judge
from logoseek.query.kernels.fusion import TEMPERATURE
from training import cases, trials
from training.examples import EMPTY, RELATED, RIGHT, SIBLING, WRONG, Bench, Examples

KINDS = {
    "damaged": (3.0, "copy"),
    "defaced": (2.0, "copy variant part"),
    "copy": (0.4, "copy"),
    "sibling": (1.5, "copy"),
    "scan": (0.6, "copy"),
    "photo": (1.2, "copy part"),
    "redrawn": (0.8, "copy variant"),
    "brand": (3.0, "copy variant part"),
    "wordmark": (0.8, "copy variant part"),
    "lockup": (2.5, "part"),
    "emblem": (1.2, "part"),
    "relative": (0.7, "part variant"),
    "fragment": (1.0, "part"),
    "shared": (1.6, "part"),
    "lifted": (0.9, "part"),
    "framed": (1.5, "copy variant"),
    "namesake": (0.4, "other variant"),
    "shape": (0.8, "other variant"),
}
"""How much each kind of query counts in all, and the relations that its right mark may have."""
OTHERS = {WRONG: "other", SIBLING: "variant", RELATED: "other variant part", EMPTY: "other"}
LOOK_ALIKES = ("namesake", "shape")
"""These should rank first, but are not the same mark, so they do not teach what a match is."""
HIDDEN = {"sieve": (32, 16), "aligned": (48, 24), "close": (64, 32)}
STEPS = {"sieve": 2500, "aligned": 1200, "close": 1200}
BATCH, WEIGHT_DECAY = 192, 0.2
ABSOLUTE_WEIGHT, FALSE_WEIGHT, RELATION_WEIGHT = 0.4, 2, 0.6
INPUT_NOISE, CLOSE_LOOK_NOISE = 0.5, 0.15
"""In standard deviations. Much noise makes a judge lean on all its evidence, and so carry over to real marks."""
COLOUR_NOISE = 5.0
"""Real marks are recoloured more often than the trials' are."""
MOST_LOSS = 2
"""A query's loss levels off, because some real pairs show different designs."""
TELLING = 0.9
"""An input is telling if right and wrong marks differ in it by this many standard deviations."""
WRONG_PAST_GATE = 2.0
"""How many wrong marks a query's close look takes, on average."""
BELOW_GATE = 1.5
"""The last judge also learns from pairs this far under the gate, in log odds, so that it knows what lies beyond."""


@dataclass(frozen=True)
class Fitted:
    network: Network
    colour_weight: float

    def outputs(self, judge: Judge, examples: Examples) -> np.ndarray:
        """(queries, candidates, outputs), with the log odds first."""
        inputs = examples.inputs(judge)
        outputs = self.network(inputs.reshape(-1, inputs.shape[-1])).reshape(*inputs.shape[:2], -1)
        outputs[..., 0] += self.colour_weight * examples.colours if self.colour_weight else 0
        outputs[examples.truth == EMPTY] = -np.inf
        return outputs


def _allowed_relations(examples: Examples) -> np.ndarray:
    def mask(names: str) -> list[bool]:
        return [relation in names for relation in RELATIONS]

    right = np.array([mask(KINDS[kind][1]) for kind in examples.kinds])
    others = np.array([mask(OTHERS.get(truth, "")) for truth in range(EMPTY + 1)])
    return np.where((examples.truth == RIGHT)[..., None], right[:, None], others[examples.truth])


def fit(judge: Judge, examples: Examples, *, colour_weight: float | None = 0.0, relations: bool = False) -> Fitted:
    """A `colour_weight` of None is fitted too."""
    import torch
    from torch import nn
    from torch.nn.functional import softplus

    torch.manual_seed(0)
    counts, truth = Counter(examples.kinds), torch.tensor(examples.truth)
    odds = torch.tensor([KINDS[kind][0] / counts[kind] for kind in examples.kinds]) * (truth != EMPTY).any(1)
    rows = examples.inputs(judge)[examples.truth != EMPTY]
    mean, spread = rows.mean(0), np.where(rows.std(0) > 0.01, rows.std(0), np.inf).astype(np.float32)
    spread[judge.members.index(presets.PIXELS)] = np.inf
    inputs = torch.tensor((examples.inputs(judge) - mean) / spread)
    colours = torch.tensor(examples.colours) if colour_weight != 0 else torch.zeros(truth.shape)
    is_same, allowed = torch.tensor(~np.isin(examples.kinds, LOOK_ALIKES)), torch.tensor(_allowed_relations(examples))

    # A better fit must never lower the odds, even beyond any fit that the examples show.
    gaps = inputs[truth == RIGHT].mean(0) - inputs[truth == WRONG].mean(0)
    telling = gaps.sign() * (gaps.abs() > TELLING)

    sizes = (len(mean), *HIDDEN[judge.name], 1 + len(RELATIONS) * relations)
    linears, weight = [nn.Linear(*pair) for pair in pairwise(sizes)], nn.Parameter(torch.tensor(0.3))
    model = nn.Sequential(*[module for linear in linears for module in (linear, nn.ReLU())][:-1])
    optimiser = torch.optim.AdamW([*model.parameters(), weight], weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=STEPS[judge.name], pct_start=0.1)
    jitter = torch.randn(2 * BATCH * truth.shape[1], len(mean)) * INPUT_NOISE
    if judge.members[-1] is presets.DETAIL:
        jitter[:, -presets.DETAIL.evidence :] *= CLOSE_LOOK_NOISE / INPUT_NOISE

    colour_noise = COLOUR_NOISE * jitter[:, 1]

    def among(logits: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
        return logits.masked_fill(~chosen, -1e4).logsumexp(-1)

    def levelled(loss: torch.Tensor) -> torch.Tensor:
        return MOST_LOSS * torch.log1p(loss / MOST_LOSS)

    for _ in range(STEPS[judge.name]):
        batch = torch.multinomial(odds, BATCH, replacement=True)
        own, at = truth[batch], int(torch.randint(len(jitter) // 2, ()))
        queries, places = (own != EMPTY).nonzero(as_tuple=True)
        some = inputs[batch[queries], places]
        outputs = torch.zeros(*own.shape, sizes[-1]).index_put(
            (queries, places), model(some + jitter[at : at + len(some)])
        )
        logits = outputs[..., 0] + (weight.abs() if colour_weight is None else colour_weight) * (
            colours[batch] + colour_noise[at : at + own.numel()].view(own.shape)
        )
        right, wrong, found = among(logits, own == RIGHT), among(logits, own == WRONG), (own == RIGHT).any(1)
        # Only the close look can tell siblings apart.
        rivals = among(logits, (own != RIGHT) & (own != EMPTY)) if relations else wrong
        siblings = (softplus(-logits) * (own == SIBLING)).sum(1) / (own == SIBLING).sum(1).clamp(min=1)
        absolute = (
            found * is_same[batch] * levelled(softplus(-right))
            + 0.5 * siblings
            + FALSE_WEIGHT * levelled(softplus(wrong))
        )
        loss = (found * levelled(softplus(rivals - right)) + ABSOLUTE_WEIGHT * absolute).mean()
        if relations:
            missed = outputs[..., 1:].logsumexp(-1) - among(outputs[..., 1:], allowed[batch])
            loss += RELATION_WEIGHT * (levelled(missed) * (own != EMPTY)).sum(1).mean()
        better = some[:384] + torch.rand(len(some[:384]), 1) * telling * 0.5
        backslide = (model(better) - model(better + torch.rand(better.shape) * telling * 0.5))[:, 0].add(0.2).relu()
        optimiser.zero_grad()
        (loss + backslide.mean()).backward()
        optimiser.step()
        schedule.step()

    weights = [layer.weight.detach().T.numpy().copy() for layer in linears]
    biases = [layer.bias.detach().numpy() for layer in linears]
    weights[0] /= spread[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    network = Network(list(map(Layer.rounded, weights, biases)))
    return Fitted(network, round(abs(weight.item()), 3) if colour_weight is None else colour_weight)


def fit_last_two(examples: Examples, aligned: Judge, close: Judge) -> tuple[Fitted, float, Fitted]:
    """The two judges, and between them the gate, in log odds."""
    first = fit(aligned, examples, colour_weight=None)
    log_odds = first.outputs(aligned, examples)[..., 0]
    wrong = np.sort(log_odds[examples.truth == WRONG])
    gate = float(wrong[-round(WRONG_PAST_GATE * len(log_odds))])
    return (
        first,
        gate,
        fit(close, examples.only(log_odds >= gate - BELOW_GATE), colour_weight=first.colour_weight, relations=True),
    )


def final_outputs(examples: Examples, aligned: Judge, close: Judge, fits: tuple[Fitted, float, Fitted]) -> np.ndarray:
    first, gate, last = fits
    before, outputs = first.outputs(aligned, examples)[..., 0], last.outputs(close, examples)
    outputs[before < gate] = 0
    outputs[..., 0] = np.where(before < gate, before, outputs[..., 0])
    return outputs


def sieved_examples(folder: Path, jobs: int) -> Examples:
    def make() -> Examples:
        bench = Bench(trials.load(folder, jobs), jobs)
        network = fit(presets.SIEVE, bench.examples()).network
        network.save(presets.SIEVE.name)
        return bench.examples(network)

    return cases.kept(folder / "examples.pickle", make)


def update_settings(settings: dict[str, object]) -> None:
    presets.SETTINGS_FILE.write_text(
        json.dumps(json.loads(presets.SETTINGS_FILE.read_bytes()) | settings, indent=2) + "\n"
    )


def run(folder: Path, jobs: int) -> dict[str, dict[str, float]]:
    examples = sieved_examples(folder, jobs)
    first, gate, last = fits = fit_last_two(examples, presets.ALIGNED, presets.CLOSE)
    first.network.save(presets.ALIGNED.name)
    last.network.save(presets.CLOSE.name)
    update_settings(
        {"colour weight": first.colour_weight, "gate": round(float(1 / (1 + np.exp(-gate / TEMPERATURE))), 4)}
    )
    best = final_outputs(examples, presets.ALIGNED, presets.CLOSE, fits)[..., 0].argmax(1)
    right = examples.truth[np.arange(len(best)), best] == RIGHT
    return {
        "top-1 on the trials": {kind: round(100 * float(right[examples.kinds == kind].mean()), 1) for kind in KINDS}
    }
