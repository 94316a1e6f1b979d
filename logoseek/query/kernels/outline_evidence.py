"""What the `outline` matcher tells a judge about two aligned outlines. A judge is fitted to this order."""

from __future__ import annotations

import math
from typing import Any

from logoseek.indexer.matcher import DISTANCE, EVIDENCE, SIMILARITY, is_mirrored
from logoseek.indexer.outline import FILL_AT, HEIGHT_AT, LENGTH_AT, PRIOR_AT, ROUGHNESS_AT, SHARE_AT, SIZE_AT, WIDTH_AT
from logoseek.runtime.jit import shared
from logoseek.runtime.kernel import f32

# Each direction, query to mark and then mark to query, has these measures of its own points.
FIT_FINE, FIT_MEDIUM, FIT_COARSE, BEND_FINE, BEND_COARSE, POLARITY, INSIDE, BENT, WEIGHT, PARALLEL = range(10)
QUARTERS = 10
"""The fit within each quarter of the part, worst first."""
ASPECT, LENGTH, SHARE, PRIOR, ROUGHNESS, SIZE, FILL, PER_DIRECTION = range(QUARTERS + 4, QUARTERS + 12)
# Then come the measures of the alignment.
MIRRORED, TURN, SLIGHT_TURN, SKEW, LOG_SCALE, SHIFT, FIRST_FIT, BENDING, EVIDENCE_COUNT = range(
    2 * PER_DIRECTION, 2 * PER_DIRECTION + 9
)
SUMS = QUARTERS + 8
"""A direction's sums: one for each measure, then each quarter's fit, then each quarter's weight."""


@shared
def conclude(sums: Any, query: Any, mark: Any, transform: Any, first_fit: float, bending: float, out: Any) -> None:
    evidence = out[EVIDENCE:]
    _direction(sums[0:], query, evidence[0:])
    _direction(sums[SUMS:], mark, evidence[PER_DIRECTION:])

    mirrored = is_mirrored(transform)
    flip = f32(-1) if mirrored else f32(1)
    a, b, c, d, e, f = flip * transform[0], transform[1], transform[2], flip * transform[3], transform[4], transform[5]
    scale, turn = _length(a + e, d - b) / f32(2) + f32(1e-6), abs(math.atan2(d - b, a + e))
    evidence[MIRRORED], evidence[TURN], evidence[SLIGHT_TURN] = mirrored, min(turn, 0.8), min(turn, 0.1)
    evidence[SKEW] = min(_length(a - e, d + b) / f32(2) / scale, 1.0)
    evidence[LOG_SCALE], evidence[SHIFT] = min(max(math.log(scale), -1.0), 1.0), min(_length(c, f), 0.5)
    evidence[FIRST_FIT], evidence[BENDING] = first_fit, min(bending, 0.5)

    fit = math.sqrt(evidence[FIT_MEDIUM] * evidence[PER_DIRECTION + FIT_MEDIUM])
    out[DISTANCE], out[SIMILARITY] = max(1 - fit, 0.0), min(max(fit, 0.01), 1.0)


@shared
def _length(x: float, y: float) -> float:
    return f32(math.sqrt(x * x + y * y))


@shared
def _direction(sums: Any, header: Any, evidence: Any) -> None:
    """Turn one direction's sums into shares, and add what is known of the part itself."""
    for measure in range(QUARTERS):
        evidence[measure] = sums[measure] / (sums[WEIGHT] + f32(1e-6))
    evidence[WEIGHT], evidence[POLARITY] = sums[WEIGHT], sums[POLARITY] / (sums[FIT_MEDIUM] + f32(1e-3))
    for measure in (BEND_FINE, BEND_COARSE):
        evidence[measure] = (sums[measure] + f32(0.005)) / (sums[BENT] + f32(0.01))
    for quarter in range(4):
        at = QUARTERS + quarter
        fit = (sums[at] + f32(0.01) * evidence[FIT_MEDIUM]) / (sums[at + 4] + f32(0.01))
        while at > QUARTERS and evidence[at - 1] > fit:
            evidence[at] = evidence[at - 1]
            at -= 1
        evidence[at] = fit
    evidence[ASPECT] = abs(math.log(f32(header[WIDTH_AT]) / f32(header[HEIGHT_AT])))
    step = f32(1 / 255)
    evidence[LENGTH], evidence[SHARE] = f32(header[LENGTH_AT]) * step, f32(header[SHARE_AT]) * step
    evidence[PRIOR], evidence[ROUGHNESS] = f32(header[PRIOR_AT]) * step, f32(header[ROUGHNESS_AT]) * step
    evidence[SIZE], evidence[FILL] = f32(header[SIZE_AT]) * step, f32(header[FILL_AT]) * step
