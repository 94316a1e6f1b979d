"""Marks by their words: what a mark says, and how alike two marks read and sound.

`shortlist.WordShortlist` finds the marks of an index that are worth comparing.
"""

from logoseek.query.wording.likeness import Likeness, compare
from logoseek.query.wording.terms import Wording, wording

__all__ = ["Likeness", "Wording", "compare", "wording"]
