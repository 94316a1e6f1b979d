import numpy as np
import pytest

from logoseek import Record
from logoseek.indexer.describe import BOXES
from logoseek.query.presets import DEFAULT
from logoseek.store.features import Table, WrongSize
from logoseek.store.gather import gather
from logoseek.store.store import Store


@pytest.fixture
def store(tmp_path, small_index):
    """Every second mark has its columns in another order, and one more of them."""
    store = Store(tmp_path, create=True)
    marks = [
        r.features if n % 2 else {"extra": b"odd", **dict(reversed(r.features.items()))}
        for n, r in enumerate(small_index.records())
    ]
    marks += [
        marks[0] | {DEFAULT.posed.column: marks[0][DEFAULT.posed.column][:-1]},
        {BOXES.column: marks[0][BOXES.column]},
    ]
    store.add([Record(str(n), {}, None, b"picture", features) for n, features in enumerate(marks)])
    yield store
    store.close()


@pytest.mark.parametrize("numbers", [[], [3], [5, 0, 12, 7, 8]])
def test_gathering_gives_the_table_of_the_marks_features(store, numbers):
    with store.read() as snapshot:
        found = gather(snapshot, DEFAULT.columns, np.array(numbers, np.int64))
        expected = Table.of(DEFAULT.columns, [snapshot.features(number) for number in numbers])
    np.testing.assert_equal((found.starts, found.columns), (expected.starts, expected.columns))


@pytest.mark.parametrize("back", [1, 2])
def test_a_short_or_missing_column_is_named(store, back):
    with store.read() as snapshot, pytest.raises(WrongSize) as wrong:
        gather(snapshot, DEFAULT.columns, np.array([0, snapshot.head.count - back]))
    assert (wrong.value.place, wrong.value.column) == (1, DEFAULT.posed)
