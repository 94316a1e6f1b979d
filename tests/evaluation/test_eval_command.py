import json
import shutil
import sys
from dataclasses import replace

import pytest
from PIL import Image
from typer.testing import CliRunner

from logoseek.cli import app
from logoseek.errors import UsageError
from logoseek.evaluation import run_experiments
from logoseek.query.presets import single


@pytest.fixture
def evaluate(small_index_copy):
    return lambda *words: CliRunner().invoke(app, ["eval", str(small_index_copy), *map(str, words)])


@pytest.fixture
def labels(tmp_path, small_paths, sample_paths):
    """Three marks of the index, one of them labelled as another, and a mark that is not in the index."""
    a, b, c, other = small_paths[:4]
    for path in (a, b, c, sample_paths[1]):
        shutil.copy(path, tmp_path)
    rows = [(a.name, a.stem), (b.name, b.stem), (c.name, other.stem), (sample_paths[1].name, "")]
    table = tmp_path / "labels.csv"
    table.write_text("file,id\n" + "".join(f"{file},{id}\n" for file, id in rows), "utf-8-sig")
    return table


def test_stronger_damage_loses_more_marks_and_a_blank_copy_is_a_miss(small_index):
    none, some, everything = run_experiments(small_index, [single("wavelet")], {"occlusion": [0, 40, 100]}, marks=8)
    assert none.top(1) == 1 > some.top(1)
    assert everything.to_json()["ranks"] == dict.fromkeys(none.ranks)


def test_the_seed_decides_the_result(small_index):
    options = {"presets": [single("ami")], "damages": {"occlusion": [20]}, "marks": 6, "jobs": 0}
    first, again, other = (run_experiments(small_index, seed=seed, **options) for seed in (1, 1, 2))
    assert first == again != other


def test_ensembles_with_one_name_are_refused(small_index):
    with pytest.raises(UsageError, match="both named 'default'"):
        run_experiments(small_index, ["default", replace(single("ami"), name="default")])


def test_tables_and_plots(evaluate, tmp_path):
    pytest.importorskip("matplotlib")
    contenders = "--preset", "default", "--member", "wavelet"
    result = evaluate(*contenders, "--damage", "rotation=0,90", "--marks", 3, "--plots", tmp_path / "plots")
    assert result.exit_code == 0, result.output
    rows = [line.split() for line in result.stdout.splitlines()[-4:]]
    assert [row[:2] for row in rows] == [["0", "default"], ["0", "wavelet"], ["90", "default"], ["90", "wavelet"]]
    assert rows[0][2:4] == ["1", "100.0"]
    assert Image.open(tmp_path / "plots" / "rotation.png").width > 600


def test_labelled_queries(evaluate, labels):
    result = evaluate("--queries", labels, "--format", "json", "--false-rate", 0.25)
    assert result.exit_code == 0, result.output
    (figures,) = json.loads(result.stdout)
    assert figures["top"]["1"] == pytest.approx(2 / 3)
    assert 2 / 3 < figures["mean_average_precision"] <= 5 / 6
    assert 0 < figures["normalised_average_rank"] < 1 / 3
    assert figures["threshold"]["false"] == 0.25
    assert figures["threshold"]["score"] == pytest.approx(sorted(figures["wrong_scores"])[-2], abs=0.0011)


def test_an_unreadable_query_is_named_and_the_rest_are_measured(evaluate, labels, small_paths, tmp_path):
    pytest.importorskip("matplotlib")
    labels.write_text(labels.read_text("utf-8") + f"gone.png,{small_paths[0].stem}\n", "utf-8")
    result = evaluate("--queries", labels, "--plots", tmp_path)
    assert result.exit_code == 1
    assert "gone.png" in result.stderr
    assert "too few queries" in result.stderr
    assert "66.7%" in result.stdout
    assert (tmp_path / "threshold.png").exists()


@pytest.mark.parametrize(("text", "cause"), [("file,id\na.png,nobody\n", "'nobody'"), ("file,x\na.png,1\n", "'id'")])
def test_bad_labels_are_refused(evaluate, labels, text, cause):
    labels.write_text(text)
    result = evaluate("--queries", labels)
    assert result.exit_code == 2
    assert cause in result.stderr


@pytest.mark.parametrize("words", [("--damage", "noise=loud"), ("--damage", "rain"), ("--member", "nose")])
def test_bad_options_are_named(evaluate, words):
    result = evaluate(*words)
    assert result.exit_code == 2
    assert words[1] in result.stderr


def test_the_missing_extra_names_itself(evaluate, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "logoseek.evaluation.plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    result = evaluate("--plots", tmp_path)
    assert result.exit_code == 2
    assert "logoseek[plots]" in result.stderr
