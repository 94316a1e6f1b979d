"""A device that keeps a GPU's rules but runs the CPU's kernels, so that the GPU's path can be tested without one.

Its arrays cannot be read on the host, except by `download`. It counts those waits, and notes what it launches.
"""

import threading
import time
import weakref
from contextlib import contextmanager

import numpy as np

from logoseek.runtime import devices
from logoseek.runtime.kernel import CPU, Device
from logoseek.store.vectors import engine


class Remote:
    def __init__(self, array):
        self.hidden, self.shape, self.dtype, self.size = array, array.shape, array.dtype, array.size

    def __len__(self):
        return len(self.hidden)


def unwrapped(value):
    assert not isinstance(value, np.ndarray), "a kernel was given an array that is on the host"
    return tuple(map(unwrapped, value)) if isinstance(value, tuple) else getattr(value, "hidden", value)


class StandInGpu(Device):
    name = "cuda"
    compute = CPU.run

    def __init__(self):
        self.waits = self.uploaded = self.launches = self.busy_seconds = 0
        self.free = 1 << 30
        self.launched, self.searched, self.kept = {}, [], weakref.WeakSet()
        self._lock = threading.RLock()

    def install(self, patch):
        patch(devices, "_start_gpu", lambda: self)
        patch(devices, "_failures", {})
        patch(engine, "has_gpu", lambda: True)
        patch(engine, "to_gpu", lambda index: StandInIndex(index, self))
        return self

    @contextmanager
    def session(self):
        with self._lock:
            yield

    @contextmanager
    def busy(self):
        began = time.thread_time()
        yield
        self.busy_seconds += time.thread_time() - began

    def upload(self, array):
        self.uploaded += array.nbytes
        return Remote(np.array(array, order="C"))

    def constant(self, array):
        return Remote(array)

    def empty(self, shape, dtype):
        """Not zeros, since a GPU's memory holds whatever was there."""
        with self.busy():
            return Remote(np.full(shape, 77, dtype))

    def download(self, *arrays):
        self.waits += 1
        return [array.hidden.copy() for array in arrays]

    def run(self, kernel, items, *arguments):
        with self.busy():
            self.launches += 1
            self.launched[kernel] = arguments = unwrapped(arguments)
            self.compute(kernel, items, *arguments)

    def allocate(self, shape, dtype):
        self.kept.add(array := self.empty(shape, dtype))
        return array

    def hold(self, array):
        self.write(copy := self.allocate(array.shape, array.dtype), 0, array)
        return copy

    def write(self, target, start, rows):
        assert rows.dtype == target.dtype
        target.hidden[start : start + len(rows)] = rows

    def address(self, array):
        return array.hidden.ctypes.data

    def free_bytes(self):
        return self.free

    def release(self):
        pass

    def model(self):
        return "a stand-in"


class StandInIndex:
    """A FAISS index with the limits of one on a GPU. It cannot filter, since it takes no parameters."""

    nprobe = 1

    def __init__(self, index, gpu):
        self._index, self._gpu = engine.faiss.deserialize_index(engine.faiss.serialize_index(index)), gpu
        gpu.kept.add(self)

    def search_c(self, count, probes, k, distances, labels):
        assert max(k, self.nprobe) <= engine.GPU_LIMIT
        self._gpu.searched.append(type(self._index).__name__)
        if hasattr(self._index, "nprobe"):
            self._index.nprobe = self.nprobe
        with self._gpu.busy():
            self._index.search_c(count, probes, k, distances, labels)
