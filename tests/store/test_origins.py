from logoseek import Index, Record
from logoseek.store import codec
from logoseek.store.folder import RECORDS
from logoseek.store.store import Store

LONG = "/" + "é" * 400
ORIGINS = {
    "a": {"path": "/art/a.png", "digest": "1f"},
    "b": {"path": "/art/a.png.bak", "digest": "1f"},
    "c": {"path": LONG + "c", "digest": 5},
    "d": {"path": LONG + "d\udce9", "digest": "/art/a.png"},
    "e": None,
}


def filled_store(folder):
    store = Store(folder, create=True)
    store.add(
        [Record(id, {"note": f"about {id}"}, origin, b"", {"x": b"1", "y": b"2"}) for id, origin in ORIGINS.items()]
    )
    return store


def ids_from(store, key, *values):
    with store.read() as snapshot:
        return "".join(snapshot.details(number)[0] for number in snapshot.numbers_from(key, values))


def problems(folder):
    with Index.open(folder) as index:
        return index.check()


def test_marks_are_found_by_path_and_by_digest(tmp_path, monkeypatch):
    store = filled_store(tmp_path)
    questions = [("path", "/art/a.png"), ("digest", "1f", "1f"), ("path", LONG + "d\udce9", LONG, ""), ("digest", "5")]
    assert [ids_from(store, *question) for question in questions] == ["a", "ab", "d", ""]
    monkeypatch.setattr("logoseek.store.snapshot.Snapshot.is_upgraded", False)
    assert [ids_from(store, *question) for question in questions] == ["a", "ab", "d", ""]


def test_the_lookup_follows_every_change(tmp_path):
    store = filled_store(tmp_path)
    with store.write() as change:
        change.set_details(change.number("a"), "a", {}, {"path": "/moved.png", "digest": "1f"})
        change.add(Record("b", {}, {"digest": "2e"}, b"", {}))
        change.remove("c")
    assert (ids_from(store, "path", "/art/a.png", LONG + "c"), ids_from(store, "path", "/moved.png")) == ("", "a")
    assert (ids_from(store, "digest", "1f"), ids_from(store, "digest", "2e"), problems(tmp_path)) == ("a", "b", [])


def test_a_mark_whose_details_are_damaged_leaves_the_lookup_when_removed(tmp_path):
    filled_store(tmp_path).close()
    (tmp_path / RECORDS).write_bytes((tmp_path / RECORDS).read_bytes().replace(b'"about b"', b'"about B"'))
    store = Store(tmp_path)
    with store.write() as change:
        change.remove("b")
    assert (ids_from(store, "digest", "1f"), problems(tmp_path)) == ("a", [])


def test_check_finds_a_lookup_that_is_out_of_step(tmp_path):
    with filled_store(tmp_path).write() as change:
        change._delete("origins", codec.origin_keys(0, ORIGINS["a"])[0])
    assert problems(tmp_path)[0] == "the mark 'a' cannot be found by its id or its origin"
