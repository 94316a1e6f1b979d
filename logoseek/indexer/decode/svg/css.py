"""Resolve an SVG's CSS as a browser does in light mode, and leave only attributes that resvg reads rightly."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from logoseek.errors import PictureError
from logoseek.indexer.decode.svg import geometry, measure, transforms
from logoseek.indexer.decode.svg.backgrounds import background
from logoseek.indexer.decode.svg.html import replace_foreign_object
from logoseek.indexer.decode.svg.properties import (
    ATTRIBUTES,
    CSS_WIDE,
    GEOMETRY,
    INITIAL,
    LONGHANDS,
    PROPERTIES,
    STYLE_ONLY,
    computed,
)
from logoseek.indexer.decode.svg.sheets import Cascade, Declaration, Declared
from logoseek.indexer.decode.svg.tree import Allowance, check_repeats, elements_by_id
from logoseek.indexer.decode.svg.values import INVALID, Context, UndrawableError, number, tokenize
from logoseek.indexer.decode.svg.variables import USES_VARIABLE, substituted, with_variables
from logoseek.indexer.decode.view import Box

DEPENDS_ON_ANCESTORS = re.compile(r"var\(|\([^(]*currentcolor|non-scaling-stroke", re.IGNORECASE)
TRANSFORMS = {"transform", "translate", "rotate", "scale", "transform-origin", "transform-box"}
TRANSFORM_ATTRIBUTES = {
    **dict.fromkeys(("linearGradient", "radialGradient"), "gradientTransform"),
    "pattern": "patternTransform",
}
DASHES = ("stroke-dasharray", "stroke-dashoffset")
INHERITED = ("color", "color-scheme", "stroke-width", "text-transform", *DASHES)
CASES = {"uppercase": str.upper, "lowercase": str.lower, "capitalize": str.title}


class Inherited(NamedTuple):
    """What an element hands to its children. resvg looks after the inheritance of all other properties."""

    values: dict[str, str]
    """Custom properties, and those in INHERITED."""
    viewport: tuple[float, float]
    scale: float


def resolve(root: Element, used: Allowance) -> None:
    """Elements that cannot be drawn rightly are noted in `used.undrawable`."""
    try:
        _Document(root, used).resolve()
    except RecursionError:
        raise PictureError("the SVG's CSS nests deeper than the limit") from None


class _Document:
    def __init__(self, root: Element, used: Allowance) -> None:
        self._root, self._used = root, used
        self._cascade = Cascade(root)
        self._declared = self._cascade.of_document(root)
        self._by_id = elements_by_id(root)
        self._styles: dict[Element, dict[str, str]] = {}
        self._walked: list[tuple[Element, Inherited]] = []

    def resolve(self) -> None:
        root, size = self._root, geometry.stated_size(self._root) or geometry.BROWSER_SIZE
        box = geometry.view_box(root) or Box(0, 0, *size)
        templates = self._templates()
        self._walk(root, Inherited({}, size, min(size[0] / box.width, size[1] / box.height)))
        self._instantiate(templates)
        check_repeats(root)
        for element, inherited in self._walked:
            if "pathLength" in element.attrib:
                self._scale_dashes(element, inherited)
            if TRANSFORMS & self._styles[element].keys() and element is not root:
                self._transform(element, inherited)
        for parent in list(root.iter()):
            if parent.tag == "style":
                parent.text, parent[:] = None, []
            for child in parent.findall("foreignObject"):
                replace_foreign_object(child, parent, self._styles, self._declared, self._used)
        self._frame()

    def _walk(self, element: Element, parent: Inherited) -> None:
        values = parent.values
        if own := {name: value for name, value, _ in self._declared[element] if name.startswith("--")}:
            values = with_variables(values, own, self._used)
        style = self._styles[element] = self._style(element, values, parent.viewport)
        if changed := {name: style[name] for name in INHERITED if name in style}:
            values = values | changed
        box = geometry.view_box(element) if element.tag in ("svg", "symbol") else None
        scale = parent.scale * transforms.magnification(style.get("transform") or element.get("transform", ""))
        inherited = Inherited(values, box[2:] if box else parent.viewport, scale)
        _write(element, style, inherited)
        for child in element:
            self._walk(child, inherited)
        self._walked.append((element, inherited._replace(viewport=parent.viewport) if box else inherited))

    def _style(self, element: Element, inherited: dict[str, str], viewport: tuple[float, float]) -> dict[str, str]:
        """Each property's strongest valid value. Those that other colours depend on come first."""
        candidates: dict[str, list[Declaration]] = {"color-scheme": [], "color": []}
        for declaration in self._declared[element]:
            for name in LONGHANDS.get(declaration.name, (declaration.name,)):
                if name in PROPERTIES:
                    candidates.setdefault(name, []).append(declaration)
        style: dict[str, str] = {}
        context = Context(inherited.get("color", INITIAL["color"]), _dark(inherited.get("color-scheme", "")), *viewport)
        for name, declared in candidates.items():
            try:
                value = _strongest(name, declared, inherited, context, self._used)
            except UndrawableError as error:
                self._used.undrawable[element] = str(error)
                continue
            if value == "initial":
                value = INITIAL.get(name, "none" if name == "transform" else "unset")
            if value not in CSS_WIDE or (value == "inherit" and name in ATTRIBUTES and name not in INITIAL):
                style[name] = value
                if name.startswith("color"):
                    dark = _dark(value) if name == "color-scheme" else context.dark
                    context = context._replace(colour=style.get("color", context.colour), dark=dark)
        return style

    def _target(self, element: Element) -> Element | None:
        return self._by_id.get(element.get("href", "")[1:]) if element.tag == "use" else None

    def _templates(self) -> dict[Element, Declared]:
        """The targets of <use> that may look otherwise there than where they stand, with their declarations."""
        if targets := {target for use in self._root.iter("use") if (target := self._target(use)) is not None}:
            check_repeats(self._root)
        shown = {target: self._cascade.of_used(target) for target in targets}
        differing: dict[Element, bool] = {}

        def differs(target: Element | None) -> bool:
            if target is not None and target not in differing:
                differing[target] = False
                differing[target] = any(
                    declared != self._declared[element]
                    or any(DEPENDS_ON_ANCESTORS.search(each.value) for each in declared)
                    or differs(self._target(element))
                    for element, declared in shown[target].items()
                )
            return target is not None and differing[target]

        return {target: declared for target, declared in shown.items() if differs(target)}

    def _instantiate(self, templates: dict[Element, Declared]) -> None:
        """Point each <use> of a template at a copy that inherits from it. Walking a copy may find more of them."""
        copies: dict[tuple, Element] = {}
        chosen = {}
        for use, inherited in self._walked if templates else []:
            if (target := self._target(use)) is not None and target in templates:
                key = (target, frozenset(inherited.values.items()), round(inherited.scale, 6))
                if key not in copies:
                    copies[key] = self._copy(target, templates[target])
                    copies[key].set("id", f"use.copy{len(copies)}")
                    self._walk(copies[key], inherited)
                chosen[use] = copies[key]
        for use, copy in chosen.items():
            use.set("href", f"#{copy.attrib['id']}")
        SubElement(self._root, "defs").extend(copies.values())
        self._by_id = elements_by_id(self._root)

    def _copy(self, element: Element, declared: Declared) -> Element:
        self._used.count(len(element.attrib))
        self._used.spend(sum(map(len, element.attrib.values())) + len(element.text or "") + len(element.tail or ""))
        copy = Element(element.tag, {key: value for key, value in element.attrib.items() if key != "id"})
        copy.text, copy.tail, self._declared[copy] = element.text, element.tail, declared[element]
        copy.extend([self._copy(child, declared) for child in element])
        return copy

    def _transform(self, element: Element, inherited: Inherited) -> None:
        style, name = self._styles[element], TRANSFORM_ATTRIBUTES.get(element.tag, "transform")
        if name in element.attrib or style.keys() & {"transform", "translate", "rotate", "scale"}:
            box = Box(0, 0, *inherited.viewport)
            if style.get("transform-box", "view-box") != "view-box" and name == "transform":
                box = measure.fill_box(element, self._by_id, max(inherited.viewport))
            element.set(name, transforms.attribute(style, element.get(name, ""), box))

    def _scale_dashes(self, shape: Element, inherited: Inherited) -> None:
        """With `pathLength`, dashes are in the author's own units, which resvg does not know."""
        stated = geometry.numbers(shape.attrib["pathLength"])
        if stated and stated[0] > 0 and geometry.numbers(inherited.values.get("stroke-dasharray", "")):
            unit = measure.path_length(shape, max(inherited.viewport)) / stated[0]
            for name in DASHES:
                shape.set(
                    name, " ".join(repr(each * unit) for each in geometry.numbers(inherited.values.get(name, "0")))
                )

    def _frame(self) -> None:
        """A browser lays the root out as a CSS box. Put it inside a new root that does the same with SVG shapes."""
        root, style, stated = self._root, self._styles[self._root], geometry.stated_size(self._root)
        width, height = size = stated or geometry.BROWSER_SIZE
        place = {"width": repr(width), "height": repr(height)} if stated else {"width": "100%", "height": "100%"}
        inner = Element("svg", root.attrib | place | {"x": "0", "y": "0", "overflow": "visible", "display": "inline"})
        group = Element("g")
        inner.extend(root)
        group.append(inner)
        root.attrib, root[:] = place | ({"viewBox": f"0 0 {width} {height}"} if stated else {}), [group]
        own = inner.attrib.pop("transform", "")
        if own or TRANSFORMS & style.keys():
            group.set("transform", transforms.attribute({"transform-origin": "center"} | style, own, Box(0, 0, *size)))
        with suppress(*INVALID):
            radius = tokenize(style["border-radius"])[0]
            rx, ry = (min(number(radius, side), side / 2) for side in size)
            rx, ry = (rx, ry) if radius.type == "percentage" else (min(rx, ry),) * 2
            SubElement(SubElement(root, "clipPath", id="root.corners"), "rect", place, rx=repr(rx), ry=repr(ry))
            group.set("clip-path", "url(#root.corners)")
        try:
            root[:0] = background(style, place, size)
        except UndrawableError as error:
            self._used.undrawable[root] = str(error)


def _strongest(
    name: str, declared: list[Declaration], variables: dict[str, str], context: Context, used: Allowance
) -> str:
    """An invalid declaration gives way to the one before it, unless it has a var(): then the property is unset."""
    for declared_as, text, _ in reversed(declared):
        if USES_VARIABLE.search(text):
            with suppress(KeyError):
                return computed(name, declared_as, substituted(text, variables.__getitem__, used), context) or "unset"
            return "unset"
        if (value := computed(name, declared_as, text, context)) not in (None, "revert-layer"):
            return value
    return "unset"


def _dark(scheme: str) -> bool:
    return "dark" in scheme and "light" not in scheme


def _write(element: Element, style: dict[str, str], inherited: Inherited) -> None:
    attributes = {key: value for key, value in element.attrib.items() if key not in ATTRIBUTES and key != "style"}
    shape = GEOMETRY.get(element.tag, ())
    attributes |= {name: value for name, value in style.items() if name in ATTRIBUTES or name in shape}
    attributes.pop("transform-origin", None)
    if rest := ";".join(f"{name}:{value}" for name, value in style.items() if name in STYLE_ONLY):
        attributes["style"] = rest
    if style.get("white-space", "").startswith(("pre", "break")):
        attributes["xml:space"] = "preserve"
    if style.get("vector-effect") == "non-scaling-stroke":
        with suppress(ValueError):
            attributes["stroke-width"] = repr(float(inherited.values.get("stroke-width", 1)) / inherited.scale)
    if case := CASES.get(inherited.values.get("text-transform", "")):
        element.text = case(element.text or "")
        for child in element:
            child.tail = case(child.tail or "")
    element.attrib = attributes
