// The class map: a row for each learner, and a column for each skill. A quiz with no skills is a mark book.

const LEARNER_ROWS = 40; // shown at first
const SKILLS_WITH_COUNTS = 12; // the most that fit across with their counts
const isMarkBook = quiz && !data.hasSkills;

function mapCell(learner, spot, style, about, words, text) {
  const click = () => go(learner, spot);
  return make("td", { class: `cell ${style}`, title: `${about}: ${words}`, "aria-label": words, click }, text);
}

// A column of the map also has the `words` that find it, and its `width` on paper, in em.
function skillColumns() {
  const weakOn = new Map();
  for (const learner of learners) {
    for (const cell of learner.cells.values()) weakOn.set(cell.skill, (weakOn.get(cell.skill) ?? 0) + (cell.level === WEAK));
  }
  const withCounts = weakOn.size <= SKILLS_WITH_COUNTS;
  const cellOf = (learner, skill) => {
    const cell = learner.cells.get(skill), level = cell?.level ?? NO_ANSWERS;
    const words = cell ? `${data.levels[level]}, right: ${tally(cell, learner)}` : data.levels[level];
    const counts = cell && withCounts ? ` ${cell.latestRight}/${cell.latest + cell.blank}` : "";
    return mapCell(learner, { skill }, `level${level}`, data.skills[skill], words, data.symbols[level] + counts);
  };
  const counting = data.byAttempt ? ", in the best attempt" : `, counting up to the last ${data.latest} answers`;
  const why = data.byAttempt ? "" : " A level also weighs the estimated chance, and retries of one or two questions are too few to judge by.";
  byId("map-key").textContent = withCounts ? `2/7 means 2 right of 7${counting}.${why}` : "";
  return [...weakOn.keys()].sort((a, b) => (skillsAreQuizzes ? 0 : weakOn.get(b) - weakOn.get(a)) || a - b).map((skill) => ({
    title: data.skills[skill],
    words: data.skills[skill],
    style: "skill",
    width: withCounts ? 3.5 : 1.8,
    key: (row) => (row.cells.has(skill) ? 100 * row.cells.get(skill).level + row.cells.get(skill).chance : null),
    cell: (row) => cellOf(row, skill),
  }));
}

function markColumns() {
  return quiz.map((question, at) => ({
    title: `${question.number ?? question.item}`,
    hint: `${question.item} ${question.text}`,
    words: `${question.item} ${question.text}`,
    style: "question",
    width: 1 + 0.7 * `${question.number ?? question.item}`.length,
    key: (row) => row.best?.marks[at] ?? null,
    cell: (row) => {
      const mark = row.best?.marks[at] ?? NOT_ASKED;
      return mapCell(row, { question }, `mark${mark}`, question.item, ...data.marks[mark]);
    },
  }));
}

const overallShare = (learner) => (learner.best ? learner.best.right / learner.best.outOf : learner.right / (learner.answers + learner.blanks.length));

function overallMark(learner) {
  if (learner.absent) return make("span", { class: "quiet" }, learner.absent);
  const { right, outOf: asked, blank } = learner.best ?? { right: learner.right, outOf: learner.answers + learner.blanks.length, blank: learner.blanks.length };
  return [make("span", { class: "figure" }, outOf(right, asked)), blank ? [" ", make("span", { class: "figure quiet" }, `(${blank} blank)`)] : []];
}

function learnerColumns() {
  const cell = (row, style, contents) => make("td", { class: style, click: () => go(row) }, contents);
  const handedIn = (row) => row.attempts.filter((attempt) => attempt.outOf).length;
  const hasRetries = learners.some((learner) => handedIn(learner) > 1);
  const columns = [
    { title: "Learner", key: (row) => row.label, cell: (row) => make("th", { scope: "row" }, learnerLink(row)) },
    { title: hasRetries ? "Best attempt" : "Right in all", key: (row) => (row.absent ? null : overallShare(row)), cell: (row) => cell(row, "overall", overallMark(row)) },
  ];
  if (hasRetries) columns.push({ title: "Attempts", style: "extra", first: -1, key: handedIn, cell: (row) => cell(row, "extra", handedIn(row) || []) });
  if (isMarkBook) return columns;
  const key = (row) => (row.absent ? null : row.weak.length - overallShare(row) / 2);
  return [...columns, { title: "Weak on", style: "extra", first: -1, key, cell: (row) => cell(row, "extra", row.absent ? [] : row.weak.length) }];
}

function drawMap() {
  const fixed = learnerColumns(), across = isMarkBook ? markColumns() : skillColumns();
  const found = () => across.filter((column) => matches(column.words, byId("find-skill")));
  const drawn = new SortableTable(byId("map-table"), {
    noun: "learners",
    columns: () => [...fixed, ...found()],
    rows: () => byLabel.filter((learner) => matches(`${learner.label} ${learner.id}`, byId("find-learner"))),
    sortedBy: isMarkBook ? fixed[1] : fixed.at(-1),
    most: LEARNER_ROWS,
    role: "grid",
  });
  for (const id of ["find-learner", "find-skill"]) byId(id).addEventListener("input", () => drawn.draw());
  gridKeys(drawn.box);
  return Object.assign(drawn, { fixed, found });
}
