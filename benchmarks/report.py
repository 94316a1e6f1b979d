"""Prints benchmark results as Markdown, each as soon as it is measured, and keeps one failure from losing the rest."""

import json
import multiprocessing
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np


def print_row(*cells):
    print("|", " | ".join(str(cell).replace("|", "/") for cell in cells), "|", flush=True)


def print_table(header, rows=()):
    print()
    for row in (header, ["---"] * len(header), *rows):
        print_row(*row)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def milliseconds_each(work, items, budget=10.0):
    """The wall time for each item, stopping early once `budget` seconds are spent."""
    times, end = [], time.perf_counter() + budget
    for item in items:
        start = time.perf_counter()
        work(item)
        times.append(time.perf_counter() - start)
        if time.perf_counter() > end:
            break
    return 1000 * np.array(times)


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Report:
    scratch: Path
    """A folder that lasts for the whole run."""

    def show(self, what, value, unit, *, at_most=None, at_least=None, note=""):
        """One row. A target of NaN is one whose baseline was not measured."""
        target, verdict = "", ""
        if (limit := at_least if at_most is None else at_most) is not None:
            if np.isnan(limit):
                target = "no baseline in this run"
            else:
                met = value >= limit if at_most is None else value <= limit
                target = f"at {'least' if at_most is None else 'most'} {_figure(limit)}"
                verdict = f"{value / limit:.2f}, {'met' if met else '**missed**'}"
        print_row(what, f"{_figure(value)} {unit}", target, verdict, note)

    def keep(self, key, value):
        """Leave a figure for later sections."""
        with (self.scratch / "figures").open("a") as file:
            print(json.dumps([key, float(value)]), file=file)

    def kept(self, key, choose=min):
        """The least, or as `choose` says, of the figures left under a key; NaN if there are none."""
        path = self.scratch / "figures"
        figures = map(json.loads, path.read_text().splitlines() if path.exists() else ())
        return choose((value for name, value in figures if name == key), default=np.nan)

    @contextmanager
    def attempt(self, what):
        try:
            yield
        except Exception as error:
            traceback.print_exc(limit=-3)
            self.failed(what, f"{type(error).__name__}: {error}")

    def failed(self, what, cause):
        self.keep("failed", 1)
        print_row(what, "**failed**", "", "", " ".join(cause.split())[:200])


def run_sections(sections, options, limit):
    """Run each named `section(report, options)` in a fresh process, for at most `limit` seconds. Exits 1 on failure."""
    print_table(["What", "Measured", "Target", "Ratio to target", "Note"])
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        report = Report(Path(scratch))
        for name, section in sections:
            process = multiprocessing.get_context("spawn").Process(target=_run, args=(name, section, report, options))
            process.start()
            process.join(limit)
            if process.is_alive():
                process.kill()
                process.join()
                report.failed(name, f"stopped after {limit:g} s")
            elif process.exitcode:
                report.failed(name, f"exit status {process.exitcode}")
        sys.exit(int(report.kept("failed") == 1))


def _run(name, section, report, options):
    with report.attempt(name):
        section(report, options)
