"""The shortlist by words finds what comparing every mark would, and follows every change to an index."""

import random
import shutil

import numpy as np
import pytest

import logoseek
from logoseek.indexer.describe import PARTS
from logoseek.indexer.lettering import Lettering, row_of
from logoseek.indexer.reader import Line
from logoseek.query.wording import compare, sources, wording
from logoseek.query.wording.shortlist import WordShortlist
from logoseek.store.marks import Record
from logoseek.where import conditions

LETTERING = Lettering()


def record(id, name=None, lettering="", **meta):
    row = row_of([Line(lettering, 0.5, 1.0)])
    features = {PARTS: bytes(16), LETTERING.column: row.tobytes()}
    return Record(id, meta | ({"name": name} if name else {}), None, b"", features)


def coined(rng):
    syllables = (rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(2, 4)))
    return "".join(syllables) + rng.choice(["", "", "n", "x", " group", " bank"])


class Words:
    def __init__(self, index):
        self.catalogue = index._catalogue
        self.shortlist = WordShortlist(self.catalogue.store)

    def __call__(self, name, k=10, where=None, snapshot=None, **options):
        with snapshot or self.catalogue.store.read() as snapshot:
            selection = self.catalogue.selections.select(snapshot, conditions(where) if where else ())
            numbers = self.shortlist.nearest(snapshot, selection, wording(name), k, **options)
            return [snapshot.details(number)[0] for number in numbers.tolist()]

    def refresh(self, **options):
        with self.catalogue.store.read() as snapshot:
            self.shortlist.refresh(snapshot, snapshot.live(), **options)


@pytest.fixture
def index(tmp_path):
    with logoseek.Index.open(tmp_path / "index", create=True) as index:
        index.add_records(
            [record("a", "Wizzo", kind=1), record("b", "Suave Group", kind=2), record("c", None, "QUICK")]
        )
        yield index


def test_it_finds_what_comparing_every_name_would(index):
    rng = random.Random(0)
    names = [coined(rng) for _ in range(3000)]
    index.add_records(record(str(number), name) for number, name in enumerate(names))
    words, marks, wanted, found = Words(index), [wording(name) for name in names], 0, 0
    for _ in range(30):
        name = rng.choice(names)
        place = rng.randrange(4)
        query = name[:place] + rng.choice("aeioukrs") + name[place + 1 :]
        scores = np.array([likeness.score for likeness in compare(wording(query), marks)])
        best = {str(number) for number in np.argsort(-scores)[:10] if scores[number] >= 0.5}
        wanted, found = wanted + len(best), found + len(best & set(words(query, 60)))
    assert wanted > 40
    assert found >= 0.95 * wanted


def test_lettering_is_searched_only_when_it_is_asked_for(index):
    words = Words(index)
    assert words("kwik") == []
    assert words("kwik", lettering=LETTERING) == ["c"]
    assert words("KWIZZO", lettering=LETTERING)[0] == "a"


def test_a_filter_applies_before_the_best_are_chosen(index):
    index.add_records(record(f"same{number}", "Kwizzo", kind=2) for number in range(2000))
    assert Words(index)("Kwizzo", 5, where={"kind": 1}) == ["a"]


@pytest.mark.parametrize("name", ["", "!?", "Q", "1" * 400, "ab " * 200, "\ud800"])
def test_odd_names_are_listed_and_looked_up(index, name):
    index.add_records([record("odd", name)])
    assert Words(index)(name, 1) == (["odd"] if wording(name) else [])


def test_it_follows_random_changes_in_this_process_and_in_a_new_one(index):
    rng, words = random.Random(1), Words(index)
    index.add_records(record(f"filler{number}") for number in range(1015))
    pool, names = ["Abrakon", "Zelpurt", "Mivodux", "Tychesh", None], {}
    for _ in range(60):
        id, name, action = f"m{rng.randrange(6)}", rng.choice(pool), rng.random()
        if id in names and action < 0.4:
            index.update(id, meta={rng.choice(["name", "Trade Mark"]): name})
            names[id] = name
        elif id in names and action < 0.6:
            index.remove(id)
            del names[id]
        else:
            index.add_records([record(id, name)])
            names[id] = name
        if rng.random() < 0.2:
            Words(index).refresh()
        for asked in (words, Words(index)):
            for name in filter(None, pool):
                assert sorted(asked(name)) == sorted(id for id in names if names[id] == name)


def test_an_older_snapshot_gets_its_own_names(index):
    words, older = Words(index), index._catalogue.store.read()
    index.update("a", meta={"name": "Zelpurt"})
    index.add_records([record("d", "Wizzo")])
    assert words("Wizzo") == ["d"]
    assert words("Wizzo", snapshot=older) == ["a"]
    assert words("Zelpurt") == ["a"]


def test_a_new_process_reads_the_file_and_rebuilds_a_damaged_one(index, monkeypatch):
    Words(index).refresh(lettering=LETTERING)
    with monkeypatch.context() as patch:
        patch.delattr(sources.Names, "texts")
        patch.delattr(sources.StoredLettering, "texts")
        assert Words(index)("suavs quick", lettering=LETTERING) == ["c", "b"]
    file = index.path / "shortlists" / "names.words"
    file.write_bytes(file.read_bytes().replace(b"SUAVE", b"XXXXX"))
    assert Words(index)("suavs") == ["b"]


def test_a_file_from_another_history_is_not_used(index, tmp_path):
    index.backup(tmp_path / "backup")
    index.add_records([record("d", "Abrakon", "Mivodux")])
    Words(index).refresh(lettering=LETTERING)
    shutil.copytree(index.path / "shortlists", tmp_path / "backup" / "shortlists", dirs_exist_ok=True)
    with logoseek.Index.open(tmp_path / "backup") as restored:
        restored.add_records([record("e", "Zelpurt", "Tychesh")])
        found = [Words(restored)(name, lettering=LETTERING) for name in ("Abrakon", "Mivodux", "Zelpurt", "Tychesh")]
    assert found == [[], [], ["e"], ["e"]]
