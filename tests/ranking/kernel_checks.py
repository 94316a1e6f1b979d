"""Checks of the CUDA kernels. The simulator is chosen when Numba is imported, so tests run this as a program."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from logoseek import sample
from logoseek.indexer.member import Pairs
from logoseek.indexer.parts import split
from logoseek.indexer.picture import Picture
from logoseek.indexer.poses import TRANSFORMS
from logoseek.query import hausdorff, negative
from logoseek.query.outline import Outline

MATCHERS = [
    Outline(effort="quick"),
    Outline(),
    hausdorff.QUICK,
    replace(hausdorff.QUICK, measure="census", directed="quantile", undirected="weighted", scales=1),
    replace(hausdorff.QUICK, measure="sad", directed="max", undirected="min"),
    negative.QUICK,
]


def on_both_devices(member, count, aligned):
    """The member's outcomes for marks against turned copies of themselves and against other marks."""
    pictures = [Picture.read(path).rgb for path in sample.paths()[1 : count + 1]]
    marks = member.describe_many([split(rgb)[0] for rgb in pictures])
    queries = member.describe_many([split(np.rot90(rgb).copy())[0] for rgb in pictures])
    rows = np.arange(count)
    pairs = Pairs(queries, marks, rows, rows // 2 * 2, TRANSFORMS[[6] * count], aligned)
    return member.compare(pairs), member.compare(replace(pairs, device="cuda"))


def simulate():
    from logoseek.query import cuda

    launch = cuda.launch
    cuda.launch = lambda kernel, *rest: launch(replace(kernel, lanes=3), *rest)
    for number, member in enumerate(MATCHERS):
        cpu, gpu = on_both_devices(member, 1 if member == Outline() else 2, aligned=number in (1, 2))
        np.testing.assert_allclose(gpu.distances, cpu.distances, rtol=2e-3, atol=2e-3, err_msg=repr(member))
        if cpu.transforms is not None:
            np.testing.assert_allclose(gpu.transforms, cpu.transforms, atol=5e-3)


def compile_to_ptx():
    import numba.cuda.dispatcher

    from logoseek.query import cuda

    numba.cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
    for member in {member.name: member for member in MATCHERS}.values():
        ptx = cuda.to_ptx(member.kernel, member.dtype)
        assert ".entry" in ptx and "bar.sync" in ptx, member


if __name__ == "__main__":
    {"simulate": simulate, "compile": compile_to_ptx}[sys.argv[1]]()
