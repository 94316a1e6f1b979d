"""What each member adds to the default preset.

    python -m training.ablate WORK      # the folder that training.refit filled

The last two judges are fitted again without each member, on half of the trials, and tested on the other half.
"""

from __future__ import annotations

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from logoseek.query import presets
from logoseek.query.hits import RELATIONS, SURE_COPY
from training.examples import RIGHT, Examples
from training.fit_judges import final_outputs, fit_last_two, sieved_examples

LEFT_OUT = {
    "nothing": (),
    "the papers' five": presets.PAPERS,
    "`keypoints`": (presets.KEYPOINTS,),
    "`detail`": (presets.DETAIL,),
    "`detail` and the papers' five": (presets.DETAIL, *presets.PAPERS),
}


def half(examples: Examples, parity: int) -> Examples:
    rows = examples.labels % 2 == parity
    return Examples(examples.values[rows], examples.truth[rows], examples.kinds[rows], examples.labels[rows])


def measure(outputs: np.ndarray, test: Examples) -> list[float]:
    right, siblings = test.truth == RIGHT, test.kinds == "sibling"
    first = right[np.arange(len(right)), outputs[..., 0].argmax(1)]
    odds = np.exp(outputs[..., 1:])
    copies = odds[..., RELATIONS.index("copy")] > SURE_COPY * odds.sum(-1)
    every = np.mean([first[test.kinds == kind].mean() for kind in np.unique(test.kinds)])
    return [every, *(each[siblings].mean() for each in (first, (copies & right).any(1), (copies & ~right).any(1)))]


def main() -> None:
    examples = sieved_examples(Path(sys.argv[1]), 1)
    learn, test = half(examples, 0), half(examples, 1)
    print(
        "| Without | Top-1, all kinds | Siblings: top-1 | Right mark a `copy` | Wrong mark a `copy` |\n"
        + "| --- " * 5
        + "|"
    )
    for name, missing in LEFT_OUT.items():
        judges = [
            replace(judge, members=[m for m in judge.members if m not in missing])
            for judge in (presets.ALIGNED, presets.CLOSE)
        ]
        figures = measure(final_outputs(test, *judges, fit_last_two(learn, *judges)), test)
        print(f"| {name} |", " | ".join(f"{100 * figure:.1f}" for figure in figures), "|", flush=True)


if __name__ == "__main__":
    main()
