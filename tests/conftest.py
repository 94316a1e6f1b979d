import shutil

import pytest

import logoseek
from logoseek import sample

SMALL_INDEX_STRIDE = 4


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a real CUDA GPU, and is skipped without one")
    config.addinivalue_line("markers", "system: needs a browser, OpenSearch or Ray; run by `make test-all`")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import faiss

        if faiss.get_num_gpus() == 0:
            pytest.skip("no CUDA GPU")


@pytest.fixture
def gpu(monkeypatch):
    """A stand-in that `auto` and `cuda` take for the GPU."""
    from stand_in_gpu import StandInGpu

    return StandInGpu().install(monkeypatch.setattr)


@pytest.fixture(scope="session")
def sample_paths():
    return sample.paths()


@pytest.fixture(scope="session")
def small_paths(sample_paths):
    """The files in `small_index`."""
    return sample_paths[::SMALL_INDEX_STRIDE]


@pytest.fixture(scope="session")
def small_index_path(tmp_path_factory, small_paths):
    """An index that tests share and must not change. Ids are file stems; the fields are `name` and `class`."""
    path = tmp_path_factory.mktemp("small") / "index"
    with logoseek.Index.open(path, create=True) as index:
        for number, file in enumerate(small_paths):
            index.add(file, id=file.stem, meta={"name": file.stem.title(), "class": [number % 5 + 1, 42]})
    return path


@pytest.fixture(scope="session")
def small_index(small_index_path):
    with logoseek.Index.open(small_index_path, readonly=True) as index:
        yield index


@pytest.fixture
def small_index_copy(small_index_path, tmp_path):
    """The path of a copy of `small_index` that a test may change."""
    return shutil.copytree(small_index_path, tmp_path / "index")
