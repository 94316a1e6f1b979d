"""logoseek's speed on a GPU against its targets, its agreement with the CPU, and its kernels against their floors.

python benchmarks/gpu.py FOLDER
"""

import argparse
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from logoseek.query.device import describe_devices
from logoseek.query.kernel import Kernel
from logoseek.query.stored import Catalogue
from logoseek.query.tasks import describe_source
from report import milliseconds_each, print_row, run_sections, seconds
from speed_others import require_all
from stages import add_options, built, numbered, stage

from logoseek import Index, compare
from logoseek.indexer.describe import warm
from logoseek.indexer.outline import POINTS
from logoseek.query import outline_kernel
from logoseek.query.presets import resolve
from logoseek.query.search import BATCH, CUDA_THREADS
from logoseek.query.shortlist import candidates
from logoseek.runtime.threads import cores
from logoseek.runtime.workers import parallel_map
from logoseek.store.marks import no_progress
from logoseek.store.store import Store

K = 10
SINGLES, COMPARED = 200, 300
SAME_SCORE = 2e-3
KERNEL_PAIRS = {"cuda": 100_000, "cpu": 500}
SHARE_OF_LIMIT = 8
"""A loop of single queries stops after this fraction of a section's time."""


def open_index(options, device=None):
    return Index.open(stage(options.folder, options.size), device=device or options.device, cache=False)


def described(report):
    return pickle.loads((report.scratch / "queries").read_bytes())


def describe(report, options):
    """Describing is no part of shortlist and re-rank, so it is done once, here. So is compiling."""
    ensemble, files = resolve("default"), numbered(options.folder / "queries")[: options.queries]
    queries = list(parallel_map(partial(describe_source, ensemble, None), files, warm=partial(warm, ensemble.members)))
    (report.scratch / "queries").write_bytes(pickle.dumps([q for q in queries if not isinstance(q, Exception)]))
    print_row(
        "Hardware", f"{describe_devices()['gpu'] or 'no GPU'}, {cores()} cores", "", "", f"{options.size:,} marks"
    )
    taken = seconds(lambda: compare(*files[:2], device=options.device))
    report.show("The first comparison, with any compiling", taken, "s")


def ranking(report, options):
    """A query's first pass reads its candidates' features from the store. On its second they are on the device."""
    queries = described(report)
    singles, others = queries[1 : min(SINGLES, len(queries) // 2)], queries[min(SINGLES, len(queries) // 2) :]
    with open_index(options) as index:
        first = seconds(lambda: index.search_described(queries[:1], K))
        report.show("The first query, with loading", first, "s")
        with report.attempt("One query"):
            for state in ("streamed", "resident"):
                budget = options.limit / SHARE_OF_LIMIT
                times = milliseconds_each(lambda query: index.search_described([query], K), singles, budget)
                singles, note = singles[: len(times)], f"p99 {np.percentile(times, 99):.2f} ms"
                report.show(f"Shortlist and re-rank, one query, {state}", np.median(times), "ms", at_most=2, note=note)
        usual = BATCH["cuda"]
        for state, size, threads in (
            ("streamed", usual, CUDA_THREADS),
            ("resident", usual, CUDA_THREADS),
            ("resident", usual, 1),
            ("resident", 4 * usual, CUDA_THREADS),
        ):
            with report.attempt(what := f"Batches of {size}, {threads} at a time, {state}"):
                report.show(what, _batch_rate(index, others, size, threads), "a second", at_least=3000)


def _batch_rate(index, queries, size, threads):
    batches = [queries[start : start + size] for start in range(0, len(queries), size)]
    with ThreadPoolExecutor(threads) as pool:
        return len(queries) / seconds(lambda: list(pool.map(partial(index.search_described, k=K), batches)))


def from_files(report, options):
    files = numbered(options.folder / "queries")[: options.queries]
    with open_index(options) as index:
        index.search_many(files[: 2 * cores()], K)
        for state in ("streamed", "resident"):
            rate = len(files) / seconds(lambda: require_all(index.search_many(files, K)))
            report.show(f"From {len(files):,} files, {state}", rate, "a second", at_least=1000)


def agreement(report, options):
    queries, found = described(report)[:COMPARED], []
    for device in (options.device, "cpu"):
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


def shortlist(report, options):
    queries, ensemble, store = described(report), resolve("default"), Store(stage(options.folder, options.size))
    catalogue = Catalogue(store, exact=False, progress=no_progress)
    with catalogue.collection(ensemble, device=options.device) as collection:
        for size in (1, BATCH["cuda"]):
            batches = [queries[start : start + size] for start in range(0, len(queries), size)][:SINGLES]
            candidates(batches[0], collection, ensemble, K)
            times = milliseconds_each(lambda batch: candidates(batch, collection, ensemble, K), batches, budget=3)
            report.show(f"The shortlist alone, {len(batches[0])} at a time", np.median(times), "ms")


def kernels(report, options):
    """Replays the launches of a real batch, repeated to fill the device. Times include copying results back."""
    with (
        open_index(options) as index,
        patch.object(Kernel, "__call__", autospec=True, side_effect=Kernel.__call__) as spy,
    ):
        index.search_described(described(report)[: BATCH["cuda"]], K)
    for call in spy.call_args_list:
        kernel = call.args[0]
        with report.attempt(kernel.step.__module__):
            _time_kernel(report, options, *call.args, **call.kwargs)


def _time_kernel(report, machine, kernel, pairs, options, phases):
    def launch_seconds(count):
        rows = np.arange(count) % len(pairs.query_rows)
        some = replace(
            pairs, query_rows=pairs.query_rows[rows], mark_rows=pairs.mark_rows[rows], transforms=pairs.transforms[rows]
        )
        return min(seconds(lambda: kernel(some, options, phases)) for _ in range(4))

    count, name = KERNEL_PAIRS[machine.device], kernel.step.__module__.rpartition(".")[2].removesuffix("_kernel")
    each, launch = launch_seconds(count) / count, launch_seconds(1)
    floors = {"memory": (pairs.queries[0].nbytes + 4 * kernel.outputs) / (machine.terabytes * 1e12)}
    if kernel.step is outline_kernel.step:
        rounds, points, final = options[: outline_kernel.TERMS]
        name += f" ({rounds:g} rounds)"
        # The search for nearest points alone: both ways, and four multiply-adds for each two points.
        floors["arithmetic"] = 2 * (rounds * points + final) * POINTS * 8 / (machine.teraflops * 1e12)
    bound = max(floors, key=floors.get)
    note = f"{each / floors[bound]:,.0f} times its {bound} floor of {1e9 * floors[bound]:.2f} ns"
    report.show(f"The kernel {name}", 1e9 * each, "ns a pair", note=f"{note}; one pair alone {1e6 * launch:.0f} us")


SECTIONS = {section.__name__: section for section in (ranking, from_files, agreement, kernels, shortlist)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser, queries=3000)
    parser.set_defaults(limit=120)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the script out")
    parser.add_argument("--teraflops", type=float, default=67, help="the GPU's float32 peak; the default is an H100's")
    parser.add_argument("--terabytes", type=float, default=3.35, help="its memory bandwidth, a second")
    options = parser.parse_args()
    options.size = max(options.sizes or built(options.folder))
    run_sections([("describe", describe), *((name, SECTIONS[name]) for name in options.only)], options, options.limit)


if __name__ == "__main__":
    main()
