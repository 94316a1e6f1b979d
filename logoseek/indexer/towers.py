"""Pretrained vision models in PyTorch: any model that has a pooled output, and SigLIP's layers on a GPU."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from logoseek.indexer.models import SETTINGS_FILE, require
from logoseek.runtime import devices

BATCH = {"cpu": 8, "cuda": 128}


def has_gpu() -> bool:
    """Importing PyTorch takes seconds, so the driver is looked for first."""
    if devices.why_no_driver():
        return False
    require("torch")
    import torch

    return bool(torch.cuda.is_available())


class Tower:
    """A model's vision tower, on the GPU if torch sees one."""

    def __init__(self, folder: Path) -> None:
        require("torch", "transformers")
        import torch
        import transformers

        self._device = "cuda" if has_gpu() else "cpu"
        self._dtype = torch.bfloat16 if _has_fast_bfloat16(self._device) else torch.float32
        self._lock = threading.Lock()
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
        self.width = self.embeddings([np.zeros((self.side, self.side, 3), np.uint8)]).shape[1]

    def embeddings(self, squares: Sequence[np.ndarray]) -> np.ndarray:
        """From (side, side, 3) uint8 pictures to (n, width) float32 of unit length."""
        import torch

        def pooled(batch: Any) -> Any:
            pixels = ((batch - self._mean) / self._deviation).permute(0, 3, 1, 2).to(self._dtype)
            return torch.nn.functional.normalize(self._tower(pixel_values=pixels).pooler_output.flatten(1).float())

        return self._in_batches(pooled, squares)

    def layers(self, tokens: Sequence[np.ndarray]) -> np.ndarray:
        """Only the encoder's layers and the norm after them, for (patches, width) float32 tokens of each picture."""

        def encoded(batch: Any) -> Any:
            return self._tower.post_layernorm(self._tower.encoder(batch.to(self._dtype)).last_hidden_state).float()

        return self._in_batches(encoded, tokens)

    def _in_batches(self, work: Any, rows: Sequence[np.ndarray]) -> np.ndarray:
        import torch

        size = BATCH[self._device]
        batches = (torch.from_numpy(np.stack(rows[start : start + size])) for start in range(0, len(rows), size))
        with self._lock, torch.inference_mode():
            return np.concatenate([work(batch.to(self._device)).cpu().numpy() for batch in batches])


def _side(settings: dict[str, Any]) -> int:
    size = (settings.get("do_center_crop") and settings.get("crop_size")) or settings["size"]
    return size if isinstance(size, int) else size.get("height") or size["shortest_edge"]


def _has_fast_bfloat16(device: str) -> bool:
    import torch
    from llvmlite.binding import get_host_cpu_features

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return get_host_cpu_features().get("avx512bf16", False)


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
