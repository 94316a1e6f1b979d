"""Large indexes of distinct pictures, and how top-1 holds up in them.

python benchmarks/fill.py pack icons.xz
python benchmarks/fill.py build FOLDER icons.xz
python benchmarks/fill.py accuracy FOLDER
"""

import argparse
import json
import lzma
import re
import shutil
import sys
import tempfile
import time
from functools import partial
from itertools import takewhile
from pathlib import Path

import damages
import icons
import numpy as np
import tiles
from report import run_sections, seconds
from stages import add_options, built, numbered, stage

from logoseek import Index
from logoseek.indexer.describe import warm
from logoseek.query.presets import resolve
from logoseek.runtime.workers import parallel_map
from logoseek.store.folder import SHORTLISTS

SIZES = (6_000, 100_000, 1_000_000)
LONGEST_SVG = 6_000
STEP = 50_000
UNFINISHED = 3
"""The exit status when time ran out. The same command then goes on from there."""

_STYLE = re.compile(r"-(outlined?|line|linear|fill(ed)?|solid|bold|thin|light|regular|round(ed)?|sharp|duotone|\d+)\b")


def pack(options):
    """One icon for each brand, then one for each name in the other sets, since styles of one icon are near copies."""
    with tempfile.TemporaryDirectory() as scratch:
        package = options.iconify or icons.fetch(Path(scratch))
        brands = _one_each(icons.brand_icons(package), lambda icon: icon.brand)
        sets = json.loads((package / "collections.json").read_bytes())
        names = [name for name in icons.set_names(package) if sets.get(name, {}).get("category") != "Logos"]
        every = (icon for name in names if name not in icons.BRAND_SETS for icon in icons.read_set(package, name))
        others = _one_each(every, lambda icon: _STYLE.sub("", icon.name).replace("-", ""))
    svgs = [*brands.values(), *(svg for name, svg in others.items() if name not in brands)][: options.icons]
    options.file.write_bytes(lzma.compress(json.dumps(svgs).encode(), preset=1))
    print(f"{len(svgs):,} icons, the first {len(brands):,} of them brands: {options.file.stat().st_size / 1e6:.1f} MB")


def _one_each(every, key):
    chosen = {}
    for icon in every:
        if len(icon.svg) <= LONGEST_SVG:
            drawn, name = (icons.lot(icon.id), icon.svg), key(icon)
            chosen[name] = min(chosen.get(name, drawn), drawn)
    return {name: chosen[name][1] for name in sorted(chosen, key=icons.lot)}


def prepare_pictures(options):
    """Draw the tiles, and write the first stage's marks and the damaged queries as files."""
    folder, first = options.folder, min(options.sizes)
    if not (folder / "places.npy").exists():
        svgs = json.loads(lzma.decompress(options.file.read_bytes()))[: min(options.icons, 2 * max(options.sizes))]
        for part in ("files", "queries"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        tiles.create(folder, len(svgs))
        distinct = {}
        for place, fingerprint in enumerate(parallel_map(partial(tiles.draw, folder), enumerate(svgs))):
            if isinstance(fingerprint, bytes):
                distinct.setdefault(fingerprint, place)
        places = list(distinct.values())
        files = [(number, svgs[place]) for number, place in enumerate(places[:first])]
        for failure in filter(None, parallel_map(partial(_write_files, folder, options.queries), files)):
            print(f"No file: {failure}", flush=True)
        np.save(folder / "places.npy", places)
        print(f"Drew {len(svgs):,} icons, of which {len(places):,} are distinct", flush=True)
    return tiles.Tiles(folder, np.load(folder / "places.npy"), first)


def _write_files(folder, queries, task):
    number, svg = task
    if (rgb := icons.draw(svg)) is not None:
        icons.save(folder / "files" / f"{number}.png", rgb)
        if number < queries:
            icons.save(folder / "queries" / f"{number}.png", damages.damaged(rgb, number)[1])


def build(options):
    """Workers compose and describe, so only features cross to the process that writes."""
    end = time.monotonic() + options.seconds
    pictures, growing = prepare_pictures(options), options.folder / "growing"
    if max(options.sizes) > pictures.capacity:
        sys.exit(f"These icons make only {pictures.capacity:,} distinct marks")
    for size in sorted(size for size in options.sizes if not stage(options.folder, size).exists()):
        with Index.open(growing, create=True, device="cpu", cache=False) as index:
            _grow(index, pictures, size, end)
            if len(index) < size or time.monotonic() > end:
                print(f"Out of time at {len(index):,} marks; run the same command again to go on", flush=True)
                sys.exit(UNFINISHED)
            taken = seconds(index.prepare)
            print(f"{size:,} marks: shortlist built in {taken:.0f} s, {index.info()['bytes'] / 1e9:.2f} GB", flush=True)
            finished = growing if size == max(options.sizes) else options.folder / "copy"
            if finished != growing:
                shutil.rmtree(finished, ignore_errors=True)
                index.backup(finished)
        finished.rename(stage(options.folder, size))


def _grow(index, pictures, size, end):
    """A mark's id is its number. A picture that logoseek refuses gives way to the next."""
    ready, number = partial(warm, resolve("default").members), max(map(int, index), default=-1) + 1
    while len(index) < size and time.monotonic() < end:
        start, wanted = time.monotonic(), range(number, number + min(STEP, size - len(index)))
        numbers = takewhile(lambda _: time.monotonic() < end, wanted)
        records = parallel_map(pictures.record, numbers, warm=ready)
        added = index.add_records(_without_failures(records))
        if not added and len(wanted) > 100 and time.monotonic() < end:
            sys.exit("No picture could be described")
        print(f"{len(index):,} marks, {added / (time.monotonic() - start):,.0f} a second", flush=True)
        number = wanted.stop


def _without_failures(records):
    failures = []
    for record in records:
        if isinstance(record, Exception):
            failures.append(record)
        else:
            yield record
    if failures:
        print(f"Left out {len(failures):,} pictures; the first: {failures[0]}", flush=True)


def top_1(size, exact, report, options):
    """The exact shortlist's file is removed afterwards, so that it does not count as the index's size on disk."""
    folder, queries = stage(options.folder, size), numbered(options.folder / "queries")[: options.queries]
    before = set((folder / SHORTLISTS).glob("*"))
    try:
        with Index.open(folder, cache=False, exact=exact, device=options.device) as index:
            answers = index.search_many(queries)
    finally:
        for path in set((folder / SHORTLISTS).glob("*")) - before if exact else ():
            path.unlink()
    ranks = np.array([_rank(hits, query.stem) for hits, query in zip(answers, queries, strict=True)])
    share, note = 100 * np.mean(ranks == 1), f"top-10 {np.mean(ranks <= 10):.1%}; {len(queries):,} damaged queries"
    if exact:
        report.keep(f"exact {size}", share)
        report.show(f"Top-1 among {size:,}, exact", share, "%", note=note)
    else:
        pairs = zip(answers, queries, strict=True)
        others = [[hit for hit in hits if hit.id != query.stem] for hits, query in pairs if isinstance(hits, list)]
        false = 100 * np.mean([any(hit.verdict == "match" for hit in hits) for hits in others])
        report.show(f"Queries that another of {size:,} marks matches", false, "%")
        report.show(
            f"Top-1 among {size:,}, as shipped", share, "%", at_least=report.kept(f"exact {size}") - 1, note=note
        )


def _rank(hits, id):
    ids = [] if isinstance(hits, Exception) else [hit.id for hit in hits]
    return ids.index(id) + 1 if id in ids else np.inf


def accuracy_sections(options):
    sizes = options.sizes or built(options.folder)
    return [(f"Top-1 among {size:,}", partial(top_1, size, exact)) for size in sizes for exact in (True, False)]


def accuracy(options):
    run_sections(accuracy_sections(options), options, options.limit)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    packing, building, measuring = (commands.add_parser(run.__name__) for run in (pack, build, accuracy))
    for command, run in ((packing, pack), (building, build), (measuring, accuracy)):
        command.set_defaults(run=run)
    building.add_argument("folder", type=Path, help="gets an index for each size, named by it")
    for command in (packing, building):
        command.add_argument("file", type=Path, help="the packed icons")
        command.add_argument("--icons", type=int, default=56_000, help="how many icons")
    icons.add_option(packing)
    building.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    building.add_argument("--queries", type=int, default=3000, help="how many damaged queries to write")
    building.add_argument("--seconds", type=float, default=np.inf, help="start no more work after this long")
    add_options(measuring, queries=1500)
    measuring.add_argument("--device", default="auto")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
