"""Random histories of an index: its calls against a dict, and `add` against the rule that it loses nothing."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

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
TABLE_IDS = ["1", "2", "3", "4", "5"]


def swap(a, b):
    spare = a.with_name("spare")
    for old, new in (a, spare), (b, a), (spare, b):
        old.rename(new)


def over(operation):
    return lambda old, new: (new.unlink(missing_ok=True), operation(old, new))


FILE_OPERATIONS = {
    "write": None,
    "rename": over(os.rename),
    "swap": swap,
    "copy": over(shutil.copy),
    "link": over(os.link),
    "symlink": over(os.symlink),
    "delete": lambda old, new: old.unlink(),
}


def test_add_loses_nothing(described):
    pictures = [each.picture for each in described]
    names = st.sampled_from(NAMES)
    cells = st.tuples(st.sampled_from(["", *TABLE_IDS]), st.sampled_from(["x", "y", ""]))

    class Histories(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.folder = Path(tempfile.mkdtemp()).resolve()
            self.art = self.folder / "art"
            (self.art / "sub").mkdir(parents=True)
            self.index, self.writes, self.content = Index.open(self.folder / "index", create=True), 0, {}
            self.add([("write", name, name) for name in NAMES[:3]], {"a.png": ("1", "x")}, "owner", set(), "")

        def teardown(self):
            self.index.close()
            shutil.rmtree(self.folder)

        def marks(self):
            return {mark.id: mark for mark in self.index.marks()}

        def operate(self, operation, old, new):
            """A written file ends in bytes of its own, so that only a copy has another file's content."""
            if operation == "write":
                self.writes += 1
                old.unlink(missing_ok=True)
                old.write_bytes(pictures[self.writes % len(pictures)] + bytes(self.writes))
            elif old.exists() and not old.is_symlink() and old != new and (operation != "swap" or new.exists()):
                FILE_OPERATIONS[operation](old, new)

        @rule(
            operations=st.lists(
                st.tuples(st.sampled_from(list(FILE_OPERATIONS)), names, names), min_size=1, max_size=2
            ),
            rows=st.dictionaries(names, cells, max_size=3),
            field=st.sampled_from(["owner", "status"]),
            flags=st.sampled_from([set(), {"prune"}, {"replace"}, {"prune", "replace"}]),
            part=st.sampled_from(["", "", "sub", "a.png"]),
        )
        def add(self, operations, rows, field, flags, part):
            for operation, old, new in operations:
                self.operate(operation, self.art / old, self.art / new)
            table = self.art / "table.csv"
            table.write_text(f"file,id,{field}\n" + "".join(f"{n},{id},{cell}\n" for n, (id, cell) in rows.items()))
            options = {"table": table if rows else None, "jobs": 0} | dict.fromkeys(flags, True)
            self.files = {str(path): path.read_bytes() for path in self.art.rglob("*.png") if path.exists()}
            self.given = {path: self.files[path] for path in self.files if path.startswith(str(self.art / part))}
            self.rows = {str(self.art / name): row for name, row in rows.items()}
            self.field, self.flags, self.before = rows and field, flags, self.marks()
            try:
                report = ingest.add_files(self.index, self.art / part, **options)
            except UsageError:
                assert self.marks() == self.before
                return
            self.after = self.marks()
            for id, old in self.before.items():
                self.check_mark(old, [f"{n.message} " for n in report.notices if f" {id} " in f"{n.message} "])
            for id, mark in self.after.items():
                if id not in self.before or mark.origin["digest"] != self.before[id].origin["digest"]:
                    self.content[id] = self.files[mark.origin["path"]]
                    assert self.content[id].startswith(mark.picture)
            if not report.failures:
                self.check_files()
                again = ingest.add_files(self.index, self.art / part, **options)
                assert (again.added, again.updated, again.removed, again.failures) == (0, 0, 0, [])

        def check_mark(self, old, told):
            def other_fields(mark):
                return {name: value for name, value in mark.meta.items() if name != self.field}

            new, path, content = self.after.get(old.id), old.origin["path"], self.content[old.id]
            paths_alike = {mark.origin["path"] for id, mark in self.before.items() if self.content[id] == content}
            has_left = self.files.get(path) != content
            can_follow = content in self.given.values() and paths_alike == {path}
            if successor := next((m.split()[2] for m in told if m.endswith(f"place of {old.id} ")), None):
                same = self.after[successor].picture, other_fields(self.after[successor])
                assert "replace" in self.flags or (old.id not in TABLE_IDS and same == (old.picture, other_fields(old)))
            elif new is None:
                assert "prune" in self.flags and any("removed" in message for message in told)
                assert has_left and not can_follow
            elif any("takes the id" in message for message in told):
                is_stored = old.picture in [mark.picture for mark in self.after.values()]
                assert "replace" in self.flags or (is_stored and not other_fields(old))
            else:
                assert other_fields(new) == other_fields(old)
                if new.picture != old.picture:
                    assert told and has_left and not can_follow
                    row_id = self.rows.get(path, [""])[0]
                    assert not row_id or row_id in self.before or self.files[path] in self.content.values()

        def check_files(self):
            for path, content in self.given.items():
                id, cell = self.rows.get(path, (None, None))
                own = [mark for mark in self.after.values() if self.content[mark.id] == content]
                assert any(id is None or (id in ("", m.id) and m.meta.get(self.field, "") == cell) for m in own)

    run_state_machine_as_test(
        Histories, settings=settings(QUICK, max_examples=40, stateful_step_count=8, phases=["generate"])
    )
