"""The frame that stands for an animation."""

from __future__ import annotations

import numpy as np
from PIL import Image

from logoseek.indexer.decode.limits import check_size

MAX_FRAMES = 300
MAX_ANIMATION_PIXELS = 150_000_000
SKETCH_SIDE = 96
CLEARLY_FULLER = 1.03


def fullest_frame(image: Image.Image) -> Image.Image:
    """The frame with the most outline, since logos fade in, draw themselves and fade out. Near ties go to the first."""
    frames = min(MAX_FRAMES, MAX_ANIMATION_PIXELS // (image.width * image.height))
    if frames < 2:
        return image
    best, most = image, -1.0
    for frame in range(frames):
        try:
            image.seek(frame)
        except EOFError:
            break
        check_size(image.size)
        picture = image.convert("RGBA")
        if (outline := _outline(picture)) > CLEARLY_FULLER * most:
            best, most = picture, outline
    return best


def _outline(picture: Image.Image) -> float:
    sketch = np.asarray(picture.convert("RGBa").reduce(max(1, max(picture.size) // SKETCH_SIDE))).astype(np.int16)
    return float(sum(np.abs(np.diff(sketch, axis=axis)).sum() for axis in (0, 1)))
