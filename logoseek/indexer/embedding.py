"""The `embedding` member: a pretrained vision model's view of the whole picture. It needs the `learned` extra.

It copes with photographs, and finds marks that show the same thing in another form. It knows nothing of poses.
"""

from __future__ import annotations

import math
import os
import threading
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer import network, vocabulary
from logoseek.indexer.ground import border_ground
from logoseek.indexer.matcher import DISTANCE, LOG_ODDS, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.member import Signature
from logoseek.indexer.models import DEFAULT_MODEL, fingerprint, folder_of, loading, require
from logoseek.indexer.part import Part, resize
from logoseek.indexer.picture import FLAT_TOLERANCE
from logoseek.indexer.siglip import Siglip, is_siglip, unit
from logoseek.indexer.towers import Tower
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import Block, Kernel, f32
from logoseek.runtime.threads import one_blas_thread

AT_ONCE = 128
LEAST_SIMILARITY = 0.01
NEAREST, UNRELATED = 0.1, 0.8
NEAR_WEIGHT, FAR_WEIGHT = 6.0, 1.0


@dataclass(frozen=True, kw_only=True)
class Pretrained(Signature):
    """A member that describes by a pretrained model."""

    heavy: ClassVar[bool] = True

    whole: bool = True
    model: str = DEFAULT_MODEL
    """A name on the Hugging Face hub, or a folder. The weights must be safetensors; no code of the model's is run."""

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | os.PathLike) or not os.fspath(self.model):
            raise UsageError(f"{self.name}: model must be a name or a folder, not {self.model!r}")
        folder = Path(self.model).expanduser()
        object.__setattr__(self, "model", str(folder.resolve()) if folder.is_dir() else os.fspath(self.model))

    @cached_property
    def column_prefix(self) -> str:
        return f"{super().column_prefix}{network.digest(vocabulary.FITTED)},"

    @cached_property
    def column(self) -> str:
        return f"{self.column_prefix}whole={self.whole},{'first_part=True,' * self.first_part}model={self._weights})"

    @cached_property
    def _weights(self) -> str:
        """A folder goes by its weights, so that new weights in an old folder never meet the old features."""
        if not (folder := Path(self.model)).is_dir():
            return self.model
        with loading(self.model):
            return fingerprint([*folder.glob("*config.json"), *folder.glob("*.safetensors")])

    def describe(self, part: Part) -> np.ndarray:
        return self.describe_many([part])[0]

    def describe_many(self, parts: Sequence[Part]) -> np.ndarray:
        table, side = np.empty((len(parts), self.width), self.dtype), self.encoder().side
        for start in range(0, len(parts), AT_ONCE):
            rows = slice(start, start + AT_ONCE)
            with one_blas_thread:
                table[rows] = self.describe_squares([padded_square(part.rgb, side) for part in parts[rows]])
        return table

    @abstractmethod
    def describe_squares(self, squares: Sequence[np.ndarray]) -> np.ndarray: ...

    def encoder(self) -> Siglip | Tower:
        with _loading, loading(self.model):
            require("threadpoolctl")
            if self._weights not in _encoders:
                folder = folder_of(self.model)
                _encoders[self._weights] = Siglip(self.model) if is_siglip(folder) else Tower(folder)
            return _encoders[self._weights]


_encoders: dict[str, Siglip | Tower] = {}
_loading = threading.Lock()


def _after_fork() -> None:
    """A model's threads do not survive a fork. The parent's models are kept aside, since freeing them would wait."""
    global _encoders, _loading
    _inherited.append(_encoders)
    _encoders, _loading = {}, threading.Lock()


_inherited: list[object] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@dataclass(frozen=True, kw_only=True)
class Embedding(Pretrained, Matcher):
    name: ClassVar[str] = "embedding"
    version: ClassVar[int] = 2

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float16)

    @property
    def width(self) -> int:
        return self.encoder().width

    def describe_squares(self, squares: Sequence[np.ndarray]) -> np.ndarray:
        if isinstance(encoder := self.encoder(), Tower):
            return encoder.embeddings(squares)
        return whitened(np.array([windows[0] for windows in encoder.windows(squares)]))

    def vectors(self, features: np.ndarray) -> np.ndarray:
        """Scaled so that a squared distance is 1 - cosine."""
        return features.astype(np.float32) * np.float32(math.sqrt(0.5))

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare)


@shared
def compare(block: Block, query: Any, mark: Any, transform: Any, aligned: bool, options: Any, out: Any) -> None:
    """A near embedding speaks for a match. A far one says little: an emblem is far from its own lockup."""
    distance = f32(0)
    for n in range(len(mark)):
        distance += f32(0.5) * (_from_half(query[n]) - _from_half(mark[n])) ** 2
    nearness = math.log((UNRELATED + NEAREST) / (min(distance, UNRELATED) + NEAREST))
    out[DISTANCE], out[SIMILARITY] = distance, max(1 - distance, LEAST_SIMILARITY)
    out[LOG_ODDS] = NEAR_WEIGHT * nearness + FAR_WEIGHT * (UNRELATED - distance)


@shared
def _from_half(bits: int) -> float:
    """A finite float16, from its bits."""
    exponent, fraction = int(bits) >> 10 & 31, int(bits) & 1023
    size = f32(fraction + 1024 * min(exponent, 1)) * f32(1 << max(exponent, 1)) * f32(2.0**-25)
    return -size if bits >= 1 << 15 else size


def whitened(embeddings: np.ndarray) -> np.ndarray:
    """SigLIP's own vectors say mostly "a logo" and its style, which this takes away."""
    fitted = vocabulary.fitted()
    return unit(vocabulary.without(fitted.styles, embeddings - fitted.whole_mean))


def padded_square(rgb: np.ndarray, side: int) -> np.ndarray:
    """The picture, unstretched, in the middle of a square of its own ground."""
    scale = side / max(rgb.shape[:2])
    height, width = (max(1, round(length * scale)) for length in rgb.shape[:2])
    square = np.full((side, side, 3), border_ground(rgb, FLAT_TOLERANCE)[0], np.uint8)
    x, y = (side - width) // 2, (side - height) // 2
    fitted = (
        cv2.resize(rgb, (width, height), interpolation=cv2.INTER_CUBIC) if scale > 1 else resize(rgb, width, height)
    )
    square[y : y + height, x : x + width] = fitted
    return square
