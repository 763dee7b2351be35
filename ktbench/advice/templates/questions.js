// The questions, and who gave which wrong answer.

const QUESTION_ROWS = 15; // shown at first, unless they are one quiz's

// On paper nothing opens, so `letters` says how much of the question is printed.
function questionLabel(question, letters, before = []) {
  if (!question) return [];
  const label = (most) => [
    before, question.number ? `${question.number}. ` : [],
    make("b", {}, name(shortened(question.item, most))), " ",
    make("bdi", { class: "wording" }, shortened(question.text, most)),
  ];
  const isShort = [question.item, question.text].every((part) => shortened(part, data.preview) === part);
  if (letters || isShort) return label(letters ?? Infinity);
  const summary = [make("span", { class: "start" }, label(data.preview), " "), make("span", { class: "opener" })];
  return opening(summary, () => label(Infinity), "long");
}

function firstAnswerTo(question, learner) {
  if (learner.blanks.includes(question.index)) return { mark: BLANK };
  return answersOf(learner).find((answer) => answer.question === question);
}

// Each is the words for a first answer, how many gave it, and the test of whether one is like it.
function answerGroups(question) {
  const [right, answered] = question.inClass;
  const shown = question.options.filter((option) => option.isRight || option.learners);
  const groups = shown.map((option) => ({
    mark: option.isRight ? RIGHT : WRONG,
    words: ["“", name(option.text), "”"],
    count: option.learners,
    stronger: question.stronger[1] && option.learners ? option.stronger : undefined,
    has: (answer) => answer.option === option,
  }));
  // Right answers are listed only beside options, as the column before gives their count.
  for (const [mark, count] of shown.length ? [[RIGHT, right], [WRONG, answered - right]] : [[WRONG, answered - right]]) {
    const named = groups.filter((group) => group.mark === mark), [word] = data.marks[mark];
    const rest = count - sum(named.map((group) => group.count));
    const has = (answer) => answer.mark === mark && !shown.includes(answer.option);
    if (rest) groups.push({ mark, words: named.length ? `Other ${word} answers` : capital(word), count: rest, has });
  }
  if (question.blank) groups.push({ mark: BLANK, words: "Blank", count: question.blank, has: (answer) => answer.mark === BLANK });
  return groups;
}

function whoAnswered(question, onPaper) {
  return answerGroups(question).map(({ mark, words, count, stronger, has }) => {
    const halves = stronger === undefined ? [] : [" ", make("span", { class: "figure quiet" }, `(${stronger} stronger, ${count - stronger} weaker)`)];
    const line = [marks([mark]), " ", words, `: ${number(count)}`, halves];
    if (onPaper || !count) return make("div", { class: "group" }, line);
    const who = () => byLabel.filter((learner) => has(firstAnswerTo(question, learner) ?? {}));
    return opening(line, () => joined(who().map((learner) => learnerLink(learner, { question })), ", "), "group");
  });
}

function questionNotes(question) {
  const share = (counts) => percent(...counts);
  const [favourite] = [...question.options].sort((a, b) => b.stronger - a.stronger);
  const onKey = sum(question.options.filter((option) => option.isRight).map((option) => option.stronger));
  const drawsStronger = question.doubted && favourite && favourite.stronger > onKey;
  const halves = `${share(question.stronger)} of the stronger half got it right, and ${share(question.weaker)} of the weaker half.`;
  return [
    question.flag ? make("p", { class: question.doubted ? "doubt" : undefined }, `${capital(question.flag)}.`) : [],
    drawsStronger ? make("p", {}, "The stronger half's most common answer was “", name(favourite.text), "”.") : [],
    question.judged && question.stronger[1] ? aside(halves) : [],
  ];
}

const askedInClass = (question) => question.inClass[1] + question.blank;
const shareRight = (question) => question.inClass[0] / askedInClass(question);
// Keys to check, and then the most missed. Four more right answers keep "0 of 1" from the top.
const concern = (question) => question.doubted + (askedInClass(question) - question.inClass[0]) / (askedInClass(question) + 4);

function questionColumns(onPaper) {
  const skills = (row) => (data.hasSkills && row.skills ? aside(name(row.skills)) : []);
  const everybody = (row) => (data.hasOthers ? aside(`Everybody: ${percent(...row.everybody)} of ${number(row.everybody[1])}`) : []);
  const bar = (row) => make("div", { class: "share", "aria-hidden": true }, make("span", { style: `width: ${100 * shareRight(row)}%` }));
  return [
    {
      title: "Question",
      key: (row) => row.number ?? row.item,
      cell: (row) => make("th", { scope: "row" }, questionLabel(row, onPaper ? Infinity : undefined), skills(row)),
    },
    {
      title: "First answers right",
      key: shareRight,
      cell: (row) => make("td", { class: "first", "data-title": "First answers right: " }, make("span", { class: "figure" }, outOf(row.inClass[0], askedInClass(row))), bar(row), everybody(row)),
    },
    {
      title: options.length ? "Who chose what" : "Who missed it",
      first: -1,
      key: (row) => askedInClass(row) - row.inClass[0],
      cell: (row) => make("td", { class: "groups" }, whoAnswered(row, onPaper)),
    },
    { title: "Note", first: -1, key: concern, cell: (row) => make("td", {}, questionNotes(row)) },
    {
      title: "Tells learners apart",
      key: (row) => row.discrimination,
      cell: (row) => make("td", { "data-title": "Tells learners apart: " }, row.discrimination?.toFixed(2) ?? []),
    },
  ];
}

function drawQuestions() {
  const columns = questionColumns(false), search = byId("find-question");
  const asked = questions.filter(askedInClass);
  const rows = () => asked.filter((row) => matches([row.item, row.text, row.skills, row.flag].join("\n"), search));
  const most = quiz?.length ?? QUESTION_ROWS;
  const drawn = new SortableTable(byId("question-table"), { noun: "questions", columns: () => columns, rows, sortedBy: columns[3], most });
  search.addEventListener("input", () => drawn.draw());
  listKeys(drawn.box);
  return drawn;
}
