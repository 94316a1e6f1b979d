import random
from collections import Counter

import pytest

from logoseek import Index, Record, UsageError
from logoseek.store import facets, listing
from logoseek.where import UnknownField, conditions


def fill(index, metas):
    index.add_records(Record(id, meta, None, b"", {}) for id, meta in metas.items())
    return index


@pytest.fixture
def metas():
    chance = random.Random(0)
    return {
        f"m{chance.random()}": {
            "class": chance.sample(range(1, 46), 3),
            "owner": f"Owner {int(chance.expovariate(0.3))}",
        }
        for _ in range(300)
    } | {"zebra": {"rare": "yes"}}


def every_page(browse, limit):
    ids, after = [], None
    while True:
        page = browse(after, limit)
        ids += [mark.id for mark in page.marks]
        if (after := page.next) is None:
            return ids, page.total


@pytest.mark.parametrize("classes", [[9], list(range(30)), [99]], ids=["few", "most", "none"])
def test_pages_hold_the_marks_that_pass_in_the_order_of_their_ids(index, metas, classes):
    fill(index, metas)
    wanted = sorted(id for id, meta in metas.items() if set(meta.get("class", ())) & set(classes))
    found = every_page(lambda after, limit: index.browse({"class": classes}, after=after, limit=limit), 7)
    assert found == (wanted, len(wanted))
    assert index.browse({"class": classes}, limit=0) == listing.Listing([], len(wanted), None)


def test_counts_are_those_of_the_filter_that_a_value_makes(index, metas):
    fill(index, metas).remove_many(list(metas)[:40])
    owners = Counter(meta["owner"] for meta in list(metas.values())[40:] if 9 in meta.get("class", ()))
    found = index.facet("Owner", {"class": 9}, limit=100)
    assert (dict(found.values), found.more, found.kind) == (owners, False, "text")
    top = index.facet("class", limit=5)
    assert (len(top.values), top.more, top.kind, top.low, top.high) == (5, True, "number", 1, 45)
    assert [count for _, count in top.values] == [count for _, count in index.facet("class", limit=45).values[:5]]
    assert all(index.browse({"class": value}).total == count for value, count in top.values)


def test_spellings_are_one_value_and_lists_count_by_their_items(index):
    lands = ["France, Germany", "france", ["France", "FRANCE"], "Korea, Republic of", None, ""]
    fill(index, {f"m{n}": {"land": land, "vienna": "3.1.1", "empty": None} for n, land in enumerate(lands)})
    assert index.facet("land").values == [("France", 3), ("Germany", 1), ("Korea, Republic of", 1)]
    assert index.facet("land", containing="MAN").values == [("Germany", 1)]
    assert index.facet("land", containing="nowhere").values == index.facet("empty").values == []
    assert index.facet("vienna").values == [("3.1.1", 6)]
    fill(index, {"new": {"land": "Germany"}})
    assert ("Germany", 2) in index.facet("land").values


def test_dates_have_a_range(index):
    fill(index, {"a": {"filed": "1887-03-01"}, "b": {"filed": "2015-07-24T17:00:00"}})
    found = index.facet("filed")
    assert (found.kind, found.low, found.high) == ("date", "1887-03-01", "2015-07-24")


def test_mistakes_are_named(index, metas):
    fill(index, metas)
    for call in (lambda: index.facet("colour"), lambda: index.facet("owner", {"colour": "red"})):
        with pytest.raises(UnknownField, match="colour"):
            call()
    with pytest.raises(UnknownField, match="colour"):
        index.browse({"colour": "red"})
    with pytest.raises(UsageError, match="limit"):
        index.facet("owner", limit=0)


@pytest.mark.parametrize("where", [None, {"class": 9}, {"rare": "yes"}, {"rare": {"not": "yes"}}])
def test_shards_answer_as_one_index_does_though_some_lack_a_field(index, metas, tmp_path, where):
    fill(index, metas)
    with Index.open(tmp_path / "a", create=True) as a, Index.open(tmp_path / "b", create=True) as b:
        shards = [fill(shard, dict(list(metas.items())[n::2]))._catalogue for n, shard in enumerate((a, b))]

        def browse(after, limit):
            return listing.joined([shard.pages(conditions(where), after, limit)[0] for shard in shards], limit)

        assert every_page(browse, 50) == every_page(lambda after, n: index.browse(where, after=after, limit=n), 50)
        for field in ("owner", "class", "rare"):
            question = facets.Question(field, conditions(where), "", 50)
            found = facets.facet(lambda asked: [shard.tallies(asked)[0] for shard in shards], question)
            assert found == index.facet(field, where, limit=50)
