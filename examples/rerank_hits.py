"""Re-rank the hits of Elasticsearch or OpenSearch by picture, with no plugin or licence.

    python examples/rerank_hits.py http://127.0.0.1:9200/trademarks http://127.0.0.1:8000 id:acme \\
        '{"match": {"meta.owner": "acme"}}'

The arguments are the engine's index, `logoseek serve`, the query of /v1/rerank, and the engine's query.
"""

import json
import sys
from urllib.request import Request, urlopen

WINDOW, SHOWN = 100, 10


def post(url, body):
    with urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"}), timeout=60) as reply:
        return json.load(reply)


def main(engine, service, picture, query):
    hits = post(f"{engine}/_search", {"query": json.loads(query), "size": WINDOW, "_source": ["id"]})["hits"]["hits"]
    ids = [hit["_source"]["id"] for hit in hits]
    for result in post(f"{service}/v1/rerank", {"query": picture, "documents": ids, "top_n": SHOWN})["results"]:
        print(json.dumps({"id": ids[result["index"]], "score": result["relevance_score"]}))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
