import base64
import io
import json
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from serving import HOSTILE, beside, drawn, saved

from logoseek.indexer.picture import Picture
from logoseek.report.images import data_uri
from logoseek.results import MATCH_SCORE
from logoseek.server import forms, schemas

AUDI, AIRBNB, SPOTIFY = (saved(drawn(name)) for name in ("audi", "airbnb", "spotify"))
KNOWN, OTHER = "aircanada", "bmw"
QUERY = saved(drawn(KNOWN), "JPEG")


@pytest.fixture(scope="module", autouse=True)
def _known(served):
    served.add(drawn(OTHER), OTHER, {"class": [7]})
    assert KNOWN in served


def search(client, image=QUERY, **fields):
    response = client.post("/v1/search", files={"image": image}, data=fields)
    assert response.status_code == 200, response.text
    schemas.Hits.model_validate(response.json())
    return response.json()["hits"]


def test_hits_are_those_of_the_library(client, served):
    hits = search(client, k=4, preset="shape")
    assert hits == [hit.to_json() for hit in served.search(QUERY, 4, preset="shape")]
    assert hits[0]["id"] == KNOWN


def test_every_way_to_send_a_search_gives_the_same_hits(client):
    expected = search(client, k=3, where="class=42")
    replies = [
        client.post("/v1/search?k=3&where=class%3D42", files={"image": QUERY}),
        client.post("/v1/search?k=3&where=class%3D42", content=QUERY, headers={"Content-Type": "image/jpeg"}),
        client.post("/v1/search", json={"image": data_uri(QUERY), "k": 3, "where": {"class": 42}}),
        client.post("/v1/search", files={"image": QUERY}, data={"k": 3, "where": '{"class": 42}', "crop": ""}),
    ]
    assert [reply.json()["hits"] for reply in replies] == [expected] * 4


def test_a_form_may_hold_as_much_as_json_may(client):
    large = data_uri(QUERY + bytes(1 << 20))
    expected = search(client, k=1)
    assert client.post("/v1/search", data={"image": large, "k": 1}).json()["hits"] == expected
    assert client.post("/v1/search?k=1", files={"image": (None, large)}).json()["hits"] == expected
    documents = [KNOWN] * forms.MOST_DOCUMENTS
    reply = client.post("/v1/rerank", data={"query": f"id:{KNOWN}", "documents": documents})
    assert len(reply.json()["results"]) == len(documents)


def test_a_stored_mark_is_left_out_of_its_own_hits(client, served):
    hits = client.post("/v1/search", data={"id": OTHER, "k": 3}).json()["hits"]
    assert hits == [hit.to_json() for hit in served.search(id=OTHER, k=3)]
    assert len(hits) == 3 and OTHER not in [hit["id"] for hit in hits]


def test_filters_all_apply(client, served):
    hits = search(client, k=100, where=["class=1,2", "class!=1"])
    assert {hit["id"] for hit in hits} == {mark.id for mark in served.marks() if 2 in mark.meta.get("class", ())}


def test_a_value_that_no_mark_has_is_named_with_the_nearest(client):
    def ask(route, term):
        return client.post(f"/v1/{route}", json={"id": KNOWN, "where": [term]})

    assert "warnings" not in ask("search", "class=2").json()
    reply = ask("search", "class=41").json()
    assert reply["hits"] == []
    assert reply["warnings"][0].startswith("no mark has the value '41' in 'class'; the nearest are '42'")
    assert "no mark has the value" in ask("report", "class=41").text


def test_crop_and_page_choose_the_mark(client):
    pair = saved(beside(drawn(KNOWN), drawn(OTHER)))
    assert [search(client, pair, crop=f"{x},0,240,240")[0]["id"] for x in (0, 240)] == [KNOWN, OTHER]
    book = saved(drawn(KNOWN), "TIFF", save_all=True, append_images=[drawn(OTHER)])
    reply = client.post("/v1/search", files={"image": book}, data={"page": 2}).json()
    assert (reply["hits"][0]["id"], reply["pages"]) == (OTHER, 2)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"k": 0}, "k: "),
        ({"k": "many"}, "k: "),
        ({"k": 1001}, "1000"),
        ({"k": [1, 2]}, "twice"),
        ({"min_score": "nan"}, "min_score: "),
        ({"crop": "1,2,3"}, "four whole numbers"),
        ({"crop": "900,900,5,5"}, "outside the picture"),
        ({"crop": "0,0,1e999,5"}, "crop"),
        ({"where": "class"}, "not a filter"),
        ({"where": "{"}, "not valid JSON"),
        ({"where": '{"a":' * 40 + "1" + "}" * 40}, "nested"),
        ({"where": "colour=red"}, "no mark has the field 'colour'"),
        ({"group_by": "colour"}, "no mark has the field 'colour'"),
        ({"preset": "best"}, "there is no preset 'best'"),
        ({"preset": "deep"}, "there is no preset 'deep'"),
        ({"page": 2}, "no page 2"),
        ({"limit": 5}, "limit: there is no such field"),
        ({"id": KNOWN}, "not both"),
    ],
)
def test_a_wrong_field_is_named(client, fields, cause):
    response = client.post("/v1/search", files={"image": QUERY}, data=fields)
    assert response.status_code == 422
    assert cause in response.json()["error"]


@pytest.mark.parametrize(
    ("image", "cause"),
    [(b"", "empty"), (b"words", "not a picture"), (AUDI[:300], "cut off"), (saved(Image.new("L", (9, 9))), "blank")],
    ids=range(4),
)
def test_a_bad_picture_is_explained(client, image, cause):
    response = client.post("/v1/search", files={"image": image})
    assert response.status_code == 422
    assert cause in response.json()["error"]


@pytest.mark.parametrize("route", ["search", "compare", "rerank", "report", "preview", "marks"])
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", b""),
        ("application/json", b"[1]"),
        ("application/json", b"\xff{"),
        ("application/json", b"[" * 100_000),
        ("application/json", b'{"image": 5, "where": [1, 2], "\\ud800": 1}'),
        ("application/json", b'{"id": "\\ud800", "a_id": "\\u0000", "query": "id:\\ud800", "documents": ["\\ud800"]}'),
        ("multipart/form-data", b"x"),
        ("multipart/form-data; boundary=b", b"--b\r\n\r\nx"),
        ("application/x-www-form-urlencoded", b"\xff=%ff&&="),
        ("text/plain", b"hello"),
    ],
    ids=range(10),
)
def test_a_malformed_body_is_the_callers_fault(client, route, kind, body):
    response = client.post(f"/v1/{route}", content=body, headers={"Content-Type": kind})
    assert 400 <= response.status_code < 500
    assert response.json()["error"]


def test_compare_agrees_with_search(client):
    [hit] = search(client, k=1)
    reply = client.post("/v1/compare", files={"a": QUERY}, data={"b_id": KNOWN, "overlay": True}).json()
    schemas.Comparison.model_validate(reply)
    assert reply["score"] == pytest.approx(hit["score"], abs=1e-3)
    assert Image.open(io.BytesIO(base64.b64decode(reply["overlay"].split(",")[1]))).format == "PNG"
    assert client.post("/v1/compare", files={"a": QUERY, "b": b"words"}).json()["error"].startswith("b: ")


def rerank(client, query, documents, **fields):
    reply = client.post("/v1/rerank", json={"query": query, "documents": documents, **fields}).json()
    schemas.Reranking.model_validate(reply)
    return reply["results"]


@pytest.mark.parametrize("query", [f"id:{KNOWN}", data_uri(QUERY)], ids=["id", "uri"])
def test_rerank_answers_every_document_in_order(client, query):
    results = rerank(client, query, [OTHER, "nobody", KNOWN, OTHER, ""], model="ignored")
    assert [result["index"] for result in results] == [0, 1, 2, 3, 4]
    assert [result.get("unknown", False) for result in results] == [False, True, False, False, True]
    scores = [result["relevance_score"] for result in results]
    assert scores[1] == 0 <= scores[0] == scores[3] < MATCH_SCORE <= scores[2]


def test_rerank_scores_marks_that_no_shortlist_would_hold(client, served):
    assert not any("unknown" in result for result in rerank(client, f"id:{KNOWN}", list(served)))


def test_rerank_top_n_and_edges(client):
    assert [result["index"] for result in rerank(client, f"id:{KNOWN}", ["nobody", OTHER, KNOWN], top_n=2)] == [2, 1]
    assert rerank(client, f"id:{KNOWN}", []) == []
    assert rerank(client, "test query", ["how big"]) == [{"index": 0, "relevance_score": 0, "unknown": True}]
    assert client.post("/v1/rerank", json={"query": "test query", "documents": [KNOWN]}).status_code == 422
    assert client.post("/v1/rerank", json={"query": "id:nobody", "documents": [KNOWN]}).status_code == 404
    assert "base64" in client.post("/v1/rerank", json={"query": "data:;base64,!", "documents": []}).json()["error"]


@pytest.mark.parametrize("id", ["plain", "art/2024/a b.svg#page=2", "50%2F é?", "two\nlines", "caf\udce9", HOSTILE])
def test_a_mark_from_put_to_delete(client, served, id):
    name = quote(id, safe="", errors="surrogateescape")
    put = client.put(f"/v1/marks/{name}", files={"image": AUDI}, data={"meta": '{"owner": "Ünï"}'})
    assert (put.status_code, put.json()) == (201, {"id": id, "replaced": False, "pages": 1})
    assert client.get(f"/v1/marks/{name}").json() == {"id": id, "meta": {"owner": "Ünï"}}
    assert client.get(f"/v1/thumbnails/{name}").content == served.get(id).picture
    assert client.post(f"/v1/preview?id={name}").is_success
    assert client.put(f"/v1/marks/{name}", content=AIRBNB).status_code == 200
    assert client.post("/v1/search", files={"image": AIRBNB}).json()["hits"][0]["id"] == id
    assert [client.delete(f"/v1/marks/{name}").status_code for _ in range(2)] == [204, 404]
    assert client.get(f"/v1/marks/{name}").status_code == 404


@pytest.mark.parametrize(("image", "meta"), [(b"words", "{}"), (AUDI, "[]"), (AUDI, '{"a": NaN}')], ids=range(3))
def test_a_failed_put_keeps_the_old_mark(client, served, image, meta):
    before = served.get(KNOWN)
    assert client.put(f"/v1/marks/{KNOWN}", files={"image": image}, data={"meta": meta}).status_code == 422
    assert served.get(KNOWN) == before


@pytest.mark.parametrize("shape", [(1, 1), (1, 460), (460, 2), (50, 50)])
@pytest.mark.parametrize("levels", [1, 256])
def test_an_odd_stored_picture_is_no_fault_of_the_service(client, served, shape, levels):
    """A thumbnail comes back as it is, so nothing has trimmed it or found it blank."""
    pixels = np.random.default_rng(0).integers(0, levels, (*shape, 3), np.uint8)
    image = Picture(pixels, (0, 0, 9, 9), (9, 9)).to_bytes()
    replies = [
        client.post("/v1/report?k=1", content=image),
        client.post("/v1/compare?overlay=true", files={"a": image, "b": image}),
        client.put("/v1/marks/odd", content=image),
    ]
    served.remove_many(["odd"])
    assert all(reply.status_code < 500 for reply in replies)


def test_bulk_add_has_a_result_for_each_item(client, served):
    files = [("a.png", AUDI), ("bad.png", b"words"), ("a.png", SPOTIFY), ("b.png", AIRBNB), ("c.png", SPOTIFY)]
    metas = [json.dumps({"n": n}) for n in range(4)] + ["{"]
    reply = client.post("/v1/marks", files=[("image", file) for file in files], data={"meta": metas}).json()
    schemas.Additions.model_validate(reply)
    assert [(result["id"], "error" in result) for result in reply["results"]] == [
        *(("a.png", False), ("bad.png", True), ("a.png", True), ("b.png", False), ("c.png", True))
    ]
    assert [served.get(id).meta for id in ("a.png", "b.png")] == [{"n": 0}, {"n": 3}]
    again = client.post("/v1/marks", json={"image": [data_uri(AUDI)], "id": ["a.png"]}).json()
    assert again["results"] == [{"id": "a.png", "replaced": True, "pages": 1}]
    assert served.remove_many(["a.png", "bad.png", "b.png", "c.png"]) == ["a.png", "b.png"]
    assert client.post("/v1/marks", files=[("image", files[0])], data={"id": ["x", "y"]}).status_code == 422


def test_listing_pages_through_every_mark(client, served):
    ids, after = [], ""
    while after is not None:
        page = schemas.Marks.model_validate(client.get("/v1/marks", params={"limit": 7, "after": after}).json())
        ids, after = ids + [mark.id for mark in page.marks], page.next
    assert ids == list(served)
    assert page.total == len(ids)


def test_a_listing_takes_a_filter_and_a_field_tells_its_values(client, served):
    wanted = [mark.id for mark in served.marks() if 2 in mark.meta.get("class", ())]
    fields = {"where": "class=2", "limit": 3, "thumbnails": True}
    page = schemas.Marks.model_validate(client.get("/v1/marks", params=fields).json())
    assert [(mark.id, mark.title) for mark in page.marks] == [(id, id.title()) for id in wanted[:3]]
    assert page.total == len(wanted) and page.marks[0].thumbnail == data_uri(served.get(wanted[0]).picture)
    values = schemas.Values.model_validate(client.get("/v1/values?field=class&where=class=2").json())
    assert [(each.value, each.marks) for each in values.values] == [("2", len(wanted)), ("42", len(wanted))]
    assert "no mark has the value" in client.get("/v1/marks?where=class=77").json()["warnings"][0]
    assert client.get("/v1/values?field=absent").status_code == 422


def test_evidence_is_drawn_from_the_hit_and_a_preview_takes_a_crop(client):
    [hit] = client.post("/v1/search?k=1&thumbnails=true", content=QUERY).json()["hits"]
    reply = client.post("/v1/evidence", files={"image": QUERY}, data={"hit": json.dumps(hit)})
    plates = schemas.Plates.model_validate(reply.json())
    assert plates.query and plates.mark and plates.overlay.startswith("data:image/png")
    preview = schemas.Preview.model_validate(client.post("/v1/preview?crop=100,90,30,40", content=QUERY).json())
    assert (preview.region, preview.ground) == ([100, 90, 30, 40], "#ffffff")


def test_health_metrics_and_description(client, served):
    search(client)
    assert client.get("/healthz").json() == {"status": "ok"}
    assert schemas.Info.model_validate(client.get("/v1/info").json()).marks == len(served)
    metrics = client.get("/metrics").text
    assert f"logoseek_marks {len(served)}.0" in metrics
    assert 'logoseek_requests_total{route="search",status="200"}' in metrics
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths["/v1/marks/{id}"]) == {"put", "get", "delete"}
    form = paths["/v1/search"]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert {"image", "id", "k", "preset", "where", "crop"} <= set(form["properties"])


@pytest.mark.parametrize("body", [QUERY, b'{"id": "a=b"}', b'<svg width="9"/>'], ids=["picture", "json", "svg"])
def test_a_body_under_curls_default_content_type_gets_advice(client, body):
    reply = client.post("/v1/search", content=body, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert reply.status_code == 415
    assert "set Content-Type" in reply.json()["error"]
