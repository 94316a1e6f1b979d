"""The file that says where a sharded index's shards are, and the rule that says which shard holds an id."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from logoseek.errors import StoreError
from logoseek.store import codec
from logoseek.store.folder import SHARDS, flush, replacing

FORMAT = 1
LABEL = "shard.json"


def shard_of(id: object, shards: int) -> int:
    """The same on every machine and in every release. What is not an id goes to the first shard, to be refused."""
    return codec.key_number(codec.short_key(codec.text_bytes(id))) % shards if isinstance(id, str) else 0


@dataclass(frozen=True)
class Place:
    name: str
    node: str
    folder: Path
    label: str
    """Kept in the folder, so that no other index or shard is ever taken for this one."""
    gpus: float

    def write_label(self) -> None:
        _write(self.folder / LABEL, self.label)

    def has_label(self) -> bool:
        try:
            return json.loads((self.folder / LABEL).read_bytes()) == self.label
        except (OSError, ValueError):
            return False


@dataclass(frozen=True)
class Manifest:
    identity: str
    nodes: list[str]
    """The name of each shard's node."""
    data: str | None
    """The folder that holds the shards on each node. None means the same path as the manifest's folder."""
    gpus: float
    complete: bool

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        try:
            fields = json.loads((folder / SHARDS).read_bytes())
            if fields.pop("format") > FORMAT:
                raise StoreError(f"{folder} was written by a newer logoseek, so upgrade this one")
            manifest = cls(**fields)
            if not (manifest.identity.isalnum() and isinstance(manifest.nodes, list) and manifest.places(folder)):
                raise ValueError
        except (FileNotFoundError, NotADirectoryError):
            raise StoreError(f"there is no sharded index at {folder}; `logoseek shard` makes one") from None
        except OSError as error:
            raise StoreError(f"{folder / SHARDS}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise StoreError(f"{folder / SHARDS} is damaged; restore it from a backup") from None
        return manifest

    def write(self, folder: Path) -> None:
        _write(folder / SHARDS, {"format": FORMAT, **asdict(self)})

    def places(self, folder: Path) -> list[Place]:
        root, count = Path(self.data or folder), len(self.nodes)
        return [
            Place(f"shard-{n}", node, root / f"shard-{n}-{self.identity}", f"{self.identity} {n}/{count}", self.gpus)
            for n, node in enumerate(self.nodes)
        ]


def _write(path: Path, value: Any) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=2) + "\n")
        flush(partial)
    flush(path.parent)


def start_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StoreError(f"{folder} is not an empty folder, and a sharded index never writes over anything")
    folder.mkdir(parents=True, exist_ok=True)
