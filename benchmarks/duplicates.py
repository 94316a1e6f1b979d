"""How the time of `duplicates` grows with the index, and how many planted copies it finds.

python benchmarks/duplicates.py INDEX [--scratch FOLDER]

INDEX is only read. Its marks are copied to a scratch index in stages, which needs as much disk again.
"""

import argparse
import io
import itertools
import tempfile
import time
from collections import Counter

from PIL import Image, ImageFilter, ImageOps

from logoseek import Index, NewMark
from logoseek.duplicates import find_duplicates

STAGES = (8, 4, 2, 1)
"""Each stage holds one mark in so many."""
PLANTED_EVERY = 100


def recompressed(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=30)
    return Image.open(file)


CHANGES = {
    "JPEG": recompressed,
    "halved": lambda image: image.reduce(2),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(1.2)),
    "inverted": ImageOps.invert,
    "stretched": lambda image: image.resize((round(1.15 * image.width), image.height)),
}


def plant(index, originals, changes):
    """Add a changed copy of each mark. Returns each copy's id, its original's id and the change."""
    planted, marks = [], []
    for id, change in zip(originals, changes, strict=False):
        image = Image.open(io.BytesIO(index.get(id).picture)).convert("RGB")
        planted.append((f"{id} (planted)", id, change))
        marks.append(NewMark(CHANGES[change](image), planted[-1][0]))
    return [copy for copy, added in zip(planted, index.add_many(marks), strict=True) if not added.error]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index")
    parser.add_argument("--scratch", help="where to put the copy")
    parser.add_argument("--every", type=int, default=PLANTED_EVERY, help="plant a copy of one mark in so many")
    options = parser.parse_args()
    with (
        Index.open(options.index, readonly=True) as source,
        tempfile.TemporaryDirectory(dir=options.scratch) as folder,
        Index.open(folder, create=True) as index,
    ):
        records, changes, planted, copied = source.records(), itertools.cycle(CHANGES), [], 0
        print("| Marks | Seconds | ms a mark | Groups | Largest | Planted copies found |\n" + "| --- " * 6 + "|")
        for stage in STAGES:
            known, wanted = set(index), len(source) // stage
            copied += index.add_records(itertools.islice(records, wanted - copied))
            planted += plant(index, [id for id in index if id not in known][:: options.every], changes)
            index.prepare()
            if stage == STAGES[0]:
                next(find_duplicates(index), None)  # Load the kernels and start the workers.
            began = time.perf_counter()
            groups = [group.ids for group in find_duplicates(index)]
            seconds = time.perf_counter() - began
            first = {id: ids[0] for ids in groups for id in ids}
            missed = Counter(change for copy, id, change in planted if first.get(copy, copy) != first.get(id))
            cells = [f"{len(index):,}", f"{seconds:.1f}", f"{1000 * seconds / len(index):.2f}", f"{len(groups):,}"]
            cells += [str(max(map(len, groups), default=0)), f"{len(planted) - missed.total():,} of {len(planted):,}"]
            print("|", " | ".join(cells), "|", flush=True)
        records.close()
    print("\nMissed:", dict(missed) or "none")


if __name__ == "__main__":
    main()
