"""How a reader that cannot write LMDB's lock file keeps writers off its snapshot for a few seconds.

The writer of transaction t + 3 is the first that may reuse the pages of snapshot t. A reader of t holds a shared lock
on byte t of the data file, which needs no right to write, and that writer waits for it.
"""

from __future__ import annotations

import errno
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

if sys.platform != "win32":
    import fcntl

REUSE_LAG = 3
LEASE_SECONDS = 3.0
WAIT_SECONDS = 5.0
"""Longer than a lease, so that a read which began in time can end."""
POLL_SECONDS = 0.001


class Leases:
    """The locks of one process on one file. The system does not count them, so this does."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._lock = descriptor, threading.RLock()
        self._readers: Counter[int] = Counter()

    def take(self, snapshot: int) -> bool:
        """Whether writers can see the lease. It must be given back in either case."""
        with self._lock:
            self._readers[snapshot] += 1
            if sys.platform != "win32":
                with suppress(OSError):
                    fcntl.lockf(self._descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, snapshot)
                    return True
            return False

    def give_back(self, snapshot: int) -> None:
        with self._lock:
            if self._readers[snapshot] > 1:
                self._readers[snapshot] -= 1
            elif self._readers.pop(snapshot, 0) and sys.platform != "win32":
                with suppress(OSError):
                    fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, snapshot)

    def forget(self) -> None:
        """Call before the file is closed, which ends every lease."""
        with self._lock:
            self._readers.clear()

    def wait_before(self, transaction: int) -> None:
        """Wait until the snapshot that a write transaction may overwrite has no readers, or their leases are over."""
        snapshot, deadline = transaction - REUSE_LAG, time.monotonic() + WAIT_SECONDS
        while sys.platform != "win32" and snapshot >= 0 and time.monotonic() < deadline:
            try:
                fcntl.lockf(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, snapshot)
                fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, snapshot)
                return
            except OSError as error:
                if error.errno not in (errno.EAGAIN, errno.EACCES):
                    return
            time.sleep(POLL_SECONDS)
