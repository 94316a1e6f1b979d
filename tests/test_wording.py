"""Marks compared by their words."""

import pickle
import random

import pytest

from logoseek.indexer.lettering import row_of
from logoseek.indexer.reader import Line
from logoseek.query.wording import Likeness, compare, wording


def score(a, b):
    a, b = (wording(each) if isinstance(each, str) else wording(None, row_of(*each)) for each in (a, b))
    return compare(a, [b])[0].score


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Kwizzo", "KWIZZO®"),
        ("Coca-Cola", "cocacola"),
        ("B.M.W.", "BMW"),
        ("Škoda Café", "SKODA CAFE"),
        ("McDonald\u2019s", "McDonalds"),
        ("Air France", "AIR FRANCE"),
        ("Газпром", "Gazprom"),
        ("小米", "小米"),
        ("MINI", "Mini"),
        ("4711", "4711"),
    ],
)
def test_the_same_words_score_one(a, b):
    assert score(a, b) == 1


@pytest.mark.parametrize(
    ("a", "b", "least"),
    [
        ("Acme", "The Acme Group Ltd", 0.9),
        ("Acme HD", "Acme Bank", 0.9),
        ("Acme", "AcmeBank", 0.65),
        ("Blue Ocean", "Ocean Blue", 0.9),
        ("SUAVS", "SUAVE", 0.7),
        ("KWIZZO", "WIZZO", 0.65),
        ("Kwik", "Quick", 0.65),
        ("Fantom", "Phantom", 0.75),
        ("Xpress", "Ekspres", 0.5),
        ("4you", "For You", 0.3),
        ("N1KE", "Nike", 0.9),
        ("C0rnet", "Comet", 0.6),
        ("ресторан", "PECTOPAH", 0.9),
        ("ресторан", "Restoran", 0.9),
        ("ΩMEGΛ", "Omega", 0.9),
        ("Δέλτα", "Delta", 0.9),
        ("Zorblat", "Zorblat Rocket", 0.7),
        ("Zorblat", "Megazorblat", 0.6),
        ("Medlife", "Lifemed", 0.5),
    ],
)
def test_confusable_words_are_worth_a_look(a, b, least):
    assert score(a, b) >= least


@pytest.mark.parametrize(
    ("a", "b", "most"),
    [
        ("Acme", "Zenith", 0.05),
        ("Adidas", "Samsung", 0.05),
        ("Acme Group", "Zorb Group", 0.1),
        ("Acme Bank", "Zorb Bank", 0.2),
        ("Bank", "Zorb Bank", 0.35),
        ("Acme HD", "Zorb HD", 0.1),
        ("Acme International Airlines", "Zorb International Airlines", 0.3),
        ("AcmeInternational", "ZorbInternational", 0.2),
        ("Acme 1921", "Zorb 1921", 0.1),
        ("Nike", "Nook", 0.3),
        ("IBM", "IBS", 0.35),
        ("K", "K", 0.3),
        ("Art", "Smartwatch", 0.3),
    ],
)
def test_weak_evidence_scores_low(a, b, most):
    assert score(a, b) <= most


def test_names_that_are_only_romanised_alike_come_second():
    assert 0.9 < score("小米", "晓米") < 1


def test_large_and_sure_lettering_counts_most():
    lockup = [[Line("Zorblat", 0.5, 1), Line("Kwizzo", 0.1, 1)]]
    assert score("Zorblat", lockup) > 0.95 > 0.5 > score("Kwizzo", lockup) > 0.2
    assert score("Kwizzo", [[Line("Kwizzo", 0.5, 0.4)]]) < 0.4
    assert score("Kwizzo", [[Line("Kw", 0.5, 1)], [Line("Kwizzo", 0.5, 0.9)]]) == 1


def test_a_name_and_lettering_each_speak_for_the_mark():
    mark = pickle.loads(pickle.dumps(wording("Zorblat Group", row_of([Line("Kwizzo", 0.5, 1)]))))
    assert compare(wording("KWIZZO"), [mark]) == [Likeness(1, "KWIZZO", "Kwizzo")]
    [found] = compare(wording("Zorblad Bank"), [mark])
    assert (found.query_words, found.mark_words) == ("Zorblad", "Zorblat")


def test_no_words_are_like_nothing():
    for empty in (wording(None, None), wording(" ?! ®"), wording("", row_of([]))):
        assert not empty
        assert compare(empty, [wording("Acme")]) == compare(wording("Acme"), [empty]) == [Likeness(0, "", "")]


def test_a_score_depends_on_its_pair_alone_and_either_way_round():
    rng = random.Random(0)
    pieces = ["ka", "QU", "ph", "rn", "m", "1", "0", "é", "Ж", "小", " ", " ", "bank", "the", ".", "\0", "\ud800", "$"]
    names = ["".join(rng.choices(pieces, k=rng.randint(0, 9))) for _ in range(60)] + ["ab " * 10**5, "x" * 10**6]
    marks = [wording(name) for name in names]
    table = [[likeness.score for likeness in compare(mark, marks)] for mark in marks]
    assert table == [list(column) for column in zip(*table, strict=True)]
    assert all(0 <= score <= row[own] + 0.05 <= 1.05 for own, row in enumerate(table) for score in row)
    assert [compare(marks[0], [mark])[0].score for mark in marks] == table[0]
