"""Random histories of an index, with the cache on, against a dict."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import logoseek
from logoseek import Index, UsageError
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

    quick = settings(
        max_examples=12,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Histories, settings=quick)
