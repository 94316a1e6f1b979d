"""Finding marks in whole pictures: logoseek against SIFT, one picture after another, in CPU time.

python benchmarks/scenes.py FOLDER [--gallery 6000] [--each 40]
python benchmarks/scenes.py FOLDER --pictures TRACKS --marks GALLERY...

TRACKS has a folder of pictures for each track. A file named LABEL--anything shows the mark whose name begins with that
label, and none--anything shows no mark. Each contender's matches are left in FOLDER as JSON lines.
"""

import argparse
import json
import os
import time
from contextlib import suppress
from pathlib import Path

import cv2
import icons
import marks
import numpy as np
import peers
from painter import Painter

from logoseek import Index, NewMark
from logoseek.indexer.picture import Picture

TRACKS = {"screenshot": 1, "page": 1, "photograph": 1, "screenshot_4k": 1 / 4, "full_length": 1 / 10}
"""How many pictures each has, against --each. Every fourth shows no mark."""
MOST_FALSE = 0.03


class SceneSift(peers.Sift):
    """The points of a whole picture vote for marks, and the best marks are scored by their affine inliers."""

    SCENE_SIDE, SCENE_POINTS = 1600, 4000
    NEIGHBOURS, VERIFIED = 8, 30

    def find(self, path):
        """Each verified mark's place in the gallery, and its inliers."""
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        if (scale := self.SCENE_SIDE / max(grey.shape)) < 1:
            grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        places, vectors = self.root_sift(grey, self.SCENE_POINTS)
        if not len(places):
            return {}
        voted, _, inliers = self.vote(places, vectors, self.VERIFIED)
        return dict(zip(voted.tolist(), inliers.tolist(), strict=True))

    def grey(self, path):
        return cv2.cvtColor(Picture.read(path).rgb, cv2.COLOR_RGB2GRAY)


def label(path):
    return Path(path).stem.split("--")[0]


def paint(folder, gallery, package, each):
    painter = Painter(package)
    for track, share in TRACKS.items():
        (folder / track).mkdir(parents=True)
        for number in range(max(1, round(each * share))):
            mark = None if number % 4 == 3 else gallery[painter.rng.integers(len(gallery))]
            picture = getattr(painter, track)(mark and peers.read(mark))
            icons.save(folder / track / f"{label(mark or 'none')}--{number}.png", picture)


def cpu_seconds():
    """Of this process and its living workers, which decode some formats. Linux keeps the second count."""
    total = time.process_time()
    for children in Path("/proc/self/task").glob("*/children"):
        for child in children.read_text().split():
            with suppress(OSError):
                total += int(Path(f"/proc/{child}/schedstat").read_text().split()[0]) / 1e9
    return total


def timed(find, path):
    began = cpu_seconds()
    return find(path), cpu_seconds() - began


def shares(pictures, found):
    """Of pictures with a mark, those where it is among the labels found; and of all, those with another label."""
    pairs = [(label(path), set(map(label, names))) for path, names in zip(pictures, found, strict=True)]
    right = [wanted in labels for wanted, labels in pairs if wanted != "none"]
    return np.mean(right or [0]), np.mean([bool(labels - {wanted}) for wanted, labels in pairs])


def at_best_threshold(pictures, inliers, gallery):
    """SIFT is given the lowest threshold that keeps the track's false finds down. A product could not choose so."""
    for least in range(1, SceneSift.SCENE_POINTS):
        found = [[str(gallery[mark]) for mark, count in each.items() if count >= least] for each in inliers]
        if shares(pictures, found)[1] <= MOST_FALSE:
            break
    return found


def main(options):
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    work, tracks = options.work, options.pictures
    if tracks:
        gallery = sorted(path for folder in options.marks for path in folder.iterdir())
    else:
        gallery = marks.load(work, options.iconify, options.gallery).gallery
        if not (tracks := work / f"scenes-{options.gallery}-{options.each}").exists():
            paint(tracks, gallery, options.iconify or icons.fetch(work), options.each)
    with Index.open(options.index or work / f"scenes-index-{len(gallery)}", create=True, device="cpu") as index:
        if not len(index):
            index.add_many(NewMark(path, str(path)) for path in gallery)
        sift = SceneSift()
        sift.index(sift.describe(gallery))
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        cv2.setNumThreads(1)
        peers.faiss.omp_set_num_threads(1)
        compare(index, sift, gallery, tracks, options)


def compare(index, sift, gallery, tracks, options):
    def ours(path):
        return [hit.id for hit in index.find(path, preset=options.preset)]

    print(f"{len(index):,} marks. Found / false in percent, and the mean CPU seconds from file to hits on one core.\n")
    print("| Track | Pictures | logoseek | SIFT | logoseek's time | SIFT's time | Ratio |\n" + "| --- " * 7 + "|")
    lines = {"logoseek": [], "sift": []}
    for track in sorted(tracks.iterdir()):
        pictures = sorted(track.iterdir())[:: options.stride]
        ours(pictures[0])  # Loads the kernels, and starts any worker.
        runs = [(*timed(ours, path), *timed(sift.find, path)) for path in pictures]
        found, seconds, inliers, sift_seconds = zip(*runs, strict=True)
        cells = []
        for name, each in zip(lines, (found, at_best_threshold(pictures, inliers, gallery)), strict=True):
            cells.append("{:.0f} / {:.0f}".format(*100 * np.array(shares(pictures, each))))
            for path, ids in zip(pictures, each, strict=True):
                lines[name].append({"query": str(path), "hits": [{"id": id, "verdict": "match"} for id in ids]})
        a, b = np.mean(seconds), np.mean(sift_seconds)
        print(f"| {track.name} | {len(pictures)} | {' | '.join(cells)} | {a:.3f} | {b:.3f} | {b / a:.1f} |", flush=True)
    options.work.mkdir(parents=True, exist_ok=True)
    for name, answers in lines.items():
        (options.work / f"found-{name}.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    marks.add_options(parser)
    parser.add_argument("--each", type=int, default=40, help="how many pictures to draw for each main track")
    parser.add_argument("--pictures", type=Path, help="your own labelled pictures, a folder for each track")
    parser.add_argument("--marks", type=Path, nargs="+", help="the folders of marks that go with --pictures")
    parser.add_argument("--index", type=Path, help="an index that holds the marks already")
    parser.add_argument("--stride", type=int, default=1, help="take only every so many pictures")
    parser.add_argument("--preset", default="default")
    options = parser.parse_args()
    if bool(options.pictures) != bool(options.marks):
        parser.error("--pictures and --marks go together")
    main(options)
