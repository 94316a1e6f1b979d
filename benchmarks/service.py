"""Load on `logoseek serve` from concurrent clients on loopback, during writes, against the library's batch rate.

python benchmarks/service.py INDEX QUERIES [--clients 32] [--seconds 60]

QUERIES is a folder of pictures. The writer adds marks to INDEX and removes them again. Linux only.
"""

import argparse
import asyncio
import itertools
import os
import re
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from logoseek import Index

MOST_QUERIES = 500
WRITES_A_SECOND = 5
LEAST_SHARE = 0.8
MOST_GROWTH = 0.1
"""Memory counts as flat if it grows by less than this share over the second half of the run."""


def family(pid):
    children = (child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split())
    return [pid, *children]


def megabytes(pid):
    """Private memory of a process and its workers. The mapped index belongs to the page cache, and is left out."""
    statuses = (Path(f"/proc/{member}/status").read_text() for member in family(pid))
    return sum(int(found[1]) for status in statuses if (found := re.search(r"RssAnon:\s+(\d+)", status))) / 1000


def cpu_seconds(pid):
    stats = (Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split() for member in family(pid))
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def library(options, pictures):
    """Queries a second and CPU seconds a query for one long batch, past the cache."""
    with Index.open(options.index, readonly=True, cache=False, device=options.device) as index:
        for answer in index.search_many(pictures):
            if isinstance(answer, Exception):
                sys.exit(f"a query cannot be used: {answer}")
        began, spent = time.perf_counter(), cpu_seconds(os.getpid())
        stream = itertools.takewhile(
            lambda _: time.perf_counter() < began + options.seconds / 3, itertools.cycle(pictures)
        )
        count = sum(1 for _ in index.iter_search(stream))
        return count / (time.perf_counter() - began), (cpu_seconds(os.getpid()) - spent) / count


@contextmanager
def service(options):
    command = [sys.executable, "-m", "logoseek", "serve", options.index, "--port", "0", "--device", options.device]
    environment = {name: value for name, value in os.environ.items() if name != "LOGOSEEK_TOKEN"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            for line in process.stderr:
                if found := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    yield process.pid, int(found[1])
                    return
                print(line, end="", file=sys.stderr)
            sys.exit("the service did not start")
        finally:
            process.terminate()
            print(process.communicate()[1], end="", file=sys.stderr)


def request(method, path, picture=None):
    """The bytes of a request, made beforehand since the clients share the service's cores."""
    boundary = uuid.uuid4().hex
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="image"; filename="query"\r\n\r\n'
    body = head.encode() + picture + f"\r\n--{boundary}--\r\n".encode() if picture else b""
    kind = f"Content-Type: multipart/form-data; boundary={boundary}\r\n" if picture else ""
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{kind}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def exchange(connection, message):
    reader, writer = connection
    writer.write(message)
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)", head)
    return int(head.split()[1]), await reader.readexactly(int(length[1]) if length else 0)


async def load(pid, port, pictures, clients, seconds):
    searches = itertools.cycle([request("POST", "/v1/search", picture) for picture in pictures])
    latencies, statuses, memory = [], Counter(), []
    began, spent = time.perf_counter(), cpu_seconds(pid)

    async def searcher():
        connection = await asyncio.open_connection("127.0.0.1", port)
        while (sent := time.perf_counter()) < began + seconds:
            statuses[(await exchange(connection, next(searches)))[0]] += 1
            latencies.append(time.perf_counter() - sent)
        connection[1].close()

    async def writer():
        connection, path = await asyncio.open_connection("127.0.0.1", port), f"/v1/marks/load-{uuid.uuid4().hex}"
        for picture in itertools.cycle(pictures):
            for message in (request("PUT", path, picture), request("DELETE", path)):
                statuses[(await exchange(connection, message))[0]] += 1
                await asyncio.sleep(max(0, began + (len(memory) + 1) / WRITES_A_SECOND - time.perf_counter()))
                memory.append(megabytes(pid))
            if time.perf_counter() > began + seconds:
                break
        metrics = (await exchange(connection, request("GET", "/metrics")))[1].decode()
        connection[1].close()
        return [float(re.search(rf"logoseek_batch_queries_{part} (\S+)", metrics)[1]) for part in ("sum", "count")]

    writing = asyncio.create_task(writer())
    await asyncio.gather(*(searcher() for _ in range(clients)))
    rate, cost = len(latencies) / (time.perf_counter() - began), (cpu_seconds(pid) - spent) / len(latencies)
    queries, batches = await writing
    return rate, cost, latencies, statuses, memory, queries / batches


def lone(options, port, pictures):
    """The median milliseconds of one query at a time, in the library and through the service, taking turns."""

    async def times():
        connection, pairs = await asyncio.open_connection("127.0.0.1", port), []
        with Index.open(options.index, readonly=True, cache=False, device=options.device) as index:
            for picture in pictures:
                message, began = request("POST", "/v1/search", picture), time.perf_counter()
                index.search(picture)
                between = time.perf_counter()
                await exchange(connection, message)
                pairs.append((between - began, time.perf_counter() - between))
        connection[1].close()
        return pairs

    return 1000 * np.median(asyncio.run(times()), axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index")
    parser.add_argument("queries", type=Path)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    pictures = [path.read_bytes() for path in sorted(options.queries.iterdir())[:MOST_QUERIES] if path.is_file()]

    batch_rate, batch_cost = library(options, pictures)
    with service(options) as (pid, port):
        asyncio.run(load(pid, port, pictures, options.clients, options.seconds / 6))
        alone, served = lone(options, port, pictures)
        rate, cost, latencies, statuses, memory, batch = asyncio.run(
            load(pid, port, pictures, options.clients, options.seconds)
        )
    errors = sum(count for status, count in statuses.items() if status >= 300)
    middle, last = memory[len(memory) // 2], memory[-1]
    median, slow = 1000 * np.percentile(latencies, (50, 99))
    print(f"library   {batch_rate:.1f} queries/s, {1000 * batch_cost:.1f} CPU-ms each")
    print(f"service   {rate:.1f} queries/s ({rate / batch_rate:.0%}), {1000 * cost:.1f} CPU-ms each, writes included")
    print(f"alone     {alone:.1f} ms in the library, {served:.1f} ms through the service")
    print(f"latency   {median:.0f} ms median, {slow:.0f} ms at the 99th percentile; {batch:.1f} queries a batch")
    print(f"requests  {len(latencies):,} searches, {len(memory):,} writes, {errors} errors: {dict(statuses)}")
    print(f"memory    {memory[0]:.0f} MB at first, {middle:.0f} MB halfway, {last:.0f} MB at the end")
    sys.exit(errors > 0 or rate < LEAST_SHARE * batch_rate or last > (1 + MOST_GROWTH) * middle)


if __name__ == "__main__":
    main()
