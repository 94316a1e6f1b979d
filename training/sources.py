"""The openly licensed icons and fonts that the fitted networks learn from.

    python -m training.sources FOLDER      # needs npm

No set of well-known brands is among them, so that benchmarks on such sets stay held out.
"""

from __future__ import annotations

import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import resvg_py
from PIL import Image

ICON_PACKAGE = "@iconify/json@2.2.562"
PLAIN_SETS = {
    "token": 1800, "cryptocurrency": 480, "game-icons": 4000, "mdi": 2500, "pinhead": 1800, "ph": 1500, "whh": 1800,
    "fluent-emoji-high-contrast": 1200, "emojione-monotone": 1000, "icon-park-solid": 1400, "mingcute": 1200,
    "healthicons": 700, "tabler": 1200, "streamline-sharp": 800, "si-glyph": 700, "temaki": 400, "hugeicons": 800,
}  # fmt: skip
COLOUR_SETS = {
    "token-branded": 3000, "cryptocurrency-color": 480, "fluent-emoji-flat": 1200, "emojione": 1000, "twemoji": 1000,
    "streamline-plump-color": 500, "glyphs-poly": 600, "flat-color-icons": 320, "icon-park": 600,
}  # fmt: skip
TWINS = {
    "token": "token-branded",
    "cryptocurrency": "cryptocurrency-color",
    "fluent-emoji-high-contrast": "fluent-emoji-flat",
    "emojione-monotone": "emojione",
    "icon-park-solid": "icon-park",
}
"""Sets that draw the same things in one colour and in several."""
FONTS = (
    "roboto", "montserrat", "oswald", "lato", "poppins", "playfair-display", "merriweather", "pacifico", "lobster",
    "orbitron", "exo-2", "bebas-neue", "quicksand", "dancing-script", "roboto-slab", "cinzel", "kanit", "ubuntu",
    "righteous", "audiowide", "barlow", "libre-baskerville", "saira", "nunito",
)  # fmt: skip
FONT_FILE = re.compile(r"files/([a-z0-9-]+-(latin|cyrillic|thai)-(400|700|900)-(normal|italic)\.woff)$")
VARIANTS_OF_A_NAME = 2


@dataclass(frozen=True)
class Icon:
    collection: str
    name: str
    svg: str

    def render(self, side: int) -> np.ndarray | None:
        """RGBA, cut to the ink; None if there is hardly any."""
        png = resvg_py.svg_to_bytes(svg_string=self.svg, width=side, height=side, skip_system_fonts=True)
        image = Image.open(io.BytesIO(bytes(png))).convert("RGBA")
        box = image.getchannel("A").getbbox()
        return np.array(image.crop(box)) if box and min(box[2] - box[0], box[3] - box[1]) > side / 8 else None


@cache
def icon_set(folder: Path, collection: str) -> dict[str, Icon]:
    data = json.loads((folder / f"{collection}.json").read_text("utf-8"))
    icons = {}
    for name, icon in data["icons"].items():
        box = (
            icon.get(key, data.get(key, usual))
            for key, usual in (("left", 0), ("top", 0), ("width", 16), ("height", 16))
        )
        view = " ".join(map(str, box))
        spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
        icons[name] = Icon(collection, name, f'<svg {spaces} viewBox="{view}">{icon["body"]}</svg>')
    return icons


@cache
def icons(folder: Path) -> list[Icon]:
    """A shuffled choice from every set, with few variants of any one name, since those are nearly the same picture."""
    rng = np.random.default_rng(0)
    chosen, used = [], defaultdict(int)
    for collection, most in (PLAIN_SETS | COLOUR_SETS).items():
        candidates = list(icon_set(folder, collection).values())
        family, taken = TWINS.get(collection, collection), 0
        for number in rng.permutation(len(candidates)):
            icon = candidates[number]
            stem = (collection, icon.name.split("-")[0])
            twin_taken = used[family, icon.name, "twin"]
            if (
                taken < most
                and used[stem] < VARIANTS_OF_A_NAME
                and not twin_taken
                and (family == collection or number % 3)
            ):
                chosen.append(icon)
                used[stem] += 1
                used[family, icon.name, "twin"] = 1
                taken += 1
    return [chosen[number] for number in rng.permutation(len(chosen))]


def twin(folder: Path, icon: Icon) -> Icon | None:
    other = (TWINS | {colour: plain for plain, colour in TWINS.items()}).get(icon.collection)
    return icon_set(folder, other).get(icon.name) if other else None


def namesakes(folder: Path, icon: Icon) -> list[Icon]:
    """Other sets' icons of the same name: the same idea, by another hand."""
    others = (icon_set(folder, collection) for collection in PLAIN_SETS | COLOUR_SETS if collection != icon.collection)
    return [found[icon.name] for found in others if icon.name in found and found[icon.name] != twin(folder, icon)]


@cache
def fonts(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.woff"))


def fetch(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    packages = [ICON_PACKAGE, *(f"@fontsource/{name}" for name in FONTS)]
    sets = {f"package/json/{name}.json" for name in PLAIN_SETS | COLOUR_SETS}
    with tempfile.TemporaryDirectory() as scratch:
        packed = subprocess.check_output(["npm", "pack", "--json", "--silent", *packages], cwd=scratch)
        for package in json.loads(packed):
            with tarfile.open(Path(scratch, package["filename"])) as archive:
                for entry in archive:
                    if entry.name in sets or FONT_FILE.search(entry.name):
                        (folder / Path(entry.name).name).write_bytes(archive.extractfile(entry).read())


if __name__ == "__main__":
    fetch(Path(sys.argv[1]))
