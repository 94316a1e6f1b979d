"""The time of a search by name among many names, and how many of the best marks it finds.

python benchmarks/names.py INDEX [--marks 1000000] [--queries 300] [--recall 20]

INDEX is made if it is missing, and kept. Its marks have made-up names, and no pictures.
"""

import argparse
import itertools
import random
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from logoseek import Index, sample
from logoseek.indexer.describe import PARTS
from logoseek.names import name_of
from logoseek.query.wording import compare, wording
from logoseek.store.marks import Record

K, WORTH_A_LOOK, CHUNK = 10, 0.5, 20_000
WEAK = ["Group", "Bank", "International", "Tech", "Coffee", "Sports", "Pro", "Home", "Solutions", "The", "Media", "HD"]
LENGTHS, LENGTH_SHARES = (1, 2, 3, 4, 6), (45, 32, 14, 7, 2)
FILTERS = {"no filter": None, "one class of 45": {"class": 9}}


class Namer:
    """Names of one to six words: one is coined, letter by letter as English spells, and most others real or weak."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.real = sorted({*re.findall("[a-z]{3,12}", " ".join(topics.values())), *(p.stem for p in sample.paths())})
        self.following = defaultdict(list)
        for word in self.real:
            for place, letter in enumerate(word + " "):
                self.following[word[max(0, place - 2) : place]].append(letter)

    def coined(self):
        while True:
            word = ""
            while not word.endswith(" "):
                word += self.rng.choice(self.following[word[-2:]])
            if 4 <= len(word) - 1 <= 11:
                return word.strip()

    def name(self):
        [length] = self.rng.choices(LENGTHS, LENGTH_SHARES)
        others = (self.rng.choice(self.rng.choice((self.real, self.real, WEAK))) for _ in itertools.count())
        words = [self.coined() if self.rng.random() < 0.2 else next(others) for _ in range(length - 1)]
        words.insert(self.rng.randrange(length), self.coined())
        return " ".join(words).title()


def fill(index, count):
    namer = Namer(0)
    metas = ({"name": namer.name(), "class": namer.rng.randint(1, 45)} for _ in range(count))
    index.add_records(Record(f"{number:07}", meta, None, b"", {PARTS: bytes(16)}) for number, meta in enumerate(metas))


def best_scores(index, queries):
    """Each query's K best scores, by comparing every name."""
    best, wordings = np.zeros((len(queries), K)), [wording(query) for query in queries]
    names = (name_of(mark.meta) for mark in index.marks(pictures=False))
    while chunk := [wording(name) for name in itertools.islice(names, CHUNK)]:
        scores = [[likeness.score for likeness in compare(query, chunk)] for query in wordings]
        best = np.sort(np.hstack([best, scores]))[:, -K:]
    return best


def recall(index, queries):
    """Of the K best that are worth a look, how many are found. Marks with equal scores stand for each other."""
    wanted = found = 0
    for query, best in zip(queries, best_scores(index, queries), strict=True):
        if len(best := best[best >= WORTH_A_LOOK]):
            hits = [wording(name_of(hit.meta)) for hit in index.search(name=query, k=K)]
            found += min(len(best), sum(likeness.score >= best[0] for likeness in compare(wording(query), hits)))
            wanted += len(best)
    return found, wanted


def timed(call, *arguments, **options):
    """Seconds by the clock, and of this process's CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    call(*arguments, **options)
    return time.perf_counter() - wall, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("--marks", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--recall", type=int, default=20, help="how many queries to compare with every name")
    options = parser.parse_args()
    namer = Namer(1)
    queries = [namer.name() for _ in range(options.queries)]
    with Index.open(options.index, create=True, cache=False) as index:
        if not len(index):
            fill(index, options.marks)
        print(f"{len(index):,} names; the first search took {timed(index.search, name='Kwizzo')[0]:.1f} s")
        print(f"the list of words takes {(index.path / 'shortlists/names.words').stat().st_size / 1e6:.0f} MB")
        for label, where in FILTERS.items():
            index.search(name="Kwizzo", where=where)
            times = 1000 * np.array([timed(index.search, name=query, k=K, where=where) for query in queries])
            for clock, (median, slow) in zip(("wall", "CPU"), np.percentile(times, (50, 95), axis=0).T, strict=True):
                print(f"{label}, {clock} time: median {median:.1f} ms, 95th percentile {slow:.1f} ms")
        command = [sys.executable, "-m", "logoseek", "search", options.index, "--name", "Kwizzo"]
        print(f"a new process: {timed(subprocess.run, command, check=True, capture_output=True)[0]:.2f} s")
        if options.recall:
            print("found {} of the {} best marks".format(*recall(index, queries[: options.recall])))


if __name__ == "__main__":
    main()
