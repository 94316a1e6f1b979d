"""Searches and hits, in words for a reader who has never used logoseek."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from logoseek.report.labels import field_label
from logoseek.results import SIMILAR_SCORE, Hit
from logoseek.where import Where
from logoseek.words import counted, pose_words

if TYPE_CHECKING:
    from logoseek.index import Index

PRESETS = {
    "default": "Shape, and to a small degree colour",
    "shape": "Shape alone",
    "colour": "Shape and colour",
    "deep": "Shape and overall impression",
    "clearance": "Look, wording and the figures shown",
    "cyganek": "Shape and colour, by Cyganek's method",
    "neumann": "Shape, by Neumann's method",
}
TESTS = {"all": "is", "not": "is not", ">=": "is at least", "<=": "is at most", ">": "is above", "<": "is below"}
DATE_TESTS = {">=": "is on or after", "<=": "is on or before", ">": "is after", "<": "is before"}
GROUNDS = {"look": "Look", "words": "Wording", "figure": "Figure"}
KEEPING = {
    "its file is there": "its file is still there",
    "vector": "it is a vector drawing",
    "largest": "it is among the largest",
    "lossless": "it has lost nothing to compression",
    "most pixels": "it has the most pixels",
    "least compressed": "it is the least compressed",
    "first of equals": "it was added before others that are as good",
}


def search_settings(
    preset: str | None,
    where: Where | None,
    group_by: str | None = None,
    crop: Sequence[int] | None = None,
    min_score: float = 0.0,
    *,
    index: Index | None = None,
    name: str | None = None,
    describe: str | None = None,
) -> dict[str, Any]:
    """A search's scope, as a report lists it. With the index, it also says how many marks pass the filter.

    The preset is None for a search with no picture.
    """
    ways = [preset and PRESETS.get(preset, f"the method named {preset}")]
    ways += [name and "wording", describe and "the figures shown"] if preset != "clearance" else []
    compared = "; ".join(filter(None, ways))
    terms = [term for field, wanted in (where or {}).items() for term in _terms(field_label(field), wanted)]
    return {
        "Limited to": terms,
        "Marks within these limits": terms and index is not None and f"{index.browse(where, limit=0).total:,}",
        "Compared by": compared[:1].upper() + compared[1:],
        "One hit for each": group_by and field_label(group_by),
        "Part of the picture": crop and "{2} by {3} pixels, {0} from the left and {1} from the top".format(*crop),
        "Lowest score listed": min_score,
    }


def _terms(field: str, wanted: Any, test: str = "is") -> Iterator[str]:
    if not isinstance(wanted, Mapping):
        yield f"{field} {test} " + " or ".join(map(str, wanted if isinstance(wanted, list) else [wanted]))
        return
    for operator, operand in wanted.items():
        tests = TESTS | (DATE_TESTS if "-" in str(operand)[1:] else {})
        for each in operand if operator == "all" and isinstance(operand, list) else [operand]:
            yield from _terms(field, each, tests[operator])


def grounds_of(hit: Hit) -> dict[str, Any]:
    return hit.grounds.to_json() if hit.grounds else {}


def is_scored(hit: Hit) -> bool:
    """False for a mark that a filter alone has listed."""
    return bool(hit.grounds or hit.query_box.width)


def is_aligned(hit: Hit) -> bool:
    """Whether the two pictures were laid on each other, and that is why the hit is listed."""
    grounds = grounds_of(hit)
    return min(*hit.query_box[2:], *hit.mark_box[2:]) > 0 and (not grounds or grounds["look"] >= SIMILAR_SCORE)


def reasons(hit: Hit, query: str = "the query") -> str:
    """Why a hit is listed, in a sentence or a few."""
    if not is_scored(hit):
        return "It is within the limits of the search."
    grounds, said = grounds_of(hit), []
    counts = {name for name in GROUNDS if grounds.get(name, 0) >= SIMILAR_SCORE}
    if hit.relation == "copy":
        said.append(f"It is the same artwork as {query}.")
    elif hit.relation == "variant":
        said.append(f"It is the same as {query} but for {counted(len(hit.differences), 'place')}.")
    elif hit.relation == "part":
        said.append(f"It has an element in common with {query}, or one holds the other.")
    elif "look" in counts or (not grounds and hit.verdict != "weak"):
        said.append(f"It looks like {query}.")
    if "words" in counts:
        theirs, ours = grounds["mark_words"], grounds["query_words"]
        same = str(theirs).casefold() == str(ours).casefold()
        said.append(f"Both say “{theirs}”." if same else f"“{theirs}” reads or sounds like “{ours}”.")
    if "figure" in counts:
        figures = grounds.get("figures")
        said.append(f"The figure is alike: {listed(figures)}." if figures else "What it shows is alike.")
    if said:
        return " ".join(said)
    return "The likeness is slight." if hit.verdict == "weak" else "No one ground stands out, but they add up."


def pose_sentence(hit: Hit) -> str:
    pose = pose_words(hit.pose).replace(", ", " and ")
    return "" if pose == "upright" or not is_aligned(hit) else f"One of the two is {pose}."


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def tally(verdicts: Iterable[str]) -> str:
    """Such as "2 matches and 1 similar mark"."""
    counts = Counter(verdicts)
    parts = [
        (counts["match"], f"{counts['match']:,} match{'es' * (counts['match'] != 1)}"),
        (counts["similar"], counted(counts["similar"], "similar mark")),
        (counts["weak"], f"{counted(counts['weak'], 'mark')} with only a weak likeness"),
    ]
    return listed([words for count, words in parts if count]) or "no hits"


def keeping_words(why: str) -> str:
    """A group's `why`, as the end of a sentence that begins with "because"."""
    return listed([KEEPING.get(rule, f"it is {rule}") for rule in why.split(", ")])


def size_words(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
