"""Rules that fuse members' outputs into one score from 0 to 1. A kernel's item is a pair.

`members` holds the column of `values` at which each member's outputs start, and `weights` each one's weight.
"""

from __future__ import annotations

import math
from typing import Any

from logoseek.indexer.matcher import DISTANCE, LOG_ODDS, MARK, QUERY, SIMILARITY
from logoseek.runtime.jit import barrier, shared
from logoseek.runtime.kernel import Block, Kernel, f32, strided

RULES = ("product", "sum", "adaptive")
PRODUCT, SUM, ADAPTIVE = range(3)

WIDEST_LAYER = 256
LEAST_LOG_ODDS = f32(-10)
"""Where a judge has advisers, its own log odds level off at this, so that they can outweigh it."""
TEMPERATURE = f32(4)
"""A judge's log odds are divided by this, so that sure matches still differ in their scores."""


@shared
def by_rule(
    item: int, block: Block, pairs: Any, values: Any, score_at: int, members: Any, weights: Any, rule: int, means: Any
) -> None:
    """Cyganek's product (38), his sum (39) as a weighted mean, or Neumann's adaptive weighting (1) and then (37).

    `means` has each member's mean distance from each query to the collection. E cancels in (1), which leaves
    C = (Ds / Dw) W + S: each distance on the scale of the last member's.
    """
    if pairs[item, MARK] < 0:
        return
    row, total, weight = values[item], f32(0), f32(0)
    if rule == PRODUCT:
        row[score_at] = math.exp(_log_product(row, members, weights))
    elif rule == SUM:
        for n in range(len(members)):
            total, weight = total + weights[n] * row[members[n] + SIMILARITY], weight + weights[n]
        row[score_at] = total / weight
    else:
        own = means[pairs[item, QUERY]]
        for n in range(len(members)):
            total += weights[n] * row[members[n] + DISTANCE] * own[len(members) - 1] / own[n]
        row[score_at] = f32(1) / (f32(1) + total)


@shared
def _log_product(row: Any, members: Any, weights: Any) -> float:
    total = f32(0)
    for n in range(len(members)):
        if weights[n] > 0:
            total += weights[n] * f32(math.log(max(row[members[n] + SIMILARITY], f32(1e-30))))
    return total


@shared
def by_judge(
    item: int, block: Block, pairs: Any, values: Any, score_at: int, members: Any, weights: Any, judge: tuple
) -> None:
    """A network's log odds, plus the members' own, plus the logarithm of their weighted product.

    `members` begins with the `judged` members that the network weighs, and then its `advisers`.
    Its inputs are the square roots of the former's distances, and then the columns that `evidence` names.
    Any outputs after the first are written from `others_at` on.
    """
    judged, advisers, others_at, evidence, widths, parameters = judge
    if pairs[item, MARK] < 0:
        return
    row, inputs, outputs = values[item], block.reals[:WIDEST_LAYER], block.reals[WIDEST_LAYER:]
    for n in strided(block, widths[0]):
        inputs[n] = math.sqrt(max(row[members[n] + DISTANCE], f32(0))) if n < judged else row[evidence[n - judged]]
    start = 0
    for layer in range(1, len(widths)):
        barrier()
        count = widths[layer - 1]
        for unit in strided(block, widths[layer]):
            own = parameters[start + unit * (count + 1) :]
            total = own[count]
            for n in range(count):
                total += own[n] * inputs[n]
            outputs[unit] = total if layer == len(widths) - 1 else max(total, f32(0))
        inputs, outputs, start = outputs, inputs, start + widths[layer] * (count + 1)
    if block.lane == 0:
        for n in range(1, widths[len(widths) - 1]):
            row[others_at + n - 1] = inputs[n]
        log_odds = inputs[0] + _log_product(row, members, weights)
        for n in range(judged + advisers):
            if n == judged:
                gap = abs(log_odds - LEAST_LOG_ODDS) / f32(2)
                log_odds = max(log_odds, LEAST_LOG_ODDS) + f32(2) * f32(math.log(f32(1) + math.exp(-gap)))
            log_odds += row[members[n] + LOG_ODDS]
        row[score_at] = f32(1) / (f32(1) + math.exp(min(-log_odds / TEMPERATURE, f32(80))))


BY_RULE = Kernel(by_rule, microseconds=0.05)
BY_JUDGE = Kernel(by_judge, lanes=32, reals=2 * WIDEST_LAYER, microseconds=0.7)
