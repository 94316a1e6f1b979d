"""The sections of speed.py beside the main path: presets, input formats, compare and upkeep."""

import shutil
from functools import partial

import numpy as np
from PIL import Image
from report import milliseconds_each, print_row, seconds
from stages import numbered, stage

from logoseek import Index, compare, sample
from logoseek.errors import UsageError

LARGE_SIDE = 4000
LEARNED_MARKS = 300
EVALUATED_MARKS = 20

open_index = partial(Index.open, device="cpu", cache=False)


def require_all(outcomes):
    """A failure is quick, and must not pass for speed."""
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome


def choose_model(name, report, options):
    """A peer's model and a note for its rows. There is no model if it is to be skipped."""
    import peers

    if options.models == "untrained":
        return peers.untrained(name, report.scratch / name), "random weights"
    if options.models == "skip-missing":
        try:
            peers.Network(peers.MODELS[name])
        except UsageError as error:
            print_row(name, "skipped", "", "", error)
            return None, ""
    return peers.MODELS[name], ""


def presets():
    from logoseek.query.presets import LEARNED, PRESETS

    return [*PRESETS, *LEARNED]


def preset(name, report, options):
    from logoseek.query.presets import LEARNED, resolve

    files, queries = numbered(options.folder / "files")[: options.preset_marks], numbered(options.folder / "queries")
    ensemble, note, limit = resolve(name), "", None
    if name in LEARNED:
        model, note = choose_model("SigLIP", report, options)
        if model is None:
            return
        ensemble, files, limit = LEARNED[name](model), files[:LEARNED_MARKS], 1.5 * report.kept("SigLIP latency")
    with open_index(report.scratch / f"preset-{name}", create=True) as index:
        index.add(files[0])
        index.search(queries[0], preset=ensemble)
        preparing = seconds(lambda: (index.add_many(files[1:]), index.prepare(ensemble)))
        index.search(queries[0], preset=ensemble)
        times = milliseconds_each(lambda query: index.search(query, preset=ensemble), queries[:100], budget=4)
    note = "; ".join(filter(None, [f"added and prepared in {preparing:.1f} s", note]))
    report.show(f"`{name}`: one query among {len(files):,}", np.median(times), "ms", at_most=limit, note=note)


def inputs(report, options):
    files, svgs = numbered(options.folder / "files")[:20], sample.paths()[:20]
    kinds = {"a 256 px PNG": files, "an SVG": svgs}
    for what, suffix, side, count in (
        ("a 256 px PDF", "pdf", 256, 20),
        (f"a {LARGE_SIDE:,} px PDF", "pdf", LARGE_SIDE, 3),
        (f"a {LARGE_SIDE:,} px JPEG", "jpg", LARGE_SIDE, 3),
        (f"a {LARGE_SIDE:,} px PNG", "png", LARGE_SIDE, 3),
    ):
        kinds[what] = [report.scratch / f"{side}-{file.stem}.{suffix}" for file in files[:count]]
        for file, path in zip(files, kinds[what], strict=False):
            Image.open(file).resize((side, side)).save(path)
    with open_index(stage(options.folder, options.sizes[0])) as index:
        for what, paths in kinds.items():
            for verb, work in (
                ("Searching by", index.search),
                ("Comparing", partial(compare, b=files[0], device="cpu")),
            ):
                with report.attempt(f"{verb} {what}"):
                    work(paths[0])
                    report.show(f"{verb} {what}", np.median(milliseconds_each(work, paths, budget=3)), "ms")


def upkeep(size, report, options):
    from logoseek.evaluation import run_experiments
    from logoseek.ingest import export

    def timed(what, work, count, unit="marks"):
        with report.attempt(what):
            taken = seconds(work)
            report.show(what, taken, "s", note=f"{count / taken:,.0f} {unit} a second")

    def check():
        if problems := index.check():
            raise RuntimeError(problems[0])

    copy, exported = report.scratch / f"copy-{size}", report.scratch / f"export-{size}"
    with open_index(stage(options.folder, size)) as index:
        timed(f"`check` of {size:,}", check, size)
        timed(f"`export` of {size:,}", lambda: export(index, exported), size)
        timed(f"`export --backup` of {size:,}", lambda: index.backup(copy), size)
        evaluate = partial(run_experiments, index, damages={"noise": (10, 30)}, marks=EVALUATED_MARKS)
        timed(f"`eval` of {2 * EVALUATED_MARKS} queries among {size:,}", evaluate, 2 * EVALUATED_MARKS, "queries")
    with open_index(copy) as index:
        ids = list(index)[::10]
        timed(f"`remove` of a tenth of {size:,}", lambda: index.remove_many(ids), len(ids))
    for folder in (copy, exported):
        shutil.rmtree(folder, ignore_errors=True)
