"""The named ensembles."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from logoseek.errors import UsageError
from logoseek.indexer import ami, colour, network, phase, wavelet
from logoseek.indexer.embedding import Embedding
from logoseek.indexer.figures import Figures
from logoseek.indexer.layout import Layout
from logoseek.indexer.lettering import Lettering
from logoseek.indexer.member import Member
from logoseek.indexer.models import DEFAULT_MODEL
from logoseek.indexer.pixels import Pixels
from logoseek.query import hausdorff, negative
from logoseek.query.detail import Detail
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.ensemble_file import read_ensemble
from logoseek.query.judge import Judge
from logoseek.query.kernels.fusion import TEMPERATURE
from logoseek.query.keypoints import Keypoints
from logoseek.query.members import MEMBERS
from logoseek.query.outline import Outline

SETTINGS_FILE = network.FOLDER / "settings.json"
FITTED = json.loads(SETTINGS_FILE.read_bytes())
"""The weight of colour, the gate, and each preset's two thresholds. training/ fits them with the judges."""

LAYOUT, QUICK_OUTLINE, OUTLINE = Layout(), Outline(effort="quick"), Outline()
PIXELS, KEYPOINTS, DETAIL = Pixels(), Keypoints(), Detail()
PAPERS = (wavelet.QUICK, ami.QUICK, phase.QUICK, negative.QUICK, hausdorff.QUICK)
SHORTLISTS = (Shortlist({LAYOUT: 1}, size=100, least=10), Shortlist({KEYPOINTS: 1}, size=5))
SIEVE = Judge("sieve", (PIXELS, LAYOUT, QUICK_OUTLINE))
ALIGNED = Judge("aligned", (PIXELS, LAYOUT, OUTLINE, KEYPOINTS, *PAPERS[:-1]))
CLOSE = Judge("close", (*ALIGNED.members, hausdorff.QUICK, DETAIL))
STRONG_COLOUR = 3


def _judged(name: str, colour_weight: float) -> Ensemble:
    weights: dict[Member, float] = {colour.QUICK: colour_weight} if colour_weight else {}
    stages = [
        Stage(judge=SIEVE, keep=12),
        Stage(weights, judge=ALIGNED),
        Stage(weights, judge=CLOSE, gate=FITTED["gate"]),
    ]
    return Ensemble(name, stages, SHORTLISTS, *FITTED[name])


DEFAULT, SHAPE, COLOUR = (
    _judged("default", FITTED["colour weight"]),
    _judged("shape", 0),
    _judged("colour", STRONG_COLOUR),
)

_colour, _phase, _ami = colour.Colour(whole=True), phase.Phase(whole=True), ami.Ami(whole=True)
_wavelet = wavelet.Wavelet(whole=True)

CYGANEK = Ensemble(
    "cyganek",
    [Stage({_colour: 1}, keep=400), Stage({_phase: 1, hausdorff.Hausdorff(whole=True): 1, _ami: 1})],
    [Shortlist({_phase: 1, _ami: 0.2, _colour: 0.05}, size=500)],
    *FITTED["cyganek"],
)
NEUMANN = Ensemble(
    "neumann",
    [Stage({_wavelet: 1, negative.Negative(whole=True): 1}, fusion="adaptive")],
    [Shortlist({_wavelet: 1}, size=1000)],
    *FITTED["neumann"],
)

PRESETS = {ensemble.name: ensemble for ensemble in (DEFAULT, SHAPE, COLOUR, CYGANEK, NEUMANN)}

MODEL_VARIABLE = "LOGOSEEK_MODEL"
DEEP_SHORTLIST = 30
DEEP_MARGINS = (1.9, 3.5)
"""The log odds by which `similar` and `match` begin later, since the embedding adds about that to a wrong mark."""


def _model(model: str | os.PathLike | None) -> str:
    return os.fspath(model or os.environ.get(MODEL_VARIABLE) or DEFAULT_MODEL)


def deep(model: str | os.PathLike | None = None) -> Ensemble:
    """The default preset with a pretrained embedding: `model`, or else $LOGOSEEK_MODEL, or else SigLIP."""
    return _deep(Embedding(model=_model(model)))


@cache
def _deep(embedding: Embedding) -> Ensemble:
    stages = [replace(s, judge=s.judge and replace(s.judge, advisers=(embedding,))) for s in DEFAULT.stages]
    shortlists = [SHORTLISTS[0], Shortlist({embedding: 1}, size=DEEP_SHORTLIST), SHORTLISTS[1]]
    similar_at, match_at = map(_raised, FITTED["default"], DEEP_MARGINS)
    return Ensemble("deep", stages, shortlists, similar_at, match_at)


def clearance(model: str | os.PathLike | None = None) -> Ensemble:
    """The default preset's look, with the lettering and the figures. `model` may be a folder with a copy of SigLIP."""
    return _clearance(Embedding(model=_model(model)))


@cache
def _clearance(embedding: Embedding) -> Ensemble:
    return replace(DEFAULT, name="clearance", carried=(Lettering(), embedding, Figures(model=embedding.model)))


def carrying(columns: Sequence[str]) -> Ensemble:
    """The default preset, with those of the clearance preset's members whose columns are among these."""
    return _carrying(tuple(member for member in clearance().carried if member.column in columns))


@cache
def _carrying(members: tuple[Member, ...]) -> Ensemble:
    return replace(DEFAULT, carried=members)


LEARNED = {"deep": deep, "clearance": clearance}
"""The presets that need the `learned` extra."""


def _raised(score: float, log_odds: float) -> float:
    return 1 / (1 + (1 / score - 1) * math.exp(-log_odds / float(TEMPERATURE)))


def resolve(preset: str | os.PathLike | Ensemble) -> Ensemble:
    """The ensemble with this name, or in this TOML file."""
    if isinstance(preset, Ensemble):
        return preset
    if preset in LEARNED:
        return LEARNED[str(preset)]()
    if preset in PRESETS:
        return PRESETS[str(preset)]
    if Path(preset).suffix.lower() == ".toml":
        return read_ensemble(Path(preset))
    names = ", ".join([*PRESETS, *LEARNED])
    raise UsageError(f"there is no preset {str(preset)!r}; there are {names}, or give a .toml file")


def single(name: str) -> Ensemble:
    """One member alone, with its default options, against every mark. The papers' members see whole pictures."""
    if name not in MEMBERS:
        raise UsageError(f"there is no member {name!r}; there are {', '.join(MEMBERS)}")
    own: dict[str, dict[Member, float]] = {member.name: {member: 1} for member in (LAYOUT, KEYPOINTS, PIXELS)}
    own |= {OUTLINE.name: {LAYOUT: 1e-9, OUTLINE: 1}, DETAIL.name: {LAYOUT: 1e-9, OUTLINE: 1e-9, DETAIL: 1}}
    if name in own:
        return Ensemble(name, [Stage(own[name])])
    return Ensemble(name, [Stage({MEMBERS[name](whole=True): 1})])
