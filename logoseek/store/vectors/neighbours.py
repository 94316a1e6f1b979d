"""Kernels over lists of nearest neighbours, so that FAISS's results need not leave the device. An item is a probe."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import CPU, Array, Block, Device, Kernel, f32
from logoseek.store.vectors.engine import Neighbours


def no_neighbours(probes: int, k: int) -> Neighbours:
    return np.full((probes, k), np.inf, np.float32), np.full((probes, k), -1, np.int64)


def to_marks(found: Neighbours, owners: Array, scale: float, k: int, device: Device) -> tuple[Neighbours, Array]:
    """The first k rows whose owner is not -1, as marks, with their distances scaled; and how many each probe has."""
    out, counts = _blank(len(found[0]), k, device), device.empty((len(found[0]),), np.int64)
    device.run(_TO_MARKS, len(counts), *found, owners, scale, *out, counts)
    return out, counts


def merge(found: Sequence[Neighbours], device: Device = CPU) -> Neighbours:
    """The nearest of several searches with one k. Of equal distances, the earlier search's comes first."""
    merged = found[0]
    for other in found[1:]:
        out = _blank(len(other[0]), other[0].shape[1], device)
        device.run(_MERGE, len(other[0]), *merged, *other, *out)
        merged = out
    return merged


def _blank(probes: int, k: int, device: Device) -> Neighbours:
    return device.empty((probes, k), np.float32), device.empty((probes, k), np.int64)


@shared
def _to_marks(
    probe: int,
    block: Block,
    distances: Any,
    labels: Any,
    owners: Any,
    scale: float,
    out: Any,
    numbers: Any,
    counts: Any,
) -> None:
    count = 0
    for n in range(labels.shape[1]):
        if count < out.shape[1] and labels[probe, n] >= 0 and owners[labels[probe, n]] >= 0:
            out[probe, count], numbers[probe, count] = distances[probe, n] * f32(scale), owners[labels[probe, n]]
            count += 1
    counts[probe] = count
    for n in range(count, out.shape[1]):
        out[probe, n], numbers[probe, n] = math.inf, -1


@shared
def _merge(
    probe: int, block: Block, left: Any, left_numbers: Any, right: Any, right_numbers: Any, out: Any, numbers: Any
) -> None:
    taken = 0
    for n in range(out.shape[1]):
        if left[probe, n - taken] <= right[probe, taken]:
            out[probe, n], numbers[probe, n] = left[probe, n - taken], left_numbers[probe, n - taken]
        else:
            out[probe, n], numbers[probe, n] = right[probe, taken], right_numbers[probe, taken]
            taken += 1


_TO_MARKS, _MERGE = Kernel(_to_marks, microseconds=0.1), Kernel(_merge, microseconds=0.1)
