"""What shards on Ray cost beside one index on the same cores, and what a mark costs in a shard.

.ci/isolated python benchmarks/cluster.py [--marks N] [--queries N] [--shards N] [--pictures FOLDER]
"""

import argparse
import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from logoseek import Index, sample
from logoseek.cluster import ShardedIndex
from logoseek.indexer.picture import Picture
from logoseek.query.presets import resolve
from logoseek.query.probe import describe_query
from logoseek.runtime.threads import cores
from logoseek.store.folder import SHORTLISTS

WARM_UP_MARKS = 256
BATCH = 32


def turned_samples(folder, count):
    """The bundled logos, each turned and stretched in several ways, as PNG files."""
    logos, random = [Image.fromarray(Picture.read(path).rgb) for path in sample.paths()], np.random.default_rng(0)
    for n in range(count):
        logo = logos[n % len(logos)]
        turned = logo.rotate(random.uniform(0, 360), Image.BICUBIC, expand=True, fillcolor=logo.getpixel((0, 0)))
        turned.resize(random.integers(200, 300, 2).tolist()).save(folder / f"{n}.png", compress_level=1)
    return [folder / f"{n}.png" for n in range(count)]


def cpu_seconds():
    """Of this process and all that it has started, Ray's included."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def measured(work, count):
    """Milliseconds of wall time and of CPU time for each of `count` items."""
    cpu, start = cpu_seconds(), time.perf_counter()
    work()
    wall = time.perf_counter() - start
    return 1000 * wall / count, 1000 * (cpu_seconds() - cpu) / count


def run(index, files, queries):
    warm_up = index.add_many(files[:WARM_UP_MARKS])
    index.remove_many([added.id for added in warm_up])
    figures = {"Adding, a mark": measured(lambda: index.add_many(files), len(files))}
    hits, waits = index.search_described(queries), []

    def singly():
        for query in queries:
            start = time.perf_counter()
            index.search_described([query])
            waits.append(1000 * (time.perf_counter() - start))

    def in_batches():
        for start in range(0, len(queries), BATCH):
            index.search_described(queries[start : start + BATCH])

    _, cpu = measured(singly, len(queries))
    figures["Ranking, one query at a time (median)"] = statistics.median(waits), cpu
    figures[f"Ranking, a query in batches of {BATCH}"] = measured(in_batches, len(queries))
    return figures, [[(hit.id, round(hit.score, 3)) for hit in found] for found in hits]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--marks", type=int, default=4000)
    parser.add_argument("--queries", type=int, default=192)
    parser.add_argument("--shards", type=int, default=2)
    parser.add_argument("--pictures", type=Path, help="a folder of pictures, in place of the bundled logos")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, count = Path(scratch), options.marks + options.queries
        files = sorted(options.pictures.iterdir())[:count] if options.pictures else turned_samples(folder, count)
        queries = [describe_query(Picture.read(file), resolve("default")) for file in files[: options.queries]]
        files = files[options.queries :]
        with Index.open(folder / "one", create=True, device="cpu") as index:
            alone, expected = run(index, files, queries)
        with ShardedIndex.create(folder / "sharded", "local", shards=options.shards) as index:
            sharded, found = run(index, files, queries)
            index.backup(folder / "compact")
        sizes = {path: path.stat().st_size for path in (folder / "compact").rglob("*") if path.is_file()}

    print(f"{len(files):,} marks, {options.shards} shards, {cores()} cores, load {psutil.getloadavg()[0]:.1f}\n")
    print("| Milliseconds, wall (CPU) | One index | Shards | Overhead |\n| --- | --- | --- | --- |")
    for name, (wall, cpu) in alone.items():
        more_wall, more_cpu = sharded[name]
        overhead = (
            f"{more_wall - wall:+.2f}, {more_wall / wall - 1:+.0%} ({more_cpu - cpu:+.2f}, {more_cpu / cpu - 1:+.0%})"
        )
        print(f"| {name} | {wall:.2f} ({cpu:.2f}) | {more_wall:.2f} ({more_cpu:.2f}) | {overhead} |")
    print(f"\nThe same hits for {sum(a == b for a, b in zip(found, expected, strict=True))} of {len(queries)} queries.")
    faiss = sum(size for path, size in sizes.items() if path.parent.name == SHORTLISTS) / len(files)
    dims = resolve("default").shortlists[0].dims
    print(f"A mark takes {sum(sizes.values()) / len(files) - faiss:,.0f} bytes of LMDB.")
    print(f"It takes {faiss:,.0f} bytes of FAISS, whose rows have {dims} dimensions.")


if __name__ == "__main__":
    main()
