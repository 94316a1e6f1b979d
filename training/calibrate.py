"""Prints the `similar_at` and `match_at` of presets, from an index of about 6,000 marks and labelled queries.

    python -m training.calibrate INDEX QUERIES [--presets default shape] [--every N]

Files and ids are named LABEL--anything; `--same a,b` says that two labels show one mark.
A query's best hit under another label is what it would get if its own mark
were absent. `match` begins where under 1% of queries get such a hit, and `similar` where one in four does.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from logoseek import Index
from logoseek.query.presets import PRESETS, resolve
from logoseek.results import MATCH_SCORE, SIMILAR_SCORE

FALSE_MATCHES, FALSE_SIMILARS = 0.009, 0.25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--presets", nargs="+", default=list(PRESETS))
    parser.add_argument("--every", type=int, default=1, help="take every Nth query")
    parser.add_argument("--same", nargs="+", default=[])
    options = parser.parse_args()
    aliases = dict(pair.split(",") for pair in options.same)

    def label(name: str | Path) -> str:
        own = Path(name).name.split("--")[0]
        return aliases.get(own, own)

    queries = sorted(options.queries.rglob("*--*.*"))[:: options.every]
    with Index.open(options.index, cache=False) as index:
        for name in options.presets:
            preset = resolve(name)
            answers = index.search_many(queries, 12, preset=preset)
            wrong = [
                next((hit.score for hit in hits if label(hit.id) != label(query)), 0.0)
                for query, hits in zip(queries, answers, strict=True)
                if isinstance(hits, list)
            ]
            scores = np.quantile(wrong, (1 - FALSE_SIMILARS, 1 - FALSE_MATCHES))
            fused = np.interp(scores, (0, SIMILAR_SCORE, MATCH_SCORE, 1), (0, preset.similar_at, preset.match_at, 1))
            print(f"{name}: similar_at={fused[0]:.4g}, match_at={fused[1]:.4g}", flush=True)


if __name__ == "__main__":
    main()
