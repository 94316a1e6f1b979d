"""Time the decoder on common files, on very large ones, and on input past its limits. Linux only.

    python benchmarks/decoding.py [common] [pages] [large] [refusals] [browser]

Large files and refusals each run in a new interpreter whose address space is capped at 2 GB.
`browser` needs Chromium, and lists the tests' CSS cases that it draws otherwise than logoseek does.
"""

import base64
import io
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "pictures"))

import numpy as np
import saved_forms as forms
from css_cases import PAIRS
from PIL import Image
from test_limits import PAST_A_LIMIT

from logoseek.indexer.decode import decode, page_count
from logoseek.runtime.workers import isolated

MEMORY_CAP = 2 * 10**9
CAPPED_RUN = """
import os, sys, time
from logoseek.errors import PictureError
from logoseek.indexer.decode import decode
began, spent = time.perf_counter(), sum(os.times()[:4])
try:
    outcome = decode(sys.argv[1]).pixels.shape
except PictureError as error:
    outcome = error
wall = time.perf_counter() - began
from logoseek.runtime.workers.pool import POOL
POOL.stop()
print(f"{wall:5.2f} s, {sum(os.times()[:4]) - spent:5.2f} CPU s  {outcome}")
"""


def common(file):
    cases = {
        "256 px RGBA PNG": (forms.saved(forms.mark(side=256)), 1000),
        "256 px JPEG": (forms.saved(forms.clean(256), "JPEG"), 1000),
        "12 megapixel JPEG": (forms.saved(forms.clean(1000).resize((4000, 3000)), "JPEG"), 20),
        "SVG": (forms.svg(), 50),
        "SVG with CSS": (forms.SAME_COLOURS["svg with variables"](), 50),
        "PDF": (forms.pdf(), 50),
    }
    for name, (data, repeats) in cases.items():
        file.write_bytes(data)
        print(f"{name:26}{1000 * isolated(cpu_seconds, [file] * repeats):6.2f} CPU ms")


def cpu_seconds(files):
    """The mean for a file, in a worker that has read one such file before."""
    decode(files[0])
    began = time.process_time()
    for file in files:
        decode(file)
    return (time.process_time() - began) / len(files)


def pages(file):
    for name, make in (("PDF", forms.long_pdf), ("TIFF", forms.long_tiff)):
        for count in (50, 1000):
            file.write_bytes(make(count))
            print(f"{f'{name} of {count} pages':26}{1000 * isolated(cpu_seconds_a_page, file):6.2f} CPU ms a page")


def cpu_seconds_a_page(file):
    decode(forms.pdf())
    began, count = time.process_time(), page_count(file)
    for page in range(count):
        decode(file, page=page, crop=(0, 0, 240, 240))
    return (time.process_time() - began) / count


def browser(file):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        differing = []
        for name, (data, _) in PAIRS.items():
            tab.set_content(f'<img width="240" src="data:image/svg+xml;base64,{base64.b64encode(data).decode()}">')
            shown = Image.open(io.BytesIO(tab.locator("img").screenshot(omit_background=True)))
            drawn = Image.fromarray(decode(data).pixels)
            one, other = (
                np.asarray(forms.on("#fdb", each).resize((30, 30), Image.Resampling.BOX), int)
                for each in (shown, drawn)
            )
            if (np.abs(one - other).max(axis=2) > 20).mean() > 0.005:
                differing.append(name)
    print(f"{len(differing)} of {len(PAIRS)} CSS cases differ from Chromium", *differing, sep="\n")


def large(file):
    size, at = (20_000, 12_500), (5000, 1000)
    forms.placed(size, at, forms.mark(side=2400).resize((10_000, 10_000), 0), 0).save(file, "PNG", compress_level=1)
    capped("250 megapixel RGBA PNG", file)
    forms.placed(size, at, forms.clean(2400)).save(file, "JPEG")
    capped("250 megapixel JPEG", file)
    forms.placed(size, at, forms.clean(2400)).save(file, "TIFF", compression="tiff_adobe_deflate")
    capped("250 megapixel TIFF", file)


def refusals(file):
    for name, make in PAST_A_LIMIT.items():
        file.write_bytes(make())
        capped(name, file)


def capped(name, file):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    print(f"{name:26}", end="", flush=True)
    subprocess.run([sys.executable, "-c", CAPPED_RUN, file], preexec_fn=cap, check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (common, pages, large, refusals, browser)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder) / "picture")
