import threading

import pytest

from logoseek.runtime import threads
from logoseek.runtime.batching import Batcher


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 3),
        ({"pods/cpu.max": "200000 100000", "pods/one/cpu.max": "800000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_work_is_spread_within_a_containers_quota(tmp_path, monkeypatch, files, expected):
    for name, text in (files | {"own": "0::/pods/one\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "_quotas", threads._quotas.__wrapped__)
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert threads.spread(lambda *share: share, 100) == [(share, expected) for share in range(expected)]


def test_concurrent_calls_share_batches_by_key():
    batches, started, release = [], threading.Event(), threading.Event()

    def work(items):
        started.set()
        release.wait()
        batches.append(items)
        return [-1 / (item - 8) for item in items]

    batcher = Batcher(threads=1, largest=4, worth_a_thread=4)
    futures = [batcher.submit("a", work, 0)]
    started.wait()
    futures += [batcher.submit("a" if n < 8 else "b", work, n) for n in range(1, 9)]
    assert futures[2].cancel()
    release.set()
    assert [futures[n].result() for n in (0, 4, 7)] == [0.125, 0.25, 1]
    assert isinstance(futures[8].exception(), ZeroDivisionError)
    assert sorted(batches) == [[0], [1, 3, 4, 5], [6, 7], [8]]
