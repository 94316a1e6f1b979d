"""Pictures and live servers for the service's tests."""

import io
import os
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from PIL import Image

from logoseek import sample
from logoseek.indexer.decode import decode
from logoseek.server import Settings
from logoseek.server.run import Server, listen

HOSTILE = "<img src=x onerror=\"document.title='hacked'\"> & </script>"


def drawn(name, side=200):
    """A sample mark on white."""
    mark = Image.fromarray(decode(sample.FOLDER / f"{name}.svg").pixels).convert("RGBA")
    mark = mark.crop(mark.getbbox())
    mark.thumbnail((side, side), Image.Resampling.LANCZOS)
    page = Image.new("RGB", (side + 40, side + 40), "white")
    page.paste(mark, ((page.width - mark.width) // 2, (page.height - mark.height) // 2), mark)
    return page


def beside(left, right):
    page = Image.new("RGB", (left.width + right.width, left.height), "white")
    page.paste(left)
    page.paste(right, (left.width, 0))
    return page


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@contextmanager
def running(index, **settings):
    """The URL of a service on a free loopback port."""
    settings, urls = Settings(**settings), queue.Queue()
    with listen("127.0.0.1", 0, settings) as listener, ThreadPoolExecutor(1) as thread:
        server = Server(index, settings, urls.put)
        stopped = thread.submit(server.run, [listener])
        stopped.add_done_callback(lambda _: urls.put(None))
        try:
            yield urls.get() or pytest.fail(f"the service did not start: {stopped.exception()!r}")
        finally:
            server.should_exit = True


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what}; .ci/run shows how to install it")
