"""A large file is read in pieces and kept as categories. Small pieces here stand in for that."""

import codecs
import csv
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ktbench import InputError
from ktbench.core.predictor import frame_source
from ktbench.data import times
from ktbench.data.logs import assembly
from ktbench.io import compact, pieces, table

HEADER = '"student","item","skill","correct","time","room"'


def lines_of_a_log(rows=400):
    rng = np.random.default_rng(0)
    return [
        f"s{rng.integers(12)},q{item},{['sums', ' sums', 'long division', 'Maße', ''][item % 5]},"
        f"{rng.integers(2)},2024-03-05 10:{row // 60:02}:{row % 60:02},r{rng.integers(3)}"
        for row, item in enumerate(rng.integers(20, size=rows))
    ]


def with_lines(*extra):
    """The extra lines come again and again, so that some begin or end a piece."""
    lines = lines_of_a_log()
    for at in range(len(lines) - 3, 300, -3):
        lines[at:at] = extra
    return "\n".join([HEADER, *lines, ""]).encode()


def with_last_line(line):
    return with_lines() + line


CUT = {
    "clean": with_lines(),
    "windows": codecs.BOM_UTF8 + with_lines().replace(b"\n", b"\r\n"),
    "no last line break": with_lines().rstrip(),
    "empty rows": with_lines("", " , ,,,,", ""),
    "repeated header": with_lines(HEADER.replace('"', "")),
    "short rows": with_lines("s1,q1,sums,1,2024-03-06 09:00:00"),
    "a short row beside a long one": with_lines(
        "s1,q1,sums,1,2024-03-06 09:00:00", "s2,q1,sums,1,2024-03-06 09:00:00,r1,"
    ),
    "a bare carriage return": with_last_line(b"s1,q1,su\rms,1,2024-03-06 09:00:00,r1\n"),
    "a longer id": with_last_line(b"student 99,q1,sums,1,2024-03-06 09:00:00,r1\n"),
    "a longer time": with_last_line(b"s1,q1,sums,1,2024-03-06 09:00:00.5,r1\n"),
    "lectures": with_last_line(b"s1,q1,sums,-1,2024-03-06 09:00:00,r1\n"),
    "a bad answer": with_last_line(b"s1,q1,sums,perhaps,2024-03-06 09:00:00,r1\n"),
    "a bad time": with_last_line(b"s1,q1,sums,1,soon,r1\n"),
    "quoted cells": with_lines('"s1","q1","sums, long",1,"2024-03-06 09:00:00",""'),
    "quoted for no need": with_lines('"s1","q1","sums",1,"2024-03-06 09:00:00",""'),
    "a late quote": with_last_line(b's1,q1,"the ""long"" way",1,2024-03-06 09:00:00,r1\r\n'),
    "a short row with a quoted separator": with_lines('s1,q1,"a,b",1,2024-03-06 09:00:00'),
    "marks beside another separator": with_lines(
        's1,q1,a;"b,";c', 'd;",1,2024-03-06 09:00:00,r1;"'
    ),
    "a long row": with_last_line(b"s1,q1,sums,1,2024-03-06 09:00:00,r1,more\n"),
}
WHOLE = {
    "a cell of two lines": with_lines('s1,q1,"long\ndivision",1,2024-03-06 09:00:00,r1'),
    "one cell of two lines": with_last_line(b's1,q1,"a\nb",1,2024-03-06 09:00:00,r1\n'),
    "a mark within a cell": with_lines('s1,q1,a"b,"c', 'd"e",1,2024-03-06 09:00:00,r1'),
    "a mark never closed": with_last_line(b's1,q1,"sums,1,2024-03-06 09:00:00,r1\n'),
    "a space before a quote": with_lines('s1,q1, "a,b",1,2024-03-06 09:00:00,r1'),
    "json lines": b'{"student":"s1","skill":"a","correct":1}\n{"student":"s2","skill":"a","correct":0}\n'
    * 99,
    "joined files with marks": with_lines("\ufeffs1,q1,sums,1,2024-03-06 09:00:00,r1"),
    "a legacy encoding": with_last_line(b"s1,q1,caf\xe9,1,2024-03-06 09:00:00,r1\n"),
    "utf-16": with_lines().replace(b'"', b"").decode().replace("ß", "ss").encode("utf-16-le"),
    "a long line": with_last_line(b"s1,q1," + b"x" * 900 + b",1,2024-03-06 09:00:00,r1\n"),
}


@pytest.fixture
def cut_small(monkeypatch):
    def cut():
        for name, size in {"_LARGE": 5000, "_FIRST_PIECE": 5000, "_PIECE": 300}.items():
            monkeypatch.setattr(pieces, name, size)
        monkeypatch.setattr(compact, "_BATCH", 5)
        monkeypatch.setattr(compact, "_SAMPLE", 10)
        monkeypatch.setattr(assembly, "ENOUGH", 2)
        monkeypatch.setattr(times, "_ROWS_AT_ONCE", 70)

    return cut


def all_that_is_read(source):
    try:
        data, preview = source.load_with_preview()
    except InputError as error:
        return str(error)
    cells = source.load_to_forecast({})[1]
    return (
        data.origin.as_json(),
        data.answer_of_row.tolist(),
        preview.to_dict(),
        cells.to_dict(),
        cells.dtypes.tolist(),
    )


@pytest.mark.parametrize("case", CUT | WHOLE)
def test_a_file_in_pieces_reads_as_it_does_whole(case, tmp_path, cut_small):
    path = tmp_path / "log.csv"
    path.write_bytes((CUT | WHOLE)[case])
    source = frame_source(path, {"extra_columns": ["room"]})
    whole = all_that_is_read(source)

    cut_small()

    assert all_that_is_read(source) == whole
    assert (len(pieces.cut_into_pieces(path, source.limits)) > 2) == (case in CUT)


AWKWARD_CELLS = [
    *(
        "",
        " ",
        "0",
        "00",
        "NA",
        "a\0",
        "a",
        "\x0b",
        "\x85",
        "\u2028",
        "\ufeff",
        "'",
        "\\",
        "#",
        ",",
        ";",
    ),
    *("7 bytes", "8 bytes.", "9 bytes..", "8 bytes!", "ÿÿÿÿ", "数学", "数学史", "🙂🙂", "🙂🙂 "),
]


def awkward_file(seed):
    """A column of each form, and later cells and lines that the first piece gave no sign of."""
    rng = np.random.default_rng(seed)
    separator, ending = rng.choice(list(",;\t|")), rng.choice(["\n", "\r\n"])
    cells = [cell for cell in AWKWARD_CELLS if cell != separator]
    lines = [separator.join(["student", "item", "skill", "time", "correct"])]
    for row in range(900):
        # There are too many learners for the codes of one batch to hold those of the file.
        line = [
            f"s{rng.integers(10 + row)}",
            f"q{row % 7}",
            f"long skill {row % 3}",
            f"t{row}",
            "1",
        ]
        if row > 300 and rng.random() < 0.2:
            line[rng.integers(1, 5)] = cells[rng.integers(len(cells))]
        if row > 300 and seed % 2 and rng.random() < 0.02:
            line = [*line, ""][: rng.integers(7)]
        lines.append(separator.join(line))
    return ending.join(lines) + ending * (seed % 3), separator


@pytest.mark.parametrize("seed", range(12))
def test_pieces_hold_the_cells_that_pythons_own_parser_finds(seed, tmp_path, cut_small):
    text, separator = awkward_file(seed)
    path = tmp_path / "log.csv"
    path.write_bytes(text.encode())
    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))[1:]
    expected = {at: [*row, *[""] * 5][:5] for at, row in enumerate(rows) if row}
    source = frame_source(path)
    cut_small()

    frame = source.table().frame

    assert len(pieces.cut_into_pieces(path, source.limits)) > 20
    assert dict(zip(frame.index, frame.to_numpy().tolist(), strict=True)) == expected


@pytest.mark.parametrize("limit", [{"rows": 399}, {"line_bytes": 40}, {"unpacked_bytes": 9000}])
def test_the_limits_hold_for_a_file_that_could_be_cut(limit, tmp_path, cut_small):
    path = tmp_path / "log.csv"
    path.write_bytes(CUT["clean"])
    source = frame_source(path)
    source = replace(source, limits=replace(source.limits, **limit))
    cut_small()

    assert not pieces.cut_into_pieces(path, source.limits)
    with pytest.raises(InputError, match=f"data.limits.{next(iter(limit))}="):
        source.load()


def test_the_rows_of_a_file_have_a_row_of_skills_each():
    frame = pd.DataFrame({"student": "ann", "skill": ["b", "a;b", "", "b"], "correct": 1})
    source = frame_source(frame, {"skill_separator": ";"})

    rows = source.rows(source.new_origin())

    assert rows.skill_names.tolist() == ["b", "a"]
    assert rows.skills.toarray().tolist() == [[1, 0], [1, 1], [0, 0], [1, 0]]


def test_the_columns_of_a_log_can_be_written_to():
    frame = pd.DataFrame({"student": ["bo", "al"], "item": ["a", "b"], "correct": [1, 0]})
    log = frame_source(frame).load().log

    log.frame.loc[0, ["correct", "item"]] = [1, "a"]

    assert log.frame[["correct", "item"]].to_numpy().tolist() == [[1, "a"], [1, "a"]]


def test_an_ordinary_log_is_never_spelt_out(tmp_path, cut_small, monkeypatch):
    path = tmp_path / "log.csv"
    path.write_bytes(CUT["clean"])
    source = frame_source(path)
    cut_small()
    read = source.table()
    assert list(read.stored.select_dtypes("str")) == ["time"]
    expected = pd.read_csv(path, dtype="str", na_filter=False)
    pd.testing.assert_frame_equal(read.frame, expected)

    monkeypatch.setattr(table._PlainText, "__get__", lambda *_: pytest.fail("`frame` was read"))
    source.load_with_preview()
    source.load_to_forecast({}, keep_cells=False)
