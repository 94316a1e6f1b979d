"""Where a pretrained model's files are, and what goes wrong in loading one."""

from __future__ import annotations

import hashlib
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from logoseek.errors import UsageError

DEFAULT_MODEL = "google/siglip-base-patch16-224"
SETTINGS_FILE, WEIGHTS_FILE, TOKENIZER_FILE = "preprocessor_config.json", "model.safetensors", "tokenizer.json"
WEIGHT_SAMPLES, SAMPLE_BYTES = 256, 1024


def require(*modules: str) -> None:
    try:
        for module in modules:
            importlib.import_module(module)
    except ImportError as error:
        raise UsageError(f"this needs the `learned` extra: pip install 'logoseek[learned]' ({error})") from None


@contextmanager
def loading(model: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # The hub, transformers and safetensors share no base class for their errors.
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(f"cannot load the model {model!r}: {type(error).__name__}: {cause}") from error


def folder_of(model: str, *more: str) -> Path:
    """The model's files, with `more` than its weights and settings. Once downloaded, they need no call to the hub."""
    if Path(model).is_dir():
        return Path(model)
    if Path(model).is_absolute() or model.startswith((".", "~")):
        raise FileNotFoundError("there is no such folder")
    require("huggingface_hub")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    cached = [try_to_load_from_cache(model, file) for file in (SETTINGS_FILE, "config.json", WEIGHTS_FILE, *more)]
    if all(isinstance(path, str) for path in cached):
        return Path(str(cached[0])).parent
    patterns = ["*config.json", "*.safetensors", "*.safetensors.*.json", TOKENIZER_FILE]
    return Path(str(snapshot_download(model, allow_patterns=patterns)))


def fingerprint(paths: list[Path]) -> str:
    """A digest of samples from all through some files, since reading weights whole takes seconds."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        size = path.stat().st_size
        with path.open("rb") as file:
            for offset in range(0, size, max(SAMPLE_BYTES, size // WEIGHT_SAMPLES)):
                file.seek(offset)
                digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()[:16]
