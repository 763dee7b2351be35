// The keyboard. Each list and grid is one stop for Tab, and the arrow keys move within it.

const PAGE = 10; // the rows that Page Up and Page Down move by

// `reached(key, item, items)` is the item that a key moves to, if any.
function oneTabStop(group, selector, reached) {
  let stop;
  const all = () => [...group.querySelectorAll(selector)];
  const isShown = (item) => !item.closest("[hidden], details:not([open]) > :not(summary)");
  const setStop = () => {
    const items = all();
    if (!items.includes(stop) || !isShown(stop)) stop = items.find(isShown);
    for (const item of items) item.tabIndex = item === stop ? 0 : -1;
  };
  group.addEventListener("focusin", ({ target }) => {
    if (!target.matches(selector)) return;
    if (stop) stop.tabIndex = -1;
    stop = target;
    stop.tabIndex = 0;
  });
  group.addEventListener("keydown", (event) => {
    if (event.altKey || event.metaKey || event.shiftKey || !event.target.matches(selector)) return;
    const next = reached(event.key, event.target, () => all().filter(isShown));
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
  group.addEventListener("toggle", setStop, true);
  new MutationObserver(setStop).observe(group, { childList: true, subtree: true });
  setStop();
}

// Past either end an arrow is left to scroll the page.
function listKeys(group) {
  oneTabStop(group, "a, button, summary", (key, item, shown) => {
    const items = shown(), at = items.indexOf(item);
    return items[{ ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: items.length - 1 }[key]];
  });
}

function gridKeys(group) {
  const selector = "a, button, td";
  oneTabStop(group, selector, (key, item) => {
    const cell = item.closest("td, th"), { rows } = cell.closest("table");
    const [down, across] = {
      ArrowDown: [1, 0], ArrowUp: [-1, 0], ArrowRight: [0, 1], ArrowLeft: [0, -1],
      PageDown: [PAGE, 0], PageUp: [-PAGE, 0], Home: [0, -Infinity], End: [0, Infinity],
    }[key] ?? [];
    if (down === undefined) return undefined;
    const nearest = (items, at) => items[Math.min(Math.max(at, 0), items.length - 1)];
    const next = nearest(nearest(rows, cell.parentElement.rowIndex + down).cells, cell.cellIndex + across);
    return next.querySelector(selector) ?? next;
  });
  group.addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key) || !event.target.matches("td")) return;
    event.preventDefault();
    event.target.click();
  });
}
