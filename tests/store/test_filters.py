import pickle
import random
import subprocess
import sys
from datetime import date, datetime
from fnmatch import fnmatchcase

import numpy as np
import pytest

from logoseek import Index, Record, UsageError
from logoseek.store.absent import sentences
from logoseek.store.selection import Selections
from logoseek.store.store import Store
from logoseek.where import UnknownField, conditions, parse_where
from logoseek.words import plain

MARKS = {
    "a": {"class": [9, 42], "owner": "Acme, Inc.", "filed": "2001-01-01", "reg": "007", "live": True},
    "b": {"class": "9", "owner": "Bolt", "filed": "2005-06-30T17:00:00", "reg": 7, "live": "FALSE"},
    "c": {"class": [1.0, 45], "owner": " Café ", "filed": date(2010, 1, 1), "reg": "1.10"},
    "d": {"class": [], "owner": None, "reg": 12345678901234567891, "extra": {"class": 9}},
    "e": {},
}


def store_of(folder, metas):
    store = Store(folder, create=True)
    store.add([Record(id, meta, None, b"", {}) for id, meta in metas.items()])
    return store


def ids_passing(store, where):
    with store.read() as snapshot:
        numbers = Selections().select(snapshot, conditions(where)).numbers
        return "".join(snapshot.details(number)[0] for number in numbers.tolist())


def column_of(folder, field, values):
    """A store whose marks a, b, c... have these values in one field."""
    return store_of(folder, {id: {field: value} for id, value in zip("abcdefgh", values, strict=False)})


def absent(store, *terms):
    with store.read() as snapshot:
        return Selections().absent(snapshot, conditions(parse_where(terms)))


@pytest.fixture(scope="module")
def passing(tmp_path_factory):
    store = store_of(tmp_path_factory.mktemp("filters"), MARKS)
    yield lambda where: ids_passing(store, where)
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
        ({"owner": "bolt"}, "b"),
        ({"reg": "007"}, "ab"),
        ({"reg": "7"}, "ab"),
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
        ({"filed": date(2005, 6, 30)}, "b"),
        ({"filed": {">=": 2005}}, "bc"),
        ({"extra": 9}, ""),
        ({"owner": "*"}, "abc"),
        ({"owner": {"not": "*"}}, "de"),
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


COUNTRIES = ["France, Germany", "Korea, Republic of", "Moldova, Republic of; France", ["Spain", "Germany"]]
OWNERS = ["Acme, Inc.", "Bolt, Inc.", "Straße  AG", "İSTANBUL", "E*TRADE", "Exact Trade", "Cog\nLtd"]
CLASSES = ["09", 9, "9, 42", [9, 42], "Class 25 and 42", "09; 25", 90]
VIENNA = ["03.01.01; 24.15.01", "03.01.16", "3.1.1", "26.10", "26.1", 26.1, "03.11.01"]
DATES = ["2015-07-24", "2015-12-31T23:59:00", "2016-01-01", "2014-04-03", "13/02/2001", "pending"]
AS_TYPED = [
    ("status", ["Dead", "Live", "DEAD ", None], {"=dead": "ac", "!=dead": "bd", "=LIVE,dead": "abc", "=*": "abc"}),
    ("class", CLASSES, {"=9": "abcdf", "=09": "abcdf", "=9.0": "abcdf", "=25": "ef", ">40": "cdeg", "=9,42": "abcdef"}),
    ("class", CLASSES, {"=9; 42": "cd", "=42;09": "cd", "=[9, 42]": "cd", '="9, 42"': "cd", "!=9; 42": "abefg"}),
    ("price", ["9.50", 9.5, "12.00", "$1,234.50", "n/a"], {"=9.50": "ab", "=9.5": "ab", "=12": "c", "<10": "ab"}),
    ("price", ["9.50", 9.5, "12.00", "$1,234.50", "n/a"], {"=1234.5": "d", "=1,234.50": "d", ">=12.00": "cd"}),
    ("width", [9.5, "7.25", "3.10", 3.1], {"=9.50": "a", "=07.250": "b", "=3.10": "c", "=3.1": "d"}),
    ("version", ["1.10", "1.1", 1.2, "1.30"], {"=1.10": "a", "=1.1": "b", "=1.20": "", "=1.3": "", "=1.*": "abcd"}),
    ("vienna", VIENNA, {"=26.10": "d", "=26.1": "ef", "=03.01.*": "abc", "=3.1.*": "abc", "=24.15.01": "a"}),
    ("vienna", VIENNA, {"=03.01.01": "ac", "=24.*": "a", "!=03.*": "def", "=03.01.01; 24.15.01": "a"}),
    ("n", [101, 205, 101205, "1,234,567", 234], {"=101,205": "abc", "=1,234,567": "d", "=205,234": "be"}),
    ("countries", COUNTRIES, {"=france": "ac", "=Korea, Republic of": "b", "=Germany": "ad", "=Korea*": "b"}),
    ("countries", COUNTRIES, {'="France, Germany"': "a", "=Spain, France": "acd", '=["Spain", "Germany"]': "d"}),
    ("owner", OWNERS, {"=acme, inc.": "a", "=Zed, Inc.": "", "=STRASSE AG": "c", "=istanbul": "d", "=*, Inc.": "ab"}),
    ("owner", OWNERS, {"=e*trade": "ef", "=E[*]TRADE": "e", "=*[*]*": "e", "=cog ltd": "g", "=A.*": "", "=*ß*": "c"}),
    ("goods", ["Clothing, namely, shirts", "Tools, namely, saws"], {"=Clothing, namely, shirts": "a", "=saws": "b"}),
    ("filed", DATES, {"=24/07/2015": "a", "=7/24/2015": "a", "=24.07.2015": "a", "=July 24, 2015": "a"}),
    ("filed", DATES, {"=24 jul 2015": "a", "=20150724": "a", "=2015/7/24": "a", "=31/12/2015": "b", "=2015": "ab"}),
    ("filed", DATES, {"=03/04/2014": "d", "=2001-02-13": "e", "=2015-*": "ab", "=2015-12": "b", "=Pending": "f"}),
    ("filed", DATES, {">=2015": "abc", ">2015": "c", "<=2015": "abde", "<2015": "de", ">24/07/2015": "bc"}),
    ("filed", DATES, {"=Jul 2015": "a", "=7/2015": "a", "=2015/12": "b", ">July 2015": "bc", "<=04/2014": "de"}),
    ("ref", ["07/2015", "7/2015", "Feb 2001"], {"=07/2015": "a", "=feb 2001": "c"}),
    ("owner", ["O\u2019Neil", "O'Neil", "ONeil"], {"=o'neil": "ab", "=O\u2019N*": "ab"}),
    ("year", [2014, "2015", "2015-06-01"], {">=2015": "bc", "=2015": "bc", "<2015": "a"}),
]


@pytest.mark.parametrize(("field", "values", "expected"), AS_TYPED)
def test_filters_match_as_people_type(tmp_path, field, values, expected):
    store = column_of(tmp_path, field, values)
    assert {term: ids_passing(store, parse_where([field + term])) for term in expected} == expected


def test_a_field_may_be_named_by_its_header(tmp_path):
    store = column_of(tmp_path, "reg_no", ["7", "8"])
    assert [ids_passing(store, parse_where([term])) for term in ("Reg. No=7", "REG_NO!=7")] == ["a", "b"]
    with Index.open(tmp_path) as index:
        assert index.filter_warnings({"Reg. No": [7, 9]}) == [
            "no mark has the value '9' in 'Reg. No'; the nearest are '8', '7'"
        ]
    with pytest.raises(UnknownField, match="the field 'Reg'"):
        ids_passing(store, {"Reg": 7})


@pytest.mark.parametrize("values", [COUNTRIES, OWNERS, CLASSES, VIENNA, DATES, [[1.5, True], ["a, b", "2001-02-03"]]])
def test_a_value_as_it_is_printed_finds_its_mark(tmp_path, values):
    store = column_of(tmp_path, "field", values)
    for id, value in zip("abcdefgh", values, strict=False):
        assert id in ids_passing(store, parse_where([f"field={plain(value)}"]))
        assert id in ids_passing(store, {"field": plain(value)})


def test_a_date_that_names_two_stored_days_is_refused(tmp_path):
    with pytest.raises(UsageError, match="day or the month first"):
        ids_passing(column_of(tmp_path, "filed", ["2015-03-04", "2015-04-03"]), {"filed": "03/04/2015"})


def test_wildcards_agree_with_fnmatch(tmp_path):
    choices = random.Random(0).choices
    texts = {f"{n} ": "".join(choices("abé", [8, 1, 1], k=1 + n % 25)) for n in range(1500)}
    store = store_of(tmp_path, {id: {"text": text} for id, text in texts.items()})
    with store.write() as change:
        for id in list(texts)[::7]:
            change.remove(id)
            del texts[id]
    for n in range(150):
        pattern = "".join(choices("abé*", [12, 1, 1, 4], k=1 + n % 22))
        assert ids_passing(store, {"text": pattern}) == "".join(id for id in texts if fnmatchcase(texts[id], pattern))


def test_conditions_can_be_hashed_and_pickled():
    found = conditions({"filed": {">=": 2015}, "class": [9, "4*"]})
    assert {found} == {pickle.loads(pickle.dumps(found))}


def test_a_value_that_no_mark_has_is_named_with_the_nearest(tmp_path):
    statuses = ["Registered", "Dead", "Dead", "Lapsed; Renewed"]
    metas = {str(n): {"status": statuses[n % 4], "n": 10 * n, "brand": f"Brand {n}"} for n in range(300)}
    store = store_of(tmp_path, metas | {"odd": {"brand": "Lightning", "none": None}})
    assert absent(store, "status=DEAD,renewed", "n=020", "brand=light*", "n>9999") == []
    [status] = sentences(absent(store, "status!=ded"))
    assert status.startswith("no mark has the value 'ded' in 'status'; the nearest are 'Dead', ")
    assert "'Registered'" in status
    assert sentences(absent(store, "n=20,1234")) == [
        "no mark has the value '1234' in 'n'; the nearest are '1230', '1240', '1220', '1250', '1210'"
    ]
    assert absent(store, "brand=lightening")[0].nearest[0][1] == "Lightning"
    assert absent(store, "brand=ligt*")[0].nearest[0][1] == "Lightning"
    assert sentences(absent(store, "none=x")) == ["no mark has the value 'x' in 'none'"]
    assert sentences(absent(store, "n=1,2,3,4,5,6,7"))[5:] == ["no mark has 2 more of the filter's values"]


def test_a_value_is_absent_only_if_every_shard_lacks_it(tmp_path):
    columns = [("status", ["Live"]), ("status", ["Dead"]), ("other", [1])]
    shards = [column_of(tmp_path / str(n), *column) for n, column in enumerate(columns)]
    assert sentences(*(absent(shard, "status=live,ded") for shard in shards)) == [
        "no mark has the value 'ded' in 'status'; the nearest are 'Dead', 'Live'"
    ]


@pytest.mark.parametrize("term", ["class", "=9", "class=", "class=,", "filed>=last week", "filed<2001-13-01"])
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
        ({"filed": {">=": 20}}, "compares numbers, and that field holds none"),
        ({"filed": {">=": 1, "<": "2001-01-01"}}, "mixes a number and a date"),
        ({"filed": {">=": "01/02/2001"}}, "may have the day or the month first"),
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


def test_the_command_says_when_no_mark_has_a_value(small_index_path, small_paths):
    command = [sys.executable, "-m", "logoseek", "search", small_index_path, small_paths[0], "--where", "name=acre"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "no mark has the value 'acre' in 'name'; the nearest are 'Acer'" in done.stderr
