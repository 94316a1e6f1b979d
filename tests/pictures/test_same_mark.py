import pytest
from saved_forms import SAME_COLOURS, SAME_MARK, SAME_SHAPE, clean, saved

import logoseek

FORMS = SAME_COLOURS | SAME_SHAPE | SAME_MARK


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_matches_the_clean_png_both_ways(form):
    original, copy = saved(clean()), FORMS[form]()
    assert logoseek.compare(copy, original).verdict == "match"
    assert logoseek.compare(original, copy).verdict == "match"
