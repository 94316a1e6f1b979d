"""What the papers' members cost on one core, on the bundled marks.

python benchmarks/members.py
"""

import time

import cv2
import numpy as np

from logoseek import sample
from logoseek.cli.terminal import print_columns
from logoseek.indexer import ami, colour, phase, poses, wavelet
from logoseek.indexer.member import Pairs
from logoseek.indexer.parts import split
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.picture import Picture
from logoseek.query import hausdorff, negative

BATCH = 32


def microseconds(work, items):
    work(items[0])
    start = time.thread_time()
    for item in items:
        work(item)
    return (time.thread_time() - start) / len(items) * 1e6


def costs(member, parts, aligned):
    describing = microseconds(member.describe, parts)
    table, random = member.describe_many(parts), np.random.default_rng(0)
    identity = np.repeat(poses.TRANSFORMS[:1], BATCH, axis=0)
    batches = [Pairs(table, table, *random.integers(len(table), size=(2, BATCH)), identity, aligned) for _ in range(50)]
    return f"{describing:.0f}", table[0].nbytes, f"{microseconds(member.distances, batches) / BATCH:.1f}"


def main():
    cv2.setNumThreads(1)
    pictures = [Picture.read(path).rgb for path in sample.paths()]
    parts, wholes = [split(rgb, most=1)[0] for rgb in pictures], [plain_part(rgb) for rgb in pictures]
    rows = [("member", "quick: us a mark", "bytes", "us a pair", "published: us a mark", "bytes", "us a pair")]
    for module in (wavelet, negative, phase, colour, ami, hausdorff):
        quick = module.QUICK
        rows.append((quick.name, *costs(quick, parts, aligned=True), *costs(type(quick)(), wholes, aligned=False)))
    print_columns(rows)


if __name__ == "__main__":
    main()
