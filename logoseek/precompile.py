"""Compiles the CPU's kernels on every core, into Numba's cache. Left alone, Numba would do them one by one.

Each step calls some kernels with arguments of the types that real work has. They overlap little, and the longest
come first.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np

from logoseek import sample
from logoseek.index import Index
from logoseek.indexer.describe import describe_mark, specimens
from logoseek.indexer.matcher import Matcher
from logoseek.indexer.member import Member, Pairs
from logoseek.indexer.part import Part
from logoseek.query import presets
from logoseek.query.find.propose import propose
from logoseek.runtime.threads import cores
from logoseek.runtime.workers.batch import Batch
from logoseek.store.marks import NewMark, Progress

TASK = "Compiling"
STEP_SECONDS = 600
NAME = "specimen"


def precompile(progress: Progress) -> None:
    """A step that fails is left to be compiled when it is needed, and then reports its own fault."""
    matchers = [member for member in presets.DEFAULT.members if isinstance(member, Matcher)]
    slowest = [presets.OUTLINE, presets.DETAIL, presets.PAPERS[-1], presets.KEYPOINTS]
    rounds: list[list[Callable[[], object]]] = [
        [
            partial(_describe, presets.LAYOUT),
            _find_keypoints,
            *(partial(_compare, matcher) for matcher in slowest),
            _propose,
            *(partial(_compare, matcher) for matcher in matchers if matcher.name not in {m.name for m in slowest}),
            partial(_describe, *presets.DEFAULT.members),
        ],
        [partial(_search, picture=sample.paths()[0], preset=presets.DEFAULT.wide), partial(_search, name=NAME)],
    ]
    done, total = 0, sum(map(len, rounds))
    for steps in rounds:
        # A command's own workers may be waiting for these kernels, so they do not count against the limit.
        with suppress(Exception), closing(Batch(_run, limit=3 * cores(), seconds=STEP_SECONDS)) as batch:
            batch.start(min(cores(), len(steps)))
            for _ in batch.results(iter(steps)):
                progress(TASK, done := done + 1, total)


def _run(step: Callable[[], object]) -> None:
    step()


def _describe(*members: Member) -> None:
    for picture in specimens():
        describe_mark(picture, members)


def _find_keypoints() -> None:
    rgb = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    presets.KEYPOINTS.describe(Part(rgb[..., 0].copy(), rgb))


def _compare(matcher: Matcher) -> None:
    rows, none = np.zeros((1, matcher.width), matcher.dtype), np.zeros(0, np.int64)
    matcher.scores(Pairs(rows, rows, none, none, np.zeros((0, 6), np.float32)))


def _propose() -> None:
    propose(np.full((64, 64, 3), 255, np.uint8))


def _search(**options: Any) -> None:
    with tempfile.TemporaryDirectory() as folder, Index.open(folder, create=True, device="cpu") as index:
        index.add_many([NewMark(picture, str(n), {"name": NAME}) for n, picture in enumerate(specimens())], jobs=0)
        index.search(**options)
