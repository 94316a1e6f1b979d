"""The openly licensed icons, brand marks and fonts that the fitted networks learn from.

Every brand of the public benchmark is left out, with its family, so that the benchmark stays held out.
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

from benchmarks import icons as iconify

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
MORE_HANDS = ("thesvg-color", "file-icons", "material-icon-theme", "devicon-plain", "cib")
"""Sets that only give further drawings of the judges' brands."""
COIN_SETS = ("token", "token-branded", "cryptocurrency", "cryptocurrency-color")
IN_COLOUR = {*COLOUR_SETS, "logos", "devicon", "selfhst"}
FONTS = {
    "5.3.0": "audiowide bebas-neue dancing-script exo-2 kanit lato lobster merriweather montserrat orbitron oswald "
    "pacifico playfair-display quicksand righteous roboto-slab saira ubuntu",
    "5.3.1": "barlow cinzel libre-baskerville nunito poppins roboto",
}
PACKAGES = [iconify.PACKAGE, *(f"@fontsource/{name}@{pin}" for pin, names in FONTS.items() for name in names.split())]
FONT_FILE = re.compile(r"files/([a-z0-9-]+-(latin|cyrillic|thai)-(400|700|900)-(normal|italic)\.woff)$")
FAMILY_SETS = ("mdi", "tabler", "fluent-emoji-flat", "twemoji", "icon-park", "hugeicons", "healthicons")
STYLE = re.compile(r"-(outline|filled|variant|alt|light|dark|medium|tone|negative|\d+px)\b")
VARIANTS_OF_A_NAME = 2
LAYOUT_ICONS, TRIAL_ICONS = 12_500, 3_000
LAYOUT_BRAND_SHARE = 1 / 3
SHORTEST_FAMILY = 4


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
        return np.array(image.crop(box)) if box and min(box[2] - box[0], box[3] - box[1]) > side / 16 else None


@cache
def icon_set(folder: Path, collection: str) -> dict[str, Icon]:
    data = json.loads((folder / "package" / "json" / f"{collection}.json").read_bytes())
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
def _benchmark_brands(folder: Path) -> set[str]:
    files = json.loads(next(folder.glob("marks-*/marks.json")).read_text())["gallery"]
    return {iconify.Icon("", Path(file).stem.partition(".")[2], "").brand for file in files}


def _is_held_out(folder: Path, name: str) -> bool:
    brand = iconify.Icon("", name, "").brand
    family = {brand, *(brand[:end] for end in range(SHORTEST_FAMILY, len(brand)))}
    return not family.isdisjoint(_benchmark_brands(folder)) or brand in _beginnings(folder)


@cache
def _beginnings(folder: Path) -> set[str]:
    return {brand[:end] for brand in _benchmark_brands(folder) for end in range(SHORTEST_FAMILY, len(brand))}


@cache
def brands(folder: Path) -> dict[Icon, tuple[list[Icon], list[Icon]]]:
    """For one drawing of each brand: the drawings by other hands, and those with the brand's name beside them."""
    every = sorted(iconify.brand_icons(folder / "package"), key=lambda icon: iconify.lot(icon.id))
    ids, found = {icon.id for icon in every}, defaultdict(lambda: ([], []))
    for icon in every:
        if not _is_held_out(folder, icon.name):
            lettered = icon.id.endswith("-wordmark") or f"{icon.id}-icon" in ids
            found[icon.brand][lettered].append(icon_set(folder, icon.set)[icon.name])
    return {plain[0]: (plain[1:], lettered) for plain, lettered in found.values() if plain}


@cache
def _more_hands(folder: Path) -> dict[str, tuple[list[Icon], list[Icon]]]:
    found = defaultdict(lambda: ([], []))
    for collection in MORE_HANDS:
        for icon in iconify.read_set(folder / "package", collection):
            found[icon.brand][icon.name.endswith("-wordmark")].append(icon_set(folder, collection)[icon.name])
    return found


def other_hands(folder: Path, icon: Icon) -> tuple[list[Icon], list[Icon]] | None:
    """For a brand, all its other drawings, without its name and with it."""
    if (own := brands(folder).get(icon)) is None:
        return None
    more = _more_hands(folder)[iconify.Icon("", icon.name, "").brand]
    return own[0] + more[0], own[1] + more[1]


@cache
def shares(folder: Path) -> tuple[list[Icon], list[Icon]]:
    """The icons that `layout` and the keypoints learn from, and those that the judges do."""
    general, real = _general(folder), list(brands(folder))
    cut = round(LAYOUT_BRAND_SHARE * len(real))
    return general[:LAYOUT_ICONS] + real[:cut], general[LAYOUT_ICONS:][:TRIAL_ICONS] + real[cut:]


@cache
def icons(folder: Path) -> list[Icon]:
    return [icon for share in shares(folder) for icon in share]


def _general(folder: Path) -> list[Icon]:
    """A shuffled choice from every set, with few variants of any one name, since those are nearly the same picture."""
    rng = np.random.default_rng(0)
    chosen, used = [], defaultdict(int)
    for collection, most in (PLAIN_SETS | COLOUR_SETS).items():
        candidates = list(icon_set(folder, collection).values())
        if collection in COIN_SETS:
            candidates = [icon for icon in candidates if not _is_held_out(folder, icon.name)]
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
    """The same design by another hand, or in another style."""
    if icon in brands(folder):
        return next(iter(brands(folder)[icon][0]), None)
    other = (TWINS | {colour: plain for plain, colour in TWINS.items()}).get(icon.collection)
    return icon_set(folder, other).get(icon.name) if other else None


def namesakes(folder: Path, icon: Icon) -> list[Icon]:
    """Other sets' icons of the same name: the same idea, by another hand."""
    if icon in brands(folder):
        return []
    others = (icon_set(folder, collection) for collection in PLAIN_SETS | COLOUR_SETS if collection != icon.collection)
    return [found[icon.name] for found in others if icon.name in found and found[icon.name] != twin(folder, icon)]


@cache
def families(folder: Path) -> list[list[Icon]]:
    """Icons of one set whose names differ in one word, such as the levels of a battery. The judges have no others."""
    used, found = {(icon.collection, icon.name.split("-")[0]) for icon in shares(folder)[1]}, defaultdict(list)
    for collection in FAMILY_SETS:
        for name, icon in icon_set(folder, collection).items():
            if len(words := name.split("-")) > 1 and (collection, words[0]) not in used and not STYLE.search(name):
                found[collection, *words[:-1]].append(icon)
    one_each = {
        key[1]: group
        for key, group in sorted(found.items(), key=lambda item: iconify.lot(str(item[0])))
        if len(group) > 2
    }
    return list(one_each.values())


@cache
def fonts(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.woff"))


def fetch(folder: Path, jobs: int) -> dict[str, int]:
    """Download the packages, and make the public benchmark to learn which brands it has."""
    script = Path(iconify.__file__).with_name("marks.py")
    subprocess.run([sys.executable, script, folder, "--iconify", iconify.fetch(folder)], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        packed = subprocess.check_output(["npm", "pack", "--json", "--silent", *PACKAGES[1:]], cwd=scratch)
        for package in json.loads(packed):
            with tarfile.open(Path(scratch, package["filename"])) as archive:
                for entry in filter(lambda entry: FONT_FILE.search(entry.name), archive):
                    (folder / Path(entry.name).name).write_bytes(archive.extractfile(entry).read())
    return {"brands": len(brands(folder)), "brands held out": len(_benchmark_brands(folder))}
