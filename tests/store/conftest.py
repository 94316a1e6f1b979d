from dataclasses import replace

import pytest

from logoseek import Index, sample


@pytest.fixture(scope="session")
def described(tmp_path_factory):
    """Records of eight different marks."""
    with Index.open(tmp_path_factory.mktemp("described"), create=True) as index:
        index.add_many(sample.paths()[::10][:8], jobs=0)
        return list(index.records())


@pytest.fixture(scope="session")
def record(described):
    """Makes a record of one of those pictures, with an id and metadata."""
    return lambda id, picture=0, **meta: replace(described[picture], id=id, meta=meta)


@pytest.fixture
def index(tmp_path):
    with Index.open(tmp_path / "index", create=True) as index:
        yield index


@pytest.fixture
def filled(tmp_path, record):
    """The folder of a closed index that has the marks m0 to m7, one for each picture, and a FAISS file."""
    with Index.open(tmp_path / "filled", create=True) as index:
        index.add_records(record(f"m{n}", n, n=n, note=f"the note on mark {n}") for n in range(8))
        index.prepare()
    return tmp_path / "filled"
