"""What reading a mark's lettering costs, beside RapidOCR's own pipeline on the same working pictures.

python benchmarks/lettering.py [PICTURE...]

The pictures are the sample's unless others are given. Times are of one core.
"""

import sys
import time

import cv2

from logoseek import sample
from logoseek.indexer.lettering import Lettering, text_of
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.picture import Picture

MARGIN = 20
SETTINGS = {
    "Global.log_level": "critical",
    "Det.limit_side_len": 32,
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
}


def measure(label, read, parts):
    read(parts[0])
    start = time.process_time()
    texts = [read(part) for part in parts]
    each = 1000 * (time.process_time() - start) / len(parts)
    print(f"{label}: {each:.0f} ms a picture; text in {sum(map(bool, texts))} of {len(parts)}")


def main():
    from rapidocr import RapidOCR

    cv2.setNumThreads(1)
    parts = [plain_part(Picture.read(path).rgb) for path in sys.argv[1:] or sample.paths()]
    engine = RapidOCR(params=SETTINGS)
    measure("logoseek", lambda part: text_of(Lettering().describe(part)), parts)
    measure(
        "RapidOCR", lambda part: engine(cv2.copyMakeBorder(part.rgb, *[MARGIN] * 4, cv2.BORDER_REPLICATE)).txts, parts
    )


if __name__ == "__main__":
    main()
