"""LMDB records, the result cache and the FAISS indexes. Nothing here knows what a picture is."""

from logoseek.store.folder import is_index

__all__ = ["is_index"]
