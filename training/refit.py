"""Fits everything in logoseek/fitted/ afresh, from public packages.

    pip install -r training/requirements.txt -e .
    python -m training.refit WORK      # needs npm

A step that has finished leaves a note in WORK, so a run that was stopped goes on where it was.
"""

from __future__ import annotations

import argparse
import hashlib
import importlib
import json
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

from logoseek.indexer.network import FOLDER
from logoseek.runtime.threads import cores
from training import sources

STEPS = {
    "sources": "sources.fetch",
    "layout": "fit_layout.run",
    "keypoints": "fit_keypoints.run",
    "trials": "trials.run",
    "judges": "fit_judges.run",
    "thresholds": "calibrate.run",
    "figures": "fit_figures.run",
}
REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def run_step(name: str, work: Path, jobs: int) -> dict:
    module, function = name.split(".")
    return getattr(importlib.import_module(f"training.{module}"), function)(work, jobs)


def write_provenance(work: Path) -> None:
    names = [line.partition("==")[0] for line in REQUIREMENTS.read_text().split()]
    files = sorted(path for path in FOLDER.iterdir() if path.name != "provenance.json")
    provenance = {
        "command": "python -m training.refit",
        "data": sources.PACKAGES,
        "software": {name: version(name) for name in names},
        "steps": {step: json.loads((work / f"{step}.done").read_text()) for step in STEPS},
        "sha256": {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files},
    }
    (FOLDER / "provenance.json").write_text(json.dumps(provenance, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--jobs", type=int, default=cores())
    parser.add_argument("--until", choices=STEPS, help="stop after this step")
    options = parser.parse_args()
    for step, name in STEPS.items():
        if not (done := options.work / f"{step}.done").exists():
            print(f"{time.strftime('%X')} {step}", flush=True)
            # In a process of its own, so that it loads what the steps before it have fitted.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                done.write_text(json.dumps(pool.submit(run_step, name, options.work, options.jobs).result()))
        if step == options.until:
            return
    write_provenance(options.work)


if __name__ == "__main__":
    main()
