"""The icon sets of npm's @iconify/json: fetching them, naming brands, and drawing icons."""

import hashlib
import json
import re
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import resvg_py

PACKAGE = "@iconify/json@2.2.562"
BRAND_SETS = ("simple-icons", "logos", "devicon", "selfhst", "fa7-brands", "bxl")
SIDE, MARGIN = 240, 8
FAINTEST_INK, LEAST_INK = 200, 0.02
"""An icon counts as blank unless this share of its box is darker than this in some channel."""

_VARIANT = re.compile(r"-(light|dark|square|alt|circle|old|v\d+)$|^square-")
_FORM = re.compile(r"-(icon|wordmark)$")


@dataclass(frozen=True)
class Icon:
    set: str
    name: str
    svg: str

    @property
    def id(self):
        return f"{self.set}:{self.name}"

    @property
    def brand(self):
        """The same in every set: `nodedotjs`, `node-js` and `nodejs-icon` all give `nodejs`."""
        return re.sub(r"-|(?<=\w)dot(?=\w{2,3}$)", "", _FORM.sub("", self.name))


def add_option(parser):
    parser.add_argument("--iconify", type=Path, help=f"an unpacked copy of {PACKAGE}; otherwise npm fetches it")


def fetch(folder):
    """The unpacked package, which is downloaded into the folder once."""
    package = folder / "package"
    if not package.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            subprocess.run(["npm", "pack", "--silent", PACKAGE], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
                archive.extractall(scratch, filter="data")
            Path(scratch, "package").rename(package)
    return package


def set_names(package):
    return sorted(path.stem for path in (package / "json").glob("*.json"))


def read_set(package, name):
    """A set's still icons, without those that it has withdrawn."""
    data = json.loads((package / "json" / f"{name}.json").read_bytes())
    defaults = {"left": 0, "top": 0, "width": 16, "height": 16}
    for icon_name, icon in data["icons"].items():
        if not icon.get("hidden") and "<animate" not in icon["body"]:
            box = " ".join(str(icon.get(key, data.get(key, default))) for key, default in defaults.items())
            yield Icon(name, icon_name, f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}">{icon["body"]}</svg>')


def brand_icons(package):
    """The brand sets' icons, without the variants for themes and buttons."""
    return [icon for name in BRAND_SETS for icon in read_set(package, name) if not _VARIANT.search(icon.name)]


def lot(text):
    """A fixed pseudo-random number. Sorting by it shuffles in the same way on every machine."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def draw(svg, side=SIDE, margin=MARGIN):
    """RGB on white, trimmed to a margin; None if the icon cannot be drawn or does not show on white."""
    try:
        png = resvg_py.svg_to_bytes(svg, width=side, height=side, background="#fff", skip_system_fonts=True)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A Rust panic is no Exception.
        return None
    rgb = trim(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB))[:side, :side]
    if min(rgb.shape[:2]) < 8 or 1 - cv2.inRange(rgb, (FAINTEST_INK,) * 3, (255,) * 3).mean() / 255 < LEAST_INK:
        return None
    return cv2.copyMakeBorder(rgb, margin, margin, margin, margin, cv2.BORDER_CONSTANT, value=(255, 255, 255))


def trim(rgb):
    x, y, width, height = cv2.boundingRect(~cv2.inRange(rgb, (245, 245, 245), (255, 255, 255)))
    return rgb[y : y + height, x : x + width] if width else rgb


def thumbnail(rgb, side=24):
    """Grey, stretched to a square, of zero mean and unit length: copies of one drawing have a product near 1."""
    grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (side, side), interpolation=cv2.INTER_AREA)
    centred = grey.ravel().astype(np.float32) - np.float32(grey.mean())
    return centred / (np.linalg.norm(centred) + np.float32(1e-6))


def save(path, rgb):
    path.write_bytes(cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes())
