"""Random histories of an index: its calls against a dict, and `add` against the rule that it loses nothing."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import logoseek
from logoseek import Index, UsageError, ingest
from logoseek.store import fields
from logoseek.store.vectors import index as vector_index
from logoseek.store.vectors import plan

PICTURES = 3
IDS = st.sampled_from(["a", "b", "c", "d", "é" * 400, "\udce9"])
METAS = st.fixed_dictionaries({}, optional={"class": st.lists(st.integers(1, 3), max_size=2), "live": st.booleans()})
FILTERS = [
    ({}, lambda meta: True),
    ({"class": "2"}, lambda meta: 2 in meta.get("class", [])),
    ({"class": {"not": [1, 3]}}, lambda meta: not {1, 3} & set(meta.get("class", []))),
    ({"class": [1, 2], "live": True}, lambda meta: {1, 2} & set(meta.get("class", [])) and meta.get("live")),
]
QUICK = settings(
    max_examples=12,
    stateful_step_count=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def test_an_index_behaves_as_a_dict(described, record, monkeypatch):
    monkeypatch.setattr(fields, "BLOCK", 8)
    monkeypatch.setattr(plan, "LAG_MARKS", 2)
    monkeypatch.setattr(vector_index, "FEW_MARKS", 1)
    pictures = [each.picture for each in described[:PICTURES]]
    scores = [[logoseek.compare(query, mark).score for mark in pictures] for query in pictures]
    picture_numbers = st.integers(0, PICTURES - 1)

    class Histories(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.folder = Path(tempfile.mkdtemp())
            self.index, self.model = Index.open(self.folder, create=True), {}
            self.last_search = (0, 10, FILTERS[0])

        def teardown(self):
            problems = self.index.check()
            self.index.close()
            shutil.rmtree(self.folder)
            assert problems == []

        @rule(id=IDS, picture=picture_numbers, meta=METAS)
        def add(self, id, picture, meta):
            self.index.add(pictures[picture], id, meta)
            self.model[id] = picture, meta

        @rule(marks=st.lists(st.tuples(IDS, picture_numbers, METAS), min_size=1, max_size=6))
        def add_through_another_handle(self, marks):
            with Index.open(self.folder) as other:
                other.add_records(record(id, picture, **meta) for id, picture, meta in marks)
                other.prepare()
            self.model |= {id: (picture, meta) for id, picture, meta in marks}

        @rule(id=IDS, meta=METAS)
        def update(self, id, meta):
            if id in self.model:
                self.index.update(id, meta=meta)
                self.model[id] = self.model[id][0], meta

        @rule(ids=st.lists(IDS, max_size=3, unique=True))
        def remove(self, ids):
            assert self.index.remove_many(ids) == [id for id in ids if self.model.pop(id, None)]

        @rule()
        def reopen(self):
            self.index.close()
            self.index = Index.open(self.folder)

        @rule(query=picture_numbers, k=st.sampled_from([2, 10]), filter=st.sampled_from(FILTERS))
        def choose_a_search(self, query, k, filter):
            self.last_search = query, k, filter

        @invariant()
        def holds_the_marks(self):
            stored = {mark.id: (pictures.index(mark.picture), mark.meta) for mark in self.index.marks()}
            assert (stored, len(self.index)) == (self.model, len(self.model))

        @invariant()
        def repeats_the_search(self):
            query, k, (where, passes) = self.last_search
            if not set(where) <= {field for _, meta in self.model.values() for field in meta}:
                with pytest.raises(UsageError, match="no mark has the field"):
                    self.index.search(pictures[query], k, where=where)
                return
            expected = {id: scores[query][picture] for id, (picture, meta) in self.model.items() if passes(meta)}
            hits = self.index.search(pictures[query], k, where=where)
            assert [hit.score for hit in hits] == pytest.approx(sorted(expected.values())[::-1][:k], abs=1e-3)
            assert len({hit.id for hit in hits}) == len(hits)
            for hit in hits:
                assert (hit.score, hit.meta) == (pytest.approx(expected[hit.id], abs=1e-3), self.model[hit.id][1])

    run_state_machine_as_test(Histories, settings=QUICK)


NAMES = ["a.png", "b.png", "sub/a.png", "sub/c.png"]
TABLE_IDS = ["1", "2", "3", "4"]
ROWS = st.dictionaries(
    st.sampled_from(NAMES), st.tuples(st.sampled_from(["", *TABLE_IDS]), st.sampled_from(["", "x", "y"])), max_size=3
)


def test_add_loses_nothing(described):
    """Every picture is written with bytes of its own after it, so only a copy has another file's content."""
    pictures = [each.picture for each in described]
    names, picture_numbers = st.sampled_from(NAMES), st.integers(0, len(pictures) - 1)

    class Histories(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.folder = Path(tempfile.mkdtemp()).resolve()
            self.art = self.folder / "art"
            (self.art / "sub").mkdir(parents=True)
            self.index, self.writes, self.content = Index.open(self.folder / "index", create=True), 0, {}

        def teardown(self):
            self.index.close()
            shutil.rmtree(self.folder)

        def files(self):
            return {str(path): path.read_bytes() for path in self.art.rglob("*.png") if path.exists()}

        def marks(self):
            return {mark.id: mark for mark in self.index.marks()}

        @initialize()
        def start(self):
            for number, name in enumerate(NAMES[:3]):
                self.write(name, number)
            self.add({"a.png": ("1", "x"), "b.png": ("", "y")}, "owner", False, False, "")

        @rule(name=names, picture=picture_numbers)
        def write(self, name, picture):
            self.writes += 1
            (self.art / name).unlink(missing_ok=True)
            (self.art / name).write_bytes(pictures[picture] + bytes(self.writes))

        @rule(old=names, new=names, how=st.sampled_from([os.rename, shutil.copy, os.link, os.symlink]))
        def move_copy_or_link(self, old, new, how):
            old, new = self.art / old, self.art / new
            if old.exists() and not old.is_symlink() and old != new:
                new.unlink(missing_ok=True)
                how(old, new)

        @rule(a=names, b=names)
        def swap(self, a, b):
            if a != b and (self.art / a).is_file() and (self.art / b).is_file():
                for old, new in (a, "spare"), (b, a), ("spare", b):
                    (self.art / old).rename(self.art / new)

        @rule(name=names)
        def delete(self, name):
            (self.art / name).unlink(missing_ok=True)

        @rule(number=st.integers(0, 9))
        def annotate(self, number):
            if marks := list(self.index.marks()):
                mark = marks[number % len(marks)]
                self.index.update(mark.id, meta=mark.meta | {"note": number})

        @rule(
            rows=ROWS,
            field=st.sampled_from(["owner", "status"]),
            prune=st.booleans(),
            replace=st.sampled_from([False, False, True]),
            part=st.sampled_from(["", "", "sub", "a.png"]),
        )
        def add(self, rows, field, prune, replace, part):
            table = self.art / "table.csv"
            table.write_text(f"file,id,{field}\n" + "".join(f"{n},{id},{cell}\n" for n, (id, cell) in rows.items()))
            options = {"table": table if rows else None, "prune": prune, "replace": replace, "jobs": 0}
            before, files = self.marks(), self.files()
            try:
                report = ingest.add_files(self.index, self.art / part, **options)
            except UsageError:
                assert self.marks() == before
                return
            after = self.marks()
            told = [notice.message + " " for notice in report.notices]
            for id, old in before.items():
                self.check_mark(
                    old, after, files, [m for m in told if f" {id} " in m], field if rows else None, options
                )
            for id, mark in after.items():
                if id not in before or mark.origin["digest"] != before[id].origin["digest"]:
                    self.content[id] = files[mark.origin["path"]]
                    assert self.content[id].startswith(mark.picture)
            if not report.failures:
                self.check_files(after, files, rows, field, part)
                with suppress(UsageError):
                    ingest.add_files(self.index, self.art / part, **options)
                assert self.marks() == after

        def check_mark(self, old, after, files, told, field, options):
            def others(mark):
                return {name: value for name, value in mark.meta.items() if name != field}

            new = after.get(old.id)
            if successor := next((m.split()[2] for m in told if m.endswith(f"place of {old.id} ")), None):
                assert after[successor].picture == old.picture or options["replace"]
                assert options["replace"] or (old.id not in TABLE_IDS and others(after[successor]) == others(old))
            elif new is None:
                assert options["prune"] and any("removed" in message for message in told)
                assert files.get(old.origin["path"]) != self.content[old.id]
            elif any("takes the id" in message for message in told):
                assert options["replace"] or (not others(old) and old.picture in [m.picture for m in after.values()])
            else:
                assert others(new) == others(old)
                if new.picture != old.picture:
                    assert told and new.origin["path"] == old.origin["path"]

        def check_files(self, after, files, rows, field, part):
            for path, content in files.items():
                if path.startswith(str(self.art / part)):
                    own = [
                        mark
                        for id, mark in after.items()
                        if self.content[id] == content and files.get(mark.origin["path"]) == content
                    ]
                    id, cell = rows.get(os.path.relpath(path, self.art), (None, None))
                    assert any(id is None or (id in ("", m.id) and m.meta.get(field, "") == cell) for m in own)

    run_state_machine_as_test(Histories, settings=settings(QUICK, max_examples=40))
