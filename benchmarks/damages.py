"""The damage that benchmark queries suffer. Each kind takes an RGB mark on white, about 256 px long."""

import cv2
import numpy as np

from logoseek.evaluation.damage import DAMAGES

PAPER_STRENGTHS = {
    "noise": (10, 30),
    "resolution": (4, 8),
    "occlusion": (5, 20),
    "swirl": (2, 10),
    "rotation": (10, 350),
    "cropped-rotation": (10, 30),
    "scale": (0.7, 1.3),
}
"""A strength is drawn evenly from the range, in the units of `logoseek eval`."""


def stamp(rgb, random):
    """A rubber stamp: one ink, unevenly pressed, a little askew."""
    ink = _ink(_padded(rgb))
    ink = cv2.warpAffine(ink, cv2.getRotationMatrix2D(_middle(ink), random.uniform(-8, 8), 0.92), ink.shape[::-1])
    pressure = 1.0 + 0.6 * _clouds(ink.shape, 50, random) + 0.5 * _clouds(ink.shape, 2, random)
    return _mix((244, 240, 228), random.uniform(20, 150, 3), ink * pressure.clip(0, 1))


def halftone(rgb, random):
    """Newsprint: grey as a screen of dots at 45 degrees."""
    grey = cv2.GaussianBlur(cv2.cvtColor(_padded(rgb), cv2.COLOR_RGB2GRAY), (0, 0), 1) / 255
    y, x = np.indices(grey.shape) * (2 * np.pi / random.uniform(6, 9))
    dots = 0.15 + 0.78 * grey < 0.5 + 0.25 * (np.cos(x + y) + np.cos(x - y))
    return _mix((226, 222, 210), (35, 35, 35), cv2.GaussianBlur(dots.astype(np.float32), (0, 0), 0.6))


def embroidery(rgb, random):
    """Slanting stitches with ragged ends, on woven cloth that has puckered."""
    rgb = _padded(rgb)
    y, x = np.indices(rgb.shape[:2], np.float32)
    thread = ((x + y) // 4).astype(int)
    slip = random.normal(0, 1.2, thread.max() + 1).astype(np.float32)[thread]
    across, down = (2.5 * _clouds(x.shape, 60, random) for _ in range(2))
    rgb = cv2.remap(rgb, x + slip + across, y - slip + down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    cloth = random.uniform(190, 235, 3) * (1 + 0.1 * np.sin(2 * x) * np.sin(2 * y))[..., None]
    return _mix(cloth, rgb * 0.8 + 35 * (1 + np.sin((x + y) * np.pi / 2))[..., None], _ink(rgb))


def screen(rgb, random):
    """A monitor photographed from one side, with moire, glare and a poor JPEG."""
    rgb = _padded(rgb)
    height, width = rgb.shape[:2]
    corners = np.float32([(0, 0), (width, 0), (width, height), (0, height)])
    moved = corners + (corners.mean(0) - corners) * random.uniform(0, 0.35, (4, 2))
    view = cv2.getPerspectiveTransform(corners, moved.astype(np.float32))
    rgb = cv2.warpPerspective(rgb, view, (width, height), borderMode=cv2.BORDER_REPLICATE)
    y, x = np.indices((height, width))
    waves = (x * random.uniform(0.3, 0.7) + (y - height / 2) ** 2 / 500)[..., None] + (0, 1, 2)
    glare = np.exp(-((x - random.uniform(0, width)) ** 2 + (y - random.uniform(0, height)) ** 2) / 60**2)
    lit = _mix((20 + 0.72 * rgb) * (1 + 0.08 * np.sin(waves)), (255, 255, 255), 0.6 * glare)
    return cv2.imdecode(cv2.imencode(".jpg", lit, (cv2.IMWRITE_JPEG_QUALITY, 30))[1], cv2.IMREAD_COLOR)


def bottle(rgb, random):
    """A label around a cylinder, seen from above, darker towards the sides."""
    rgb = _padded(rgb)
    height, width = rgb.shape[:2]
    reach, sag = random.uniform(0.9, 1.3), random.uniform(0.05, 0.2) * width
    y, x = np.mgrid[: round(height + sag / 2), : round(width * np.sin(reach) / reach)].astype(np.float32)
    angle = np.arcsin((2 * x / x.shape[1] - 1) * float(np.sin(reach)))
    across, down = (angle / reach + 1) * width / 2, y - sag * (np.cos(angle) - 0.5)
    wrapped = cv2.remap(rgb, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return _mix((30, 25, 20), wrapped, 0.35 + 0.6 * np.cos(angle - random.uniform(-0.3, 0.3)))


def watermark(rgb, random):
    """Pale, behind lines of print."""
    rgb = _padded(rgb)
    page = _mix((255, 255, 255), rgb, np.full(rgb.shape[:2], random.uniform(0.35, 0.55)))
    for baseline in range(int(random.integers(10, 30)), len(page), 34):
        words = "".join(random.choice(list("etaoinshrdlu   "), 70))
        cv2.putText(page, words, (2, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (60, 60, 60), 1, cv2.LINE_AA)
    return page


def neon(rgb, random):
    """Only the outlines, as glowing tubes on a dark wall."""
    tubes = cv2.dilate(cv2.Canny(_padded(rgb), 80, 200), np.ones((2, 2), np.uint8)).astype(np.float32) / 255
    wall = (28 + 5 * _clouds(tubes.shape, 12, random))[..., None]
    glow = _mix(wall, random.permutation([255, 120, 30]), (2.2 * cv2.GaussianBlur(tubes, (0, 0), 5)).clip(0, 1))
    return _mix(glow, (255, 250, 245), cv2.GaussianBlur(tubes, (0, 0), 0.8))


def emboss(rgb, random):
    """Pressed into leather with no ink, so that only light and shadow show it."""
    depth = cv2.GaussianBlur(_ink(_padded(rgb)), (0, 0), 1.5)
    down, across = np.gradient(depth + 0.03 * _clouds(depth.shape, 3, random))
    light = random.uniform(0, 2 * np.pi)
    shade = 1 + 2.2 * (np.cos(light) * across + np.sin(light) * down) - 0.1 * depth
    return (shade[..., None] * (150, 105, 70)).clip(0, 255).astype(np.uint8)


def _padded(rgb):
    return cv2.copyMakeBorder(rgb, 14, 14, 14, 14, cv2.BORDER_REPLICATE)


def _middle(pixels):
    return pixels.shape[1] / 2, pixels.shape[0] / 2


def _ink(rgb):
    """0 on white, and 1 on the mark's stronger colours."""
    strength = 255 - rgb.min(2).astype(np.float32)
    return (strength / max(1.0, float(strength.max()))).clip(0, 0.9) / 0.9


def _clouds(shape, grain, random):
    """Smooth noise of about unit deviation, with blobs `grain` pixels across."""
    coarse = random.standard_normal((shape[0] // grain + 2, shape[1] // grain + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _mix(ground, paint, cover):
    return (ground + np.subtract(paint, ground, dtype=float) * cover[..., None]).clip(0, 255).astype(np.uint8)


def _from_papers(name):
    return lambda rgb, random: DAMAGES[name].apply(rgb, random.uniform(*PAPER_STRENGTHS[name]), random)


PAPERS = {name: _from_papers(name) for name in PAPER_STRENGTHS}
SURFACES = {kind.__name__: kind for kind in (stamp, halftone, embroidery, screen, bottle, watermark, neon, emboss)}
KINDS = PAPERS | SURFACES


def damaged(rgb, number):
    """The kind of damage that query `number` has, and its picture."""
    kind = list(KINDS)[number % len(KINDS)]
    return kind, KINDS[kind](rgb, np.random.default_rng(number))
