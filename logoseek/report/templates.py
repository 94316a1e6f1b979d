"""The templates, and what they may call. Every value goes into them as text."""

from __future__ import annotations

from functools import cache

import jinja2
from markupsafe import Markup

from logoseek import __version__
from logoseek.report import places, wording
from logoseek.report.images import embedded
from logoseek.report.labels import field_label, other_fields, title_of
from logoseek.report.overlay import overlay_uri
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE
from logoseek.words import counted, file_words, plain

CALLS = (
    *(places.close_up, places.frame, places.overview, places.placed, embedded, overlay_uri),
    *(wording.grounds_of, wording.is_aligned, wording.is_scored, wording.pose_sentence, wording.reasons, wording.tally),
    *(wording.keeping_words, wording.size_words, counted, field_label, file_words, other_fields, title_of),
)


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("logoseek.report", "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else plain(value),
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {call.__name__: call for call in CALLS}
    environment.globals |= {"match_score": MATCH_SCORE, "similar_score": SIMILAR_SCORE}
    environment.globals |= {"version": __version__, "ground_names": wording.GROUNDS}
    return environment
