"""Files that hold each learner's answers as comma-separated lists."""

import re

from ktbench.data.logs.answer_table import AnswerTable
from ktbench.data.logs.log_file import LogFile
from ktbench.data.logs.shapes.lists import spread_lists
from ktbench.data.logs.shapes.pykt import PYKT_COLUMNS, spread_pykt
from ktbench.errors import InputError
from ktbench.io.table import Table

_ANSWER_LINE = re.compile(r"[01](?:\.0)?(?:\s*,\s*[01](?:\.0)?)*")


def parse_sequences(name: str, text: str, id_prefix: str = "") -> Table:
    """Records of a heading line, perhaps a line of items, a line of skills and a line of answers.

    A heading of `index,id` names the learner. Any other is a length, and learners are numbered.
    """
    numbered = [(at, line.strip().rstrip(",")) for at, line in enumerate(text.splitlines(), 1)]
    numbers = [at for at, line in numbered if line]
    lines = [line for _, line in numbered if line]
    fitting = [
        size
        for size in (3, 4)
        if len(lines) % size == 0
        and all(map(_ANSWER_LINE.fullmatch, lines[size - 1 :: size]))
        and all(heading.count(",") <= 1 for heading in lines[::size])
    ]
    if not lines or not fitting:
        raise InputError(
            f"{name} is not in records of three or four lines: a heading, perhaps the items, the "
            "skills, and the answers as 0 and 1. For a table with a header, use data=file."
        )
    size = fitting[0]
    learners = [
        heading.split(",")[1] if "," in heading else f"{id_prefix}{number}"
        for number, heading in enumerate(lines[::size], 1)
    ]
    roles = ["item", "skill", "correct"][4 - size :]
    lists = {role: lines[offset::size] for offset, role in enumerate(roles, 1)}
    frame = spread_lists(name, numbers[::size], {"learner": learners}, lists)
    return AnswerTable(name, frame, first_line=0, numbered="," not in lines[0], reshaped=True)


class SequenceFile(LogFile):
    def table(self) -> Table:
        path = self.required_path()
        return parse_sequences(str(path), self.reader().text(path))


class PyktFile(LogFile):
    def table(self) -> Table:
        return spread_pykt(self.reader().read(self.required_path(), PYKT_COLUMNS.recognises))
