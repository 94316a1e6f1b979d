"""Whole pictures with marks in them, drawn from icons and words. Each function takes the mark to show, or None."""

from pathlib import Path

import cv2
import icons
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import logoseek

FONT = Path(logoseek.__file__).parent / "indexer" / "decode" / "fonts" / "DejaVuSans.ttf"
WORDS = (
    "the of and to in is for that with your account please sign password report company letter dear regards service "
    "order help privacy terms share more about contact research meeting number would have been this from our we will"
)
BUTTON_ICONS = ("menu", "magnify", "account", "cart", "bell", "cog", "email", "lock", "heart", "circle", "home")
"""There is no star, since a plain star is one of the gallery's marks."""


class Painter:
    def __init__(self, package, seed=0):
        self.rng = np.random.default_rng(seed)
        self._buttons = [icons.draw(icon.svg) for icon in icons.read_set(package, "mdi") if icon.name in BUTTON_ICONS]
        self._things = sorted(icons.read_set(package, "noto"), key=lambda icon: icons.lot(icon.id))[:300]

    def screenshot(self, mark, size=(1280, 720), zoom=1, sides=(24, 90)):
        """Cards of text with bullets, icons and buttons. The mark stands in one of them."""
        rng, image = self.rng, Image.new("RGB", size, "#eef0f4")
        pen, (width, height) = ImageDraw.Draw(image), (420 * zoom, 350 * zoom)
        cards = [(x, y) for y in range(0, size[1] - height, height) for x in range(0, size[0] - width + 1, width)]
        chosen = rng.integers(len(cards))
        for number, (x, y) in enumerate(cards):
            pen.rounded_rectangle((x + 12, y + 12, x + width - 12, y + height - 12), 8, "white", "#ccc")
            if number == chosen and mark is not None:
                _stamp(image, mark, x + 30, y + 24, rng.integers(sides[0], sides[1] + 1))
            else:
                _stamp(image, self._pick(self._buttons), x + 30, y + 24, 24 * zoom)
            self._write(pen, x + 30, y + 120 * zoom, width - 60, 1, 22 * zoom, "#111")
            pen.ellipse((x + 30, y + 165 * zoom, x + 30 + 7 * zoom, y + 172 * zoom), "#333")
            self._write(pen, x + 46 * zoom, y + 160 * zoom, width - 80 * zoom, 5, 14 * zoom, "#444")
            colour = tuple(rng.integers(0, 160, 3).tolist())
            pen.rounded_rectangle((x + 30, y + 280 * zoom, x + 170 * zoom, y + 318 * zoom), 6, colour)
            self._write(pen, x + 45 * zoom, y + 290 * zoom, 110 * zoom, 1, 15 * zoom, "white")
        return np.asarray(image)

    def screenshot_4k(self, mark):
        return self.screenshot(mark, (3840, 2160), sides=(24, 24))

    def full_length(self, mark):
        return self.screenshot(mark, (2880, 20_000), zoom=2, sides=(30, 30))

    def page(self, mark):
        """A letter, scanned askew in black and white, with dirt."""
        rng, image = self.rng, Image.new("RGB", (1700, 2200), "white")
        pen = ImageDraw.Draw(image)
        if mark is not None:
            _stamp(image, mark, rng.integers(150, 1200), 90, rng.integers(110, 240))
        pen.line((140, 350, 1560, 350), "black", 3)
        self._write(pen, 180, 440, 500, 4, 28, "black")
        self._write(pen, 180, 700, 1340, rng.integers(12, 30), 28, "black")
        grey = np.asarray(image.rotate(rng.uniform(-2, 2), Image.Resampling.BILINEAR, fillcolor="white")).min(2)
        noisy = cv2.GaussianBlur(grey, (0, 0), 1) + 22 * rng.standard_normal(grey.shape, np.float32)
        return cv2.cvtColor((noisy > 165) * np.uint8(255), cv2.COLOR_GRAY2RGB)

    def photograph(self, mark):
        """A sign among clutter, seen from one side in uneven light."""
        rng, size = self.rng, (500, 375)
        image = Image.new("RGB", size, tuple(rng.integers(120, 256, 3).tolist()))
        for _ in range(12):
            if (thing := icons.draw(self._pick(self._things).svg)) is not None:
                _stamp(image, thing, *rng.integers(-60, size), rng.integers(60, 240))
        if mark is not None:
            side, x, y = rng.integers((60, 40, 40), (170, 290, 170)).tolist()
            ImageDraw.Draw(image).rectangle((x - 14, y - 14, x + side + 14, y + side + 14), "white")
            _stamp(image, mark, x, y, side)
        frame = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.float32(size)
        view = cv2.getPerspectiveTransform(frame, frame + rng.uniform(-60, 60, (4, 2)).astype(np.float32))
        seen = cv2.warpPerspective(np.asarray(image), view, size, borderMode=cv2.BORDER_REPLICATE)
        light = cv2.resize(rng.uniform(0.5, 1, (3, 3)), size, interpolation=cv2.INTER_CUBIC)[..., None]
        return (cv2.GaussianBlur(seen, (0, 0), 0.8) * light + rng.normal(0, 5, seen.shape)).clip(0, 255).astype("u1")

    def _pick(self, things):
        return things[self.rng.integers(len(things))]

    def _write(self, pen, x, y, width, lines, size, colour):
        font, words = ImageFont.truetype(FONT, size), WORDS.split()
        for line in range(lines):
            text = self._pick(words).title()
            while font.getlength(longer := f"{text} {self._pick(words)}") < width:
                text = longer
            pen.text((x, y + line * 1.55 * size), text, colour, font)


def _stamp(image, rgb, x, y, side):
    """Print a picture that has a white ground, with its longer side so long."""
    picture = Image.fromarray(icons.trim(rgb))
    picture.thumbnail((side, side), Image.Resampling.LANCZOS)
    image.paste(picture, (int(x), int(y)), Image.fromarray(np.asarray(picture).min(2) < 250))
