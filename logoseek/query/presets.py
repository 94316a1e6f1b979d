"""The named ensembles."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from logoseek.errors import UsageError
from logoseek.indexer import ami, colour, phase, wavelet
from logoseek.indexer.embedding import DEFAULT_MODEL, Embedding
from logoseek.indexer.layout import Layout
from logoseek.indexer.member import Member
from logoseek.indexer.tone import Tone
from logoseek.query import hausdorff, negative
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.ensemble_file import read_ensemble
from logoseek.query.judge import Judge
from logoseek.query.members import MEMBERS
from logoseek.query.outline import Outline

LAYOUT, QUICK_OUTLINE, OUTLINE = Layout(), Outline(effort="quick"), Outline()
SHAPE_SIGNATURES = {LAYOUT: 1.0, wavelet.QUICK: 0.01, phase.QUICK: 0.01, ami.QUICK: 0.002}
SHAPE_MEMBERS = (LAYOUT, OUTLINE, wavelet.QUICK, ami.QUICK, phase.QUICK, hausdorff.QUICK, negative.QUICK)

_shortlist = Shortlist(SHAPE_SIGNATURES | {colour.QUICK: 0.01}, size=100)
_sieve = Stage(judge=Judge("sieve", (LAYOUT, QUICK_OUTLINE)), keep=24)
_judge = Judge("default", (*SHAPE_MEMBERS, colour.QUICK, Tone()))
_trim: dict[Member, float] = {LAYOUT: 2, OUTLINE: 3.5, phase.QUICK: 0.7, wavelet.QUICK: 0.4}
"""The judges learnt from invented marks. On real ones these members deserve more say than they were given."""

DEFAULT = Ensemble(
    "default",
    [_sieve, Stage(_trim | {colour.QUICK: 0.1}, judge=_judge)],
    [_shortlist],
    similar_at=0.105,
    match_at=0.48,
)
SHAPE = Ensemble(
    "shape",
    [_sieve, Stage(_trim, judge=Judge("shape", SHAPE_MEMBERS))],
    [Shortlist(SHAPE_SIGNATURES, size=100)],
    similar_at=0.11,
    match_at=0.53,
)
COLOUR = Ensemble(
    "colour",
    [_sieve, Stage(_trim | {colour.QUICK: 3}, judge=_judge)],
    [_shortlist],
    similar_at=0.072,
    match_at=0.32,
)

_colour, _phase, _ami = colour.Colour(whole=True), phase.Phase(whole=True), ami.Ami(whole=True)
_wavelet = wavelet.Wavelet(whole=True)

CYGANEK = Ensemble(
    "cyganek",
    [Stage({_colour: 1}, keep=400), Stage({_phase: 1, hausdorff.Hausdorff(whole=True): 1, _ami: 1})],
    [Shortlist({_phase: 1, _ami: 0.2, _colour: 0.05}, size=500)],
    similar_at=0.0005,
    match_at=0.0014,
)
NEUMANN = Ensemble(
    "neumann",
    [Stage({_wavelet: 1, negative.Negative(whole=True): 1}, fusion="adaptive")],
    [Shortlist({_wavelet: 1}, size=1000)],
    similar_at=0.952,
    match_at=0.982,
)

PRESETS = {ensemble.name: ensemble for ensemble in (DEFAULT, SHAPE, COLOUR, CYGANEK, NEUMANN)}

MODEL_VARIABLE = "LOGOSEEK_MODEL"
DEEP_SHORTLIST = 30


def deep(model: str | os.PathLike | None = None) -> Ensemble:
    """The default preset with a pretrained embedding: `model`, or else $LOGOSEEK_MODEL, or else SigLIP."""
    return _deep(Embedding(model=os.fspath(model or os.environ.get(MODEL_VARIABLE) or DEFAULT_MODEL)))


@cache
def _deep(embedding: Embedding) -> Ensemble:
    stages = [replace(s, judge=s.judge and replace(s.judge, advisers=(embedding,))) for s in DEFAULT.stages]
    shortlists = [*DEFAULT.shortlists, Shortlist({embedding: 1}, size=DEEP_SHORTLIST)]
    return Ensemble("deep", stages, shortlists, similar_at=0.18, match_at=0.7)


def resolve(preset: str | os.PathLike | Ensemble) -> Ensemble:
    """The ensemble with this name, or in this TOML file."""
    if isinstance(preset, Ensemble):
        return preset
    if preset == "deep":
        return deep()
    if preset in PRESETS:
        return PRESETS[str(preset)]
    if Path(preset).suffix.lower() == ".toml":
        return read_ensemble(Path(preset))
    raise UsageError(f"there is no preset {str(preset)!r}; there are {', '.join(PRESETS)}, deep, or give a .toml file")


def single(name: str) -> Ensemble:
    """One member alone, with its default options, against every mark. The papers' members see whole pictures."""
    if name not in MEMBERS:
        raise UsageError(f"there is no member {name!r}; there are {', '.join(MEMBERS)}")
    if name == LAYOUT.name:
        return Ensemble(name, [Stage({LAYOUT: 1})])
    if name == OUTLINE.name:
        return Ensemble(name, [Stage({LAYOUT: 1e-9, OUTLINE: 1})])
    return Ensemble(name, [Stage({MEMBERS[name](whole=True): 1})])
