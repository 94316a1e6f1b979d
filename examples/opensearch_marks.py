"""Search the bundled logos by picture and by text at once.

    python examples/opensearch_marks.py http://127.0.0.1:9200

It makes an index with a new name in that OpenSearch, and deletes it at the end.
"""

import sys
import tempfile
import uuid

from opensearchpy import OpenSearch

from logoseek import Index, ingest, sample
from logoseek.opensearch import Bridge


def show(title, response):
    print(title)
    for hit in response["hits"]["hits"]:
        print(f"  {hit['_score']:.3f}  {hit['logoseek']['verdict']:8}{hit['_source']['meta']['brand']}")


def main(address):
    client, name = OpenSearch(address), f"logoseek-example-{uuid.uuid4().hex}"
    picture = sample.FOLDER / "toyota.svg"
    with tempfile.TemporaryDirectory() as folder, Index.open(folder, create=True) as marks:
        ingest.add_files(marks, [sample.FOLDER], table=sample.TABLE)
        bridge = Bridge(marks, client, name)
        try:
            bridge.copy_marks()

            text = {"query": {"match": {"meta.sector": "cars"}}, "size": 5}
            show("The engine's hits for 'cars', re-ranked by picture:", bridge.rerank(picture, text))

            faceted = {"size": 5, "aggs": {"sectors": {"terms": {"field": "meta.sector.keyword", "size": 3}}}}
            response = bridge.search(picture, faceted, k=30)
            show("The 30 closest pictures, paged and counted by the engine:", response)
            for bucket in response["aggregations"]["sectors"]["buckets"]:
                print(f"  {bucket['key']}: {bucket['doc_count']}")
        finally:
            client.indices.delete(index=name, ignore_unavailable=True)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
