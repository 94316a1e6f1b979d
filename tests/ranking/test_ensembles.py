from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from logoseek import Index
from logoseek.errors import UsageError
from logoseek.indexer.ami import Ami
from logoseek.indexer.colour import Colour
from logoseek.indexer.member import Signature
from logoseek.indexer.wavelet import Wavelet
from logoseek.query import presets
from logoseek.query.ensemble import Ensemble, Shortlist, Stage
from logoseek.query.outline import Outline


@dataclass(frozen=True, kw_only=True)
class Proportions(Signature):
    name: ClassVar[str] = "proportions"
    dtype: ClassVar[np.dtype] = np.dtype(np.float32)
    width: ClassVar[int] = 2

    def describe(self, part):
        height, width = part.ink.shape
        return np.float32([np.log(width / height), part.ink.mean() / 255])

    def vectors(self, features):
        return features

    def distances(self, pairs):
        return np.abs(pairs.queries[pairs.query_rows] - pairs.marks[pairs.mark_rows]).sum(1)


@pytest.mark.parametrize("preset", presets.PRESETS)
def test_every_preset_finds_a_mark_as_a_match(small_index, small_paths, preset):
    first, *others = small_index.search(small_paths[3], 5, preset=preset)
    assert (first.id, first.verdict) == (small_paths[3].stem, "match")
    assert [hit.verdict for hit in others].count("match") == 0


def test_parallel_members_are_fused_by_the_stated_rule(small_index, small_paths):
    weights = {Wavelet(whole=True): 3, Ami(whole=True): 1}
    for hit in small_index.search(small_paths[0], 5, preset=Ensemble("own", [Stage(weights, "sum")])):
        assert hit.score == pytest.approx((3 * hit.members["wavelet"] + hit.members["ami"]) / 4, abs=2e-4)


def test_a_serial_stage_sees_only_what_the_sieve_passed(small_index, small_paths):
    colour, shape = {Colour(whole=True): 1}, Stage({Wavelet(whole=True): 1})

    def ids(stages, k):
        return [hit.id for hit in small_index.search(small_paths[5], k, preset=Ensemble("own", stages))]

    by_colour, by_shape = ids([Stage(colour)], 6), ids([shape], len(small_index))
    serial = ids([Stage(colour, keep=6), shape], 4)
    assert serial == [id for id in by_shape if id in by_colour][:4]
    assert serial != by_shape[:4]
    assert ids([Stage(colour, floor=0.9999), shape], 4) == [small_paths[5].stem]


def test_a_users_member_joins_from_python_and_from_toml(small_index_copy, small_paths, tmp_path):
    (tmp_path / "own.toml").write_text(f"""
        [[shortlist]]
        size = 12
        members = ["{__name__}:Proportions"]
        [[stage]]
        fusion = "sum"
        members = [{{ name = "{__name__}:Proportions", weight = 2 }}, {{ name = "outline", effort = "quick" }}]
    """)
    stage = Stage({Proportions(): 2, Outline(effort="quick"): 1}, "sum")
    with Index.open(small_index_copy) as index:
        hits = index.search(small_paths[2], 3, preset=Ensemble("own", [stage], [Shortlist({Proportions(): 1}, 12)]))
        assert hits == index.search(small_paths[2], 3, preset=tmp_path / "own.toml")
    assert hits[0].id == small_paths[2].stem
    assert set(hits[0].members) == {"proportions", "outline"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[stage]]\nmembers = ["sift"]', "'sift' is no member"),
        ('[[stage]]\nmembers = [{name = "ami", colour = 1}]', "colour"),
        ('[[stage]]\nmembers = [{name = "ami", weight = -1}]', "positive"),
        ('[[stage]]\nfusion = "vote"\nmembers = ["ami"]', "fusion is one of"),
        ('[[shortlist]]\nmembers = ["outline"]\n[[stage]]\nmembers = ["ami"]', "cannot make a shortlist"),
        ("[[stage]]\nkeep = 3", "'members' is missing"),
        ("", "at least one stage"),
        ("[[stage", "own.toml"),
    ],
)
def test_a_wrong_ensemble_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        presets.resolve(tmp_path / "own.toml")
