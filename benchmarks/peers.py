"""What a user would otherwise pick. Each peer describes files on every core, indexes them in FAISS, and searches.

All see pictures with white margins trimmed. A search gives each query's best places in the gallery.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import icons
import numpy as np
from PIL import Image

from logoseek.indexer.embedding import padded_square
from logoseek.indexer.models import DEFAULT_MODEL, SETTINGS_FILE, folder_of, loading
from logoseek.indexer.towers import Tower
from logoseek.runtime.threads import cores
from logoseek.store.vectors.engine import faiss

DINOV2 = "facebook/dinov2-small"


def read(path):
    return icons.trim(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def on_every_core(function, items):
    if len(items) == 1:
        return [function(items[0])]
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))


class PHash:
    """ImageHash's perceptual hash at 256 bits, by Hamming distance."""

    def describe(self, paths):
        from imagehash import phash

        return np.array(on_every_core(lambda path: np.packbits(phash(Image.fromarray(read(path)), 16).hash), paths))

    def index(self, hashes):
        self._index = faiss.IndexBinaryFlat(256)
        self._index.add(hashes)

    def search(self, paths, k):
        return self._index.search(self.describe(paths), k)[1].tolist()


class Sift:
    """RootSIFT points vote through an inverted file, and affine RANSAC re-ranks the marks with most votes."""

    SIDE, BORDER, POINTS = 224, 12, 200
    NEIGHBOURS, LISTS_PROBED, TRAINING_POINTS_PER_LIST = 32, 4, 40
    VERIFIED, LEAST_MATCHES, TOLERANCE, ROUNDS = 50, 4, 6.0, 200

    def describe(self, paths):
        return on_every_core(self._points, paths)

    def index(self, described):
        places, vectors = (np.concatenate(side) for side in zip(*described, strict=True))
        self._places = places
        self._owners = np.repeat(np.arange(len(described)), [len(places) for places, _ in described])
        lists = max(1, round(2 * len(vectors) ** 0.5))
        self._index = faiss.index_factory(128, f"IVF{lists},Flat")
        self._index.cp.max_points_per_centroid, self._index.cp.min_points_per_centroid = (
            self.TRAINING_POINTS_PER_LIST,
            1,
        )
        self._index.train(vectors)
        self._index.add(vectors)
        self._index.nprobe = self.LISTS_PROBED

    def search(self, paths, k):
        return on_every_core(partial(self._search, k=k, threads=cores() if len(paths) == 1 else 1), paths)

    def grey(self, path):
        return cv2.cvtColor(read(path), cv2.COLOR_RGB2GRAY)

    def _points(self, path):
        grey = self.grey(path)
        scale = (self.SIDE - 2 * self.BORDER) / max(grey.shape)
        size = [max(1, round(length * scale)) for length in grey.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
        grey = cv2.copyMakeBorder(grey, *[self.BORDER] * 4, cv2.BORDER_CONSTANT, value=255)
        return self.root_sift(grey, self.POINTS)

    def root_sift(self, grey, most):
        points, vectors = cv2.SIFT.create(most).detectAndCompute(grey, None)
        if not points:
            return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
        return cv2.KeyPoint.convert(points), np.sqrt(vectors / (vectors.sum(1, keepdims=True) + 1e-6))

    def _search(self, path, k, threads):
        places, vectors = self._points(path)
        if not len(places):
            return []
        faiss.omp_set_num_threads(threads)
        voted, votes, inliers = self.vote(places, vectors, max(k, self.VERIFIED))
        return voted[np.argsort(-(votes + inliers))[:k]].tolist()

    def vote(self, places, vectors, most):
        """The marks with most votes, their votes as shares of the best's, and their inliers."""
        distances, rows = self._index.search(vectors, self.NEIGHBOURS)
        found = rows >= 0
        distances = np.where(found, distances, 0)
        # A match weighs as much as it stands out from its point's other neighbours.
        weights = (distances.max(1, keepdims=True) - distances)[found]
        points, rows = found.nonzero()[0], rows[found]
        marks = self._owners[rows]
        _, nearest = np.unique(marks * len(places) + points, return_index=True)
        marks, points, rows, weights = marks[nearest], points[nearest], rows[nearest], weights[nearest]
        voted, starts, counts = np.unique(marks, return_index=True, return_counts=True)
        votes = np.add.reduceat(weights, starts)
        best = np.argsort(-votes)[:most]
        inliers = np.zeros(len(best), int)
        for place, candidate in enumerate(best[: self.VERIFIED]):
            if counts[candidate] >= self.LEAST_MATCHES:
                matches = slice(starts[candidate], starts[candidate] + counts[candidate])
                inliers[place] = self._inliers(places[points[matches]], rows[matches])
        return voted[best], votes[best] / (votes.max() + 1e-6), inliers

    def _inliers(self, places, rows):
        """Beyond the three that any affine map fits. Each of the mark's points counts once."""
        affine, fits = cv2.estimateAffine2D(
            places, self._places[rows], ransacReprojThreshold=self.TOLERANCE, maxIters=self.ROUNDS, refineIters=0
        )
        return 0 if affine is None else max(0, len(set(rows[fits.ravel() > 0].tolist())) - 3)


class Network:
    """A model's pooled output for the picture padded to a square, in bfloat16 where that is fast; exact cosines."""

    def __init__(self, model):
        with loading(str(model)):
            self._tower = Tower(folder_of(str(model)))

    def describe(self, paths):
        return self._tower.embeddings(on_every_core(lambda path: padded_square(read(path), self._tower.side), paths))

    def index(self, vectors):
        self._index = faiss.IndexFlatIP(vectors.shape[1])
        self._index.add(vectors)

    def search(self, paths, k):
        # FAISS and torch each have an OpenMP pool, whose idle threads would spin in each other's way.
        threads = faiss.omp_get_max_threads()
        vectors = self.describe(paths)
        faiss.omp_set_num_threads(1)
        try:
            return self._index.search(vectors, k)[1].tolist()
        finally:
            faiss.omp_set_num_threads(threads)


MODELS = {"DINOv2": DINOV2, "SigLIP": DEFAULT_MODEL}
PEERS = {"pHash": PHash, "SIFT": Sift} | {name: partial(Network, model) for name, model in MODELS.items()}


def untrained(name, folder):
    """A folder with the model's architecture and random weights: as slow as the real one, and needing no download."""
    import transformers

    if name == "DINOv2":
        config = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
    else:
        config = transformers.SiglipVisionConfig()
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / SETTINGS_FILE).write_text(json.dumps({"size": 224, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
    return folder
