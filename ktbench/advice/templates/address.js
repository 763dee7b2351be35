// Which learner is shown. It is kept in the address and the history, so that Back and Reload agree.

let shown; // the learner

// As `address` in page.py makes it. `spot` may have a skill's number or a question.
function address(learner, { skill, question } = {}) {
  const parts = new URLSearchParams({ learner: learner.id });
  if (skill !== undefined) parts.set("skill", data.skills[skill]);
  if (question) parts.set("question", question.item);
  return `#${parts}`;
}

const learnerLink = (learner, spot) => make("a", { href: address(learner, spot) }, name(learner.label));

// The learner and the spot. There is no learner unless the address names one of this class.
function readAddress(hash) {
  const parts = new URLSearchParams(hash.slice(1)), skill = data.skills.indexOf(parts.get("skill"));
  const question = questions.find((each) => each.item === parts.get("question"));
  return [learners.find((each) => each.id === parts.get("learner")), { skill: skill < 0 ? undefined : skill, question }];
}

function show(learner, spot = {}) {
  shown = learner;
  byId("pick").value = learner.index;
  byId("learner-view").replaceChildren(...learnerView(learner, spot).flat(Infinity));
}

function reveal() {
  byId("learner").scrollIntoView();
  (byId("spot") ?? byId("learner-view").firstChild).focus({ preventScroll: true });
}

const leftFrom = new Map(); // by the number of an entry in the history, what had the focus there
let entries = Date.now(); // numbers that no earlier load of the page has used
const newEntry = (learner) => ({ learner: learner.id, number: ++entries });

function turnTo(learner, spot) {
  const hash = address(learner, spot);
  leftFrom.set(history.state?.number, document.activeElement);
  if (hash !== location.hash) history.pushState(newEntry(learner), "", hash);
  show(learner, spot);
}

function go(learner, spot) {
  turnTo(learner, spot);
  reveal();
}

// An entry such as #map names no learner, so it remembers who was shown.
function followHistory() {
  const [named, spot] = readAddress(location.hash), isNew = !history.state;
  const remembered = learners.find((each) => each.id === history.state?.learner);
  const isUnknown = !named && location.hash.startsWith("#learner=");
  show(named ?? remembered ?? shown ?? byLabel.find((each) => !each.absent), named && spot);
  if (isUnknown) byId("learner-view").prepend(make("p", { class: "warning", tabindex: -1 }, "The learner in this address is not on this page. This is somebody else."));
  if (isNew) history.replaceState(newEntry(shown), "");
  if (isNew && (named || isUnknown)) reveal();
  else leftFrom.get(history.state.number)?.focus({ preventScroll: true });
}

function drawLearners() {
  const pick = byId("pick");
  for (const learner of byLabel) pick.append(make("option", { value: learner.index }, learner.label));
  const move = (by) => turnTo(byLabel.at((pick.selectedIndex + by) % byLabel.length));
  pick.addEventListener("change", () => move(0));
  byId("previous").addEventListener("click", () => move(-1));
  byId("next").addEventListener("click", () => move(1));
  addEventListener("popstate", followHistory);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#learner=']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(...readAddress(link.hash));
  });
  followHistory();
}
