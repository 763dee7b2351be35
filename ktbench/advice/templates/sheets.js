// A sheet to hand out: one page, with the learner's name and nobody else's.

const ROWS_THAT_FIT = 30; // a longer table is not worth measuring

// Ways to lay out a sheet, from the fullest to the tightest. A learner gets the first that fits.
// Skills whose level is `tabled` get a row, and the others are named in a line, up to `named` of
// each level. `letters` is of a question, and `answers` says which questions of a quiz get a row.
const FULLEST = { points: 10, tabled: [WEAK, MIXED, TOO_FEW, SECURE, NO_ANSWERS], answers: "all", letters: Infinity, named: Infinity, steps: Infinity, attempts: Infinity };
const LAYOUTS = [
  { points: 9 },
  { tabled: [WEAK, MIXED], answers: "missed" },
  { tabled: [WEAK] },
  { tabled: [], attempts: 5 },
  { points: 8 },
  { answers: "none" },
  { letters: 1200, steps: 6 },
  { letters: 400, named: 80 },
  { named: 40 },
  { named: 20, letters: 150 },
  { named: 8, steps: 3 },
  { named: 2 },
].reduce((layouts, change) => [...layouts, { ...layouts.at(-1), ...change }], [FULLEST]);

function namedInLine(heading, entries, most) {
  if (!entries.length) return [];
  const rest = entries.length > most ? `; and ${number(entries.length - most)} more, for which there is no room` : "";
  return make("p", { class: "line" }, make("b", {}, heading, ": "), joined(entries.slice(0, most), "; "), `${rest}.`);
}

function skillsOnPaper(learner, answers, layout) {
  const cells = sortedCells(learner), tabled = cells.filter((cell) => layout.tabled.includes(cell.level));
  const entry = (cell) => {
    const [why] = whyLevel(cell, latestOn(cell.skill, answers));
    return [name(data.skills[cell.skill]), " ", make("span", { class: "quiet" }, `(${tally(cell, learner)}${why ? `, ${why}` : ""})`)];
  };
  const lines = [WEAK, MIXED, SECURE, TOO_FEW, NO_ANSWERS].filter((level) => !layout.tabled.includes(level)).map((level) => {
    const heading = [sign(level), ` ${capital(data.levels[level])}`];
    return namedInLine(heading, cells.filter((cell) => cell.level === level).map(entry), layout.named);
  });
  const rows = tabled.length ? skillTable(learner, answers, tabled, (skill) => name(data.skills[skill])) : [];
  return [part(data.hasSkills ? "Skills begun, with right answers" : "Level"), rows, lines];
}

function quizOnPaper(learner, answers, layout) {
  const all = bestAnswers(learner, answers);
  const tabled = all.filter((row) => layout.answers === "all" || (layout.answers === "missed" && row.mark !== RIGHT));
  const lines = data.marks.map(([words], mark) => {
    const rest = all.filter((row) => row.mark === mark && !tabled.includes(row));
    return namedInLine(capital(words), rest.map(({ question }) => name(`${question.number ?? question.item}`)), Infinity);
  });
  const rows = tabled.length ? answerTable("best attempt", tabled, layout.letters) : [];
  return [attemptTable(learner, layout.attempts), part(bestTitle(learner)), rows, lines];
}

function sheetContents(learner, layout) {
  const answers = answersOf(learner);
  const parts = learner.absent ? [] : [
    learner.best ? quizOnPaper(learner, answers, layout) : [],
    stepCards(learner, answers, layout),
    skillsOnPaper(learner, answers, layout),
  ];
  const rule = learner.absent || data.byAttempt ? "" : " A level also weighs how hard the questions were, and needs answers to several of them.";
  const foot = make("p", { class: "foot small quiet" }, "From ", name(byId("source").textContent), `.${rule}`);
  return make("div", { style: `font-size: ${layout.points}pt` }, overview(learner), parts, foot);
}

const tabledSkills = (learner, layout) => [...learner.cells.values()].filter((cell) => layout.tabled.includes(cell.level)).length;
const overflow = (sheet) => sheet.firstChild.getBoundingClientRect().height / sheet.clientHeight;

// Every sheet is drawn before any is measured, as each measure after a change lays out the page anew.
function drawSheets(holder, chosen) {
  let left = chosen.map((learner) => ({ learner, sheet: make("div", { class: "sheet" }) }));
  holder.replaceChildren(...left.map(({ sheet }) => sheet));
  for (const layout of LAYOUTS) {
    const tried = new Set(left.filter(({ learner }) => tabledSkills(learner, layout) <= ROWS_THAT_FIT));
    for (const { learner, sheet } of tried) sheet.replaceChildren(sheetContents(learner, layout));
    left = left.filter((each) => !tried.has(each) || overflow(each.sheet) > 1);
  }
  // Only names of hundreds of words get this far.
  for (const { sheet } of left) {
    while (overflow(sheet) > 1 && sheet.firstChild.style.zoom !== "0.1") {
      sheet.firstChild.style.zoom = Math.max(0.1, 0.9 * (sheet.firstChild.style.zoom || 1));
    }
  }
}
