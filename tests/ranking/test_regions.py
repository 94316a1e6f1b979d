"""Each way in which a mark may come apart, on a drawing that only that way is meant for."""

import numpy as np
import pytest

from logoseek.indexer.parts import MARK_PARTS, MARK_PRIOR, split
from logoseek.indexer.parts.regions import proposals, whole
from logoseek.indexer.parts.regions.badges import enclosed
from logoseek.indexer.parts.regions.colours import by_colour
from logoseek.indexer.parts.regions.gaps import at_gaps, by_size, clear_of_border, ends, off_the_line
from logoseek.indexer.parts.scene import AREA, read_scene

WHITE, BLACK, RED, BLUE = (255, 255, 255), (0, 0, 0), (220, 0, 0), (0, 0, 200)
EMBLEM = (20, 60, 100, 140)
"""Left, top, right and bottom, as every box here."""


def drawing(*boxes):
    """A box is black, unless a colour follows its bounds."""
    rgb = np.full((200, 400, 3), 255, np.uint8)
    for left, top, right, bottom, *colour in boxes:
        rgb[top:bottom, left:right] = colour or BLACK
    return rgb


def letters(left, top, count):
    return [(left + 28 * n, top, left + 28 * n + 22, top + 30) for n in range(count)]


def read(*boxes):
    """The scene, its components that count, and their bounds."""
    scene = read_scene(drawing(*boxes))
    return scene, scene.components[:, AREA] > 0, whole(scene).bounds


def likeliest(regions):
    return [region.bounds for region in sorted(regions, key=lambda region: -region.prior)]


def near(*bounds):
    return [pytest.approx(each, abs=2) for each in bounds]


def test_the_widest_gap_parts_an_emblem_from_its_lettering():
    found = likeliest(at_gaps(*read(EMBLEM, *letters(130, 85, 8)), 1.0, True))
    assert found[:2] == [EMBLEM, (130, 85, 348, 115)]


def test_a_gap_parts_an_emblem_from_the_lettering_below_it():
    found = likeliest(at_gaps(*read((150, 20, 250, 120), *letters(133, 140, 5)), 1.0, True))
    assert found[0] == (150, 20, 250, 120)
    assert (133, 140, 267, 170) in found


def test_the_largest_component_is_parted_from_what_surrounds_it():
    found = by_size(*read((150, 50, 250, 150), *letters(40, 85, 3), *letters(280, 85, 3)))
    assert likeliest(found) == [(150, 50, 250, 150), (40, 85, 358, 115)]


def test_an_open_frame_is_parted_from_what_it_holds():
    found = by_size(*read((100, 20, 300, 180), (110, 30, 300, 170, *WHITE), (170, 70, 230, 130)))
    assert likeliest(found) == [(170, 70, 230, 130), (100, 20, 300, 180)]


def test_an_emblem_that_rises_above_the_line_is_found_among_the_letters():
    words = *letters(20, 120, 4), *letters(220, 120, 4)
    assert likeliest(off_the_line(*read(*words, (140, 70, 200, 150)))) == [(140, 70, 200, 150)]
    assert not list(off_the_line(*read(*words)))


@pytest.mark.parametrize("flipped", [False, True])
def test_an_emblem_that_touches_its_lettering_is_cut_at_the_thinnest_column(flipped):
    boxes = [EMBLEM, (100, 98, 103, 102), (103, 80, 380, 120)]
    boxes = [(400 - right, top, 400 - left, bottom) for left, top, right, bottom in boxes] if flipped else boxes
    scene, live, outer = read(*boxes)
    assert live.sum() == 1
    assert likeliest(ends(scene, outer))[flipped] == pytest.approx(boxes[0], abs=3)


def test_colour_parts_shapes_that_touch():
    scene, live, outer = read((*EMBLEM, *RED), (100, 80, 380, 120, *BLUE))
    assert live.sum() == 1
    assert likeliest(by_colour(scene, outer)) == near(EMBLEM, (100, 80, 380, 120))


@pytest.mark.parametrize(
    "holder",
    [[(110, 10, 290, 190, *BLUE)], [(110, 10, 290, 190), (113, 13, 287, 187, *WHITE)]],
    ids=["badge", "frame"],
)
def test_what_a_badge_or_frame_encloses_is_a_scene_on_its_ground(holder):
    scene, live, outer = read(*holder, (160, 70, 240, 120, *RED))
    inner = enclosed(scene, outer, live)
    assert (inner.ground, whole(inner).bounds) == (holder[-1][4:], (160, 70, 240, 120))
    assert likeliest(proposals(scene, outer))[0] == (160, 70, 240, 120)
    scene, live, outer = read(*holder)
    assert enclosed(scene, outer, live) is None


def test_in_a_photograph_what_runs_out_of_the_picture_is_left_out():
    scene, live, outer = read((150, 60, 250, 140), (0, 0, 60, 70), (340, 150, 400, 200))
    assert likeliest(clear_of_border(scene, live)) == [(150, 60, 250, 140), (0, 0, 400, 200)]
    assert (150, 60, 250, 140) in likeliest(proposals(scene, outer))


@pytest.mark.parametrize("boxes", [[], [(150, 50, 250, 150)]], ids=["blank", "square"])
def test_a_plain_drawing_has_no_regions(boxes):
    scene, _, outer = read(*boxes)
    assert proposals(scene, outer) == []


def test_a_mark_is_stored_whole_and_then_by_its_likeliest_regions_without_repeats():
    parts = split(drawing((*EMBLEM, *RED), *letters(130, 85, 8)))
    boxes, priors = [part.box for part in parts], [part.prior for part in parts]
    assert boxes[:2] == [(20, 60, 328, 80), (20, 60, 80, 80)]
    assert (130, 85, 218, 30) in boxes
    assert len(set(boxes)) == len(boxes) <= MARK_PARTS
    assert priors == sorted(priors, reverse=True)
    assert priors[-1] >= MARK_PRIOR
