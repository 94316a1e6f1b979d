"""Picture search beside an OpenSearch index, in both directions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from logoseek.errors import UsageError
from logoseek.ingest import bulk
from logoseek.results import Hit

try:
    from opensearchpy import OpenSearch, helpers
except ImportError:
    raise UsageError("logoseek.opensearch needs the opensearch extra: pip install '.[opensearch]'") from None

if TYPE_CHECKING:
    from logoseek.index import Index
    from logoseek.indexer.decode import Source

EVIDENCE = "logoseek"
"""The key under which each of the engine's hits gets its picture evidence."""
PAGE_SIZE = 10


@dataclass(frozen=True)
class Bridge:
    """A logoseek index and an OpenSearch index, whose documents hold a mark's id in the keyword field `id_field`."""

    marks: Index
    client: OpenSearch
    name: str
    id_field: str = "id"

    def copy_marks(self) -> int:
        """Store a document for each mark, with its metadata under `meta`. Creates the engine's index if need be."""
        if self.id_field != "id":
            raise UsageError("copy_marks writes ids to the field 'id'; leave id_field at its default")
        if not self.client.indices.exists(index=self.name):
            mapping = bulk.Mapping()
            for mark in self.marks.marks(pictures=False):
                mapping.learn(mark.meta)
            self.client.indices.create(index=self.name, body={"mappings": {"properties": mapping.properties()}})
        actions = (
            {"_index": self.name, "_id": bulk.document_id(mark.id), "_source": bulk.document(mark.id, mark.meta)}
            for mark in self.marks.marks(pictures=False)
        )
        count, _ = helpers.bulk(self.client, actions)
        self.client.indices.refresh(index=self.name)
        return count

    def rerank(self, picture: Source, body: Mapping[str, Any], *, window: int = 200, **options: Any) -> dict[str, Any]:
        """The engine's response to `body`, with its first `window` hits ordered by likeness to the picture.

        `from` and `size` page through that order. A document with no mark in the index scores 0, and its evidence is
        None. `options` are those of `Index.search`.
        """
        start, size = body.get("from", 0), body.get("size", PAGE_SIZE)
        if start + size > window:
            raise UsageError(f"from + size is {start + size}, past the window of {window} hits that are re-ranked")
        response = self._ask({**body, "from": 0, "size": window})
        documents = response["hits"]["hits"]
        ids = [self._id(document) for document in documents]
        among = [id for id in ids if id is not None]
        if documents and not among:
            raise UsageError(f"no hit has the field {self.id_field!r}; set id_field to the one that holds marks' ids")
        hits = self.marks.search(picture, max(1, len(among)), among=among, **options)
        self._attach(documents, hits)
        for document in documents:
            document["_score"] = document[EVIDENCE]["score"] if document[EVIDENCE] else 0.0
        places: dict[str | None, int] = {hit.id: place for place, hit in enumerate(hits)}
        documents.sort(key=lambda document: places.get(self._id(document), len(hits)))
        best = documents[0]["_score"] if documents else None
        response["hits"] |= {"hits": documents[start : start + size], "max_score": best}
        return response

    def search(
        self, picture: Source, body: Mapping[str, Any] | None = None, *, k: int = 200, **options: Any
    ) -> dict[str, Any]:
        """The engine's response to `body` among the picture's best `k` marks, scored by likeness.

        The body's query acts as a filter, and its aggregations, sorting and paging apply as usual.
        """
        body, hits = body or {}, self.marks.search(picture, k, **options)
        response = self._ask({**body, "query": picture_query(hits, body.get("query"), self.id_field)})
        self._attach(response["hits"]["hits"], hits)
        return response

    def _ask(self, body: dict[str, Any]) -> dict[str, Any]:
        if self.id_field != "_id":
            body["docvalue_fields"] = [*body.get("docvalue_fields", ()), self.id_field]
        return self.client.search(index=self.name, body=body)

    def _id(self, document: dict[str, Any]) -> str | None:
        values = [document["_id"]] if self.id_field == "_id" else document.get("fields", {}).get(self.id_field)
        return str(values[0]) if values else None

    def _attach(self, documents: list[dict[str, Any]], hits: Sequence[Hit]) -> None:
        evidence: dict[str | None, dict[str, Any]] = {hit.id: hit.to_json() for hit in hits}
        for document in documents:
            document[EVIDENCE] = evidence.get(self._id(document))


def picture_query(hits: Sequence[Hit], query: Mapping[str, Any] | None = None, id_field: str = "id") -> dict[str, Any]:
    """A query clause for the documents of these hits that also pass `query`, each with its picture score."""
    filters = [{"terms": {id_field: [hit.id for hit in hits]}}, *([query] if query else [])]
    return {
        "function_score": {
            "query": {"bool": {"filter": filters}},
            "functions": [{"filter": {"term": {id_field: hit.id}}, "weight": hit.score} for hit in hits],
            "score_mode": "first",
            "boost_mode": "replace",
        }
    }
