"""Input that cannot be read, or could be read in two ways, gets one message with the cause."""

import gzip
import zipfile
from pathlib import Path

import pytest

from tests.support import refuse, source, succeed

HEADER = "learner,skill,correct\n"
GOOD = HEADER + "".join(f"p{number % 7},s{number % 5},{number % 2}\n" for number in range(500))


def describe(run, content, *settings):
    Path("log.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return run("data", "data=file", "data.path=log.csv", *settings)


FAULTS = {
    "empty": ("", "log.csv is empty"),
    "header alone": (HEADER, "no rows below its header"),
    "truncated gzip": (gzip.compress(GOOD.encode())[:-30], "damaged, incomplete"),
    "truncated zip": (b"PK\x03\x04" + bytes(60), "damaged, incomplete"),
    "truncated Parquet": (b"PAR1" + bytes(60), "damaged Parquet"),
    "picture": (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "picture"),
    "broken JSON": ('{"learner": "a"}\n{"learner": \n', "line 2, is not a JSON record"),
    "no learner": ("who,skill,correct\na,x,1\n", 'data.columns.learner="NAME"'),
    "no answer column": ("learner,skill,mark\na,x,1\n", 'data.columns.correct="NAME"'),
    "no skill or item": ("learner,correct\na,1\n", 'data.columns.skill="NAME"'),
    "two columns fit": (
        "user_id,Student ID,skill,correct\na,b,x,1\n",
        "'user_id', 'Student ID' could each be the learner",
    ),
    "not an answer": (
        "Title\n" + HEADER + 'a,"x\ny",1\n\na,x,maybe\n',
        "log.csv, line 6, column 'correct': 'maybe'",
    ),
    "partial credit": (HEADER + "a,x,1\na,x,0.5\n", "data.threshold=0.5"),
    "too many cells": (HEADER + "a,x,1\na,x,1\na,mean, median,1\n", "line 4"),
    "open quote": (HEADER + 'a,x,1\na,"x,1\na,x,0\n', "never closed"),
    "open quote at the end": ('learner,correct,skill\na,1,x\na,1,"x\na,0,x\n', "never closed"),
    "day or month": ("learner,skill,correct,date\na,x,1,01/02/2024\n", "day or the month first"),
    "day and month": ("learner,skill,correct,date\na,x,1,13/02/2024\na,x,1,02/13/2024\n", "line 3"),
    "not a time": (
        "learner,skill,correct,time\na,x,1,2024-01-01\na,x,1,soon\n",
        "'soon' is not a time",
    ),
    "not a number": ("learner,skill,correct,hints\na,x,1,lots\n", "'lots' is not a number"),
    "which comma": (
        'learner,skill,correct,duration\na,x,1,"1,234"\n',
        "decimal comma or a thousands comma",
    ),
    "stray quotes": (
        'learner,correct,skill\na,1,x\na,1,"x\na,0,x\na,0,5" nail\n',
        "line 3, has a quotation",
    ),
    "year first": (
        "learner,skill,correct,date\na,x,1,24/03/15\na,x,1,24/04/02\n",
        "the year first",
    ),
    "date or time": ("learner,skill,correct,date,time\na,x,1,2024-03-15,5\n", "'date' and 'time'"),
    "too late": ("learner,skill,correct,time\na,x,1," + "9" * 23 + "\n", "is not a time"),
    "no answers": (HEADER + "a,x,\n", "no usable rows"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_names_the_cause(fault):
    content, expected = FAULTS[fault]
    assert expected in describe(refuse, content)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("data.items=.", "is a folder"),
        ("data.path=logs.csv", "Did you mean 'log.csv'?"),
        ("data.columns.skill=skil", "Did you mean 'skill'?"),
        ("data.encoding=klingon", "data.encoding=klingon is unknown"),
        ("data.threshold=60", "Give one on this scale"),
        ("data.separator=§", "not an ASCII character"),
        ("data.path=~no one.csv", "There is no file"),
        ("data.limits.rows=100", "data.limits.rows="),
        ("data.limits.unpacked_bytes=1000", "data.limits.unpacked_bytes="),
        ("data.limits.line_bytes=10", "data.limits.line_bytes="),
        ("data.limits.skills=4", "data.limits.skills="),
        ("data.extra_columns=[correct]", "the answer itself"),
    ],
)
def test_names_the_setting(setting, expected):
    assert expected in describe(refuse, gzip.compress(GOOD.encode()), setting)


def test_an_archive_of_several_files_is_not_guessed_at():
    with zipfile.ZipFile("two.zip", "w") as archive:
        archive.writestr("a.csv", GOOD)
        archive.writestr("b.csv", GOOD)
    assert "'a.csv', 'b.csv'" in refuse("data", "data=file", "data.path=two.zip")


def test_the_settings_that_the_messages_offer_resolve_the_doubt():
    Path("log.csv").write_text(
        "learner,skill,correct,date\na,x,0.5,01/02/2024\na,x,0.2,02/01/2024\n"
    )
    for time_format, expected in (
        ("day_first", [0, 1]),
        ("month_first", [1, 0]),
        ("%d/%m/%Y", [0, 1]),
    ):
        log = source(path="log.csv", threshold=0.5, time_format=time_format).load()
        assert log.correct.tolist() == expected


def test_every_row_is_accounted_for():
    rows = "learner,item,skill,correct\na,q,x,1\na,q,y,1\n\n,q,x,1\na,r,x,\na,s,,0\n"
    told = describe(succeed, rows).err
    assert (
        "6 rows read: 2 kept, 1 merged, 3 dropped (1 empty, 1 with no learner, 1 with no answer)"
        in told
    )
    assert "learner = 'learner'" in told and "the file's order is used" in told


def test_joined_skills_get_a_hint_and_names_with_underscores_do_not():
    assert 'data.skill_separator="_"' in describe(succeed, HEADER + "a,1,1\na,1_13,1\na,13,0\n").err
    assert (
        "skill_separator"
        not in describe(succeed, HEADER + "a,add_fractions,1\na,add_decimals,0\n").err
    )
