"""Checks of the CUDA kernels. The simulator is chosen when Numba is imported, so tests run this as a program."""

import pickle
import re
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock, call, patch

import numpy as np
import pytest

from logoseek import Index, sample
from logoseek.indexer.matcher import DISTANCE
from logoseek.indexer.member import Pairs
from logoseek.indexer.parts import split
from logoseek.indexer.picture import Picture
from logoseek.indexer.poses import TRANSFORMS
from logoseek.query import hausdorff, negative
from logoseek.query.detail import Detail
from logoseek.query.keypoints import Keypoints
from logoseek.query.outline import Outline
from logoseek.query.rank import Cut
from logoseek.runtime import devices
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import Kernel

ARCHITECTURES = ("sm_75", "sm_80", "sm_90")
SIMULATED_LANES = 3
MATCHERS = [
    Outline(effort="quick"),
    Outline(),
    hausdorff.QUICK,
    replace(hausdorff.QUICK, measure="census", directed="quantile", undirected="weighted", scales=1),
    replace(hausdorff.QUICK, measure="sad", directed="max", undirected="min"),
    negative.QUICK,
    Keypoints(),
    Detail(),
]


def on_both_devices(member, count, aligned):
    """The member's outputs for marks against turned copies of themselves and against other marks."""
    pictures = [Picture.read(path).rgb for path in sample.paths()[1 : count + 1]]
    marks = member.describe_many([split(rgb)[0] for rgb in pictures])
    queries = member.describe_many([split(np.rot90(rgb).copy())[0] for rgb in pictures])
    rows = np.arange(count)
    pairs = Pairs(queries, marks, rows, rows // 2 * 2, TRANSFORMS[[6] * count], aligned)
    return member.scores(pairs), member.scores(pairs, devices.choose("cuda"))


def simulated_gpu():
    """Numba's simulator, in place of a GPU. It runs each lane as a thread of Python's."""
    from stand_in_gpu import StandInGpu

    from logoseek.runtime.cuda_kernel import cuda, entry

    class Simulated(StandInGpu):
        def compute(self, kernel, items, *arguments):
            cuda.jit(entry(kernel))[items, min(kernel.lanes, SIMULATED_LANES)](arguments)

    return Simulated().install(setattr)


def simulate_lanes():
    """The direct tests of the kernels that share a pairing, a sort or a network among their lanes."""
    import test_fusion
    import test_pairing
    import test_selection

    gpu = simulated_gpu()
    test_pairing.test_the_nearest_pairings_are_those_of_brute_force(gpu, 0)
    for marks, cut in ((7, Cut(None, 0.0)), (33, Cut(5, 0.5))):
        test_selection.test_the_sieve_keeps_the_best_pairing_of_the_best_marks(gpu, marks, 3, cut)
    test_fusion.test_a_judge_adds_its_networks_log_odds_to_its_members(gpu, sample.paths(), test_fusion.ADVISED)


def simulate_search():
    """The matchers that the default preset leaves out, and then a whole search."""
    simulated_gpu()
    for member in MATCHERS[3:5]:
        cpu, simulated = on_both_devices(member, 2, aligned=False)
        np.testing.assert_allclose(simulated[:, DISTANCE], cpu[:, DISTANCE], rtol=2e-3, atol=2e-3, err_msg=repr(member))

    query, found = np.rot90(Picture.read(sample.paths()[1]).rgb).copy(), []
    with tempfile.TemporaryDirectory() as folder:
        with Index.open(folder, create=True) as index:
            index.add_many(sample.paths()[1:3], jobs=0)
        for device in ("cpu", "cuda"):
            with Index.open(folder, device=device, cache=False) as index:
                found.append(index.search(query, 2))
    assert len(found[0]) == 2
    for cpu, simulated in zip(*found, strict=True):
        assert (simulated.id, simulated.score) == (cpu.id, pytest.approx(cpu.score, abs=5e-3))
        assert simulated.members == pytest.approx(cpu.members, abs=5e-3)
    assert found[1][0].transform == pytest.approx(found[0][0].transform, abs=0.5)


def link(file):
    """Compile the kernels in a file of (kernel, arguments), and link each for every architecture."""
    import numba.cuda.dispatcher
    from cuda.bindings import nvjitlink

    from logoseek.runtime.cuda_kernel import entry

    def compiled(kernel, arguments):
        options = {"cc": (7, 5), "fastmath": True, "output": "ltoir", "device": False, "abi": "numba"}
        return bytes(numba.cuda.compile(entry(kernel), (numba.typeof(arguments),), **options)[0])

    def linked(code, architecture):
        linker = nvjitlink.create(2, [f"-arch={architecture}", "-lto"])
        try:
            nvjitlink.add_data(linker, nvjitlink.InputType.LTOIR, code, len(code), "kernel")
            nvjitlink.complete(linker)
            return nvjitlink.get_linked_cubin_size(linker)
        finally:
            nvjitlink.destroy(linker)

    numba.cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(7, 5))
    launches = pickle.loads(Path(file).read_bytes())
    for kernel, arguments in launches:
        print(kernel.body.__module__, kernel.body.__name__, file=sys.stderr, flush=True)
        assert all(map(partial(linked, compiled(kernel, arguments)), ARCHITECTURES))

    kernel, arguments = next(launch for launch in launches if launch[0].body is negative.compare)
    too_large = compiled(replace(kernel, reals=13_000), arguments)
    with pytest.raises(nvjitlink.nvJitLinkError):
        linked(too_large, ARCHITECTURES[0])


def parameters():
    """A launch passes as many values, of the same sizes, as the compiled kernel declares."""
    import numba.cuda.dispatcher

    from logoseek.runtime.cuda import DeviceArray, flatten, specimen
    from logoseek.runtime.cuda_kernel import entry

    @shared
    def body(item, block, table, options, row):
        table[item, 1, 2] = row[options[1]] if options[0] else options[2][0]

    table, row = np.empty((2, 3, 5), np.float32), np.empty(7, np.uint16)
    first, last = (DeviceArray(array.shape, array.dtype, 4096) for array in (table, row))
    arguments, passed = (first, (True, 3, (0.5, np.float32(2))), last), []
    flatten(arguments, passed)
    assert passed[:11] == [0, 0, table.size, table.itemsize, 4096, *table.shape, *table.strides]
    assert numba.typeof(specimen(arguments)) == numba.typeof((table, arguments[1], row))

    numba.cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(7, 5))
    options = {"cc": (7, 5), "device": False, "abi": "numba"}
    ptx = numba.cuda.compile(entry(Kernel(body)), (numba.typeof(specimen(arguments)),), **options)[0]
    declared = re.findall(r"\.param \.[a-z](\d+)", re.search(r"\.entry [^)]*", ptx)[0])
    assert [int(bits) // 8 for bits in declared] == [np.array(value).itemsize for value in passed]


def memory():
    """On a mock driver: dropped arrays are freed after a wait, and a session opens on a GPU that has failed."""
    from logoseek.runtime import cuda as module

    done, lost = module.driver.CUresult.CUDA_SUCCESS, module.driver.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS
    driver = module.driver = Mock(CUresult=module.driver.CUresult)
    driver.cuCtxGetCurrent.return_value = done, "the caller's"
    driver.cuMemAlloc.side_effect = [(done, 4096), (done, 8192), (done, 12288), (lost, None)]
    module.cuda, module.Stream = MagicMock(), Mock()
    with patch.multiple(module.Cuda, upload=Mock(), run=Mock(), download=lambda *_: [np.array([[1, 1, -2.5]] * 2)]):
        gpu = module.Cuda()

    with gpu.session():
        kept = gpu.allocate((3,), np.int64)
        gpu.allocate((0,), np.int64)
        driver.reset_mock()
    waited = call.cuStreamSynchronize(module.Stream.from_handle().handle)
    assert driver.mock_calls == [waited, call.cuMemFree(12288), call.cuCtxSetCurrent("the caller's")]
    assert kept.address == 8192

    driver.cuCtxGetCurrent.return_value = lost, None
    with gpu.session(), pytest.raises(RuntimeError, match="ILLEGAL_ADDRESS"):
        gpu.allocate((3,), np.int64)


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parent.parent))
    checks = {
        "lanes": simulate_lanes,
        "search": simulate_search,
        "link": link,
        "parameters": parameters,
        "memory": memory,
    }
    checks[sys.argv[1]](*sys.argv[2:])
