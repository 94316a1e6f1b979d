from datetime import date, datetime

import numpy as np
import pytest

from logoseek import Index, Record, UsageError
from logoseek.store.selection import Selections
from logoseek.store.store import Store
from logoseek.where import UnknownField, conditions, parse_where

MARKS = {
    "a": {"class": [9, 42], "owner": "Acme, Inc.", "filed": "2001-01-01", "reg": "007", "live": True},
    "b": {"class": "9", "owner": "Bolt", "filed": "2005-06-30T17:00:00", "reg": 7, "live": "FALSE"},
    "c": {"class": [1.0, 45], "owner": " Café ", "filed": date(2010, 1, 1), "reg": "1.10"},
    "d": {"class": [], "owner": None, "reg": 12345678901234567891, "extra": {"class": 9}},
    "e": {},
}


@pytest.fixture(scope="module")
def passing(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("filters"), create=True)
    store.add([Record(id, meta, None, b"", {}) for id, meta in MARKS.items()])

    def ids(where):
        with store.read() as snapshot:
            numbers = Selections().select(snapshot, conditions(where)).numbers
            return "".join(snapshot.details(number)[0] for number in numbers.tolist())

    yield ids
    store.close()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, "abcde"),
        ({"class": 9}, "ab"),
        ({"class": "9"}, "ab"),
        ({"class": np.int64(1)}, "c"),
        ({"class": [42, 45]}, "ac"),
        ({"class": []}, ""),
        ({"class": {"not": 9}}, "cde"),
        ({"class": {"not": [42, 1]}}, "bde"),
        ({"class": {"all": [9, 42]}}, "a"),
        ({"class": {">": 9}}, "ac"),
        ({"class": {">=": 10, "<": 42}}, ""),
        ({"class": {"<=": "9", "not": 42}}, "bc"),
        ({"class": 9, "owner": "Bolt"}, "b"),
        ({"owner": "Cafe\u0301"}, "c"),
        ({"owner": "bolt"}, ""),
        ({"reg": "007"}, "a"),
        ({"reg": "7"}, "b"),
        ({"reg": "1.1"}, ""),
        ({"reg": "12345678901234567891"}, "d"),
        ({"reg": 12345678901234567890}, ""),
        ({"reg": {">=": 7, "<=": 7}}, "ab"),
        ({"live": "true"}, "a"),
        ({"live": False}, "b"),
        ({"filed": datetime(2010, 1, 1)}, "c"),
        ({"filed": {">=": "2001-01-01", "<": date(2010, 1, 1)}}, "ab"),
        ({"filed": {"<=": "2005-06-30"}}, "ab"),
        ({"filed": {">": "2005-06-30"}}, "c"),
        ({"filed": {">": "2005-06-30T18:00:00+02:00"}}, "bc"),
        ({"extra": 9}, ""),
    ],
)
def test_filter(passing, where, expected):
    assert passing(where) == expected


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        (["class=9"], "ab"),
        (["class = 42, 45"], "ac"),
        (["class=9", "class=42"], "a"),
        (["class!=42", "class!=45"], "bde"),
        (["class=9", "class!=42"], "b"),
        (["owner=Acme, Inc."], "a"),
        (['owner="Acme, Inc.",Bolt'], "ab"),
        (["filed>=2001-01-02", "filed<2010-01-01"], "b"),
    ],
)
def test_command_line_terms(passing, terms, expected):
    assert passing(parse_where(terms)) == expected


@pytest.mark.parametrize("term", ["class", "=9", "class=", "filed>=last week", "filed<2001-13-01"])
def test_bad_terms_are_refused(term):
    with pytest.raises(UsageError):
        parse_where([term])


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("class=9", "maps field names"),
        ({"class": {"like": 9}}, "it takes not, all"),
        ({"class": {}}, "is empty"),
        ({"class": None}, "takes text, numbers and dates"),
        ({"filed": {">=": 2001}}, "compares numbers, and that field holds none"),
        ({"filed": {">=": 1, "<": "2001-01-01"}}, "mixes a number and a date"),
        ({"klass": 9}, "'klass'; the fields are 'class', 'extra', 'filed', 'live', 'owner', 'reg'"),
    ],
)
def test_bad_filters_name_their_cause(passing, where, message):
    with pytest.raises(UsageError, match=message):
        passing(where)


def test_one_mark_in_ten_thousand_is_found_though_it_looks_least_like_the_query(tmp_path, record, described):
    with Index.open(tmp_path, create=True) as index:
        common = described[0].features
        index.add_records(Record(str(n), {"n": n}, None, b"", common) for n in range(9999))
        index.add_records([record("rare", 1, n=-1)])
        assert [hit.id for hit in index.search(described[0].picture, where={"n": {"<": 0}})] == ["rare"]


def test_group_by_gives_k_groups_when_one_group_fills_the_top(index, record, described):
    index.add_records(record(f"copy {n}", 0, brand="big") for n in range(150))
    index.add_records([record("worse", 1, brand="big"), record("x", 2, brand=9), record("y", 3, brand="9")])
    index.add_records([record("loner 1", 4), record("loner 2", 5)])
    everything = index.search(described[0].picture, k=len(index))
    best_nine = next(hit.id for hit in everything if hit.id in "xy")
    hits = index.search(described[0].picture, k=4, group_by="brand")
    assert hits[0].id.startswith("copy")
    assert {hit.id for hit in hits[1:]} == {best_nine, "loner 1", "loner 2"}
    assert index.search(described[0].picture, k=50, group_by="brand") == hits
    with pytest.raises(UnknownField, match="the fields are 'brand'"):
        index.search(described[0].picture, group_by="owner")
