"""Reading lettering, and the row that holds it."""

import subprocess
import sys

import numpy as np
import pytest

from logoseek.indexer import reader
from logoseek.indexer.lettering import WIDTH, Lettering, lines_of, readings_of, row_of, text_of
from logoseek.indexer.member import Pairs
from logoseek.indexer.parts.scene import plain_part
from logoseek.indexer.reader import Line
from logoseek.indexer.wordmark import draw


def described(rgb):
    return Lettering().describe(plain_part(np.ascontiguousarray(rgb)))


def python(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


def test_a_row_keeps_both_readings():
    first, second = [Line("Škoda", 0.5, 0.99), Line("O", 0.9, 0.8), Line("xq", 0.1, 0.3)], [Line("Skoda", 0.4, 0.7)]
    row = row_of(first, second)
    for stored, given in zip(readings_of(row), (first, second), strict=True):
        assert [line.text for line in stored] == [line.text for line in given]
        assert np.allclose(
            *([(line.height, line.confidence) for line in lines] for lines in (stored, given)), atol=0.01
        )
    assert text_of(row) == "Škoda"


def test_a_full_row_keeps_the_largest_lines_and_whole_characters():
    row = row_of([Line("小" * 90, 0.1, 1), Line("é" * 90, 0.2, 1), Line("Acme", 0.5, 1), Line("small", 0.05, 1)])
    assert row.shape == (WIDTH,)
    assert [line.text for line in lines_of(row)] == ["小" * 22, "é" * 40, "Acme"]


def test_rows_are_as_far_apart_as_their_spellings():
    rows = np.stack([row_of([Line(text, 0.5, 1)]) for text in ("Suave", "SUAVE", "suavs", "")])
    pairs = Pairs(rows, rows, np.array([0, 0, 0, 3]), np.array([1, 2, 3, 3]), np.zeros((4, 6), np.float32))
    assert Lettering().distances(pairs) == pytest.approx([0, 0.2, 1, 1])


def test_a_missing_extra_names_itself():
    script = "import sys; sys.modules['onnxruntime'] = None; from logoseek.indexer.reader import Reader; Reader()"
    assert "UsageError: reading lettering needs the `learned` extra" in python(script).stderr


@pytest.mark.system
@pytest.mark.parametrize("name", ["KWIZZO", "CAFÉ 24", "THE QUICK BROWN FOX JUMPS OVER"])
def test_lettering_is_read_in_order_and_on_either_ground(name):
    rgb = draw(name).rgb
    assert text_of(described(rgb)) == text_of(described(255 - rgb)) == name


@pytest.mark.system
@pytest.mark.parametrize("turns", [1, 3])
def test_a_line_may_run_up_or_down(turns):
    assert text_of(described(np.rot90(draw("ZORBLAT").rgb, turns))) == "ZORBLAT"


@pytest.mark.system
@pytest.mark.parametrize("shape", [(1, 1), (2, 460), (460, 2), (168, 168)])
def test_the_recogniser_is_spared_a_picture_without_lettering(shape, monkeypatch):
    monkeypatch.delattr(reader.Reader, "_recognise")
    assert not described(np.full((*shape, 3), (200, 30, 30), np.uint8)).any()


@pytest.mark.system
def test_reading_prints_nothing_and_opens_no_connection():
    done = python(
        "import sys; sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and 1 / 0)\n"
        "from logoseek.indexer import reader, wordmark\n"
        "print(reader.read(wordmark.draw('Acme').rgb)[0][0].text)"
    )
    assert (done.stdout, done.stderr) == ("ACME\n", "")
