"""The one place where commands open an index."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from logoseek.cli.terminal import Progress, say

if TYPE_CHECKING:
    from logoseek.index import Index


@contextmanager
def open_index(
    path: Path, progress: Progress, *, ray: str | None = None, compiles: bool = True, **options: Any
) -> Iterator[Index]:
    """`options` are those of `Index.open`. A command that never `compiles` is spared the import of Numba."""
    from logoseek.index import Index

    with compile_notice(progress) if compiles else nullcontext():
        if ray is None:
            index = Index.open(path, progress=progress, **options)
        else:
            from logoseek.cluster import ShardedIndex

            options.pop("create", None)
            index = ShardedIndex.open(path, ray, progress=progress, **options)
        with index:
            yield index


@contextmanager
def compile_notice(progress: Progress) -> Iterator[None]:
    """When Numba has a kernel to compile rather than load, explain the wait, and compile the rest on every core."""
    from numba.core import event

    from logoseek.runtime.jit import is_kept
    from logoseek.runtime.threads import cores

    class Announcer(event.Listener):
        announced = False

        def on_start(self, started: event.Event) -> None:
            if not self.announced:
                self.announced = True
                say("Compiling kernels for this machine. They are kept, so later runs start at once.")
                if cores() > 1 and is_kept(started.data["dispatcher"]):
                    from logoseek.precompile import precompile

                    precompile(progress)

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
