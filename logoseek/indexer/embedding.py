"""The `embedding` member: a pretrained vision model's view of the whole picture. It needs the `learned` extra.

It copes with photographs, and finds marks that show the same thing in another form. It knows nothing of poses.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer.ground import border_ground
from logoseek.indexer.matcher import DISTANCE, LOG_ODDS, SIMILARITY, Matcher, pair_kernel
from logoseek.indexer.member import Signature
from logoseek.indexer.part import Part, resize
from logoseek.indexer.picture import FLAT_TOLERANCE
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import Block, Kernel, f32

DEFAULT_MODEL = "google/siglip-base-patch16-224"
BATCH = {"cpu": 8, "cuda": 128}
LEAST_SIMILARITY = 0.01
NEAREST, UNRELATED = 0.02, 0.22
NEAR_WEIGHT, FAR_WEIGHT = 6.0, 3.0
WEIGHT_SAMPLES, SAMPLE_BYTES = 256, 1024
SETTINGS_FILE = "preprocessor_config.json"


@dataclass(frozen=True, kw_only=True)
class Embedding(Signature, Matcher):
    name: ClassVar[str] = "embedding"
    heavy: ClassVar[bool] = True

    whole: bool = True
    model: str = DEFAULT_MODEL
    """A name on the Hugging Face hub, or a folder. The weights must be safetensors; no code of the model's is run."""

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | os.PathLike) or not os.fspath(self.model):
            raise UsageError(f"embedding: model must be a name or a folder, not {self.model!r}")
        folder = Path(self.model).expanduser()
        object.__setattr__(self, "model", str(folder.resolve()) if folder.is_dir() else os.fspath(self.model))

    @cached_property
    def column(self) -> str:
        """A folder goes by its weights, so that new weights in an old folder never meet the old features."""
        model = _fingerprint(Path(self.model)) if Path(self.model).is_dir() else self.model
        return f"{self.column_prefix}whole={self.whole},{'first_part=True,' * self.first_part}model={model})"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float16)

    @property
    def width(self) -> int:
        return self._encoder().width

    def describe(self, part: Part) -> np.ndarray:
        return self.describe_many([part])[0]

    def describe_many(self, parts: Sequence[Part]) -> np.ndarray:
        encoder = self._encoder()
        table = np.empty((len(parts), encoder.width), self.dtype)
        for start in range(0, len(parts), encoder.batch):
            rows = slice(start, start + encoder.batch)
            table[rows] = encoder(np.stack([padded_square(part.rgb, encoder.side) for part in parts[rows]]))
        return table

    def vectors(self, features: np.ndarray) -> np.ndarray:
        """Scaled so that a squared distance is 1 - cosine."""
        return features.astype(np.float32) * np.float32(math.sqrt(0.5))

    @property
    def kernel(self) -> Kernel:
        return pair_kernel(compare)

    def _encoder(self) -> Encoder:
        with _loading:
            if self.column not in _encoders:
                _encoders[self.column] = Encoder(self.model)
            return _encoders[self.column]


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


class Encoder:
    """A model's vision tower, on the GPU if torch sees one."""

    def __init__(self, model: str) -> None:
        try:
            import torch
            import transformers
        except ImportError as error:
            raise UsageError(
                f"the embedding member needs the `learned` extra: pip install 'logoseek[learned]' ({error})"
            ) from None

        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._dtype = torch.bfloat16 if _has_fast_bfloat16(self._device) else torch.float32
        self._lock = threading.Lock()
        self.batch = BATCH[self._device]
        try:
            folder = _folder(model)
            settings = json.loads((folder / SETTINGS_FILE).read_text("utf-8"))
            with _quietly(transformers.logging):
                whole, report = transformers.AutoModel.from_pretrained(
                    folder, trust_remote_code=False, use_safetensors=True, output_loading_info=True
                )
            if report["missing_keys"]:
                raise ValueError(f"its weights lack {min(report['missing_keys'])}")
            self._tower = getattr(whole, "vision_model", whole).to(self._device, self._dtype).eval()
            self._mean, self._deviation = (
                255 * torch.tensor(settings[key], device=self._device) for key in ("image_mean", "image_std")
            )
            self.side = _side(settings)
            self.width = self(np.zeros((1, self.side, self.side, 3), np.uint8)).shape[1]
        except Exception as error:  # The hub, transformers and safetensors share no base class for their errors.
            cause = str(error).strip().partition("\n")[0]
            raise UsageError(f"cannot load the model {model!r}: {type(error).__name__}: {cause}") from error

    def __call__(self, squares: np.ndarray) -> np.ndarray:
        """(n, side, side, 3) uint8 to (n, width) float32 of unit length."""
        import torch

        with self._lock, torch.inference_mode():
            pixels = (torch.from_numpy(squares).to(self._device) - self._mean) / self._deviation
            pooled = self._tower(pixel_values=pixels.permute(0, 3, 1, 2).to(self._dtype)).pooler_output
            return torch.nn.functional.normalize(pooled.flatten(1).float()).cpu().numpy()


_encoders: dict[str, Encoder] = {}
_loading = threading.Lock()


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


def _folder(model: str) -> Path:
    """The model's files. One that has been downloaded is used as it is, with no call to the hub."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    if Path(model).is_dir():
        return Path(model)
    if Path(model).is_absolute() or model.startswith((".", "~")):
        raise FileNotFoundError("there is no such folder")
    cached = [try_to_load_from_cache(model, file) for file in (SETTINGS_FILE, "config.json", "model.safetensors")]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    return Path(str(snapshot_download(model, allow_patterns=["*config.json", "*.safetensors", "*.safetensors.*.json"])))


def _side(settings: dict[str, Any]) -> int:
    size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings["size"]
    return size if isinstance(size, int) else size.get("height") or size["shortest_edge"]


def _has_fast_bfloat16(device: str) -> bool:
    import torch
    from llvmlite.binding import get_host_cpu_features

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return get_host_cpu_features().get("avx512bf16", False)


def _fingerprint(folder: Path) -> str:
    """A digest of the settings and of samples from all through the weights, since reading them whole takes seconds."""
    digest = hashlib.sha256()
    try:
        for path in sorted([*folder.glob("*config.json"), *folder.glob("*.safetensors")]):
            size = path.stat().st_size
            with path.open("rb") as file:
                for offset in range(0, size, max(SAMPLE_BYTES, size // WEIGHT_SAMPLES)):
                    file.seek(offset)
                    digest.update(file.read(SAMPLE_BYTES))
    except OSError as error:
        raise UsageError(f"cannot load the model {str(folder)!r}: {error}") from None
    return digest.hexdigest()[:16]


@contextmanager
def _quietly(logging: Any) -> Iterator[None]:
    """Keep transformers' loading bar and reports off the terminal, and leave its settings as they were."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
