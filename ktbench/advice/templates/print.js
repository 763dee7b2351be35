// Printing: the overview, the whole map, or learners' sheets.

// Of the map, in em: the room beside the names, and the height of a line of a heading.
const ROOM = 43, LINE = 1.2;
const LETTERS_A_LINE = 17; // of a heading, allowing for wide letters and early breaks

// In print a browser takes an upright heading to be as wide as it is long, unless it is told.
function withPaperHeading(column) {
  if (column.style !== "skill") return column;
  const lines = Math.ceil([...column.title].length / LETTERS_A_LINE);
  const upright = make("span", { style: `width: ${lines * LINE}em` }, column.title);
  return { ...column, heading: make("th", { scope: "col", class: "skill" }, upright), width: Math.max(column.width, lines * LINE + 0.5) };
}

// Paper cannot scroll, so the columns are cut into groups that fit across it.
function columnGroups(map) {
  const groups = [[]];
  for (const column of map.found().map(withPaperHeading)) {
    const used = sum(groups.at(-1).map((each) => each.width));
    if (used && used + column.width > ROOM) groups.push([]);
    groups.at(-1).push(column);
  }
  return groups;
}

function mapOnPaper(map) {
  const heading = (column) => column.heading ?? plainHeading(column);
  return columnGroups(map).map((group) => table("learners", [...map.fixed, ...group], map.sorted(), heading));
}

// A map of many skills takes dozens of pages, so the overview names each learner's weak ones.
function weakSkillsOnPaper(map) {
  const weak = (row) => make("td", {}, joined(row.weak.map((cell) => name(data.skills[cell.skill])), "; "));
  const rows = map.sorted().filter((row) => !row.absent);
  const others = rows.filter((row) => !row.weak.length).map((row) => [name(row.label), " (", overallMark(row), ")"]);
  return [
    table("weak skills", [...map.fixed.slice(0, 2), { title: "Weak on", cell: weak }], rows.filter((row) => row.weak.length)),
    make("div", { class: "small" }, namedInLine("Weak on no skill", others, Infinity)),
  ];
}

function setUpPrinting(map, questionTable) {
  const opened = [];
  const clear = () => {
    delete document.body.dataset.print;
    for (const holder of document.querySelectorAll(".paper, #sheets")) holder.replaceChildren();
    for (const details of opened.splice(0)) details.open = false;
  };
  const begin = (what) => {
    clear();
    document.body.dataset.print = what;
  };
  const sheets = (chosen) => {
    begin("sheets");
    drawSheets(byId("sheets"), chosen);
  };
  const learnersOnPaper = (tables) => {
    byId("map-paper").replaceChildren(aside(`Learners printed: ${outOf(map.rows().length, learners.length)}`), ...tables);
  };
  const wholeMap = () => {
    begin("map");
    learnersOnPaper(mapOnPaper(map));
  };
  const overview = () => {
    begin("overview");
    opened.push(...document.querySelectorAll("#week details:not([open], .further-skills)"));
    for (const details of opened) details.open = true;
    learnersOnPaper(isMarkBook || columnGroups(map).length === 1 ? mapOnPaper(map) : weakSkillsOnPaper(map));
    if (!questionTable) return;
    byId("question-paper").replaceChildren(table("questions", questionColumns(true), questionTable.shown), aside(questionTable.count.textContent));
  };

  const buttons = { "print-overview": overview, "print-map": wholeMap, "print-learner": () => sheets([shown]), "print-all": () => sheets(byLabel) };
  for (const [id, prepare] of Object.entries(buttons)) {
    byId(id)?.addEventListener("click", () => {
      prepare();
      print();
    });
  }

  // The browser's own Print gives the learner whom the teacher chose and is looking at, or else the overview.
  const isAtLearner = () => {
    const { top, bottom } = byId("learner").getBoundingClientRect();
    return location.hash.startsWith("#learner") && top < innerHeight / 2 && bottom > innerHeight / 5;
  };
  addEventListener("beforeprint", () => {
    if (document.body.dataset.print) return;
    if (isAtLearner()) sheets([shown]);
    else overview();
  });
  addEventListener("afterprint", clear);
}
