// One learner: the parts that the screen and the printed sheet share, and the view on the screen.

const sign = (level) => make("span", { class: `sign level${level}`, "aria-hidden": true }, data.symbols[level]);
const part = (title) => make("h4", { class: "part" }, title);
const boxed = (contents) => make("div", { class: "box" }, contents);

function marks(each) {
  const words = each.map((mark) => data.marks[mark][0]).join(", ");
  const signs = each.map((mark) => make("i", { class: `mark${mark}` }, data.marks[mark][1]));
  return make("span", { class: "marks", role: "img", "aria-label": each.length > 1 ? `In order: ${words}` : words }, signs);
}

function overview(learner) {
  const heading = make("h3", { class: "who", tabindex: -1 }, name(learner.label));
  const id = learner.label.includes(learner.id) ? [] : aside(name(learner.id));
  if (learner.absent) return [heading, id, make("p", {}, `${learner.absent}, so there is nothing to go by yet.`)];
  const blanks = learner.blanks.length ? `, and ${counted(learner.blanks.length, "question")} left blank` : "";
  const unmarked = data.unmarked[learner.index];
  const which = learner.attempts.length > 1 ? "Best attempt" : "Right";
  const missed = skillsAreQuizzes ? data.skills.filter((_, skill) => !learner.cells.has(skill)) : [];
  const sentences = [
    learner.best ? `${which}: ${attemptMark(learner.best)}.` : `Right answers: ${outOf(learner.right, learner.answers)}${blanks}.`,
    missed.length ? `No marked answers to: ${missed.join("; ")}.` : "",
    unmarked ? `Not marked, and so not counted: ${counted(unmarked, "answer")}.` : "",
    data.lastDays ? `Last answered ${data.lastDays[learner.index]}.` : "",
  ];
  return [heading, id, make("p", { class: "overall" }, sentences.filter(Boolean).join(" "))];
}

function stepCards(learner, answers, { steps, letters } = {}) {
  const cards = data.steps[learner.index].slice(0, steps).map(([skill, item, chance, reason], at) => {
    const cell = learner.cells.get(skill), question = questions[item];
    const estimate = question ? ` Estimated chance of a right answer to it: ${chance}%.` : "";
    return make("article", {},
      data.hasSkills ? make("h5", { class: "step" }, `${at + 1}. `, name(data.skills[skill])) : [],
      question ? make("div", {}, questionLabel(question, letters, "Question ")) : [],
      make("p", { class: "small" }, reason + estimate),
      note([question && whyStepChance(cell, question, chance), ...cautions(cell, answers)]));
  });
  return cards.length ? [part("Practise next"), make("div", { class: "steps" }, cards)] : [];
}

const sortedCells = (learner) => [...learner.cells.values()].sort((a, b) => a.level - b.level || a.chance - b.chance);

// With too few answers the chance is mostly other people's, so it is not shown as the learner's.
function chanceOf(cell) {
  if (!isJudged(cell)) return [];
  const range = make("span", { class: "range", "aria-hidden": true }, make("span", { style: `left: ${cell.low}%; right: ${100 - cell.high}%` }));
  return [range, `${cell.chance}% (${cell.low} to ${cell.high})`];
}

function skillTable(learner, answers, cells, skillName) {
  const latest = (cell) => [...latestOn(cell.skill, answers).map((answer) => answer.mark), ...Array(cell.blank).fill(BLANK)];
  const columns = [
    { title: "Skill", cell: (cell) => make("th", { scope: "row" }, skillName(cell.skill)) },
    { title: "Level", cell: (cell) => make("td", { class: "figure" }, sign(cell.level), ` ${data.levels[cell.level]}`) },
    { title: "Right", cell: (cell) => make("td", { class: "tally", "data-title": "Right: " }, tally(cell, learner)) },
    { title: "Those answers, in order", cell: (cell) => make("td", { class: "answers" }, marks(latest(cell)), note(skillNotes(cell, answers))) },
    { title: "Estimated chance, and likely range", cell: (cell) => make("td", { class: "figure chance", "data-title": "Estimated chance: " }, chanceOf(cell)) },
  ];
  return table("skills", cells.some(isJudged) ? columns : columns.slice(0, -1), cells);
}

function attemptTable(learner, most = Infinity) {
  if (learner.attempts.length < 2) return [];
  const numbered = learner.attempts.map((attempt, at) => ({ ...attempt, number: at + 1 }));
  const shown = numbered.filter((attempt) => attempt.isBest || attempt.number > numbered.length - most);
  return [part(shown.length < numbered.length ? "The best and the latest attempts" : "Attempts"), boxed(table("attempts", [
    { title: "Attempt", cell: (row) => make("th", { scope: "row" }, `${row.number}${row.isBest ? " (best)" : ""}`) },
    { title: "Right", cell: (row) => make("td", {}, row.outOf ? attemptMark(row) : "Not finished") },
    { title: "Each question, in order", cell: (row) => make("td", {}, row.outOf ? marks(row.marks) : []) },
    { title: "Finished", cell: (row) => make("td", { class: "figure" }, row.day || []) },
  ], shown))];
}

function answerTable(label, answers, letters) {
  const columns = [
    { title: "Answer", cell: (row) => make("td", { class: "figure outcome" }, marks([row.mark]), ` ${data.marks[row.mark][0]}`) },
    { title: "Question", cell: (row) => make("th", { scope: "row" }, questionLabel(row.question, letters), row.question?.doubted ? aside("Its key is in doubt.") : []) },
  ];
  if (answers.some((row) => row.option)) {
    columns.push({ title: "Chosen", cell: (row) => make("td", { "data-title": "Chosen: " }, row.option ? name(shortened(row.option.text, letters ?? Infinity)) : []) });
  }
  const skillsOf = (row) => row.skills?.map((skill) => data.skills[skill]).join("; ") ?? row.question.skills;
  if (data.hasSkills) columns.push({ title: "Skills", cell: (row) => make("td", { class: "quiet" }, name(skillsOf(row))) });
  return boxed(table(label, columns, answers));
}

// The best attempt at a quiz, in the form of `answersOf`.
function bestAnswers(learner, answers) {
  const chosen = new Map(answers.filter((answer) => answer.inBest).map((answer) => [answer.question, answer.option]));
  const rows = quiz.map((question, at) => ({ question, mark: learner.best.marks[at], option: chosen.get(question) }));
  return rows.filter((row) => row.mark !== NOT_ASKED);
}

const bestTitle = (learner) => (learner.attempts.length > 1 ? "Each question, in the best attempt" : "Each question");
const blankAnswers = (learner) => learner.blanks.map((item) => ({ question: questions[item], mark: BLANK }));

// The skill or question that a link was to.
function spotlight(learner, answers, { skill, question }) {
  if (learner.absent || (skill === undefined && !question)) return [];
  const cell = learner.cells.get(skill);
  const hasSkill = (row) => data.kinds.some(([item, skills]) => item === row.question.index && skills.includes(skill));
  const own = question
    ? [...answers, ...blankAnswers(learner)].filter((row) => row.question === question)
    : [...answersOn(skill, answers), ...blankAnswers(learner).filter(hasSkill)];
  return make("article", { id: "spot", tabindex: -1 },
    make("h4", {}, "On ", question ? "this question" : name(data.skills[skill])),
    cell ? [make("p", {}, sign(cell.level), ` ${capital(data.levels[cell.level])}. Right: ${tally(cell, learner)}.`), note(skillNotes(cell, answers))] : [],
    own.length ? answerTable("answers here", own) : make("p", {}, "No marked answers yet."));
}

function skillsOnScreen(learner, answers) {
  const link = (skill) => make("a", { href: address(learner, { skill }) }, name(data.skills[skill]));
  const tableOf = (cells) => boxed(skillTable(learner, answers, cells, link));
  const cells = sortedCells(learner), judged = cells.filter(isJudged), thin = cells.filter((cell) => !isJudged(cell));
  const isLong = judged.length && thin.length > 5;
  return [
    part(data.hasSkills ? "Skills begun" : "Level"),
    tableOf(isLong ? judged : cells),
    isLong ? opening(`And ${counted(thin.length, "more skill")}, with too few answers to judge`, () => tableOf(thin), "more") : [],
  ];
}

function learnerView(learner, spot) {
  if (learner.absent) return overview(learner);
  const answers = answersOf(learner);
  return [
    overview(learner),
    spotlight(learner, answers, spot),
    learner.best ? [attemptTable(learner), part(bestTitle(learner)), answerTable("best attempt", bestAnswers(learner, answers))] : [],
    stepCards(learner, answers),
    skillsOnScreen(learner, answers),
    opening("Every answer, in order", () => answerTable("answers", [...answers, ...blankAnswers(learner)]), "more every"),
  ];
}
