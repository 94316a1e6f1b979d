"""The declarations that apply to each element of an SVG, in the order of the CSS cascade."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import tinycss2
from cssselect2 import ElementWrapper, Matcher, SelectorError, compile_selector_list

from logoseek.indexer.decode.svg.conditions import media_matches, supports
from logoseek.indexer.decode.svg.geometry import BROWSER_SIZE, CSS_LENGTH, numbers, stated_size
from logoseek.indexer.decode.svg.properties import ATTRIBUTES, GEOMETRY
from logoseek.indexer.decode.svg.tree import SVG_NAMESPACE, payload
from logoseek.indexer.decode.svg.values import Token, Tokens, significant, split, tokenize, url, word

AMPERSAND = re.compile(r"""("[^"]*"|'[^']*')|&""")
SIMPLE_STYLE = re.compile(r"(?:[a-z\d\s.,%:;-]|#[\dA-F]*+)*+")
"""With no brackets, quotes or comments a style needs no parser. A traced picture has thousands of such styles."""
CLOCK = re.compile(r"\s*[-+.\d]")
KEYFRAME_OFFSETS = {"from": 0, "to": 100}


class Declaration(NamedTuple):
    name: str
    value: str
    important: bool = False


Declared = dict[Element, list[Declaration]]


class Cascade:
    """The style sheets of one document."""

    def __init__(self, root: Element) -> None:
        self._size = stated_size(root) or BROWSER_SIZE
        self._matcher = Matcher()
        self._namespaces: dict[str, str] = {}
        self._layers: dict[tuple[str, ...], int] = {}
        self._keyframes: dict[str, dict[float, list[Declaration]]] = {}
        self._registered: list[Declaration] = []
        self._frozen = {element: _frozen(element) for element in root.iter()}
        for sheet in root.iter("style"):
            css = sheet.get("type", "").strip().lower() in ("", "text/css")
            if css and media_matches(tokenize(sheet.get("media", "")), self._size):
                self._read(tinycss2.parse_stylesheet("".join(sheet.itertext())), None, ())

    def of_document(self, root: Element) -> Declared:
        """Each element's declarations, from the weakest to the strongest."""
        return {each.etree_element: self._match(each) for each in ElementWrapper.from_xml_root(root).iter_subtree()}

    def of_used(self, target: Element) -> Declared:
        """The same for what a <use> shows, where selectors see neither its ancestors nor its siblings."""
        host = Element("host")
        host.append(target)
        _, *wrappers = ElementWrapper.from_xml_root(host).iter_subtree()
        return {each.etree_element: self._match(each) for each in wrappers}

    def _match(self, wrapper: ElementWrapper) -> list[Declaration]:
        element = wrapper.etree_element
        blocks = [block for _, _, pseudo_element, block in self._matcher.match(wrapper) if not pseudo_element]
        blocks.sort(key=lambda block: block[0])
        inline = _inline(element.get("style", ""))
        normal = list(self._registered) if wrapper.parent is None else []
        normal += [
            Declaration(name, value)
            for name, value in element.attrib.items()
            if name in ATTRIBUTES
            or (name in GEOMETRY.get(element.tag, ()) and CSS_LENGTH.search(value) and name != "d")
        ]
        normal += [each for _, block in (*blocks, ((), inline)) for each in block if not each.important]
        # Among important declarations the order of the layers is reversed.
        blocks.sort(key=lambda block: block[0], reverse=True)
        important = [each for _, block in (*blocks, ((), inline)) for each in block if each.important]
        return [*normal, *self._animated(normal + important), *self._frozen[element], *important]

    def _read(self, nodes: Tokens, selector: str | None, layer: tuple[str, ...]) -> None:
        """A sheet or the inside of a rule. `selector` is that of the nearest style rule around it."""
        block: list[Declaration] = []
        for node in nodes:
            if node.type == "declaration":
                # Browsers let a font size go without its unit in a `style` attribute, but not in a sheet.
                if node.lower_name != "font-size" or all(
                    each.type != "number" or not each.value for each in node.value
                ):
                    block += _declared([node])
            elif node.type in ("qualified-rule", "at-rule"):
                self._add(selector, layer, block)
                block = []
                if node.type == "at-rule":
                    self._at_rule(node, selector, layer)
                else:
                    self._read(_contents(node), _nested(node.prelude, selector), layer)
        self._add(selector, layer, block)

    def _add(self, selector: str | None, layer: tuple[str, ...], block: list[Declaration]) -> None:
        if selector and block:
            rank = (*(self._layers[layer[: depth + 1]] for depth in range(len(layer))), math.inf)
            with suppress(SelectorError, NotImplementedError, SyntaxError):
                for compiled in compile_selector_list(selector, self._namespaces):
                    self._matcher.add_selector(compiled, (rank, block))

    def _at_rule(self, rule: Token, selector: str | None, layer: tuple[str, ...]) -> None:
        kind, prelude = rule.lower_at_keyword.removeprefix("-webkit-"), significant(rule.prelude)
        first = str(getattr(prelude[0], "value", "")) if prelude else ""
        if (kind == "media" and media_matches(prelude, self._size)) or (kind == "supports" and supports(prelude)):
            self._read(_contents(rule), selector, layer)
        elif kind == "layer":
            for name in split(prelude):
                path = (*layer, *(tinycss2.serialize(name) or f" {len(self._layers)}").split("."))
                for depth in range(len(path)):
                    self._layers.setdefault(path[: depth + 1], len(self._layers))
                self._read(_contents(rule), selector, path)
        elif kind == "scope":
            scope = getattr(prelude[0], "content", None) if prelude else None
            self._read(_contents(rule), f":where({tinycss2.serialize(scope)})" if scope else selector, layer)
        elif kind == "import" and prelude and (target := url(prelude[0]) or first).startswith("data:"):
            if media_matches(prelude[1:], self._size):
                self._read(tinycss2.parse_stylesheet_bytes(payload(target))[0], None, layer)
        elif kind == "namespace" and len(prelude) == 2:
            self._namespaces[first] = (url(prelude[1]) or str(prelude[1].serialize())[1:-1]).replace(SVG_NAMESPACE, "")
        elif kind == "property":
            initial = [each for each in _declared(_contents(rule)) if each.name == "initial-value"]
            self._registered += [Declaration(first, each.value) for each in initial]
        elif kind == "keyframes":
            frames = self._keyframes[first] = {}
            for frame in _contents(rule):
                for offset in significant(frame.prelude) if frame.type == "qualified-rule" else []:
                    at = offset.value if offset.type == "percentage" else KEYFRAME_OFFSETS.get(word(offset), -1)
                    frames.setdefault(at, []).extend(_declared(_contents(frame)))

    def _animated(self, declared: list[Declaration]) -> list[Declaration]:
        """What CSS animations leave behind when they end. One that never ends is shown at its most opaque."""
        settings = {name: value for name, value, _ in declared if "animation" in name} if self._keyframes else {}
        lists = [split(tokenize(value)) for value in settings.values()]
        kept = []
        for number in range(max(map(len, lists), default=0)):
            words = [each.value for parts in lists for each in parts[number % len(parts)] if each.type == "ident"]
            frames = next((self._keyframes[name] for name in words if name in self._keyframes), {})
            if "infinite" in words:
                opacities = [each for frame in frames.values() for each in frame if each.name == "opacity"]
                kept += sorted(opacities, key=lambda each: numbers(each.value))
            elif {"forwards", "both"} & {*words}:
                kept += frames.get(0 if "reverse" in words else 100, [])
        return kept


def _frozen(element: Element) -> list[Declaration]:
    """What SMIL animations that start by themselves leave behind. Attributes that are not properties are set here."""
    kept = []
    for child in element:
        name, end = child.get("attributeName", ""), child.get("values", child.get("to", "")).strip("; ").split(";")[-1]
        stays = child.get("fill") == "freeze" or (child.tag == "set" and "dur" not in child.attrib)
        ends = child.get("repeatCount") != "indefinite" and CLOCK.match(child.get("begin", "0"))
        if end and stays and ends and name.replace("-", "").isalnum() and name not in ("href", "id", "xmlns"):
            if child.tag == "animateTransform":
                before = element.get(name, "") if child.get("additive") == "sum" else ""
                end = f"{before} {child.get('type', 'translate')}({end})"
            if name in ATTRIBUTES:
                kept.append(Declaration(name, end))
            else:
                element.set(name, end)
    return kept


def _contents(rule: Token) -> Tokens:
    return tinycss2.parse_blocks_contents(rule.content or [])


def _nested(prelude: Tokens, parent: str | None) -> str:
    """A selector list with the enclosing rule's selector in place of `&`, or before it if there is no `&`."""
    if parent is None:
        return tinycss2.serialize(prelude)
    parts = [""]
    for token in prelude:
        parts[-1:] = [parts[-1], ""] if word(token) == "," else [parts[-1] + token.serialize()]
    selector = ",".join(part if "&" in part else f"& {part}" for part in parts)
    return AMPERSAND.sub(lambda match: match[1] or f":is({parent})", selector)


@lru_cache(maxsize=1024)
def _inline(style: str) -> list[Declaration]:
    if SIMPLE_STYLE.fullmatch(style):
        pairs = (each.split(":", 1) for each in style.split(";") if ":" in each)
        return [Declaration(name.strip(), value) for name, value in pairs]
    return _declared(tinycss2.parse_blocks_contents(style))


def _declared(nodes: list[Any]) -> list[Declaration]:
    return [
        Declaration(
            node.name if node.name[:2] == "--" else node.lower_name, tinycss2.serialize(node.value), node.important
        )
        for node in nodes
        if node.type == "declaration"
    ]
