import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_cli import lines, run

import logoseek
from logoseek import Grounds, Hit, Index, NewMark, UnknownMark, UsageError, sample
from logoseek.indexer import vocabulary, wordmark
from logoseek.indexer.figures import STEP, named
from logoseek.query.clearance import scoring, trades
from logoseek.query.clearance.listing import chosen
from logoseek.query.pictureless import unranked
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE, verdict

PATHS = {path.stem: path for path in sample.paths()}
NAMES = {"nike": "WIZZO", "puma": "Suave", "audi": "Wizzo Bank", "kia": "Northern Bank", "ups": "Orchid"}
BIRDS = {"barclays", "lufthansa", "japanairlines", "singaporeairlines"}
OTHERS = {"peugeot", "ferrari", "audi", "samsung", "nokia", "mastercard"}


def ids(hits):
    return [hit.id for hit in hits]


@pytest.fixture(scope="module")
def register(tmp_path_factory):
    with Index.open(tmp_path_factory.mktemp("register"), create=True) as index:
        for number, (id, name) in enumerate(NAMES.items()):
            index.add(PATHS[id], id, {"name": name, "class": number % 2})
        index.add(None, "word", {"name": "SUAVS", "class": 1})
        yield index


def test_a_name_finds_its_sound_alikes_and_says_why(register):
    first, second, *rest = register.search(name="Kwizzo")
    assert (first.id, second.id) == ("nike", "audi")
    assert (first.verdict, first.grounds.query_words, first.grounds.mark_words) == ("similar", "Kwizzo", "WIZZO")
    assert first.grounds.words > 0.5 and first.grounds.look == first.grounds.figure == 0
    assert all(hit.verdict == "weak" for hit in rest)
    assert Hit.from_json(json.loads(json.dumps(first.to_json()))) == first


def test_a_name_needs_no_model_where_the_table_has_names(register):
    script = f"""
import sys, logoseek
assert logoseek.Index.open({str(register.path)!r}).search(name="wizo")[0].id == "nike"
assert not {{"torch", "onnxruntime", "rapidocr"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_name_combines_with_a_picture_and_with_filters(register):
    hits = register.search(PATHS["ups"], 3, name="Suave")
    assert ids(hits) == ["ups", "puma", "word"]
    assert [hit.verdict for hit in hits] == ["match", "similar", "similar"]
    assert ids(register.search(name="wizzo", min_score=0.5, where={"class": 1})) == []
    assert ids(register.search(name="wizzo", min_score=0.5, group_by="class")) == ["nike"]
    assert ids(register.search(name="wizzo", among=["ups", "audi"])) == ["audi", "ups"]


def test_a_stored_mark_is_left_out_of_its_own_hits(register):
    own = register.search(register.get("nike").picture, 4)
    assert own[0].id == "nike"
    assert ids(register.search(k=3, id="nike")) == ids(own[1:])
    assert ids(register.search(id="word", min_score=0.5)) == ["puma"]  # A word mark goes by its name.
    with pytest.raises(UnknownMark):
        register.search(id="absent")


def test_a_filter_alone_lists_marks(register):
    assert ids(register.search(where={"class": 1})) == ["kia", "puma", "word"]
    result = run("search", register.path, "--where", "class=1", "-k", 2)
    assert "kia" in result.stdout and "word" not in result.stdout and "weak" not in result.stdout
    assert "first 2 of 3 marks" in result.stderr


@pytest.mark.parametrize("options", [{}, {"name": " - "}, {"name": "x" * 501}, {"describe": 3}, {"id": 7}])
def test_a_search_for_nothing_is_refused(register, options):
    with pytest.raises(UsageError):
        register.search(**options)


def test_the_command_prints_grounds_in_every_format(register):
    command = ("search", register.path, "--name", "=Kwizzo", "-k", 1, "--format")
    assert "Kwizzo ~ WIZZO" in run(*command, "table").stdout
    [answer] = lines(run(*command, "jsonl"))
    assert (answer["query"], answer["hits"][0]["grounds"]["mark_words"]) == ("=Kwizzo", "WIZZO")
    [row] = csv.DictReader(io.StringIO(run(*command, "csv").stdout))
    assert (row["query"], row["mark_words"]) == ("'=Kwizzo", "WIZZO")
    assert "WIZZO" in run(*command, "html").stdout
    assert "give a picture" in run("search", register.path, status=2).stderr


def test_a_missing_extra_names_itself(register, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(dict.fromkeys(['onnxruntime', 'rapidocr', 'threadpoolctl', 'huggingface_hub']))"
    )
    for options in (["--describe", "a lion"], [PATHS["nike"], "--preset", "clearance"]):
        command = [sys.executable, "-m", "logoseek", "search", register.path, *options]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)
        assert done.returncode == 2 and "logoseek[learned]" in done.stderr and "Traceback" not in done.stderr


def test_watch_reports_only_alerts_grouped_by_my_mark(register, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("new").mkdir()
    for number, id in enumerate(("nike", "target", "zara"), 1):
        shutil.copy(PATHS[id], f"new/{number}.svg")
    Path("new/broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    Path("new.csv").write_text("id,file,name\nA,1.svg,Falcon\nB,2.svg,Wizzo\nC,3.svg,Telmar\nD,,Orchyd\n")
    command = ("watch", register.path, "new", "--meta", "new.csv", "--preset", "default", "--format")
    result = run(*command, "jsonl", status=1)
    alerts = {group["mark"]: [alert["id"] for alert in group["alerts"]] for group in lines(result)}
    assert alerts == {"nike": ["A", "B"], "audi": ["B"], "ups": ["D"]}
    assert "broken.png" in result.stderr and "4 filings checked: 4 alerts on 3 marks" in result.stderr
    rows = list(csv.DictReader(io.StringIO(run(*command, "csv", status=1).stdout)))
    assert [(row["mark"], row["filing.name"]) for row in rows[:2]] == [("nike", "Falcon"), ("nike", "Wizzo")]
    for format in ("table", "html"):
        text = run(*command, format, status=1).stdout
        assert "Orchyd" in text and "Telmar" not in text


@settings(derandomize=True, deadline=None)
@given(*[st.floats(0, 1)] * 6)
def test_only_the_ranker_calls_a_match_and_no_ground_lowers_a_score(ranked, lettered, resemblance, words, figure, more):
    score = scoring.score(ranked, lettered, resemblance, words, figure)
    assert (score >= MATCH_SCORE) == (ranked >= MATCH_SCORE) and 0 <= score <= 1
    assert scoring.score(ranked, lettered, resemblance, max(words, more), figure) >= score
    assert scoring.score(ranked, lettered, resemblance, words, max(figure, more)) >= score


@pytest.mark.parametrize("figure", trades.TRADES)
def test_a_figure_is_no_ground_where_the_lettering_names_its_trade(figure):
    row = np.zeros(len(vocabulary.NAMES), np.int8)
    row[[vocabulary.NAMES.index(figure), vocabulary.NAMES.index("lion")]] = 90, 80
    word = trades.TRADES[figure].split()[0].title()
    assert [each.name for each in named(trades.without_trade(row, f"Leo {word}"))] == ["lion"]
    assert [each.name for each in named(trades.without_trade(row, "Leo"))] == [figure, "lion"]


def test_a_likeness_of_outline_counts_for_less_between_two_words():
    assert scoring.score(0.6, 1, 0.2) < SIMILAR_SCORE < scoring.score(0.6, 0, 0.2) < scoring.score(0.79, 1, 0.2)


def test_no_ground_crowds_out_the_others():
    def hit(id, score, **grounds):
        return replace(unranked(id, {}), score=score, verdict=verdict(score), grounds=Grounds(**grounds))

    lions = [hit(f"lion {n}", 0.7 - n / 1000, figure=0.8) for n in range(30)]
    others = [hit("sound", 0.55, words=0.56), hit("look", 0.52, look=0.52), hit("far", 0.4, words=0.4)]
    assert ids(chosen(others + lions, 10)) == [*ids(lions[:8]), "sound", "look"]
    assert ids(chosen(others + lions, 2)) == ids(lions[:2])


def test_the_vocabulary_is_what_was_fitted_and_a_figure_explains_its_neighbours_away():
    directions, crown, lion = vocabulary.fitted().figures, *map(vocabulary.NAMES.index, ("crown", "lion"))
    assert len(directions) == len(vocabulary.NAMES) > 300
    assert all(re.fullmatch(r"\d\d(\.\d\d){1,2}", code) for code in vocabulary.CODES.values())
    row = np.rint(directions @ (0.25 * directions[crown] + 0.18 * directions[lion]) / STEP).astype(np.int8)
    assert [figure[:2] for figure in named(row)] == [("crown", "24.09"), ("lion", "03.01.01")]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """It is prepared while it is empty, and has no names."""
    with Index.open(tmp_path_factory.mktemp("prepared"), create=True, cache=False) as index:
        index.prepare("clearance")
        index.add_many([NewMark(PATHS[id], id) for id in sorted(BIRDS | OTHERS)], jobs=0)
        yield index


@pytest.mark.system
def test_a_prepared_index_stays_prepared(prepared):
    assert prepared.is_prepared("clearance")
    prepared.add(PATHS["puma"], "later")
    assert prepared.is_prepared("clearance") and prepared.is_prepared("deep")
    assert prepared.search(describe="a leaping panther")[0].id == "later"
    prepared.remove("later")


@pytest.mark.system
def test_figures_are_found_by_words_and_by_pictures(prepared):
    assert set(ids(prepared.search(k=4, describe="a bird"))) == BIRDS
    [lion] = prepared.search(k=1, describe="a lion's head")
    assert (lion.id, lion.verdict, lion.grounds.figures) == ("peugeot", "similar", ("lion",))
    assert set(ids(prepared.search(k=2, id="lufthansa", preset="clearance"))) < BIRDS


@pytest.mark.system
def test_lettering_is_read_from_the_stored_pictures(prepared):
    assert prepared.search(name="Peujeau")[0].id == "peugeot"
    [hit] = prepared.search(wordmark.draw("SAMSONG"), 1, preset="clearance")
    assert (hit.id, hit.grounds.query_words, hit.grounds.mark_words) == ("samsung", "SAMSONG", "SAMSUNG")
    corrected = prepared.search(wordmark.draw("SAMSONG"), preset="clearance", name="peugeot")
    assert max(corrected, key=lambda hit: hit.grounds.words).id == "peugeot"


@pytest.mark.system
def test_a_mark_is_read_back_with_its_codes(prepared):
    reading = prepared.read(id="peugeot")
    assert (reading.lettering, reading.figures[0][:2]) == ("PEUGEOT", ("lion", "03.01.01"))
    assert logoseek.read(PATHS["samsung"]).figures == ()
    assert lines(run("read", "peugeot", "--index", prepared.path, "--format", "jsonl")) == [
        {"query": "peugeot", **reading.to_json()}
    ]


@pytest.mark.system
def test_a_match_is_still_the_same_mark_and_compare_agrees(prepared):
    hits = prepared.search(PATHS["japanairlines"], 3, preset="clearance")
    assert [hit.verdict == "match" for hit in hits] == [True, False, False]
    pair = logoseek.compare(PATHS["japanairlines"], PATHS[hits[1].id], preset="clearance")
    assert (pair.score, pair.grounds) == (hits[1].score, hits[1].grounds)
    with pytest.raises(UsageError, match="not a find"):
        prepared.find(PATHS["audi"], preset="clearance")
