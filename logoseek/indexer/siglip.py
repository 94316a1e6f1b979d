"""SigLIP (Zhai et al., 2023), made quick for marks: one pass embeds the picture and each window on it.

Neighbouring patches of bare ground become one token, which spares two fifths of the work. The model's own attention
pooling is then run over each window's tokens alone, which costs next to nothing.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from logoseek.indexer.int8 import EPSILON, Int8Layers
from logoseek.indexer.models import TOKENIZER_FILE, WEIGHTS_FILE, fingerprint, folder_of, loading, require
from logoseek.indexer.towers import Tower, has_gpu
from logoseek.runtime.threads import spread

WEIGHTS = "750033e4379ac0b9"
"""The fingerprint of the one set of weights that the shapes below, and all that is fitted on them, belong to."""
SIDE, PATCH, GRID, WIDTH, LAYERS, HEADS = 224, 16, 14, 768, 12, 12
TEXT_TOKENS, PADDING = 64, 1
FLAT_RANGE, SHADE = 8, 32
"""A patch is bare if no channel spans more than the first. Bare ones merge if they agree to within the second."""
REMEMBERED = 256
"""Pictures whose embeddings are kept, since two members describe each batch."""

_ROWS, _COLUMNS = np.divmod(np.arange(GRID * GRID), GRID)
_BLOCKS = _ROWS // 2 * GRID + _COLUMNS // 2
_SQUARES = [
    (left, top, left + side, top + side)
    for side, step in ((GRID, 1), (6, 4), (4, 2))
    for top in range(0, GRID - side + 1, step)
    for left in range(0, GRID - side + 1, step)
]
WINDOW_BOXES = np.array(_SQUARES) / GRID
"""Left, top, right and bottom, as shares: the whole picture first, and then overlapping squares of two sizes."""
WINDOWS = np.array(
    [(left <= _COLUMNS) & (right > _COLUMNS) & (top <= _ROWS) & (low > _ROWS) for left, top, right, low in _SQUARES],
    np.float32,
)
"""(windows, patches)."""


def is_siglip(folder: Path) -> bool:
    return (folder / WEIGHTS_FILE).exists() and fingerprint([folder / WEIGHTS_FILE]) == WEIGHTS


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


class Siglip:
    side, width = SIDE, WIDTH

    def __init__(self, model: str) -> None:
        require("safetensors", "onnx", "onnxruntime", "tokenizers")
        from safetensors import safe_open

        self._model, self._folder = model, folder_of(model)
        self._weights = safe_open(self._folder / WEIGHTS_FILE, "np").get_tensor
        self._recent: dict[bytes, np.ndarray] = {}
        self._lock = threading.Lock()

    def windows(self, squares: Sequence[np.ndarray]) -> list[np.ndarray]:
        """From (SIDE, SIDE, 3) uint8 pictures to each one's (windows, WIDTH) embeddings of unit length."""
        keys = [xxh3_128_digest(square.tobytes()) for square in squares]
        with self._lock:
            vision, known = self._vision, {key: self._recent[key] for key in keys if key in self._recent}
        fresh = {key: square for key, square in zip(keys, squares, strict=True) if key not in known}
        known |= zip(fresh, vision.windows(list(fresh.values())) if fresh else (), strict=True)
        with self._lock:
            self._recent = dict(list((self._recent | known).items())[-REMEMBERED:])
        return [known[key] for key in keys]

    def sentences(self, texts: Sequence[str]) -> np.ndarray:
        """(n, WIDTH) of unit length. Only a text's first 63 tokens are read."""
        with self._lock:
            reader = self._text
        return unit(np.array(_each(reader, texts)))

    @cached_property
    def _vision(self) -> Vision:
        with loading(self._model):
            return Vision(
                lambda name: self._weights(f"vision_model.{name}"), Tower(self._folder) if has_gpu() else None
            )

    @cached_property
    def _text(self) -> _Text:
        with loading(self._model):
            tokenizer = folder_of(self._model, TOKENIZER_FILE) / TOKENIZER_FILE
            return _Text(lambda name: self._weights(f"text_model.{name}"), tokenizer)


class Vision:
    """The layers run in a `tower` if there is one, and otherwise in 8 bits on the CPU."""

    def __init__(self, weights: Any, tower: Tower | None) -> None:
        self._layers = tower or Int8Layers(weights, LAYERS, HEADS, "post_layernorm")
        self._projection = weights("embeddings.patch_embedding.weight").transpose(2, 3, 1, 0).reshape(-1, WIDTH)
        self._positions = weights("embeddings.patch_embedding.bias") + weights("embeddings.position_embedding.weight")
        matrices, biases = (np.split(weights(f"head.attention.in_proj_{kind}"), 3) for kind in ("weight", "bias"))
        probe = (matrices[0] @ weights("head.probe").ravel() + biases[0]).reshape(HEADS, -1)
        self._keys = np.einsum("hd,hdw->wh", probe, matrices[1].reshape(HEADS, -1, WIDTH)) / math.sqrt(probe.shape[1])
        self._values = matrices[2].reshape(HEADS, -1, WIDTH).transpose(0, 2, 1), biases[2]
        self._out, self._norm, self._up, self._down = (
            (weights(f"head.{name}.weight").T, weights(f"head.{name}.bias"))
            for name in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2")
        )

    def windows(self, squares: Sequence[np.ndarray]) -> list[np.ndarray]:
        layers = self._layers
        if isinstance(layers, Tower):  # Repeating a token is the same as counting it twice, and makes batches even.
            return _each(self._pooled, list(layers.layers([own[of] for own, of in _each(self._tokens, squares)])))

        def alone(square: np.ndarray) -> np.ndarray:
            tokens, of_patch = self._tokens(square)
            return self._pooled(layers(tokens, np.bincount(of_patch))[of_patch])

        return _each(alone, squares)

    def _tokens(self, square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tokens, and which of them stands for each patch."""
        patches = square.reshape(GRID, PATCH, GRID, PATCH, 3).swapaxes(1, 2).reshape(GRID * GRID, -1, 3)
        bare, shades = np.ptp(patches, axis=1).max(1) <= FLAT_RANGE, (patches[:, 0] // SHADE) @ np.array([1, 8, 64])
        groups = np.where(bare, len(patches) + _BLOCKS * 512 + shades, np.arange(len(patches)))
        _, of_patch, counts = np.unique(groups, return_inverse=True, return_counts=True)
        shares = ((np.arange(len(counts))[:, None] == of_patch) / counts[:, None]).astype(np.float32)
        pixels = patches.reshape(len(patches), -1) / np.float32(127.5) - 1
        return shares @ pixels @ self._projection + shares @ self._positions, of_patch

    def _pooled(self, tokens: np.ndarray) -> np.ndarray:
        """The model's head, with its probe attending to one window at a time."""
        logits = (tokens @ self._keys).T.astype(float)
        attention = np.exp(logits - logits.max(1, keepdims=True))[:, None] * WINDOWS
        attention = (attention / attention.sum(2, keepdims=True)).astype(np.float32)
        x = (attention @ tokens @ self._values[0]).swapaxes(0, 1).reshape(len(WINDOWS), WIDTH) + self._values[1]
        x = x @ self._out[0] + self._out[1]
        normed = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + EPSILON)
        wide = (normed * self._norm[0] + self._norm[1]) @ self._up[0] + self._up[1]
        wide *= 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * (wide + 0.044715 * wide * wide * wide))
        return unit(x + wide @ self._down[0] + self._down[1])


class _Text:
    def __init__(self, weights: Any, tokenizer: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.enable_truncation(TEXT_TOKENS)
        self._tokenizer.enable_padding(length=TEXT_TOKENS, pad_id=PADDING)
        self._layers = Int8Layers(weights, LAYERS, HEADS, "final_layer_norm")
        self._words, self._positions = (
            weights(f"embeddings.{kind}_embedding.weight") for kind in ("token", "position")
        )
        self._head = weights("head.weight"), weights("head.bias")

    def __call__(self, text: str) -> np.ndarray:
        tokens = self._words[self._tokenizer.encode(text.encode(errors="replace").decode()).ids] + self._positions
        return self._head[0] @ self._layers(tokens, np.ones(TEXT_TOKENS))[-1] + self._head[1]


def _each(work: Any, items: Sequence[Any]) -> list[Any]:
    """`work` on each item, with the items dealt to the cores."""
    shares = spread(lambda share, count: [work(item) for item in items[share::count]], len(items))
    return [shares[n % len(shares)][n // len(shares)] for n in range(len(items))]
