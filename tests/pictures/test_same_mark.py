import pytest
from saved_forms import SAME_COLOURS, SAME_MARK, SAME_SHAPE, clean, saved, svg

import logoseek

FORMS = SAME_COLOURS | SAME_SHAPE | SAME_MARK


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_matches_the_clean_png_both_ways(form):
    original, copy = saved(clean()), FORMS[form]()
    assert logoseek.compare(copy, original).verdict == "match"
    assert logoseek.compare(original, copy).verdict == "match"


def test_another_mark_in_the_same_colours_does_not_match():
    other = svg(
        '<path d="M20 220 120 20 220 220 120 150z" fill="#142878"/><rect width="60" height="30" fill="#d2281e"/>'
    )
    assert logoseek.compare(other, saved(clean())).verdict != "match"
