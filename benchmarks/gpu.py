"""logoseek's speed on a GPU against its targets, its agreement with the CPU, and the time of each kernel.

python benchmarks/gpu.py FOLDER
python benchmarks/gpu.py FOLDER --stand-in      # needs no GPU: the waits for the device, and the host's own time
"""

import argparse
import pickle
import runpy
import time
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from report import milliseconds_each, print_row, run_sections, seconds
from speed_others import require_all
from stages import add_options, built, numbered, stage

from logoseek import Index, compare
from logoseek.indexer.describe import warm
from logoseek.query.collection import View
from logoseek.query.presets import DEFAULT
from logoseek.query.probe import read_query
from logoseek.query.search import LARGEST_BATCH
from logoseek.runtime import devices
from logoseek.runtime.threads import cores
from logoseek.runtime.workers import parallel_map

K = 10
SINGLES, COMPARED = 200, 300
SAME_SCORE = 2e-3
STAND_IN = Path(__file__).parent.parent / "tests" / "stand_in_gpu.py"


def open_index(options, device="cuda"):
    """Opening on CUDA prepares the index, so its features are resident from the first query on."""
    if options.stand_in:
        gpu = runpy.run_path(str(STAND_IN))["StandInGpu"]().install(setattr)
        gpu.free = np.inf
    return Index.open(stage(options.folder, options.size), device=device, cache=False)


def described(report):
    return pickle.loads((report.scratch / "queries").read_bytes())


def batches(report, size):
    queries = described(report)
    return [queries[start : start + size] for start in range(0, len(queries) - size + 1, size)][:SINGLES]


def describe(report, options):
    """Describing is no part of ranking, so it is done once, here. So is compiling."""
    files = numbered(options.folder / "queries")[: options.queries]
    queries = list(parallel_map(partial(read_query, DEFAULT, None), files, warm=partial(warm, DEFAULT.members)))
    require_all(queries)
    (report.scratch / "queries").write_bytes(pickle.dumps(queries))
    opened = []
    loading = seconds(lambda: opened.append(open_index(options)))
    with opened[0]:
        print_row("Hardware", f"{devices.describe('cuda')['gpu']}, {cores()} cores", "", "", f"{options.size:,} marks")
        report.show("Opening the index and loading the device", loading, "s")
        report.show(
            "The first comparison, with any compiling", seconds(lambda: compare(*files[:2], device="cuda")), "s"
        )


def ranking(report, options):
    with open_index(options) as index:
        search = partial(index.search_described, k=K)
        search(batches(report, LARGEST_BATCH)[0])
        times = milliseconds_each(search, batches(report, 1))
        note = f"p99 {np.percentile(times, 99):.2f} ms"
        report.show("One described query", np.median(times), "ms", at_most=2, note=note)
        rate = 1000 * LARGEST_BATCH / milliseconds_each(search, batches(report, LARGEST_BATCH)).mean()
        report.show(f"Described queries in batches of {LARGEST_BATCH}", rate, "a second", at_least=3000)


def from_files(report, options):
    files = numbered(options.folder / "queries")[: options.queries]
    with open_index(options) as index:
        index.search_many(files[: 2 * cores()], K)
        rate = len(files) / seconds(lambda: require_all(index.search_many(files, K)))
        report.show(f"From {len(files):,} files", rate, "a second", at_least=1000)


def agreement(report, options):
    queries, found = described(report)[:COMPARED], []
    for device in ("cuda", "cpu"):
        with open_index(options, device) as index:
            found.append([{hit.id: hit.score for hit in hits} for hits in index.search_described(queries, K)])
    pairs = list(zip(*found, strict=True))
    gaps = np.array([abs(ours[id] - theirs[id]) for ours, theirs in pairs for id in ours.keys() & theirs.keys()])
    for what, truths in (
        ("The same first hit as the CPU", [list(ours)[:1] == list(theirs)[:1] for ours, theirs in pairs]),
        (f"The same {K} hits", [ours.keys() == theirs.keys() for ours, theirs in pairs]),
        (f"The same {K} hits in the same order", [list(ours) == list(theirs) for ours, theirs in pairs]),
        (f"Scores within {SAME_SCORE}", gaps <= SAME_SCORE),
    ):
        report.show(what, 100 * np.mean(truths), "%", at_least=100, note=f"{np.sum(truths):,} of {len(truths):,}")
    report.show("The largest difference in a score", gaps.max(), "")


def kernels(report, options):
    """The host waits after every step here, so each time includes a launch and a wait."""
    with open_index(options) as index:
        gpu, spent, steps = devices.choose("cuda"), Counter(), Counter()
        run, nearest = gpu.run, View.nearest

        def timed(name, work, *arguments):
            name = name, steps[name]
            steps[name[0]] += 1
            gpu.download()
            results = []
            spent[name] += seconds(lambda: (results.append(work(*arguments)), gpu.download()))
            return results[0]

        def timed_run(kernel, *arguments):
            module = kernel.body.__module__.rpartition(".")[2]
            timed(f"`{module}.{kernel.body.__name__}`", run, kernel, *arguments)

        for size in (1, LARGEST_BATCH):
            some = batches(report, size)[: SINGLES // size]
            index.search_described(some[0], K)
            spent.clear()
            with (
                patch.object(gpu, "run", timed_run),
                patch.object(View, "nearest", lambda *given: timed("FAISS, with `neighbours`", nearest, *given)),
            ):
                for batch in some:
                    steps.clear()
                    index.search_described(batch, K)
            for (name, turn), total in spent.items():
                what = f"{name}{f', call {turn + 1}' if steps[name] > 1 else ''}, {size} at a time"
                report.show(what, 1e6 * total / (size * len(some)), "us a query")


def host(report, options):
    """The stand-in's busy time is what a GPU would do. The rest of this thread's CPU time is the host's."""
    with open_index(options) as index:
        gpu = devices.choose("cuda")
        for size, most_waits, most_time in ((LARGEST_BATCH, 4, 0.2), (1, None, None)):
            index.search_described(batches(report, size)[0], K)
            figures = []
            for batch in batches(report, size):
                gpu.waits = gpu.launches = gpu.busy_seconds = 0
                began = time.thread_time()
                index.search_described(batch, K)
                taken = time.thread_time() - began
                figures.append((gpu.waits, gpu.launches, 1000 * (taken - gpu.busy_seconds) / size))
            waits, launches, times = np.transpose(figures)
            note = f"the most in {len(figures)} batches; {launches.max():.0f} launches"
            report.show(f"Waits for the device, a batch of {size}", waits.max(), "", at_most=most_waits, note=note)
            report.show(f"Host time a query, in a batch of {size}", np.median(times), "ms", at_most=most_time)


SECTIONS = {section.__name__: section for section in (ranking, from_files, agreement, kernels)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_options(parser, queries=3000)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=[])
    parser.add_argument("--stand-in", action="store_true", help="keep a GPU's rules, but run its work on the CPU")
    options = parser.parse_args()
    if options.queries < LARGEST_BATCH:
        parser.error(f"a batch needs {LARGEST_BATCH} queries")
    options.size = max(options.sizes or built(options.folder))
    chosen = [SECTIONS[name] for name in options.only] or ([host] if options.stand_in else SECTIONS.values())
    run_sections([(section.__name__, section) for section in (describe, *chosen)], options, options.limit)


if __name__ == "__main__":
    main()
