// The class, unpacked from what script_data.py wrote.

const data = JSON.parse(byId("data").textContent);
const WEAK = 0, MIXED = 1, TOO_FEW = 2, SECURE = 3, NO_ANSWERS = 4; // levels
const WRONG = 0, RIGHT = 1, BLANK = 2, NOT_ASKED = 4; // marks
const collator = new Intl.Collator(undefined, { numeric: true });

const options = data.options.map(([item, text, isRight, learners, stronger]) => ({ item, text, isRight, learners, stronger }));
const questions = data.questions.map((question, index) => ({ ...question, index, options: [] }));
for (const option of options) questions[option.item].options.push(option);

// A quiz's questions head the columns of its mark book. If their ids are long, they are numbered.
const quiz = data.quiz?.items.map((item) => questions[item]);
if (quiz?.some((question) => question.item.length > 12)) quiz.forEach((question, at) => { question.number = at + 1; });
const skillsAreQuizzes = data.byAttempt && !quiz;

function unpackAttempt([digits, day, isBest]) {
  const marks = [...digits].map(Number);
  const count = (mark) => marks.filter((each) => each === mark).length;
  return { marks, day, isBest, right: count(RIGHT), blank: count(BLANK), outOf: count(RIGHT) + count(WRONG) + count(BLANK) };
}

// Those with no marked answer come last, and have the reason as `absent`.
const learners = data.ids.map((id, index) => {
  const cells = new Map();
  for (const [skill, level, latestRight, latest, right, answers, blank, chance, low, high, day] of data.cells[index] ?? []) {
    cells.set(skill, { skill, level, latestRight, latest, right, answers, blank, chance, low, high, day });
  }
  const coded = data.answers[index] ?? [];
  const attempts = (data.quiz?.attempts[index] ?? []).map(unpackAttempt);
  return {
    id, index, cells, attempts,
    label: data.labels[index],
    absent: data.absent[index - data.cells.length],
    weak: [...cells.values()].filter((cell) => cell.level === WEAK),
    answers: coded.length,
    right: sum(coded.map((each) => each % 2)),
    blanks: data.blanks[index] ?? [],
    best: attempts.find((attempt) => attempt.isBest),
  };
});
const byLabel = [...learners].sort((a, b) => collator.compare(a.label, b.label));

function answersOf(learner) {
  return (data.answers[learner.index] ?? []).map((coded) => {
    const [item, skills, option, inBest] = data.kinds[coded >> 1];
    return { question: questions[item], skills, option: options[option], inBest, mark: coded % 2 };
  });
}

const answersOn = (skill, answers) => answers.filter((answer) => answer.skills.includes(skill));
// Those that a level rests on.
function latestOn(skill, answers) {
  const own = answersOn(skill, answers);
  return data.byAttempt ? own.filter((answer) => answer.inBest) : own.slice(-data.latest);
}
