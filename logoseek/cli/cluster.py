"""`logoseek node`, `shard` and `stop`."""

import socket
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import IndexPath
from logoseek.cli.terminal import Progress, say
from logoseek.errors import LogoseekError
from logoseek.words import counted, plain

Address = Annotated[str, typer.Option(metavar="ADDRESS", help="The HOST:PORT of Ray's head, or local.")]
WATCH_SECONDS = 1


def node(
    join: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The head. Without it, this is one.")] = None,
    ip: Annotated[str, typer.Option(metavar="ADDRESS", help="Where other nodes reach this one.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="The head's port.")] = 6379,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Shards stay with it. [default: the host's name]")
    ] = None,
    cpus: Annotated[int | None, typer.Option(min=0, metavar="N", help="Cores for adding. [default: all]")] = None,
) -> None:
    """Run a Ray node for sharded indexes, until it is interrupted. It needs a secret in RAY_AUTH_TOKEN."""
    from logoseek.cluster.nodes import start_node

    name = name or socket.gethostname()
    running = start_node(name, join=join, ip=ip, port=port, cpus=cpus)
    say(f"The node {name} is running. Use --ray {running.address}")
    while not (ended := running.dead_processes()):
        time.sleep(WATCH_SECONDS)
    raise LogoseekError(f"Ray's {ended[0][0]} has ended; its logs are in {running.get_logs_dir_path()}")


def shard(
    index: Annotated[Path, typer.Argument(metavar="INDEX", help="A new or empty folder.")],
    shards: Annotated[int, typer.Option(min=1, metavar="N", help="How many shards.")],
    ray: Address,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="OLD", help="An index, sharded or not, whose marks to copy.")
    ] = None,
    on: Annotated[list[str] | None, typer.Option(metavar="NODE", help="A node to use. [default: all]")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where each node keeps its shards. [default: INDEX]")
    ] = None,
    gpus: Annotated[float, typer.Option(min=0, max=1, metavar="G", help="The share of a GPU for each shard.")] = 0,
) -> None:
    """Make a sharded index: an empty one, or an existing one split into this many shards."""
    from logoseek.cluster import ShardedIndex
    from logoseek.store import is_sharded

    with Progress() as progress:
        old = source and open_index(source, progress, ray=ray if is_sharded(source) else None, readonly=True)
        with (
            old or nullcontext() as marks,
            ShardedIndex.create(
                index, ray, shards=shards, source=marks, on=on, data=data, gpus=gpus, progress=progress
            ) as made,
        ):
            total = len(made)
    print(plain(f"{index} holds {counted(total, 'mark')} in {counted(shards, 'shard')}."))


def stop(index: IndexPath, ray: Address) -> None:
    """End a sharded index's processes, to free their memory and GPUs. Its next use starts them again."""
    from logoseek.cluster import ShardedIndex

    with ShardedIndex.open(index, ray) as marks:
        marks.stop()
