"""The service's work, kept off the event loop: decoding in worker processes, and ranking in shared batches."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import cloudpickle

from logoseek.errors import PictureError, ShardsAway, UsageError
from logoseek.indexer.describe import specimens
from logoseek.names import name_fields
from logoseek.query.ensemble import Ensemble
from logoseek.query.find.scan import scan
from logoseek.query.presets import PRESETS, resolve
from logoseek.query.probe import describe_query
from logoseek.query.request import Request
from logoseek.results import Hit
from logoseek.runtime import workers
from logoseek.runtime.batching import Batcher
from logoseek.runtime.threads import cores
from logoseek.runtime.workers.batch import Batch, unpack
from logoseek.server.metrics import Metrics
from logoseek.server.replies import busy
from logoseek.server.settings import Settings
from logoseek.server.uploads import Facts, Upload, attempt
from logoseek.where import Where

if TYPE_CHECKING:
    from logoseek.index import Index

Result = TypeVar("Result")

LARGEST_CHUNK = 6
"""While every worker is busy, this many uploads go to one at a time. A slow file delays the rest of its chunk."""
PREPARE_SECONDS = 25.0
"""A request waits this long for a preset's first use. The work goes on after the caller is told to come back."""
CLEARANCE = "clearance"
LEARNED_MODULES = ("torch", "transformers", "onnxruntime", "rapidocr")
FEW_MARKS = 1000
"""Features for so many marks take seconds to compute, so a request to a writable service may start that work."""


class Engine:
    def __init__(self, index: Index, settings: Settings, metrics: Metrics) -> None:
        self.index, self.settings, self.metrics = index, settings, metrics
        # A heavy preset loads a model, and may download it: only the operator can ask for that.
        light = [name for name, ensemble in PRESETS.items() if not any(member.heavy for member in ensemble.members)]
        self.default_preset = Path(settings.preset).stem
        own = settings.preset if settings.preset in PRESETS else resolve(settings.preset)
        self.presets: dict[str, str | Ensemble] = {name: name for name in (*light, CLEARANCE)}
        self.presets[self.default_preset] = own
        self._prepared: dict[str, Future[None]] = {}
        self._calls = ThreadPoolExecutor(cores() + 4, "logoseek-serve")
        """Calls may wait for the index's own threads, so they do not run on those."""
        self._preparing = ThreadPoolExecutor(1, "logoseek-prepare")
        self._uploads = Batcher(threads=cores() + 1, largest=LARGEST_CHUNK, worth_a_thread=0)
        self.whole_pictures = asyncio.Semaphore(cores())
        """A find holds its picture at full size, so few go on at once."""

    async def start(self) -> None:
        """Pay for compiling, loading and starting a worker before the first request does."""
        await asyncio.wrap_future(self._preparation(self.default_preset))
        await self.search(Upload(specimens()[0].to_bytes()), None, k=1)
        await self.call(scan, specimens()[0])

    def close(self) -> None:
        for threads in (self._calls, self._preparing):
            threads.shutdown(cancel_futures=True)

    async def call(self, function: Callable[..., Result], *args: Any, **options: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._calls, partial(function, *args, **options))

    async def in_worker(self, function: Callable[..., Result], *args: Any) -> Result:
        """A decoder that crashes or hangs there costs one PictureError."""
        call = cloudpickle.dumps(partial(function, *args))
        if isinstance(result := await asyncio.wrap_future(self._uploads.submit(None, _in_one_worker, call)), Exception):
            raise result
        return result

    async def upload(self, image: bytes | None, id: str | None, names: str = "image or id", **view: Any) -> Upload:
        """The picture that a request gives, as a file or as a stored mark's id."""
        if upload := await self.picture(image, id, names, **view):
            return upload
        raise UsageError(f"give either {names}")

    async def picture(
        self, image: bytes | None, id: str | None, names: str = "image or id", **view: Any
    ) -> Upload | None:
        """As `upload`, for a request that may have no picture."""
        if id is None:
            return None if image is None else Upload(image, **view)
        if image is not None:
            raise UsageError(f"give either {names}, not both")
        return Upload((await self.call(self.index.get, id)).picture, **view)

    def preset(self, name: str | None) -> str | Ensemble:
        """Callers can only name a preset; they cannot point at a file."""
        name = name or self.default_preset
        if name not in self.presets:
            raise UsageError(f"there is no preset {name[:100]!r}; there are {', '.join(self.presets)}")
        return self.presets[name]

    def is_searchable(self, name: str) -> bool:
        """Computing a preset's features rewrites every record, so on a large index only the operator may start it."""
        try:
            if name == CLEARANCE:
                return not self.clearance_commands()
            return (
                name == self.default_preset
                or self.index.is_prepared(self.presets[name])
                or (not self.settings.readonly and len(self.index) <= FEW_MARKS)
            )
        except ShardsAway:
            if name not in self._prepared:
                raise
            return True  # It was searched before, and a partial search can go on without those shards.

    def clearance_commands(self) -> list[str]:
        """What the operator must run before marks can be cleared. Preparing an index also fetches the models."""
        if self.default_preset == CLEARANCE:
            return []
        install = [] if has_learned_extra() else ['pip install ".[learned]"']
        is_prepared = self.index.is_prepared(CLEARANCE) and len(self.index) > 0
        return install + [f"logoseek prepare INDEX --preset {CLEARANCE}"] * (not is_prepared)

    async def require_clearance(self, need: str) -> None:
        if commands := await self.call(self.clearance_commands):
            raise UsageError(f"{need}; run {' and '.join(f'`{command}`' for command in commands)} on the server")

    async def _require_words(self) -> None:
        try:
            fields = await self.call(self.index.fields)
        except ShardsAway:
            return  # The search itself fails, or goes on without them and reads no lettering.
        if not name_fields(fields):
            await self.require_clearance("no field holds the marks' names, so their lettering must be read first")

    async def _prepared_preset(self, name: str) -> str | Ensemble:
        preset = self.preset(name)
        if name != self.default_preset and not await self.call(self.is_searchable, name):
            if name == CLEARANCE:
                await self.require_clearance("the service is not set up for clearance")
            raise UsageError(
                f"the index is not prepared for the preset {name!r}; "
                f"run `logoseek prepare INDEX --preset {name}` on the server, or start the service with that --preset"
            )
        if not (preparation := self._preparation(name)).done():
            waiting = asyncio.wrap_future(preparation)
            if not (await asyncio.wait([waiting], timeout=PREPARE_SECONDS))[0]:
                raise busy(f"the preset {name!r} is still being prepared")
            waiting.result()
        return preset

    async def search(self, upload: Upload | None, preset: str | None, **options: Any) -> tuple[list[Hit], Facts]:
        """The hits, and what was learnt of the uploaded file. `options` are those of `Request`."""
        chosen = await self._prepared_preset(preset or self.default_preset)
        request = Request(preset=chosen, **options)
        if request.describe:
            await self.require_clearance("a search by description needs the features of clearance")
        elif request.name:
            await self._require_words()
        query, facts = await self.in_worker(Upload.describe, upload, chosen) if upload else (None, Facts(1, False))
        found = await asyncio.wrap_future(self.index.submit(query, request))
        if found.batch:
            self.metrics.batches.observe(found.batch)
        return found.hits, facts

    async def find(self, upload: Upload, preset: str | None, **options: Any) -> tuple[list[Hit], int]:
        """The hits, and the number of pages in the uploaded file. `options` are those of `Index.find`."""
        chosen = await self._prepared_preset(preset or self.default_preset)
        async with self.whole_pictures:
            scanned = await self.in_worker(Upload.scan, upload)
            return await self.call(self.index.find_scanned, scanned, preset=chosen, **options), scanned.picture.pages

    async def filter_warnings(self, where: Where | None) -> list[str]:
        return await self.call(self.index.filter_warnings, where) if where else []

    def _preparation(self, name: str) -> Future[None]:
        known = self._prepared.get(name)
        if known is None or (known.done() and known.exception()):
            known = self._prepared[name] = self._preparing.submit(self._prepare, self.presets[name])
        return known

    def _prepare(self, preset: str | Ensemble) -> None:
        self.index.prepare(preset)
        queries = [describe_query(picture, resolve(preset)) for picture in specimens()]
        self.index.search_described(queries, 1, preset=preset)


def has_learned_extra() -> bool:
    return all(map(find_spec, LEARNED_MODULES))


def _in_one_worker(calls: list[bytes]) -> list[Any]:
    outcomes = Batch(attempt, limit=cores() + 1, seconds=workers.ITEM_SECONDS).run(calls)
    return [unpack(outcome) for outcome in outcomes]


async def named(field: str, reading: Any) -> Any:
    """Await a picture, and say which of a request's pictures it was if it cannot be used."""
    try:
        return await reading
    except PictureError as error:
        raise PictureError(f"{field}: {error}") from None
