"""`logoseek serve`."""

from typing import Annotated

import typer

from logoseek.cli.opening import open_index
from logoseek.cli.options import Device, IndexPath, Preset, Ray
from logoseek.cli.terminal import Progress, say
from logoseek.words import counted


def serve(
    index: IndexPath,
    host: Annotated[str, typer.Option(metavar="H", help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(envvar="LOGOSEEK_TOKEN", metavar="T", help="The bearer token that callers must send."),
    ] = None,
    preset: Preset = "default",
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse to add or remove marks.")] = False,
    create: Annotated[bool, typer.Option("--create", help="Start an empty index if there is none.")] = False,
    max_body: Annotated[int, typer.Option(min=1, max=1024, metavar="MIB", help="The largest request.")] = 64,
    max_requests: Annotated[int, typer.Option(min=1, metavar="N", help="Requests in hand; more get 503.")] = 256,
    device: Device = "auto",
    ray: Ray = None,
) -> None:
    """Serve an index over HTTP, with a web page to search it from."""
    from logoseek import server

    settings = server.Settings(token, preset, read_only, body_bytes=max_body << 20, requests=max_requests)
    with (
        Progress() as progress,
        open_index(index, progress, ray=ray, device=device, readonly=read_only, create=create) as marks,
    ):
        server.serve(marks, host, port, settings, lambda url: say(f"Serving {counted(len(marks), 'mark')} at {url}"))
