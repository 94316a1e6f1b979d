"""An index spread over the nodes of a Ray cluster. Each shard is an ordinary index, served by an actor."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from logoseek.errors import UsageError

if TYPE_CHECKING:
    from logoseek.cluster.index import ShardedIndex

if find_spec("ray") is None:
    raise UsageError("shards need Ray: pip install 'logoseek[cluster]'")

__all__ = ["ShardedIndex"]


def __getattr__(name: str) -> Any:
    """A node, and a worker that only describes pictures, are spared the import of FAISS."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("logoseek.cluster.index").ShardedIndex
