// Printing: the overview, the whole map, or learners' sheets.

const COLUMNS_ON_PAPER = 20; // of the map

// Paper cannot scroll, so the columns are cut into tables that fit across it.
function mapOnPaper(map) {
  const columns = map.found(), rows = map.sorted(), tables = [];
  const width = Math.ceil(columns.length / Math.ceil(columns.length / COLUMNS_ON_PAPER));
  for (let start = 0; start < columns.length; start += width) {
    tables.push(table("learners", [...map.fixed, ...columns.slice(start, start + width)], rows));
  }
  return tables;
}

// A map of many skills takes dozens of pages, so the overview names each learner's weak ones.
function weakSkillsOnPaper(map) {
  const weak = (row) => make("td", {}, joined(row.weak.map((cell) => name(data.skills[cell.skill])), "; "));
  const list = table("weak skills", [...map.fixed.slice(0, 2), { title: "Weak on", cell: weak }], map.sorted());
  return [list];
}

function setUpPrinting(map, questionTable) {
  let opened = [];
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
    opened = [...document.querySelectorAll("#week details:not([open], .further-skills)")];
    for (const details of opened) details.open = true;
    learnersOnPaper(isMarkBook || map.found().length <= COLUMNS_ON_PAPER ? mapOnPaper(map) : weakSkillsOnPaper(map));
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
