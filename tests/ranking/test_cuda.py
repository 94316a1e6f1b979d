import importlib.util
import os
import subprocess
import sys

import kernel_checks
import numpy as np
import pytest

from logoseek import Index
from logoseek.errors import DeviceError
from logoseek.indexer.picture import Picture
from logoseek.query import device
from logoseek.query.hausdorff import Hausdorff
from logoseek.query.negative import Negative


def check(name, **environment):
    done = subprocess.run(
        [sys.executable, kernel_checks.__file__, name], env=os.environ | environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]


def test_kernels_equal_the_cpu_in_the_simulator():
    check("simulate", NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.skipif(not os.environ.get("CI") and not importlib.util.find_spec("numba_cuda"), reason="no cuda extra")
def test_kernels_compile_to_ptx():
    check("compile")


def test_asking_for_a_missing_gpu_is_an_error_and_auto_falls_back(monkeypatch):
    monkeypatch.setattr(device, "cuda_obstacle", lambda: "no NVIDIA driver was found")
    assert device.choose("auto") == "cpu"
    with pytest.raises(DeviceError, match="no NVIDIA driver"):
        device.choose("cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(
    "member", [*kernel_checks.MATCHERS, Hausdorff(), Negative(ranges="fixed")], ids=lambda m: m.name
)
def test_kernels_equal_the_cpu_on_a_gpu(member, aligned):
    cpu, gpu = kernel_checks.on_both_devices(member, 40, aligned)
    gaps = np.abs(gpu.distances - cpu.distances) / (1 + cpu.distances)
    # Rounding can tip the choice of a nearest point, which moves an alignment of unrelated marks a little.
    assert np.median(gaps) < 1e-4
    assert gaps[::2].max() < 2e-3
    assert gaps.max() < 0.03


@pytest.mark.gpu
@pytest.mark.parametrize("fits", [True, False], ids=["resident", "streamed"])
@pytest.mark.parametrize("preset", ["default", "cyganek", "neumann"])
def test_a_gpu_finds_the_same_hits(small_index_copy, small_paths, preset, fits, monkeypatch):
    from logoseek.query import resident

    resident._columns.clear()
    monkeypatch.setattr(resident, "DEVICE_SHARE", 0.5 if fits else 0.0)
    queries = [np.rot90(Picture.read(path).rgb).copy() for path in small_paths[:8]]
    found = {}
    for name in ("cpu", "cuda"):
        with Index.open(small_index_copy, device=name, cache=False) as index:
            found[name] = [index.search(query, 3, preset=preset) for query in queries]
    for cpu, gpu in zip(found["cpu"], found["cuda"], strict=True):
        assert gpu[0].id == cpu[0].id
        assert [hit.score for hit in gpu] == pytest.approx([hit.score for hit in cpu], abs=0.02)
