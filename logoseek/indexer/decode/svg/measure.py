"""Bounding boxes and path lengths. resvg tells neither, so the bare shapes are drawn and measured."""

from __future__ import annotations

from copy import deepcopy
from xml.etree.ElementTree import Element, tostring

import numpy as np

from logoseek.indexer.decode.svg.resvg import draw
from logoseek.indexer.decode.view import Box, extent

SIDE = 384
REACHES = (4, 64)
"""How far to look for an element, in viewports on each side of the origin."""
ZOOMS = 3
PAINTING = ("fill", "stroke", "opacity", "mask", "clip", "filter", "marker", "style", "visibility")


def fill_box(element: Element, by_id: dict[str, Element], viewport: float) -> Box:
    content = _bare(element, by_id)
    for reach in REACHES:
        box = Box(-reach * viewport, -reach * viewport, 2 * reach * viewport, 2 * reach * viewport)
        for _ in range(ZOOMS):
            ink, step = _outline(content, box)
            if (found := extent(ink > 0)) is None:
                break
            left, top, right, bottom = (edge * step for edge in found)
            box = Box(box.x + left, box.y + top, right - left, bottom - top)
        else:
            return box
    return Box(0, 0, viewport, viewport)


def path_length(shape: Element, viewport: float) -> float:
    ink, step = _outline(_bare(shape, {}), fill_box(shape, {}, viewport))
    return float(ink.sum()) / 255 / 2 * step


def _outline(content: str, box: Box) -> tuple[np.ndarray, float]:
    """The alpha of an outline two pixels wide, and the size of a pixel."""
    step = max(box.width, box.height) / SIDE
    outlined = f'<g fill="none" stroke="black" stroke-linejoin="round" stroke-width="{2 * step}">{content}</g>'
    return draw(outlined, Box(box.x, box.y, step * SIDE, step * SIDE), (SIDE, SIDE), "<text" in content)[..., 3], step


def _bare(element: Element, by_id: dict[str, Element]) -> str:
    """The element without its paint or its own transform, and whatever it shows through <use>."""
    parts, copied = [deepcopy(element)], set()
    parts[0].attrib.pop("transform", None)
    for part in parts:
        for each in part.iter():
            each.attrib = {key: value for key, value in each.attrib.items() if not key.startswith(PAINTING)}
            target = each.attrib.pop("href", "")[1:]
            if each.tag == "image":
                each.tag = "rect"
            elif each.tag == "use" and target in by_id:
                each.set("href", f"#{target}")
                if target not in copied:
                    copied.add(target)
                    parts.append(deepcopy(by_id[target]))
    shape, *definitions = (tostring(part, "unicode") for part in parts)
    return f"<defs>{''.join(definitions)}</defs>{shape}"
