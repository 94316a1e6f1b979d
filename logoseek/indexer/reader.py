"""Reads the lines of lettering in a small picture, with RapidOCR's detector and recogniser on ONNX Runtime.

The two models are opened straight from RapidOCR's package, so nothing is ever downloaded. Its pipeline is made for
pages: it enlarges a picture and pads each line to a fixed width, which a mark's few words do not need.
"""

from __future__ import annotations

import math
import re
import threading
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

from logoseek.errors import UsageError
from logoseek.indexer.ground import border_ground
from logoseek.indexer.picture import FLAT_TOLERANCE

DETECTOR, RECOGNISER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"
STRIDE = 32
"""The detector takes sides that are multiples of this."""
GLANCE, CLOSE_LOOK = (0.75, 8), (1.25, 24)
"""The scale at which the detector sees the picture, and the least margin round it."""
INK_THRESHOLD, BOX_THRESHOLD, UNCLIP = 0.3, 0.4, 1.6
LINE_HEIGHT, LONGEST_LINE, LINE_PAD = 48, 960, 8
MOST_LINES = 6
UPRIGHT = 1.5
"""A box this many times as tall as it is wide may hold a line that runs up or down."""
SURE, CERTAIN = 0.92, 0.99
EMBLEM_HEIGHT = 0.7
"""One character of this height, with nothing beside it, is an emblem or an initial, and needs no closer look."""
_LONE_IDEOGRAPH = re.compile(r"(?<![\u2e80-\u9fff])[\u2e80-\u9fff](?![\u2e80-\u9fff])")
"""Of the thousands that the recogniser knows, there is one like almost any emblem."""


@dataclass(frozen=True)
class Line:
    text: str
    height: float
    """Of the lettering, as a share of the side of a square with the picture's area."""
    confidence: float
    """The reader's, from 0 to 1."""


def read(rgb: np.ndarray) -> list[list[Line]]:
    """One reading, or two if the first was in doubt, the better first. Each has the largest lines, in their order.

    Where the detector finds no lettering, the recogniser never runs.
    """
    with _loading:
        reader = _reader()
    readings = [lines := reader.read(rgb, *GLANCE)]
    is_emblem = len(lines) == 1 and len(lines[0].text) <= 1 and lines[0].height > EMBLEM_HEIGHT
    if not is_emblem and any(line.confidence < SURE for line in lines):
        readings.append(reader.read(rgb, *CLOSE_LOOK))
    readings.sort(key=lambda lines: -sum(letters_in(line.text) * line.confidence**3 for line in lines))
    return [[line for line in lines if letters_in(line.text)] for lines in readings]


def letters_in(text: str) -> int:
    return sum(map(str.isalnum, text))


_loading = threading.Lock()


@cache
def _reader() -> Reader:
    return Reader()


class Reader:
    """Each call uses one thread, and any number of threads may call at once."""

    def __init__(self) -> None:
        try:
            import onnxruntime
            from rapidocr.ch_ppocr_det.utils import DBPostProcess
            from rapidocr.utils.process_img import get_rotate_crop_image
        except ImportError as error:
            raise UsageError(
                f"reading lettering needs the `learned` extra: pip install 'logoseek[learned]' ({error})"
            ) from None
        onnxruntime.disable_telemetry_events()
        self._detector, self._recogniser = (_session(onnxruntime, model) for model in (DETECTOR, RECOGNISER))
        self._boxes = DBPostProcess(INK_THRESHOLD, BOX_THRESHOLD, unclip_ratio=UNCLIP, use_dilation=True)
        self._crop = get_rotate_crop_image
        self._characters = ["", *self._recogniser.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]

    def read(self, rgb: np.ndarray, scale: float, margin: int) -> list[Line]:
        """A line for each box that the detector finds. Its text is empty if the recogniser makes nothing of it."""
        bgr, boxes = self._detect(rgb, scale, margin)
        largest = sorted(boxes, key=lambda box: -min(_sides(box)))[:MOST_LINES]
        side = math.sqrt(rgb.shape[0] * rgb.shape[1])
        lines = []
        for box in _reading_order(largest):
            text, confidence = self._read_box(bgr, box)
            lines.append(Line(text, min(_sides(box)) / side, confidence))
        return lines

    def _detect(self, rgb: np.ndarray, scale: float, margin: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """The picture on a margin of its ground, and the four corners of each line in it."""
        small = [STRIDE * math.ceil((side * scale + 2 * margin) / STRIDE) for side in rgb.shape[:2]]
        down, across = (round(fitted / scale) - side for fitted, side in zip(small, rgb.shape, strict=False))
        margins = (down // 2, down - down // 2, across // 2, across - across // 2)
        padded = cv2.copyMakeBorder(rgb, *margins, cv2.BORDER_CONSTANT, value=border_ground(rgb, FLAT_TOLERANCE)[0])
        bgr = cv2.cvtColor(padded, cv2.COLOR_RGB2BGR)
        chances = _run(
            self._detector,
            cv2.resize(bgr, small[::-1], interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR),
        )
        return bgr, [box.astype(np.float32) for box in self._boxes(chances, bgr.shape[:2])[0]]

    def _read_box(self, bgr: np.ndarray, box: np.ndarray) -> tuple[str, float]:
        """RapidOCR turns a tall box as if it read downwards. It may read upwards, or be one upright letter."""
        strip = self._crop(bgr, box)
        best = self._recognise(strip)
        width, height = _sides(box)
        if height >= UPRIGHT * width and best[1] < SURE:
            best = max(best, *(self._recognise(np.rot90(strip, turns)) for turns in (2, 3)), key=lambda read: read[1])
        return best

    def _recognise(self, strip: np.ndarray) -> tuple[str, float]:
        width = min(LONGEST_LINE, max(LINE_PAD, round(LINE_HEIGHT * strip.shape[1] / strip.shape[0])))
        line = np.full((LINE_HEIGHT, LINE_PAD * (2 + width // LINE_PAD), 3), 128, np.uint8)
        line[:, :width] = cv2.resize(np.ascontiguousarray(strip), (width, LINE_HEIGHT))
        chances = _run(self._recogniser, line)[0]
        best = chances.argmax(1)
        steps = np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0))
        characters, sureness = [self._characters[index] for index in best[steps]], chances[steps, best[steps]]
        for lone in _LONE_IDEOGRAPH.finditer("".join(characters)):
            if sureness[lone.start()] < CERTAIN:
                characters[lone.start()] = " "
        inked = [place for place, character in enumerate(characters) if character != " "]
        return " ".join("".join(characters).split()), float(sureness[inked].mean()) if inked else 0.0


def _session(onnxruntime: Any, model: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # Hardly two pictures have one shape.
    path = files("rapidocr") / "models" / model
    if not path.is_file():
        raise UsageError(f"rapidocr lacks its model {model}; install the `learned` extra again")
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def _run(session: Any, bgr: np.ndarray) -> np.ndarray:
    pixels = bgr.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 127.5 - 1
    return session.run(None, {session.get_inputs()[0].name: pixels})[0]


def _sides(box: np.ndarray) -> tuple[float, float]:
    return float(np.linalg.norm(box[1] - box[0])), float(np.linalg.norm(box[3] - box[0]))


def _reading_order(boxes: list[np.ndarray]) -> list[np.ndarray]:
    """Rows from the top, each from the left. A box is in a row if its middle is near the level of the row's first."""
    rows: list[list[np.ndarray]] = []
    for box in sorted(boxes, key=lambda box: box[:, 1].mean()):
        if rows and (box - rows[-1][0])[:, 1].mean() < min(_sides(box)[1], _sides(rows[-1][0])[1]) / 2:
            rows[-1].append(box)
        else:
            rows.append([box])
    return [box for row in rows for box in sorted(row, key=lambda box: box[:, 0].mean())]
