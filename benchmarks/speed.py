"""logoseek's speed on the CPU against its targets, with the peers in the same run.

taskset -c 0,1 python benchmarks/speed.py FOLDER
"""

import argparse
import os
import re
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import speed_others
import tiles
from fill import accuracy_sections
from report import milliseconds_each, run_sections, seconds
from speed_others import open_index, require_all
from stages import add_options, built, numbered, stage

from logoseek.runtime.threads import cores
from logoseek.store.marks import NewMark

K = 10
PEERS = ("SIFT", "DINOv2", "SigLIP")
PEER_SAMPLE = 96
WARM_UP = 8
CHANGES = 20


def queries_of(options):
    return numbered(options.folder / "queries")[: options.queries]


def peer(name, report, options):
    """A peer's `add` is timed without training or saving its index, which is in its favour."""
    import peers

    files, queries = numbered(options.folder / "files"), queries_of(options)
    if name == "SIFT":
        system, sample, note = peers.Sift(), files, ""
    else:
        model, note = speed_others.choose_model(name, report, options)
        if model is None:
            return
        system, sample, queries = peers.Network(model), files[:PEER_SAMPLE], queries[:PEER_SAMPLE]
    system.describe(sample[:WARM_UP])
    described = []
    adding = len(sample) / seconds(lambda: described.append(system.describe(sample)))
    # An exact search takes as long whatever the vectors are, so a network's sample is repeated to fill the gallery.
    system.index(described[0] if name == "SIFT" else np.resize(described[0], (len(files), described[0].shape[1])))
    system.search(queries[:1], K)
    latency = np.median(milliseconds_each(lambda query: system.search([query], K), queries, budget=4))
    rate = len(queries) / seconds(lambda: system.search(queries, K))
    for key, what, value, unit in (
        ("latency", f"one query among {len(files):,}", latency, "ms"),
        ("rate", "a batch of queries", rate, "a second"),
        ("adding", "describing marks", adding, "a second"),
    ):
        report.keep(f"peer {key}", value)
        report.keep(f"{name} {key}", value)
        report.show(f"{name}: {what}", value, unit, note=note)


def latencies(index, queries, **options):
    """Other files warm the kernels, so each timed query is seen for the first time."""
    for query in queries[:WARM_UP]:
        index.search(query, K, **options)
    return milliseconds_each(lambda query: index.search(query, K, **options), queries[WARM_UP:], budget=6)


def searching(size, report, options):
    queries, first = queries_of(options), size == options.sizes[0]
    with open_index(stage(options.folder, size)) as index:
        times = latencies(index, queries)
        median = np.median(times)
        report.keep(f"latency {size}", median)
        growth = 1.5
        limit = report.kept("peer latency") / 2 if first else growth * report.kept(f"latency {options.sizes[0]}")
        basis = "half the fastest peer" if first else f"{growth} times that among {options.sizes[0]:,}"
        report.show(f"One query among {size:,}, median", median, "ms", at_most=limit, note=f"target: {basis}")
        report.show(f"One query among {size:,}, p99", np.percentile(times, 99), "ms", at_most=4 * median)
        again = np.median(latencies(index, queries[: WARM_UP + len(times)]))
        report.show(f"The same queries again among {size:,}", again, "ms", note="with their pages in memory")
        with report.attempt(f"A batch among {size:,}"):
            require_all(index.search_many(queries[: 2 * WARM_UP]))
            rate = len(queries) / seconds(lambda: require_all(index.search_many(queries, K)))
            target = 2 * report.kept("peer rate", max) if first else None
            report.show(f"A batch of {len(queries):,} among {size:,}", rate, "a second", at_least=target)
        for share, period in tiles.FIELDS.items():
            with report.attempt(what := f"A filter that passes {share} of {size:,}"):
                where = {f"in_{period}": 0}
                once = 1000 * seconds(partial(index.search, queries[0], K, where=where))
                filtered = np.median(latencies(index, queries[:100], where=where))
                report.show(what, filtered, "ms", at_most=2 * median, note=f"its first use took {once:.0f} ms")


def cached(report, options):
    queries, size = queries_of(options)[:100], options.sizes[0]
    with open_index(stage(options.folder, size), cache=True) as index:
        for query in queries:
            index.search(query, K)
        median = np.median(latencies(index, queries))
    report.show("A cached query", median, "ms", at_most=report.kept(f"latency {size}") / 10)


def adding(size, report, options):
    """From files to a durable index with its shortlist up to date, with the start of the workers counted in."""
    files, folder = numbered(options.folder / "files"), report.scratch / f"adding-{size}"
    if size:
        with open_index(stage(options.folder, size)) as index:
            index.backup(folder)
    with open_index(folder, create=True) as index:
        index.add(files[0], "first")
        taken = seconds(lambda: require_all(added.error for added in index.add_many(map(NewMark, files))))
    target = 2.5 * report.kept("peer adding", max)
    report.show(f"Adding {len(files):,} files to {size:,} marks", len(files) / taken, "a second", at_least=target)


def changing(report, options):
    """The marks that are added are removed again."""
    files, queries, size = numbered(options.folder / "files")[:CHANGES], queries_of(options), options.sizes[-1]
    ids, adds, after = [f"added {number}" for number in range(len(files))], [], []
    with open_index(stage(options.folder, size)) as index:
        index.search(queries[0], K)
        try:
            index.add(files[0], ids[0])
            for file, id, query in zip(files, ids, queries[1:], strict=False):
                adds.append(1000 * seconds(partial(index.add, file, id)))
                after.append(1000 * seconds(partial(index.search, query, K)))
            removals = milliseconds_each(index.remove, ids[: len(adds)])
        finally:
            index.remove_many(ids)
    for what, times in (("Adding one mark", adds), ("The next query", after), ("Removing one mark", removals)):
        limit = None if times is after else 50
        report.show(f"{what}, at {size:,}", np.median(times), "ms", at_most=limit, note=f"worst {max(times):.1f} ms")


def footprint(report, options):
    queries, size, opened = queries_of(options), options.sizes[-1], []
    opening = seconds(lambda: opened.append(open_index(stage(options.folder, size))))
    with opened[0] as index:
        first = seconds(lambda: index.search(queries[0], K))
        note = f"opening alone took {1000 * opening:.0f} ms"
        report.show(f"Opening {size:,} and a first query", opening + first, "s", at_most=3, note=note)
        count = len(milliseconds_each(index.search, queries))
        private = int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
        report.show(f"Private memory at {size:,}", private / 1e9, "GB", at_most=1, note=f"after {count} queries")
        report.show(f"Disk at {size:,}", index.info()["bytes"] / size / 1000, "KB a mark")


def command(*arguments, **variables):
    """What the command printed."""
    line = [sys.executable, "-m", "logoseek", *map(str, arguments)]
    done = subprocess.run(line, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout[-200:])
    return done.stdout


def command_line(report, options):
    query = queries_of(options)[0]
    lines = [("`logoseek --help`", ["--help"], 0.3)]
    for size in options.sizes:
        lines.append(
            (f"`logoseek search`, {size:,}", ["search", stage(options.folder, size), query, "--no-cache"], 1.0)
        )
    for what, arguments, limit in lines:
        with report.attempt(what):
            times = milliseconds_each(lambda arguments: command(*arguments), [arguments] * 5)
            report.show(what, np.median(times) / 1000, "s", at_most=limit)


def first_compile(report, options):
    """With an empty Numba cache. Numba's own log, which workers share, shows any kernel that is compiled twice."""
    variables = {"NUMBA_CACHE_DIR": str(report.scratch / "numba"), "NUMBA_DEBUG_CACHE": "1"}
    folder, said = report.scratch / "compiled", []
    lines = [("add", folder, *numbered(options.folder / "files")[:32]), ("search", folder, *queries_of(options)[:16])]
    taken = seconds(lambda: said.extend(command(*line, **variables) for line in lines))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    announced = "it says so" if "Compiling" in said[0] else "**it does not say so**"
    saved = re.findall(r"data saved to '([^']+)'", "".join(said))
    note = f"{announced}; {usage.ru_utime + usage.ru_stime:.0f} s of CPU"
    report.show("The first `add` and `search`, compiling", taken, "s", at_most=60, note=note)
    twice = sorted({Path(file).name.partition("-")[0] for file in saved if saved.count(file) > 1})
    report.show("Kernels compiled twice", len(twice), f"of {len(set(saved))}", note=", ".join(twice))


def compile_kernels(report, options):
    with open_index(report.scratch / "warm", create=True) as index:
        index.add_many(numbered(options.folder / "files")[:WARM_UP])
        index.search_many(queries_of(options)[:WARM_UP])


def sections(options):
    """Groups of named sections. A target that rests on a peer or a smaller index needs those in the same run."""
    sizes = options.sizes
    moderate = [size for size in sizes[1:] if size <= 100_000]
    return {
        "peers": [(name, partial(peer, name)) for name in options.peers],
        "search": [*((f"Searching {size:,}", partial(searching, size)) for size in sizes), ("The cache", cached)],
        "add": [(f"Adding to {size:,}", partial(adding, size)) for size in (0, *moderate)],
        "large": [("The footprint", footprint), ("Changing one mark", changing)],
        "cli": [("The command line", command_line)],
        "compile": [("The first compile", first_compile)],
        "exact": accuracy_sections(argparse.Namespace(folder=options.folder, sizes=moderate or sizes[:1])),
        "presets": [(f"The preset {name}", partial(speed_others.preset, name)) for name in speed_others.presets()],
        "others": [
            ("Input formats", speed_others.inputs),
            *((f"Upkeep of {size:,}", partial(speed_others.upkeep, size)) for size in (sizes[0], *moderate)),
        ],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser, queries=600)
    parser.add_argument("--only", nargs="+", help="peers, search, add, large, cli, compile, exact, presets or others")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--models",
        choices=("needed", "skip-missing", "untrained"),
        default="needed",
        help="for a machine without the peers' models: leave those peers out, or time them with random weights",
    )
    parser.add_argument(
        "--preset-marks", type=int, default=1000, help="the size of the index that presets are timed on"
    )
    options = parser.parse_args()
    options.sizes, options.device = sorted(options.sizes or built(options.folder)), "cpu"
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    groups = sections(options)
    if unknown := set(options.only or ()) - set(groups):
        parser.error(f"there is no section {unknown.pop()}")
    chosen = [section for name, group in groups.items() if name in (options.only or groups) for section in group]
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    print(f"{cores()} cores of {processor}; the default preset with the cache off, unless a row says otherwise.")
    run_sections([("Compiling", compile_kernels), *chosen], options, options.limit)


if __name__ == "__main__":
    main()
