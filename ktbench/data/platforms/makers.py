"""Each maker's export, as a description. docs/platforms.md says what each was checked against."""

from ktbench.data.answers import OUT_OF
from ktbench.data.platforms.groups import Beside, ColumnGroups
from ktbench.data.platforms.platform import NUMBER
from ktbench.data.platforms.rows import AnswerRows

_ID, _NUMBERED, _MOST = "(?P<id>.+)", r"(?P<id>\d+)", f"(?P<most>{NUMBER})"
_MOODLE_GRADE = rf"[^\d/]+/ {_MOST}"  # "Grade/10.00", in any language

MOODLE_GRADES = ColumnGroups(
    name="Moodle's grades report",
    parts={"mark": rf"(?P<id>\D{{1,12}}\d+\w?) / {_MOST}"},  # "Q. 1 /2.00"
    unmarked=r"\D{5,}|[^ -~]{2,}",  # "Requires grading", or its few characters in Chinese
    total=_MOODLE_GRADE,
)

_RESPONSE = "response|answer|antwort|réponse|respuesta|risposta data|resposta|antwoord"
_RESPONSE += "|svar|odpowiedź|解答|回答"
_KEY = (
    "(right|correct) answer|key|richtige antwort|réponse correcte|respuesta correcta|risposta giusta"
    "|resposta correta|juist antwoord|rätt svar|właściwa odpowiedź|正解|标准答案"
)
MOODLE_RESPONSES = ColumnGroups(
    name="Moodle's responses report",
    parts={
        "response": f"({_RESPONSE}) {_NUMBERED}",
        "key": f"({_KEY}) {_NUMBERED}?",
        "text": f"(question|frage|pregunta|domanda|questão|vraag) {_NUMBERED}",
    },
    total=_MOODLE_GRADE,
)

CANVAS = ColumnGroups(
    name="Canvas's student analysis",
    parts={"mark": _MOST, "response": Beside(-1, f"{_NUMBERED}:(?P<text>.*)")},
    needs=("response",),
    skipped=r",+|((\\,|[^,])*=>,?)+",  # empty blanks, or nothing matched as in "a=>,b=>"
    total="score",
    wrong_count="n incorrect",
)

CANVAS_NEW_QUIZZES = ColumnGroups(
    name="Canvas's New Quizzes",
    parts={
        "id": Beside(-3, "item id.*"),
        "type": Beside(-2, "item type.*"),
        "response": Beside(-1, "(?P<text>.*)"),
        "mark": r"earned points(\.\d+)?",
        "status": Beside(1, "status.*"),
    },
    needs=("id",),
    skipped="not.?attempted",
    unmarked="(not|un).?graded|pending.*|(needs|awaiting|requires).*",
    by_hand="essay|file.?upload",
    total="overall score",
)

GOOGLE_FORMS = ColumnGroups(
    name="Google Forms",
    # "text [Score]" and "text [Feedback]" are in the owner's language, so the cells tell them apart.
    parts={"mark": rf"{_ID}\s\[[^][]+\]", "response": _ID, "feedback": rf"{_ID}\s\[[^][]+\]"},
    mark_cells=OUT_OF,
    total=r"total\w? \w+|\w+ totale?|gesamt\w+",
)

_POINTS = "points?|punkte|puntos|punti|pontos|punten|poäng|poeng|pisteet|punkty|body|puan"
_POINTS += "|баллы|点数|分数|得分"
MICROSOFT_FORMS = ColumnGroups(
    name="Microsoft Forms",
    parts={
        "mark": f"(?:{_POINTS}) [-–:] {_ID}",
        "response": _ID,
        "feedback": rf"[^\W\d]+ [-–:] {_ID}",
    },
    needs=("response",),
    mark_cells=NUMBER,
    counter="id",
    total=rf"tota[a-z]+ (de|des|aantal)? ({_POINTS})|({_POINTS}) totali|gesamtpunkt\w+|合計点数",
)

BLACKBOARD = ColumnGroups(
    name="Blackboard's results by user",
    parts={
        "number": f"question id {_NUMBERED}",
        "text": f"question {_NUMBERED}",
        "response": f"answer {_NUMBERED}",
        "most": f"possible points {_NUMBERED}",
        "mark": f"auto score {_NUMBERED}",
        "manual": f"manual score {_NUMBERED}",
    },
    needs=("most",),
    skipped="<unanswered>",
    unmarked="needs grading",
    shuffled=True,
)

BLACKBOARD_BY_QUESTION = AnswerRows(
    name="Blackboard's results by question and user",
    parts={
        "learner": "Username",
        "item": "Question ID",
        "text": "Question",
        "response": "Answer",
        "most": "Possible Points",
        "mark": "Auto Score",
        "manual": "Manual Score",
    },
    needs=("item", "most", "mark"),
    skipped="<unanswered>",
    unmarked="needs grading",
    shuffled=True,
)

BRIGHTSPACE = AnswerRows(
    name="Brightspace's attempt details",
    parts={
        "learner": "Username",
        "attempt": "Attempt #",
        "time": "Attempt Start",
        "section": "Section #",
        "item": "Q #",
        "type": "Q Type",
        "text": "Q Text",
        "response": "Answer",
        "chosen": "Answer Match",
        "mark": "Score",
        "most": "Out Of",
    },
    needs=("item", "response", "chosen", "mark"),
    skipped=r"(answer for blank # ?\d+(; )?)+",
    by_hand="WR|LA",  # written response, once called long answer
    shuffled=True,
)

GRADESCOPE = ColumnGroups(
    name="Gradescope's scores",
    parts={"mark": rf"(?P<id>\d+(?:\.\d+)*)(?::(?P<text>.*))? \({_MOST} pts?\)"},
    total="total score",
)

KAHOOT = AnswerRows(
    name="Kahoot's report",
    parts={
        "learner": "Player",
        "item": "Question Number",
        "text": "Question",
        "response": "Answer",
        "key": "Correct Answers",
        "mark": "Correct / Incorrect",
        "duration": "Answer Time (seconds)",
    },
    needs=("learner", "item", "mark"),
    answers_have={"Question Number": "(?!.*(poll|scale|word cloud|open.ended|brainstorm)).*"},
)

OPEN_EDX = AnswerRows(
    name="Open edX's events",
    parts={
        "learner": "username",
        "time": "time",
        "kind": "event_type",
        "item": "event.problem_id",
        "mark": "event.success",
    },
    needs=("kind", "item", "mark"),
    answers_have={"event_type": "(save_)?problem_check", "event_source": "server"},
    points=("event.grade", "event.max_grade"),
    is_one_quiz=False,
)

ZIPGRADE = ColumnGroups(
    name="ZipGrade",
    parts={
        "response": f"stu {_NUMBERED}",
        "key": f"(pri)? key {_NUMBERED}",
        "mark": f"(points|earned pt) {_NUMBERED}",
        "most": f"poss pt {_NUMBERED}",
        "status": f"mark {_NUMBERED}",
    },
    needs=("response",),
    total="earned (points|pts)",
    versions=("quiz name", "key version"),
)

# The more particular come first.
PLATFORMS: list[AnswerRows | ColumnGroups] = [
    *(BLACKBOARD_BY_QUESTION, BRIGHTSPACE, KAHOOT, OPEN_EDX),
    *(MOODLE_GRADES, CANVAS, CANVAS_NEW_QUIZZES, GOOGLE_FORMS, MICROSOFT_FORMS),
    *(BLACKBOARD, GRADESCOPE, ZIPGRADE, MOODLE_RESPONSES),
]
