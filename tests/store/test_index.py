import io
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pytest
from PIL import Image

import logoseek
from logoseek import Index, NewMark, PictureError, Record, StoreError, UnknownMark, UsageError
from logoseek.indexer import backfill, network
from logoseek.indexer.layout import Layout
from logoseek.indexer.member import Signature
from logoseek.indexer.picture import Picture
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.presets import resolve
from logoseek.query.probe import describe_query
from logoseek.store import codec


def ids(hits):
    return [hit.id for hit in hits]


def test_add_get_replace_remove(index, described):
    assert index.search(described[0].picture) == []
    assert index.add(described[0].picture, "a", {"filed": date(2001, 2, 3), "class": np.array([9])}) == "a"
    assert index.get("a") == logoseek.Mark("a", {"filed": "2001-02-03", "class": [9]}, None, described[0].picture)
    index.add(described[1].picture, "a")
    assert (len(index), list(index), "a" in index, index.fields()) == (1, ["a"], True, [])
    assert index.get("a").picture == described[1].picture
    index.remove("a")
    assert (len(index), "a" in index, index.search(described[1].picture), index.check()) == (0, False, [], [])
    for call in (index.get, index.remove, index.update):
        with pytest.raises(UnknownMark):
            call("a")


def test_files_of_one_name_in_two_folders_get_two_ids(index, described, tmp_path, monkeypatch):
    for n in range(2):
        (tmp_path / str(n)).mkdir()
        monkeypatch.chdir(tmp_path / str(n))
        (tmp_path / str(n) / "logo.png").write_bytes(described[n].picture)
        assert index.add("logo.png") == str(tmp_path / str(n) / "logo.png")
    assert len(index) == 2


def test_ids_of_any_script_and_length(index, record, described):
    odd = ["商標", "a\0b", os.fsdecode(b"caf\xe9"), "\ud83d\ude00", "😀", "x" * 5000, "x" * 5001, "x" * 200, "\n"]
    index.add_records(record(id, **{id: id}) for id in odd)
    assert sorted(index) == sorted(odd)
    assert [mark.id for mark in index.marks(after=list(index)[3])] == list(index)[4:]
    for id in odd:
        assert ids(index.search(described[0].picture, where={id: id})) == [id]
    assert index.check() == []
    assert index.remove_many([*odd, "absent"]) == odd


def test_records_of_every_length_come_back(index):
    noise = np.random.default_rng(0).bytes(20_000)
    sizes = [*range(4020, 4060), *range(6020, 6060), *range(8110, 8160), 0, 1]
    records = [Record(f"{n} {m}", {}, None, noise[:m], {"c": noise[m : m + n]}) for n in sizes for m in (0, 7, 4096)]
    index.add_records(records)
    assert list(index.records()) == records


def test_a_batch_reports_each_failure_in_its_place(index, described):
    items = [
        NewMark(described[0].picture),
        NewMark(described[0].picture, "good", {"a": 1}, origin={"path": "p"}),
        NewMark(b"not a picture", "broken"),
        NewMark(described[1].picture, "nan", {"a": float("nan")}),
        NewMark(described[1].picture, "huge", {"a": "x" * 2_000_000}),
        NewMark(described[1].picture, 7),
        NewMark(described[2].picture, "last"),
    ]
    errors = [type(added.error) for added in index.add_many(items, jobs=2)]
    assert errors == [UsageError, type(None), PictureError, UsageError, UsageError, UsageError, type(None)]
    assert list(index) == ["good", "last"]
    assert index.get("good").origin == {"path": "p"}


def test_a_batch_may_reuse_one_array_and_one_dict(index, described):
    frame, meta = np.empty((100, 100, 3), np.uint8), {}

    def frames():
        for n in range(4):
            frame[:], meta["n"] = Image.open(io.BytesIO(described[n].picture)).convert("RGB").resize((100, 100)), n
            yield frame

    index.add_many((NewMark(picture, str(n), meta) for n, picture in enumerate(frames())), jobs=2)
    assert [hits[0].meta["n"] for hits in index.search_many(frames(), jobs=2)] == [0, 1, 2, 3]


def test_updates_are_all_or_nothing(filled, described):
    with Index.open(filled) as index:
        with pytest.raises(UnknownMark):
            index.update_many([("m0", {"meta": {"n": 50}}), ("absent", {"meta": {}})])
        index.update("m1", meta={"n": 50})
        index.update("m1", origin={"size": 1})
        assert ids(index.search(described[0].picture, where={"n": 50})) == ["m1"]
        assert index.search(described[0].picture, where={"n": 1}) == []
        assert (index.get("m1").origin, index.check()) == ({"size": 1}, [])


def test_batch_searches_equal_single_ones(filled, described):
    pictures = [record.picture for record in described] * 3
    with Index.open(filled, cache=False) as index:
        expected = [index.search(picture, 3) for picture in pictures]
        queries = [describe_query(Picture.read(picture), resolve("default")) for picture in pictures]
        assert index.search_described(queries, 3) == expected
    with Index.open(filled) as index:
        for cached in (0, 4):
            index.search(pictures[cached], 3)
        found = index.search_many([*pictures[:10], b"broken", 5, *pictures[10:]], 3, jobs=2)
        assert [type(answer) for answer in found[10:12]] == [PictureError, PictureError]
        assert found[:10] + found[12:] == expected
        with pytest.raises(UsageError, match="no mark has the field"):
            index.iter_search(pictures, where={"absent": 1})


def test_among_and_min_score(filled, described):
    with Index.open(filled) as index:
        everything = index.search(described[0].picture)
        chosen = index.search(described[0].picture, among=["m5", "absent", "m2", "m5", "m7"], where={"n": {"<": 7}})
        assert chosen == [hit for hit in everything if hit.id in ("m2", "m5")]
        assert index.search(described[0].picture, among=[]) == []
        assert index.search(described[0].picture, min_score=everything[0].score) == everything[:1]
        assert index.compare(described[0].picture, described[5].picture).score == pytest.approx(
            next(hit.score for hit in everything if hit.id == "m5"), abs=1e-3
        )


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": 1.5}, {"min_score": 80}, {"crop": (1, 2)}, {"among": "m1"}, {"group_by": ["n"]}]
)
def test_wrong_options_are_refused(index, described, options):
    with pytest.raises(UsageError):
        index.search(described[0].picture, **options)


def test_records_move_to_another_index(filled, index, described):
    with Index.open(filled) as source:
        assert index.add_records(source.records()) == 8
        assert index.search(described[3].picture) == source.search(described[3].picture)


def test_nothing_but_an_empty_folder_becomes_an_index(tmp_path):
    with pytest.raises(StoreError, match="there is no index"):
        Index.open(tmp_path / "missing")
    (tmp_path / "letter.txt").write_text("mine")
    for create in (False, True):
        with pytest.raises(StoreError, match="not a logoseek index"):
            Index.open(tmp_path, create=create)
        with pytest.raises(StoreError, match="is a file"):
            Index.open(tmp_path / "letter.txt", create=create)
    assert [path.name for path in tmp_path.iterdir()] == ["letter.txt"]


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(codec, "FORMAT", 3)
        Index.open(tmp_path, create=True).close()
    with pytest.raises(StoreError, match="newer logoseek, in format 3"):
        Index.open(tmp_path, create=True)


def test_a_closed_or_read_only_index_refuses(filled, described):
    with Index.open(filled, readonly=True) as index, pytest.raises(StoreError, match="read-only"):
        index.remove("m0")
    with pytest.raises(StoreError, match="closed"):
        index.search(described[0].picture)


def test_light_calls_load_no_heavy_library(filled):
    script = """
import sys, logoseek
assert "numpy" not in sys.modules
with logoseek.Index.open(sys.argv[1]) as index:
    index.remove("m0"), index.check(), list(index)
assert not {"numba", "cv2", "faiss"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, filled], check=True)


def counting_preset(edition, calls, fail_at=None, weighty=False):
    """An ensemble of one made-up member, which notes each time it describes a batch of parts."""

    @dataclass(frozen=True, kw_only=True)
    class Thumbnail(Signature):
        name, version, heavy = "thumbnail", edition, weighty
        dtype, width = np.dtype(np.float32), 16

        def describe(self, part):
            calls.append(edition)
            if len(calls) == fail_at:
                raise KeyboardInterrupt
            return np.asarray(Image.fromarray(part.rgb).convert("L").resize((4, 4)), np.float32).ravel() / 255

        def vectors(self, features):
            return features

        def distances(self, pairs):
            return np.abs(pairs.queries[pairs.query_rows] - pairs.marks[pairs.mark_rows]).sum(1)

    member = Thumbnail(whole=True)
    return Ensemble("thumbnails", [Stage({member: 1})], [Shortlist({member: 1})])


@pytest.mark.parametrize("heavy", [False, True])
def test_missing_features_are_computed_once_and_resumably(filled, described, monkeypatch, heavy):
    monkeypatch.setattr(backfill, "COMMIT_MARKS", 3)
    calls = []
    with Index.open(filled) as index, pytest.raises(KeyboardInterrupt):
        index.prepare(counting_preset(1, calls, fail_at=8, weighty=heavy))
    calls.clear()
    preset = counting_preset(1, calls, weighty=heavy)
    with Index.open(filled) as index:
        index.prepare(preset)
        assert len(calls) == 2
        index.add_records([replace(described[2], id="later")])
        assert set(ids(index.search(described[2].picture, 2, preset=preset))) == {"m2", "later"}
        assert len(calls) == 4
        assert index.check() == []


def test_a_new_version_of_a_member_replaces_the_old_features(filled, described):
    with Index.open(filled, cache=False) as index:
        for edition in (1, 2, 1):
            preset = counting_preset(edition, [])
            assert ids(index.search(described[edition].picture, 1, preset=preset)) == [f"m{edition}"]
            stored = {column for record in index.records() for column in record.features}
            assert stored == {preset.members[0].column, *described[0].features}
        assert index.check() == []


@pytest.mark.parametrize("member", resolve("default").members, ids=lambda member: member.name)
@pytest.mark.parametrize("extra", ["a row", "a byte"])
def test_features_of_the_wrong_size_are_named(filled, record, described, member, extra):
    sound = record("m3", 3)
    more = bytes(member.width * member.dtype.itemsize if extra == "a row" else 1)
    features = sound.features | {member.column: sound.features[member.column] + more}
    with Index.open(filled) as index:
        index.add_records([replace(sound, features=features)])
        with pytest.raises(StoreError, match=f"'m3' has {member.name} features of the wrong size") as refusal:
            index.search(sound.picture)
        assert index.check() == [str(refusal.value)]
        index.add_records([sound])
        assert (ids(index.search(sound.picture, 1)), index.check()) == (["m3"], [])


def test_a_refit_leaves_no_old_column_and_no_old_faiss_file(filled, described, monkeypatch):
    def stored(index):
        columns = {column for record in index.records() for column in record.features if column.startswith("layout")}
        return columns, {path.name for path in (filled / "shortlists").iterdir()}

    with Index.open(filled, cache=False) as index:
        _, old_files = stored(index)
        monkeypatch.setattr(network, "digest", lambda name: "refitted")
        refitted = Layout()
        preset = Ensemble("refitted", [Stage({refitted: 1})], [Shortlist({refitted: 1})])
        assert ids(index.search(described[2].picture, 1, preset=preset)) == ["m2"]
        columns, files = stored(index)
    assert columns == {refitted.column}
    assert (len(old_files), len(files), files & old_files) == (2, 1, set())


def test_a_faiss_file_that_nothing_loads_is_deleted_in_time(filled, described):
    used = min((filled / "shortlists").iterdir(), key=os.path.getsize)
    unused = shutil.copy(used, used.with_stem("unused"))
    for path in (used, unused):
        os.utime(path, (0, 0))
    with Index.open(filled, cache=False) as index:
        for preset in ("default", "neumann"):
            index.search(described[0].picture, preset=preset)
    assert (used.exists(), unused.exists()) == (True, False)
