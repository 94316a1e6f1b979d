"""The figures that a mark may show, with their Vienna codes, and where SigLIP puts each one.

In figures.csv, a row without a code is a frame or a kind of mark, such as a shield or a monogram. The directions of
those are taken out of every figure's, so that they never make two marks alike.
"""

from __future__ import annotations

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from logoseek.indexer.network import FOLDER
from logoseek.indexer.siglip import Siglip, unit

FITTED = "figures"
PROMPTS = ("a logo with a {}", "a drawing of a {}", "an emblem showing a {}", "{} icon")

_ROWS = list(csv.DictReader(Path(__file__).with_name("figures.csv").read_text("utf-8").splitlines()))
CODES = {row["name"]: row["vienna"] for row in _ROWS if row["vienna"]}
NAMES = tuple(CODES)
FRAMES = tuple(row["name"] for row in _ROWS if not row["vienna"])


@dataclass(frozen=True)
class Fitted:
    frames: np.ndarray
    """(frames, width): an orthonormal basis of the frames' directions."""
    text_mean: np.ndarray
    figures: np.ndarray
    """(figures, width), each of unit length."""
    whole_mean: np.ndarray
    window_mean: np.ndarray
    """The mean embeddings of public marks, whole and in windows."""
    styles: np.ndarray
    """(styles, width): where those vary most. Each is as long as `without` needs to whiten it, and not remove it."""


@cache
def fitted() -> Fitted:
    with np.load(FOLDER / f"{FITTED}.npz") as arrays:
        return Fitted(**{name: arrays[name].astype(np.float32) for name in arrays})


def prompted(model: Siglip, things: list[str], prompts: tuple[str, ...] = PROMPTS) -> np.ndarray:
    sentences = model.sentences([prompt.format(thing) for thing in things for prompt in prompts])
    return unit(sentences.reshape(len(things), len(prompts), -1).mean(1))


def without(directions: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return vectors - vectors @ directions.T @ directions
