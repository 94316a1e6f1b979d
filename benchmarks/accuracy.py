"""How often logoseek and its peers find the right mark, as Markdown tables.

python benchmarks/accuracy.py FOLDER
"""

import argparse
import json
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import icons
import marks as data
import numpy as np
from peers import PEERS
from report import print_table

from logoseek import Index
from logoseek.indexer.describe import warm
from logoseek.query.collection import Collection
from logoseek.query.presets import resolve
from logoseek.query.probe import read_query
from logoseek.query.shortlist import shortlist
from logoseek.runtime.kernel import CPU
from logoseek.runtime.workers import parallel_map
from logoseek.store.catalogue import Catalogue
from logoseek.store.marks import NewMark, no_progress
from logoseek.store.store import Store

K = 10
BATCH = 32
SMALLER_GALLERIES = (16, 4)
"""The false rate is also taken with the gallery cut to these fractions."""


@dataclass(frozen=True)
class Run:
    """What one preset did. Each array has a truth for each query."""

    rankings: list[list[int]]
    shortlisted: np.ndarray
    matched: np.ndarray
    falsely_matched: dict[int, np.ndarray]


def peer_rankings(name, marks, work):
    cache = work / "peers" / f"{name}-{marks.digest}.json"
    if not cache.exists():
        print(f"Running {name}", file=sys.stderr, flush=True)
        peer = PEERS[name]()
        peer.index(peer.describe(marks.gallery))
        rankings = peer.search(marks.queries, K)
        cache.parent.mkdir(exist_ok=True)
        cache.write_text(json.dumps(rankings))
    return json.loads(cache.read_text())


def fill(index, marks):
    """Ids are places in the gallery. `turn` is a shuffled place, by which smaller galleries are cut."""
    turns = np.argsort([icons.lot(f"turn {path.name}") for path in marks.gallery]).tolist()
    new = (NewMark(path, str(n), {"turn": turns[n]}) for n, path in enumerate(marks.gallery) if str(n) not in index)
    for added in index.add_many(new):
        if added.error:
            raise added.error


def run_preset(index, preset, marks):
    ensemble = resolve(preset)
    index.prepare(ensemble)
    describe, ready = partial(read_query, ensemble, None), partial(warm, ensemble.members)
    described = list(parallel_map(describe, marks.queries, warm=ready))
    readable = [n for n, query in enumerate(described) if not isinstance(query, Exception)]
    answers = [str(question.answer) for question in marks.questions]

    def search(**options):
        """A query that cannot be read has no hits, and so counts as a miss."""
        found = [[] for _ in described]
        for start in range(0, len(readable), BATCH):
            some = readable[start : start + BATCH]
            hits = index.search_described([described[n] for n in some], K, preset=ensemble, **options)
            for n, own in zip(some, hits, strict=True):
                found[n] = own
        return found

    def has_match(found, right):
        pairs = zip(found, answers, strict=True)
        return np.array([any(h.verdict == "match" and (h.id == id) == right for h in hits) for hits, id in pairs])

    found, size = search(), len(marks.gallery)
    smaller = {size // cut: search(where={"turn": {"<": size // cut}}) for cut in SMALLER_GALLERIES}
    shortlisted = np.zeros(len(described), bool)
    shortlisted[readable] = in_shortlist(index, ensemble, [(described[n], answers[n]) for n in readable])
    return Run(
        [[int(hit.id) for hit in hits] for hits in found],
        shortlisted,
        has_match(found, right=True),
        {count: has_match(hits, right=False) for count, hits in (smaller | {size: found}).items()},
    )


def in_shortlist(index, ensemble, asked):
    if not ensemble.shortlists:
        return True
    with (
        closing(Catalogue(Store(index.path), no_progress)) as catalogue,
        Collection(catalogue, exact=False).view(ensemble) as view,
    ):
        nearest = partial(view.nearest, CPU)
        return [
            view.snapshot.number(id) in shortlist([query], nearest, ensemble, K, CPU).numbers[0] for query, id in asked
        ]


def percent(truths):
    return f"{100 * np.mean(truths):.1f}" if len(truths) else "-"


def print_results(marks, rankings, runs):
    def found_within(depth, ranking):
        return np.array([q.answer in best[:depth] for q, best in zip(marks.questions, ranking, strict=True)])

    def groups(names):
        return {name: np.array(names) == name for name in dict.fromkeys(names)}

    tracks = groups([q.track for q in marks.questions]) | {"all": np.ones(len(marks.questions), bool)}
    kinds = {kind: rows for kind, rows in groups([q.kind for q in marks.questions]).items() if kind not in tracks}
    print(f"{len(marks.gallery):,} marks and {len(marks.queries):,} queries (data {marks.digest}), in percent.")
    for title, depth, grouped in (("Top-1", 1, tracks), (f"Top-{K}", K, tracks), ("Top-1 by damage", 1, kinds)):
        truths = [found_within(depth, ranking) for ranking in rankings.values()]
        rows = [[name, some.sum(), *(percent(own[some]) for own in truths)] for name, some in grouped.items()]
        print_table([title, "Queries", *rankings], rows)
    for name, run in runs.items():
        first, rows = found_within(1, run.rankings), []
        for track, some in tracks.items():
            truths = [run.shortlisted[some], first[some & run.shortlisted], run.matched[some]]
            rows.append([track, *map(percent, [*truths, *(false[some] for false in run.falsely_matched.values())])])
        absent = (f"False `match` among {size:,}" for size in run.falsely_matched)
        print_table([name, "In the shortlist", "Top-1 if shortlisted", "`match` if present", *absent], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_options(parser)
    parser.add_argument("--presets", nargs="*", default=["default"], help="names or TOML files")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--index", type=Path, help="keep logoseek's index here between runs, and its features with it")
    options = parser.parse_args()

    marks = data.load(options.work, options.iconify, options.gallery)
    rankings = {name: peer_rankings(name, marks, options.work) for name in options.peers}
    runs = {}
    if options.presets:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.index or Path(scratch)) / marks.digest
            with Index.open(folder, create=True, cache=False) as index:
                fill(index, marks)
                runs = {f"logoseek `{preset}`": run_preset(index, preset, marks) for preset in options.presets}
    print_results(marks, rankings | {name: run.rankings for name, run in runs.items()}, runs)


if __name__ == "__main__":
    main()
