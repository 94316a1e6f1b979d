"""Drops hopeless boxes with one FAISS lookup each, and ranks the rest."""

from __future__ import annotations

import numpy as np

from logoseek.query.ensemble import Ensemble, Stage
from logoseek.query.find.boxes import Place
from logoseek.query.find.scan import Scan
from logoseek.query.presets import LAYOUT, SHORTLISTS
from logoseek.query.request import Request
from logoseek.query.search import Searcher

SHORTLIST = SHORTLISTS[0]
SCREENING = Ensemble("screening", [Stage({LAYOUT: 1})], [SHORTLIST])
"""Every index has these features, so every preset screens alike."""
CROWD = 16
CROWD_DISTANCES = (0.25, 0.55)
"""A word or a disc is about as near to many marks as to one, so a box is ranked by its lead over the CROWD-th row.

That row's distance is held in this range, for an index with many copies of one mark, or with few marks.
"""
NEAREST_WEIGHT, PRIOR_WEIGHT, DETAIL_WEIGHT, LEAST_DETAIL = 1.3, 0.03, 0.03, 0.3
LEAST_LEAD = 0.06


def screen(searcher: Searcher, scan: Scan, request: Request) -> list[Place]:
    screening = Request(preset=SCREENING, where=request.where)
    distances, marks = searcher.nearest(screening, SHORTLIST.vectors({LAYOUT.column: scan.layouts}), CROWD)
    lead = distances[:, -1].clip(*CROWD_DISTANCES) - NEAREST_WEIGHT * distances[:, 0].astype(float)
    leads = lead + PRIOR_WEIGHT * np.log(scan.priors) + DETAIL_WEIGHT * np.log(scan.details + LEAST_DETAIL)
    return [Place(scan.boxes[n], leads[n], marks[n, 0]) for n in np.flatnonzero(leads > LEAST_LEAD)]
