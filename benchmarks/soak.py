"""Kill a writer at random moments, and prove after each kill that the index lost nothing and brought nothing back.

    python benchmarks/soak.py --kills 200

The writer is a forked child that adds, replaces and removes marks and rebuilds the FAISS index. It tells the parent
what it is about to do and when that has returned. Needs a system with fork.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from dataclasses import replace
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # OpenMP's threads do not survive a fork.

from logoseek import Index, Record, sample
from logoseek.store.folder import SHORTLISTS
from logoseek.store.vectors import plan

PICTURES = 12
POPULATION = 200
LONGEST_RUN_SECONDS = 0.15
INVERTED_FROM_ROWS = 300
"""Lowered so that this small index moves between exact search and an inverted file."""

Model = dict[str, int]
"""The version of each id. A version decides a mark's picture."""


def describe(folder: Path) -> list[Record]:
    with Index.open(folder, create=True) as index:
        index.add_many(sample.paths()[:PICTURES], jobs=0)
        return list(index.records())


def applied(model: Model, step: dict) -> Model:
    return {id: version for id, version in (model | step["add"]).items() if id not in step["remove"]}


def choose_step(chance: random.Random, model: Model) -> dict:
    kind = chance.choice(["add", "add", "remove", "rebuild", "catch up"])
    size = chance.choice([1, 1, 8, 40])
    ids = [f"mark-{chance.randrange(POPULATION)}" for _ in range(size)]
    add = {id: chance.getrandbits(32) for id in ids} if kind == "add" else {}
    remove = chance.sample(sorted(model), min(size, len(model))) if kind == "remove" else []
    return {"kind": kind, "add": add, "remove": remove}


def write_until_killed(folder: Path, records: list[Record], model: Model, seed: int, pipe: int) -> None:
    chance = random.Random(seed)
    os.write(pipe, b"\n")
    index = Index.open(folder)
    while True:
        step = choose_step(chance, model)
        os.write(pipe, json.dumps(step).encode() + b"\n")
        if step["kind"] == "add":
            versions = step["add"].items()
            index.add_records(replace(records[v % PICTURES], id=id, meta={"version": v}) for id, v in versions)
        elif step["kind"] == "remove":
            index.remove_many(step["remove"])
        else:
            if step["kind"] == "rebuild":
                shutil.rmtree(folder / SHORTLISTS, ignore_errors=True)
            with Index.open(folder) as fresh:
                fresh.prepare()
        os.write(pipe, b"done\n")
        model = applied(model, step)


def run_and_kill(folder: Path, records: list[Record], model: Model, chance: random.Random) -> tuple[Model, dict | None]:
    """The marks that were acknowledged, and the step that was under way, if any."""
    reading, writing = os.pipe()
    seed = chance.getrandbits(32)
    child = os.fork()
    if child == 0:
        try:
            write_until_killed(folder, records, model, seed, writing)
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        pipe.readline()
        time.sleep(chance.uniform(0, LONGEST_RUN_SECONDS))
        os.kill(child, signal.SIGKILL)
        if not os.WIFSIGNALED(status := os.waitpid(child, 0)[1]) or os.WTERMSIG(status) != signal.SIGKILL:
            sys.exit("the writer failed before it was killed")
        step = None
        for line in pipe:
            model, step = (applied(model, step), None) if line == "done\n" else (model, json.loads(line))
    return model, step


def verify(index: Index, records: list[Record], allowed: list[Model]) -> Model:
    if problems := index.check():
        sys.exit(f"check failed: {problems}")
    marks = list(index.marks())
    found = {mark.id: mark.meta["version"] for mark in marks}
    if found not in allowed:
        sys.exit(f"these marks differ from what was acknowledged: {found.items() ^ allowed[0].items()}")
    if any(mark.picture != records[found[mark.id] % PICTURES].picture for mark in marks):
        sys.exit("a mark has the wrong picture")
    hits = index.search(records[0].picture, k=POPULATION)
    if {hit.id: hit.meta["version"] for hit in hits} != found:
        sys.exit("a search for every mark does not give exactly the stored marks")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    plan.SIGNATURES = replace(plan.SIGNATURES, exact_rows=INVERTED_FROM_ROWS)
    chance, model, interrupted = random.Random(options.seed), {}, Counter()
    with tempfile.TemporaryDirectory() as temporary:
        records, folder = describe(Path(temporary, "pictures")), Path(temporary, "index")
        Index.open(folder, create=True).close()
        for _ in range(options.kills):
            model, step = run_and_kill(folder, records, model, chance)
            interrupted[step["kind"] if step else "between steps"] += 1
            with Index.open(folder, cache=False) as index:
                model = verify(index, records, [model, applied(model, step)] if step else [model])
    moments = ", ".join(f"{count} in {kind}" for kind, count in interrupted.most_common())
    print(f"{options.kills} kills ({moments}): nothing was lost and nothing came back")


if __name__ == "__main__":
    main()
