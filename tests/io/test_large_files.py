"""A large file is read as a stream and kept as categories. Small blocks here stand in for that."""

import codecs
import csv
import gzip
import io
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ktbench import InputError
from ktbench.core.predictor import frame_source
from ktbench.data import assembly, times
from ktbench.io import categories, delimited, reader, unpacking
from ktbench.io.table import Table

HEADER = '"student","item","skill","correct","time","room"'


def lines_of_a_log(rows=400):
    rng = np.random.default_rng(0)
    return [
        f"s{rng.integers(12)},q{item},{['sums', ' sums', 'long division', 'Maße', ''][item % 5]},"
        f"{rng.integers(2)},2024-03-05 10:{row // 60:02}:{row % 60:02},r{rng.integers(3)}"
        for row, item in enumerate(rng.integers(20, size=rows))
    ]


def with_lines(*extra):
    """The extra lines come again and again, so that some begin or end a block."""
    lines = lines_of_a_log()
    for at in range(len(lines) - 3, 300, -3):
        lines[at:at] = extra
    return "\n".join([HEADER, *lines, ""]).encode()


def with_last_line(line):
    return with_lines() + line


FILES = {
    "clean": with_lines(),
    "windows": codecs.BOM_UTF8 + with_lines().replace(b"\n", b"\r\n"),
    "gzipped": gzip.compress(with_lines()),
    "a title": b"\n\nSpring term\n"
    + with_last_line(b"s1,q1,sums,perhaps,2024-03-06 09:00:00,r1\n"),
    "no last line break": with_lines().rstrip(),
    "empty rows": with_lines("", " , ,,,,", ""),
    "repeated header": with_lines(HEADER.replace('"', "")),
    "short rows": with_lines("s1,q1,sums,1,2024-03-06 09:00:00"),
    "a short row beside a long one": with_lines(
        "s1,q1,sums,1,2024-03-06 09:00:00", "s2,q1,sums,1,2024-03-06 09:00:00,r1,"
    ),
    "a bare carriage return": with_last_line(b"s1,q1,su\rms,1,2024-03-06 09:00:00,r1\n"),
    "a longer time": with_last_line(b"s1,q1,sums,1,2024-03-06 09:00:00.5,r1\n"),
    "lectures": with_last_line(b"s1,q1,sums,-1,2024-03-06 09:00:00,r1\n"),
    "a bad answer": with_last_line(b"s1,q1,sums,perhaps,2024-03-06 09:00:00,r1\n"),
    "a bad time": with_last_line(b"s1,q1,sums,1,soon,r1\n"),
    "quoted cells": with_lines('"s1","q1","sums, long",1,"2024-03-06 09:00:00",""'),
    "a late quote": with_last_line(b's1,q1,"the ""long"" way",1,2024-03-06 09:00:00,r1\r\n'),
    "a short row with a quoted separator": with_lines('s1,q1,"a,b",1,2024-03-06 09:00:00'),
    "marks beside another separator": with_lines(
        's1,q1,a;"b,";c', 'd;",1,2024-03-06 09:00:00,r1;"'
    ),
    "a long row": with_last_line(b"s1,q1,sums,1,2024-03-06 09:00:00,r1,more\n"),
    "a cell of two lines": with_lines('s1,q1,"long\ndivision",1,2024-03-06 09:00:00,r1'),
    "a fault below a cell of two lines": with_last_line(b's1,q1,"a\nb",1,,r1\ns1,q1,a,perhaps,,r1'),
    "a mark within a cell": with_lines('s1,q1,a"b,"c', 'd"e",1,2024-03-06 09:00:00,r1'),
    "a mark never closed": with_last_line(b's1,q1,"sums,1,2024-03-06 09:00:00,r1\n'),
    "a space before a quote": with_lines('s1,q1, "a,b",1,2024-03-06 09:00:00,r1'),
    "json lines": b'{"student":"s1","skill":"a","correct":1}\n{"student":"s2","skill":"a","correct":0}\n'
    * 99,
    "joined files with marks": with_lines("\ufeffs1,q1,sums,1,2024-03-06 09:00:00,r1"),
    "a legacy encoding": with_last_line(b"s1,q1,caf\xe9,1,2024-03-06 09:00:00,r1\n"),
    "half a character at the end": with_last_line(b"s1,q1,sums,1,2024-03-06 09:00:00,caf\xe9"),
    "utf-16": with_lines().replace(b'"', b"").decode().replace("ß", "ss").encode("utf-16-le"),
    "a long line": with_last_line(b"s1,q1," + b"x" * 900 + b",1,2024-03-06 09:00:00,r1\n"),
}


@pytest.fixture
def take_as_large(monkeypatch):
    def shrink_the_sizes():
        monkeypatch.setattr(reader, "_LARGE", 1000)
        monkeypatch.setattr(unpacking, "_START", 5000)
        monkeypatch.setattr(delimited, "_BLOCK", 600)
        monkeypatch.setattr(delimited, "_BLOCKS_PER_CHUNK", 15)
        monkeypatch.setattr(categories, "FIRST_ROWS", 2)
        monkeypatch.setattr(assembly, "FIRST_ROWS", 2)
        monkeypatch.setattr(times, "_ROWS_AT_ONCE", 70)

    return shrink_the_sizes


def all_that_is_read(source):
    try:
        data, preview = source.load_with_preview()
    except InputError as error:
        return str(error)
    cells = source.load_to_forecast(None)[1]
    return (
        data.origin.as_json(),
        data.answer_of_row.tolist(),
        preview.to_dict(),
        cells.to_dict(),
        cells.dtypes.tolist(),
    )


def table_that_is_read(source):
    try:
        table = source.table()
    except InputError as error:
        return str(error)
    return vars(table) | {"frame": table.plain().to_dict("split")}


@pytest.mark.parametrize("case", FILES)
def test_a_large_file_gives_the_same_table_as_a_small_one(case, take_as_large):
    Path("log.csv").write_bytes(FILES[case])
    source = frame_source("log.csv")
    as_small = table_that_is_read(source)

    take_as_large()

    assert table_that_is_read(source) == as_small


@pytest.mark.parametrize(
    "case",
    ["empty rows", "a longer time", "lectures", "a bad answer", "a bad time", "quoted cells"],
)
def test_categories_give_the_same_log_and_messages_as_text(case, take_as_large):
    Path("log.csv").write_bytes(FILES[case])
    source = frame_source("log.csv", {"extra_columns": ["room"]})
    as_text = all_that_is_read(source)

    take_as_large()

    assert all_that_is_read(source) == as_text


AWKWARD_CELLS = [
    *("", " ", "0", "00", "NA", "a\0", "a", "\x0b", "\x85", "\u2028", "\ufeff", "'", "\\", "#"),
    *(",", ";", "ÿÿÿÿ", "数学", "数学史", "🙂🙂", "🙂🙂 "),
]
CELLS_TO_QUOTE = ['a "b"', "a\nb", *["a" + "\r\n" * 60 + "b"] * 6]  # some block must end in one


def awkward_rows(seed):
    """Later rows have cells and lengths that the first ones gave no sign of."""
    rng = np.random.default_rng(seed)
    cells = AWKWARD_CELLS + (CELLS_TO_QUOTE if seed % 4 > 1 else [])
    for row in range(900):
        # There are too many learners for one byte to hold their codes.
        line = [
            f"s{rng.integers(10 + row)}",
            f"q{row % 7}",
            f"long skill {row % 3}",
            f"t{row}",
            "1",
        ]
        if row > 300 and rng.random() < 0.3:
            line[rng.integers(1, 5)] = cells[rng.integers(len(cells))]
        if row > 300 and seed % 2 and rng.random() < 0.02:
            line = [*line, ""][: rng.integers(7)]
        yield line


@pytest.mark.parametrize("seed", range(8))
def test_every_cell_is_read_as_it_was_written_and_on_its_line(seed, take_as_large):
    text, expected = io.StringIO(), {}
    separator, ending = ",;\t|"[seed // 2], ["\n", "\r\n"][seed % 3 > 0]
    writer = csv.writer(text, delimiter=separator, lineterminator=ending)
    writer.writerow(["student", "item", "skill", "time", "correct"])
    for row in awkward_rows(seed):
        if row:
            expected[text.getvalue().count("\n") + 1] = [*row, *[""] * 5][:5]
        writer.writerow(row)
    Path("log.csv").write_bytes(text.getvalue().encode())
    take_as_large()

    table = frame_source("log.csv").table()

    lines = table.frame.index + table.first_line
    assert dict(zip(lines, table.plain().to_numpy().tolist(), strict=True)) == expected


@pytest.mark.parametrize("limit", [{"rows": 399}, {"line_bytes": 40}, {"unpacked_bytes": 9000}])
def test_the_limits_hold_for_a_large_file(limit, take_as_large):
    Path("log.csv").write_bytes(FILES["clean"])
    source = frame_source("log.csv")
    source = replace(source, limits=replace(source.limits, **limit))
    take_as_large()

    with pytest.raises(InputError, match=f"data.limits.{next(iter(limit))}="):
        source.load()


def test_a_large_file_of_blank_lines_is_refused(take_as_large):
    Path("log.csv").write_bytes(b"\n" * 9000)
    take_as_large()

    with pytest.raises(InputError, match="is empty"):
        frame_source("log.csv").load()


def test_a_file_past_a_limit_is_refused_without_being_held_in_memory():
    Path("log.csv").write_bytes(gzip.compress(b"ann,sums,1\n" * 100_000) * 40)  # 44 MB
    source = frame_source("log.csv")
    source = replace(source, limits=replace(source.limits, rows=3_900_000))

    tracemalloc.start()
    with pytest.raises(InputError, match=r"data\.limits\.rows="):
        source.load()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 15e6


def test_the_columns_of_a_log_can_be_written_to():
    frame = pd.DataFrame({"student": ["bo", "al"], "item": ["a", "b"], "correct": [1, 0]})
    log = frame_source(frame).load()

    log.frame.loc[0, ["correct", "item"]] = [1, "a"]

    assert log.frame[["correct", "item"]].to_numpy().tolist() == [[1, "a"], [1, "a"]]


@pytest.mark.parametrize("case", ["clean", "gzipped", "quoted cells", "a cell of two lines"])
def test_a_large_log_is_never_held_whole_or_as_plain_text(case, take_as_large, monkeypatch):
    Path("log.csv").write_bytes(FILES[case])
    source = frame_source("log.csv")
    take_as_large()
    monkeypatch.setattr(unpacking.Content, "read", lambda _: pytest.fail("it was read whole"))
    monkeypatch.setattr(Table, "plain", lambda _: pytest.fail("it was turned into text"))

    assert list(source.table().frame.select_dtypes("str")) == ["time"]
    if case == "clean":
        source.load_with_preview()
        source.load_to_forecast(None, keep_cells=False)
