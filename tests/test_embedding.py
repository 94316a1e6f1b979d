import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

import logoseek
from logoseek.errors import UsageError
from logoseek.indexer import siglip
from logoseek.indexer.embedding import Embedding, padded_square
from logoseek.indexer.member import Pairs
from logoseek.indexer.models import DEFAULT_MODEL, WEIGHTS_FILE, folder_of
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.picture import Picture
from logoseek.indexer.towers import Tower
from logoseek.query import presets

SMALL_MODEL = "facebook/dinov2-small"


def embedding_of(ensemble):
    return next(member for member in ensemble.members if isinstance(member, Embedding))


def save_tiny_model(folder, seed):
    import torch
    import transformers

    torch.manual_seed(seed)
    config = transformers.Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, image_size=56)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    settings = {"size": {"height": 56, "width": 56}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="module")
def parts(small_paths):
    return [plain_part(Picture.read(path).rgb) for path in small_paths[:10]]


def test_nothing_but_describing_by_the_embedding_imports_torch(tmp_path, small_paths):
    script = """
import sys, logoseek
from logoseek.query import presets
with logoseek.Index.open(sys.argv[1], create=True) as index:
    index.add(sys.argv[2], "mark")
    assert index.search(sys.argv[2])[0].id == "mark"
    assert index.info()["marks"] == 1
assert presets.resolve("deep").key
assert not {"torch", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "index", small_paths[0]], check=True)


def test_a_missing_extra_names_itself(monkeypatch, small_paths):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(UsageError, match=r"logoseek\[learned\]"):
        logoseek.compare(*small_paths[:2], preset=presets.deep("someone/unloaded"))


def test_the_model_is_the_argument_then_the_variable_then_the_default(monkeypatch):
    monkeypatch.delenv(presets.MODEL_VARIABLE, raising=False)
    usual = presets.resolve("deep")
    monkeypatch.setenv(presets.MODEL_VARIABLE, SMALL_MODEL)
    assert embedding_of(usual).model == DEFAULT_MODEL
    assert embedding_of(presets.resolve("deep")).model == SMALL_MODEL
    assert embedding_of(presets.deep("someone/other")).model == "someone/other"
    assert presets.resolve("deep").key != usual.key


def test_a_folder_goes_by_its_weights_and_not_its_path(tmp_path):
    for name, weights in (("a", b"one"), ("moved", b"one"), ("retrained", b"two")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.safetensors").write_bytes(weights * 100_000)
    first, moved, retrained = (Embedding(model=tmp_path / name).column for name in ("a", "moved", "retrained"))
    assert first == moved != retrained


@pytest.mark.parametrize("model", ["", 3, None])
def test_a_model_must_be_named(model):
    with pytest.raises(UsageError, match="name or a folder"):
        Embedding(model=model)


@pytest.mark.parametrize("shape", [(20, 80), (300, 75), (1, 448)])
def test_padding_keeps_the_proportions_and_continues_the_ground(shape):
    rgb = np.full((*shape, 3), (10, 20, 90), np.uint8)
    height, width = shape
    rgb[height // 4 : 3 * height // 4, width // 4 : 3 * width // 4] = 255
    square = padded_square(rgb, 160)
    _, _, across, down = cv2.boundingRect((square[..., 0] > 128).astype(np.uint8))
    assert (square[0, 0] == (10, 20, 90)).all()
    assert sorted((across, down)) == ([20, 80] if height > 1 else [0, 0])


@pytest.mark.system
def test_distances_are_one_minus_the_cosine_whatever_the_batch(parts):
    member = Embedding(model=SMALL_MODEL)
    table = member.describe_many(parts)
    assert table.shape == (10, 384) == (len(parts), member.width)
    unit = table.astype(float) / np.linalg.norm(table.astype(float), axis=1, keepdims=True)
    assert unit[-1] @ member.describe(parts[-1]) > 0.995

    queries, marks = np.divmod(np.arange(100), 10)
    distances, similarities, _ = member.scores(Pairs(table, table, queries, marks, np.zeros((100, 6), np.float32))).T
    np.testing.assert_allclose(distances, 1 - (unit @ unit.T).ravel(), atol=2e-3)
    np.testing.assert_allclose(similarities, (unit @ unit.T).ravel().clip(0.01), atol=2e-3)


@pytest.mark.system
def test_features_are_those_of_the_model_run_by_hand(parts):
    import torch
    import transformers

    pixels = (padded_square(parts[0].rgb, 224) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        output = transformers.AutoModel.from_pretrained(SMALL_MODEL)(
            torch.tensor(pixels).float().permute(2, 0, 1)[None]
        )
    expected = output.last_hidden_state[0, 0].numpy()
    assert Embedding(model=SMALL_MODEL).describe(parts[0]) @ expected / np.linalg.norm(expected) > 0.995


@pytest.fixture(scope="module")
def reference():
    import transformers

    return transformers.AutoModel.from_pretrained(DEFAULT_MODEL).eval()


@pytest.mark.system
def test_the_quick_siglip_agrees_with_the_published_one(reference, parts):
    import torch

    noise = cv2.resize(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8), (224, 224))
    squares, model = [noise, *(padded_square(part.rgb, 224) for part in parts[:3])], Embedding().encoder()
    with torch.inference_mode():
        pixels = torch.tensor(np.array(squares) / 127.5 - 1).float().permute(0, 3, 1, 2)
        pictures = siglip.unit(reference.vision_model(pixel_values=pixels).pooler_output.numpy())
        tokens = torch.tensor([[262, 266, 3553, 275, 262, 266, 12366] + [1] * 57])
        sentence = siglip.unit(reference.text_model(input_ids=tokens).pooler_output.numpy())
    cosines = np.array([windows[0] for windows in model.windows(squares)]) @ pictures.T
    assert cosines.argmax(1).tolist() == [0, 1, 2, 3]
    assert cosines[0, 0] > 0.98 and cosines.diagonal().min() > 0.9  # Noise has no bare patches to merge.
    assert model.sentences(["A logo with a lion."])[0] @ sentence[0] > 0.995


@pytest.mark.system
def test_the_layers_that_a_gpu_runs_give_the_same_windows(parts):
    from safetensors import safe_open

    folder, squares = folder_of(DEFAULT_MODEL), [padded_square(part.rgb, 224) for part in parts[:2]]
    weights = safe_open(folder / WEIGHTS_FILE, "np").get_tensor
    in_torch = siglip.Vision(lambda name: weights(f"vision_model.{name}"), Tower(folder)).windows(squares)
    cosines = (np.array(in_torch) * Embedding().encoder().windows(squares)).sum(2)
    assert cosines.shape == (2, len(siglip.WINDOWS))
    assert cosines.mean() > 0.97


@pytest.mark.system
def test_deep_joins_an_existing_index_and_follows_later_marks(tmp_path, small_paths, parts):
    deep = presets.deep(SMALL_MODEL)
    with logoseek.Index.open(tmp_path / "index", create=True) as index:
        for path in small_paths[:6]:
            index.add(path, path.stem)
        blurred = cv2.GaussianBlur(parts[3].rgb, (0, 0), 1)
        best, second = index.search(blurred, 2, preset=deep)
        assert best.id == small_paths[3].stem
        assert best.members["embedding"] > second.members["embedding"]
        assert index.compare(blurred, small_paths[3], preset=deep).score == pytest.approx(best.score, abs=0.02)

        index.add(small_paths[7], "later")
        answers = index.search_many([small_paths[7], small_paths[0]], 1, preset=deep)
        assert [hits[0].id for hits in answers] == ["later", small_paths[0].stem]


@pytest.mark.system
def test_a_model_loads_from_a_folder_and_new_weights_give_new_features(tmp_path, parts):
    first = Embedding(model=save_tiny_model(tmp_path, seed=0)).describe(parts[0])
    second = Embedding(model=save_tiny_model(tmp_path, seed=1)).describe(parts[0])
    assert first.shape == (32,)
    assert not np.allclose(first, second, atol=0.05)


@pytest.mark.system
def test_code_in_a_model_folder_is_never_run(tmp_path, parts):
    folder = save_tiny_model(tmp_path / "model", seed=2)
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(UsageError, match="custom code"):
        Embedding(model=folder).describe(parts[0])
    assert not (tmp_path / "ran").exists()


@pytest.mark.system
def test_a_missing_or_incomplete_model_is_refused_by_name(tmp_path, parts):
    with pytest.raises(UsageError, match=r"absent.*no such folder"):
        Embedding(model=tmp_path / "absent").describe(parts[0])
    config = save_tiny_model(tmp_path, seed=3) / "config.json"
    config.write_text(
        json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 2, "out_features": None, "out_indices": None})
    )
    with pytest.raises(UsageError, match="weights lack"):
        Embedding(model=tmp_path).describe(parts[0])


@pytest.mark.system
def test_a_deep_find_recognises_a_mark_that_cannot_be_aligned(tmp_path, sample_paths):
    paths = {path.stem: path for path in sample_paths}
    with logoseek.Index.open(tmp_path, create=True) as index:
        for id in ("cocacola", "samsung", "audi", "puma"):
            index.add(paths[id], id, {"drink": id == "cocacola"})
        sign = np.full((480, 640, 3), 255, np.uint8)
        for n, letter in enumerate("SAMSUNG"):
            place = (330 + 38 * n, 400 + round(18 * np.sin(1.2 * n)))
            cv2.putText(sign, letter, place, cv2.FONT_HERSHEY_TRIPLEX, 1.6, (20, 40, 160), 3, cv2.LINE_AA)
        assert index.find(sign) == []
        [hit] = index.find(sign, preset="deep")
        x, y, width, height = hit.query_box
        assert (
            (hit.id, hit.verdict) == ("samsung", "match") and 160 < x < 440 < x + width and 160 < y < 390 < y + height
        )
        assert index.find(sign, preset="deep", where={"drink": True}) == []
