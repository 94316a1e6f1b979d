"""Places the vocabulary of figures in SigLIP's space, and takes the mean and the spread of public marks there."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from logoseek.indexer import vocabulary
from logoseek.indexer.embedding import padded_square
from logoseek.indexer.models import DEFAULT_MODEL
from logoseek.indexer.network import FOLDER
from logoseek.indexer.picture import Picture
from logoseek.indexer.siglip import SIDE, Siglip, unit
from training import trials

PICTURES = 1200
WHITENED = 32
"""So many of the directions in which marks vary most are shortened to the spread of the next."""


def run(folder: Path, jobs: int) -> dict[str, int | str]:
    model, every = Siglip(DEFAULT_MODEL), trials.load(folder, jobs)
    sample = (every[n] for n in np.random.default_rng(0).choice(len(every), PICTURES, replace=False))
    windows = np.array(model.windows([padded_square(Picture.from_bytes(trial.png).rgb, SIDE) for trial in sample]))
    frames = np.linalg.qr(vocabulary.prompted(model, list(vocabulary.FRAMES)).T)[0].T
    figures = vocabulary.without(frames, vocabulary.prompted(model, list(vocabulary.NAMES)))
    whole_mean = windows[:, 0].mean(0)
    _, spreads, directions = np.linalg.svd(unit(windows[:, 0] - whole_mean), full_matrices=False)
    np.savez_compressed(
        FOLDER / f"{vocabulary.FITTED}.npz",
        frames=frames,
        text_mean=figures.mean(0),
        figures=unit(figures - figures.mean(0)).astype(np.float16),
        whole_mean=whole_mean,
        styles=directions[:WHITENED] * np.sqrt(1 - spreads[WHITENED] / spreads[:WHITENED, None]),
        window_mean=windows.mean((0, 1)),
    )
    return {"model": DEFAULT_MODEL, "figures": len(figures), "pictures": PICTURES}
