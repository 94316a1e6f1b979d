"""LMDB records, the result cache and the FAISS indexes. Nothing here knows what a picture is."""

from logoseek.store.folder import is_index, is_sharded

__all__ = ["is_index", "is_sharded"]
