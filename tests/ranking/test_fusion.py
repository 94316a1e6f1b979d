"""The fusion rules against the papers' formulas, and the judges against their networks."""

from dataclasses import replace

import numpy as np
import pytest

from logoseek.indexer import ami, network, phase, wavelet
from logoseek.indexer.describe import describe_mark
from logoseek.indexer.matcher import DISTANCE, EVIDENCE, LOG_ODDS, MARK, QUERY, SIMILARITY
from logoseek.indexer.picture import Picture
from logoseek.indexer.tone import Tone
from logoseek.query import presets
from logoseek.query.ensemble import Ensemble, Stage
from logoseek.query.kernels import outline_evidence as names
from logoseek.query.kernels.fusion import LEAST_LOG_ODDS, TEMPERATURE
from logoseek.query.probe import describe_query
from logoseek.query.rank import Ranker, Scored, on_device
from logoseek.runtime.kernel import CPU
from logoseek.store.features import Table

WHOLE = wavelet.Wavelet(whole=True), ami.Ami(whole=True), phase.Phase(whole=True)
SIEVE, ALIGNED, _ = presets.DEFAULT.stages
LAST, SHAPE = (replace(preset.stages[-1], gate=0) for preset in (presets.DEFAULT, presets.SHAPE))
ADVISED = replace(SHAPE, judge=replace(SHAPE.judge, advisers=(Tone(),)))


class Compared:
    """Two marks against a few, with every member of a stage run on the CPU, ready for `device` to fuse."""

    def __init__(self, device, stage, paths):
        self.device, ensemble, pictures = device, Ensemble("", [stage]), [Picture.read(path) for path in paths]
        marks = Table.of(ensemble.columns, [describe_mark(picture, ensemble.members) for picture in pictures])
        queries = [describe_query(picture, ensemble) for picture in pictures[:2]]
        cpu, self.ranker = (Ranker(queries, on_device(marks, each), ensemble, each, marks) for each in (CPU, device))
        scored = cpu.pair(np.array([[*range(len(paths)), -1]] * 2))
        cpu.compare(scored, cpu.plan.stages[0].comparing)
        self.scored, self.filled = scored, scored.pairs[:, MARK] >= 0

    def __getitem__(self, member):
        """The member's outputs in every row, to be read or changed."""
        return self.scored.values[:, self.ranker.plan.outputs_at[member] :][:, : member.outputs]

    def of(self, member):
        return self[member][self.filled].astype(float)

    def fused(self):
        [stage] = self.ranker.plan.stages
        self.ranker.fuse(scored := Scored(*map(self.device.upload, self.scored)), stage)
        return self.device.download(scored.values)[0][self.filled, stage.score_at]


@pytest.mark.parametrize("weights", [(1, 1, 1), (2, 0.5, 0.1)])
def test_product_and_sum_are_cyganeks_38_and_39(gpu, small_paths, weights):
    for rule in ("product", "sum"):
        compared = Compared(gpu, Stage(dict(zip(WHOLE, weights, strict=True)), rule), small_paths[:5])
        scores = np.column_stack([compared.of(member)[:, SIMILARITY] for member in WHOLE])
        expected = np.prod(scores**weights, 1) if rule == "product" else np.average(scores, 1, weights)
        np.testing.assert_allclose(compared.fused(), expected, rtol=1e-4)


def test_adaptive_weighting_is_neumanns_1(gpu, small_paths):
    [stage] = presets.NEUMANN.stages
    compared = Compared(gpu, stage, small_paths[:6])
    w, s = (compared.of(member)[:, DISTANCE].reshape(2, -1) for member in stage.members)
    e, dw, ds = 321.0, w.mean(1, keepdims=True), s.mean(1, keepdims=True)
    printed = (e * ds / dw) * (w / e) + s
    np.testing.assert_allclose(compared.fused(), 1 / (1 + printed.ravel()), rtol=1e-4)


@pytest.mark.parametrize(
    "stage", [SIEVE, ALIGNED, LAST, SHAPE, ADVISED], ids=["sieve", "aligned", "default", "shape", "advised"]
)
def test_a_judge_adds_its_networks_log_odds_to_its_members(gpu, small_paths, stage):
    compared, judge, rng = Compared(gpu, stage, small_paths[:4]), stage.judge, np.random.default_rng(0)
    for member in stage.members:
        compared[member][:, LOG_ODDS] = rng.normal(0, 2, len(compared.filled))
    distances = [np.sqrt(compared.of(member)[:, DISTANCE].clip(0)) for member in judge.members]
    evidence = [compared.of(member)[:, EVIDENCE : EVIDENCE + member.evidence] for member in judge.members]

    log_odds = network.load(judge.name)(np.column_stack(distances + evidence))[:, 0].astype(float)
    log_odds += sum(compared.of(member)[:, LOG_ODDS] for member in judge.members)
    log_odds += sum(weight * np.log(compared.of(member)[:, SIMILARITY]) for member, weight in stage.weights.items())
    if judge.advisers:
        assert log_odds.min() < LEAST_LOG_ODDS < log_odds.max()
        log_odds = 2 * np.logaddexp(log_odds / 2, LEAST_LOG_ODDS / 2)
        log_odds += sum(compared.of(member)[:, LOG_ODDS] for member in judge.advisers)
    np.testing.assert_allclose(compared.fused(), 1 / (1 + np.exp(-log_odds / TEMPERATURE)), rtol=2e-2)


@pytest.mark.parametrize("stage", [SIEVE, ALIGNED], ids=["sieve", "aligned"])
def test_a_judge_scores_a_better_fit_higher(gpu, small_paths, stage):
    """The fit of unrelated marks' outlines is moved, step by step, towards a perfect one."""
    compared = Compared(gpu, stage, small_paths[:12])
    pairs = compared.scored.pairs[compared.filled]
    unrelated, scores = pairs[:, QUERY] != pairs[:, MARK], [compared.fused()]
    assert scores[0][~unrelated].max() > 0.9 > 0.5 > scores[0][unrelated].max()

    outputs = compared[next(member for member in stage.members if member.name == "outline")]
    outputs[~compared.filled] = 0
    fits = [names.FIT_FINE, names.FIT_MEDIUM, names.FIT_COARSE, names.BEND_FINE, names.BEND_COARSE]
    fits = np.add.outer([EVIDENCE, EVIDENCE + names.PER_DIRECTION], [*fits, *range(names.QUARTERS, names.ASPECT)])
    for _ in range(4):
        outputs[:, fits] += 0.25 * (1 - outputs[:, fits])
        outputs[:, DISTANCE] *= 0.75
        scores.append(compared.fused())
    assert (np.diff(scores, axis=0)[:, unrelated] > 0).mean() > 0.9
