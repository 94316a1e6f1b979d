"""HTML in a <foreignObject>, which resvg leaves out. Plain backgrounds are drawn, and anything else is reported."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from logoseek.indexer.decode.svg.backgrounds import background
from logoseek.indexer.decode.svg.sheets import Declared
from logoseek.indexer.decode.svg.tree import Allowance
from logoseek.indexer.decode.svg.values import INVALID, UndrawableError, number, tokenize
from logoseek.indexer.decode.view import Box

UNSEEN = {"style", "script", "head", "title", "metadata"}
BOXES = {"foreignObject", "html", "body", "div", "span", "p"}
DECORATION = ("border", "box-shadow", "outline")
LAYOUT = ("margin", "padding", "position", "transform", "mask", "-webkit-mask", "clip-path")
Styles = dict[Element, dict[str, str]]


def replace_foreign_object(
    element: Element, parent: Element, styles: Styles, declared: Declared, used: Allowance
) -> None:
    """What cannot be drawn gives way to the fallback in its <switch>, or else to a box that marks its place."""
    place = {name: element.attrib.pop(name, "0") for name in Box._fields}
    try:
        layers = _layers(element, place, styles, declared)
    except (UndrawableError, *INVALID):
        layers = []
        if parent.tag != "switch" or parent[-1] is element:
            layers.append(Element("rect", place | {"fill": "#fe01fd", "fill-opacity": "1"}))
            used.undrawable[layers[0]] = "HTML in a <foreignObject>"
    if layers:
        element.tag, element.text, element[:] = "g", None, layers
    else:
        parent.remove(element)


def _layers(element: Element, place: dict[str, str], styles: Styles, declared: Declared) -> list[Element]:
    """The backgrounds of boxes that lie one inside the other and fill the <foreignObject>."""
    style, names = styles[element], [each.name for each in declared[element] if each.value.strip() not in ("0", "none")]
    if style.get("display") == "none" or element.tag in UNSEEN:
        return []
    text = (element.text or "") + "".join(child.tail or "" for child in element)
    if text.strip() or element.tag not in BOXES or any(name.startswith(DECORATION) for name in names):
        raise UndrawableError
    width, height = (number(tokenize(place[name])[0], 100) for name in ("width", "height"))
    own = background(style, place, (width, height))
    layers = own + [layer for child in element for layer in _layers(child, place, styles, declared)]
    if not layers or element.tag == "foreignObject":
        return layers
    sides = ((style.get("width", "100%"), width), (style.get("height", "0"), height))
    smaller = any(number(tokenize(side)[0], whole) < whole for side, whole in sides)
    if (own and smaller) or any(name.startswith(LAYOUT) for name in names):
        raise UndrawableError
    group = Element("g", {name: style[name] for name in ("opacity", "visibility", "filter") if name in style})
    group.extend(layers)
    return [group]
