"""The kernels as CUDA runs them: in the simulator, through the linker, and on a GPU where there is one."""

import importlib.util
import os
import pickle
import subprocess
import sys

import kernel_checks
import numpy as np
import pytest

from logoseek import Index
from logoseek.indexer import embedding
from logoseek.indexer.matcher import DISTANCE, pair_kernel
from logoseek.indexer.picture import Picture
from logoseek.indexer.tone import Tone
from logoseek.query import hausdorff, resident
from logoseek.query.ensemble import Ensemble, Stage
from logoseek.query.hausdorff import Hausdorff
from logoseek.query.kernels.selection import voted_marks
from logoseek.query.members import MEMBERS
from logoseek.query.negative import Negative
from logoseek.query.presets import PRESETS
from logoseek.store.vectors import neighbours

needs_compiler = pytest.mark.skipif(
    not os.environ.get("CI") and not importlib.util.find_spec("numba_cuda"), reason="no cuda extra"
)


def check(*arguments, **environment):
    command = [sys.executable, kernel_checks.__file__, *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]


def test_a_search_in_the_simulator_equals_the_cpus():
    check("search", NUMBA_ENABLE_CUDASIM="1")


def test_several_lanes_pair_sort_and_judge_rightly_in_the_simulator():
    check("lanes", NUMBA_ENABLE_CUDASIM="1")


@needs_compiler
def test_a_launch_passes_what_numbas_kernels_take():
    check("parameters")


@needs_compiler
def test_dropped_arrays_are_freed_and_a_failed_gpu_can_be_closed():
    check("memory")


@needs_compiler
def test_every_kernel_links_for_every_gpu(gpu, small_index_copy, small_paths, tmp_path):
    """Each is compiled for the arguments that searches gave it, and with the most scratch that its options allow."""
    largest = Hausdorff(corners=33, tiles=10, angles=64, rings=16).kernel, Negative(components=2048).kernel
    with Index.open(small_index_copy, cache=False) as index:
        for preset in (*PRESETS, Ensemble("every pairing", [Stage({Tone(): 1})])):
            index.search(np.fliplr(Picture.read(small_paths[0]).rgb)[:60].copy(), preset=preset)
    neighbours.merge([tuple(map(gpu.upload, neighbours.no_neighbours(1, 1)))] * 2, gpu)
    launches = {kernel.body: (kernel, arguments) for kernel, arguments in gpu.launched.items()}
    launches |= {kernel.body: (kernel, launches[kernel.body][1]) for kernel in largest}
    halves = np.zeros((1, 8), np.uint16)
    launches[embedding.compare] = pair_kernel(embedding.compare), (halves, halves, *launches[hausdorff.compare][1][2:])
    assert {kind().kernel.body for kind in MEMBERS.values()} | {
        neighbours._merge,
        neighbours._to_marks,
        voted_marks,
    } <= set(launches)
    (tmp_path / "launches").write_bytes(pickle.dumps(list(launches.values())))
    check("link", tmp_path / "launches")


@pytest.mark.gpu
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(
    "member", [*kernel_checks.MATCHERS, Hausdorff(), Negative(ranges="fixed")], ids=lambda m: m.name
)
def test_kernels_equal_the_cpu_on_a_gpu(member, aligned):
    cpu, gpu = (scores[:, DISTANCE] for scores in kernel_checks.on_both_devices(member, 40, aligned))
    gaps = np.abs(gpu - cpu) / (1 + cpu)
    # Rounding can tip the choice of a nearest point, which moves an alignment of unrelated marks a little.
    assert np.median(gaps) < 1e-4
    assert gaps[::2].max() < 2e-3
    assert gaps.max() < 0.03


@pytest.mark.gpu
@pytest.mark.parametrize("fits", [True, False], ids=["resident", "streamed"])
@pytest.mark.parametrize("preset", ["default", "cyganek", "neumann"])
def test_a_gpu_finds_the_same_hits(small_index_copy, small_paths, preset, fits, monkeypatch):
    monkeypatch.setattr(resident, "DEVICE_SHARE", 0.5 if fits else 0.0)
    queries = [np.rot90(Picture.read(path).rgb).copy() for path in small_paths[:8]]
    found = {}
    for name in ("cpu", "cuda"):
        with Index.open(small_index_copy, device=name, cache=False) as index:
            found[name] = index.search_many(queries, 3, preset=preset)
    for cpu, gpu in zip(found["cpu"], found["cuda"], strict=True):
        assert gpu[0].id == cpu[0].id
        assert [hit.score for hit in gpu] == pytest.approx([hit.score for hit in cpu], abs=0.02)
