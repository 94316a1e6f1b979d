import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from logoseek.errors import LogoseekError, PictureError, UsageError
from logoseek.runtime import memory, workers
from logoseek.runtime.threads import cores
from logoseek.runtime.workers import isolated, parallel_map

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def troubled(item):
    if item == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if item == "hang":
        sum(itertools.count())
    if item == "bad":
        raise PictureError("bad file")
    if item == "greedy":
        raise MemoryError
    return item


def process_id(item):
    return os.getpid()


def script(tmp_path, text):
    (tmp_path / "script.py").write_text("from logoseek.runtime.workers import parallel_map\n" + text)
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, stdout=pipe, stderr=pipe, text=True)


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("jobs", [0, 1, 3, None])
def test_results_come_in_order(jobs):
    assert list(parallel_map(lambda n: n * n, range(500), jobs=jobs)) == [n * n for n in range(500)]


def test_a_bad_item_costs_only_itself(monkeypatch):
    monkeypatch.setattr(workers, "ITEM_SECONDS", 2)
    items = list(range(600))
    causes = {0: "crash", 300: "crash", 301: "crash", 310: "hang", 320: "bad", 330: "greedy", 599: "crash"}
    words = {"crash": "crashed", "hang": "too long", "bad": "bad file", "greedy": "memory"}
    results = list(parallel_map(troubled, [causes.get(n, n) for n in items], jobs=2))
    assert len(results) == len(items)
    for number, result in enumerate(results):
        if number in causes:
            assert isinstance(result, LogoseekError) and words[causes[number]] in str(result)
        else:
            assert result == number


def test_two_items_on_one_job_are_protected_too():
    crashed, sound = parallel_map(troubled, ["crash", "sound"], jobs=1)
    assert isinstance(crashed, PictureError) and sound == "sound"


def test_a_lone_item_starts_no_worker_unless_it_asks_to():
    assert list(parallel_map(process_id, [0])) == [os.getpid()]
    assert isolated(process_id, 0) != os.getpid()
    with pytest.raises(PictureError, match="crashed"):
        isolated(troubled, "crash")


def test_a_bug_is_raised_with_its_traceback_after_the_results_before_it():
    results = parallel_map(lambda n: 6 // n, [3, 2, 0, 1])
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError) as caught:
        next(results)
    assert "lambda" in caught.value.__notes__[0]


def test_negative_jobs_are_refused():
    with pytest.raises(UsageError):
        parallel_map(abs, [], jobs=-1)


def test_an_endless_input_is_drawn_lazily():
    numbers = itertools.count()
    results = parallel_map(abs, numbers, jobs=2)
    assert list(itertools.islice(results, 1000)) == list(range(1000))
    results.close()
    assert next(numbers) < 2000


def test_workers_are_reused_and_follow_the_working_folder(tmp_path, monkeypatch):
    first = isolated(process_id, 0)
    monkeypatch.chdir(tmp_path)
    assert isolated(lambda _: (os.getpid(), Path.cwd()), 0) == (first, tmp_path)


def test_warm_runs_once_before_any_item(tmp_path):
    flag = tmp_path / "warm"
    assert list(parallel_map(lambda _: flag.exists(), range(4), warm=lambda: flag.touch(exist_ok=False))) == [True] * 4


def test_a_worker_computes_on_one_thread():
    def threads(_):
        import cv2

        return cv2.getNumThreads(), os.environ["OPENBLAS_NUM_THREADS"]

    assert isolated(threads, 0) == (1, "1")


def test_threads_share_the_workers():
    def batch(start):
        return list(parallel_map(lambda n: (n + start, os.getpid()), range(200), jobs=2))

    with ThreadPoolExecutor(4) as threads:
        batches = list(threads.map(batch, range(4)))
    assert [[n for n, _ in results] for results in batches] == [list(range(s, s + 200)) for s in range(4)]
    assert len({pid for results in batches for _, pid in results}) <= max(2, cores())


def hold(size):
    with memory.reserved(abs(size)):
        if size < 0:
            os._exit(1)
        began = time.monotonic()
        time.sleep(0.05)
        return began, time.monotonic()


def test_large_pictures_take_turns_across_workers_and_threads(monkeypatch):
    monkeypatch.setattr(memory, "lender", memory.Budget(100 << 20))
    with ThreadPoolExecutor(2) as threads:
        here = threads.map(hold, [60 << 20] * 6)
        died, *there = parallel_map(hold, [-60 << 20, 60 << 20, 500 << 20, 60 << 20, 60 << 20], jobs=3)
        spans = sorted([*here, *there])
    assert isinstance(died, PictureError)
    assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(spans))


def test_small_reservations_run_side_by_side():
    budget, both = memory.Budget(100), threading.Barrier(2, timeout=10)
    with ThreadPoolExecutor(2) as threads:
        assert sorted(threads.map(lambda _: (budget.take(50), both.wait())[1], range(2))) == [0, 1]


def test_a_script_needs_no_main_guard_and_may_use_its_own_classes(tmp_path):
    text = """
class Box:
    def __init__(self, n):
        print("noise")
        self.n = n
print("ran")
print([(type(box) is Box, box.n) for box in parallel_map(Box, [1, 2], jobs=2)])
"""
    assert script(tmp_path, text).communicate(timeout=60)[0] == "ran\n[(True, 1), (True, 2)]\n"


@linux_only
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_spinning_workers_end_quietly_with_their_parent(tmp_path, blow):
    text = """
import itertools, os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
def spin(item):
    os.write(2, b"%d\\n" % os.getpid())
    sum(itertools.count())
try:
    list(parallel_map(spin, range(9), jobs=2))
except KeyboardInterrupt:
    pass
"""
    parent = script(tmp_path, text)
    pids = [int(parent.stderr.readline()) for _ in range(2)]
    parent.send_signal(blow)
    try:
        assert parent.communicate(timeout=20) == ("", "")
    finally:
        for pid in filter(running, pids):
            os.kill(pid, signal.SIGKILL)
