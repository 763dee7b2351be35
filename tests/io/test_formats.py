"""One log, saved in all the ways that people save it, is one table."""

import csv
import gzip
import io
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import source

LEARNERS = ["007", "7", "NA", "None", "1e3", "Zoë", "a b", "=SUM(A1)"]
SKILLS = [
    "DNA",
    "add_fractions",
    "Mean, median",
    'The "hard" one',
    "Géométrie",
    "two\nlines",
    "a;b",
]
rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "learner": rng.choice(LEARNERS, 120),
        "item": [f"q{number}" for number in range(120)],
        "skill": rng.choice(SKILLS, 120),
        "correct": rng.integers(0, 2, 120),
        "time": pd.date_range("2024-03-05 09:30", periods=120, freq="7h"),
        "duration": rng.integers(1, 400, 120) / 4,
    }
)
SECONDS = CLEAN["time"].astype("datetime64[s]").astype("int64")


def load(content, name="log.csv", **settings):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return source(path=name, **settings).load()


def text(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False} | options)


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("export/log.csv", content)
        file.writestr("__MACOSX/export/._log.csv", "junk")
    return archive.getvalue()


def workbook(title_rows=0):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        pd.DataFrame({"About": ["Exported for the staff room"]}).to_excel(
            writer, sheet_name="Notes"
        )
        CLEAN.to_excel(writer, sheet_name="Answers", startrow=title_rows, index=False)
        sheet = writer.sheets["Answers"]
        for cell in sheet["A"]:
            cell.data_type = "s"  # =SUM(A1) was typed as text
        if title_rows:
            sheet["A1"] = "Spring term"
    return content.getvalue()


def answers(right, wrong):
    return text(CLEAN.assign(correct=np.where(CLEAN["correct"], right, wrong)))


def dated(pattern, shift="0h"):
    return text(CLEAN.assign(time=(CLEAN["time"] + pd.Timedelta(shift)).dt.strftime(pattern)))


WAYS = {
    "semicolons and decimal commas": lambda: text(sep=";", decimal=","),
    "quoted decimal commas": lambda: text(decimal=","),
    "tabs": lambda: text(sep="\t"),
    "bars": lambda: text(sep="|"),
    "all quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "CRLF": lambda: text(lineterminator="\r\n"),
    "gzip": lambda: gzip.compress(text().encode()),
    "zip": lambda: zipped(text()),
    "Parquet": CLEAN.to_parquet,
    "JSON Lines": lambda: CLEAN.to_json(orient="records", lines=True, date_format="iso"),
    "Excel": workbook,
    "Excel with a title": lambda: workbook(3),
    "BOM": lambda: text().encode("utf-8-sig"),
    "UTF-16": lambda: text(sep="\t").encode("utf-16"),
    "Windows-1252": lambda: text().encode("cp1252"),
    "a title": lambda: "Answers, spring term\n\n" + text(),
    "a padded title": lambda: "Answers;;;;;\n;;;;;\n" + text(sep=";"),
    "empty rows": lambda: (
        "\n" + text(CLEAN[:9]) + "\n,,,,,\n \n" + text(CLEAN[9:], header=False) + "\n\n"
    ),
    "trailing separators": lambda: text(CLEAN.assign(**{"": ""})),
    "trailing separators on some rows": lambda: (
        text(CLEAN[:9]) + text(CLEAN[9:].assign(end=""), header=False)
    ),
    "an index column": lambda: text(index=True),
    "other names": lambda: text(
        header=["Student ID", "problem_id", "KC", "Is Correct", "answered_at", "Time Taken"]
    ),
    "upper case": lambda: text(CLEAN.rename(columns=str.upper)),
    "shuffled": lambda: text(CLEAN.sample(frac=1, random_state=0)),
    "1.0": lambda: answers("1.0", "0.0"),
    "true": lambda: answers("TRUE", "False"),
    "yes": lambda: answers("yes", " No"),
    "correct": lambda: answers("Correct", "INCORRECT"),
    "day first": lambda: dated("%d/%m/%Y %H:%M"),
    "dots and a short year": lambda: dated("%d.%m.%y %H:%M"),
    "month first": lambda: dated("%m/%d/%Y %I:%M:%S %p"),
    "month in words": lambda: dated("%d %b %Y %H:%M"),
    "digits alone": lambda: dated("%Y%m%d%H%M%S"),
    "a zone": lambda: dated("%Y-%m-%dT%H:%M:%S+02:00", "2h"),
    "UTC": lambda: dated("%Y-%m-%d %H:%M:%S UTC"),
    "JavaScript": lambda: dated("%a %b %d %Y %H:%M:%S GMT+0100 (CET)", "1h"),
    "spreadsheet days": lambda: text(CLEAN.assign(time=SECONDS / 86_400 + 25_569)),
    "date and time apart": lambda: text(
        CLEAN.assign(Date=CLEAN["time"].dt.date, time=CLEAN["time"].dt.time)
    ),
    "clocked durations": lambda: text(
        CLEAN.assign(duration=pd.to_timedelta(CLEAN["duration"], "s"))
    ),
    "joined files": lambda: text(CLEAN[:9]) + text(CLEAN[9:]),
    "many blank lines": lambda: "\n" * 150 + text(),
    "row names": lambda: text(index=True, index_label=False),
    "a JSON array": lambda: CLEAN.to_json(orient="records", date_format="iso", indent=1),
    "epoch seconds": lambda: text(CLEAN.assign(time=SECONDS)),
    "milliseconds": lambda: text(CLEAN.assign(time=SECONDS * 1000)),
    "microseconds": lambda: text(CLEAN.assign(time=SECONDS * 10**6)),
}


def test_the_clean_file_is_read_as_written():
    log = load(text())
    expected = CLEAN.assign(time=SECONDS).sort_values("time")
    found = log.frame.assign(skill=log.skill_labels()).sort_values("time")
    for column in CLEAN:
        assert found[column].tolist() == expected[column].tolist()


@cache
def clean_fingerprint():
    return load(text()).origin.fingerprint


@pytest.mark.parametrize("way", WAYS)
def test_gives_the_same_table_as_the_clean_file(way):
    data = load(WAYS[way]())
    assert data.origin.fingerprint == clean_fingerprint()
    assert data.origin.rows["answers"].kept == len(CLEAN)


LETTERS = "aZ09 ,;|\t\"'\n_=<$é数한"
names = st.text(LETTERS, min_size=1, max_size=8).filter(lambda name: name == name.strip())


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.tuples(names, names, st.integers(0, 1)), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "\n", "Results\n", "Year 7, set 2; spring\n\n"]),
    compress=st.booleans(),
)
def test_any_names_survive_any_way_of_saving(rows, separator, encoding, title, compress):
    frame = pd.DataFrame(rows, columns=["user_id", "skill name", "correct"])
    content = (title + text(frame, sep=separator)).encode(encoding)
    Path("log.csv").write_bytes(gzip.compress(content) if compress else content)

    table = source(path="log.csv").table()

    assert table.columns == list(frame)
    assert table.plain().to_numpy().tolist() == frame.astype(str).to_numpy().tolist()


def test_awkward_names_reach_the_log_as_they_were_written():
    names = [name.strip() for letter in LETTERS for name in (letter, f"x{letter}y")]
    names = sorted(set(names) - {""})
    rows = [(name, names[at - 1], at % 2) for at, name in enumerate(names)]

    log = load(text(pd.DataFrame(rows, columns=["user_id", "skill name", "correct"])))

    found = zip(log.frame["learner"], log.skill_labels(), log.correct, strict=True)
    assert sorted(found) == sorted(rows)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp949", "분수 덧셈 뺄셈 곱셈 나눗셈 도형 방정식 확률"),
        ("gb18030", "分数 加法 减法 乘法 除法 图形 方程 概率"),
        ("cp932", "分数 足し算 引き算 掛け算 割り算 図形 方程式 確率"),
    ],
)
def test_a_legacy_encoding_never_changes_the_split_or_the_codes(encoding, words):
    renamed = {
        column: dict(zip(old, words.split(), strict=False))
        for column, old in (("learner", LEARNERS), ("skill", SKILLS))
    }
    content = text(CLEAN.replace(renamed))
    clean = load(content)
    assert (
        load(content.encode(encoding), encoding=encoding).origin.fingerprint
        == clean.origin.fingerprint
    )
    for chosen in (None, "cp437"):  # detected, and certainly wrong
        legacy = load(content.encode(encoding), encoding=chosen)
        assert any("was read as" in note for note in legacy.origin.notes)
        assert (legacy.correct == clean.correct).all()
        assert (legacy.skills != clean.skills).nnz == 0
        assert (legacy.learner_parts() == clean.learner_parts()).all()


def test_the_same_table_gives_the_same_log_and_split():
    clean, saved = load(text()), load(workbook(2))

    pd.testing.assert_frame_equal(saved.frame, clean.frame)
    assert (saved.skills != clean.skills).nnz == 0
    assert saved.skill_names.equals(clean.skill_names)
    assert (saved.learner_parts() == clean.learner_parts()).all()
