// Tables. A column has a `title` and a `cell`. With a `key` it can be sorted, and a null key comes last.

const plainHeading = (column) => make("th", { scope: "col", class: column.style }, make("span", {}, column.title));

function table(label, columns, rows, heading = plainHeading) {
  const body = rows.map((row) => make("tr", {}, columns.map((column) => column.cell(row))));
  return make("table", { "aria-label": label }, make("thead", {}, make("tr", {}, columns.map(heading))), make("tbody", {}, body));
}

class SortableTable {
  // `columns` and `rows` are functions, as a search changes them. `most` rows are shown at first.
  constructor(holder, { noun, columns, rows, sortedBy, most, role }) {
    Object.assign(this, { noun, columns, rows, sortedBy, direction: sortedBy.first ?? 1, most, role });
    this.box = make("div", { class: "box" });
    this.count = make("span", { class: "small quiet", role: "status" });
    this.more = make("button", { type: "button", click: () => this.showMore() }, "Show more");
    holder.append(this.box, make("div", { class: "controls" }, this.count, this.more));
    this.draw();
  }

  sorted() {
    return this.rows().sort((a, b) => this.compare(a, b));
  }

  draw() {
    const rows = this.sorted();
    this.shown = rows.slice(0, this.most);
    const drawn = table(this.noun, this.columns(), this.shown, (column) => this.heading(column));
    if (this.role) drawn.setAttribute("role", this.role);
    this.box.replaceChildren(drawn);
    this.count.textContent = `${capital(this.noun)} shown: ${outOf(this.shown.length, rows.length)}`;
    this.more.hidden = rows.length <= this.most;
  }

  // The focus goes to the first new row, as the button may be gone.
  showMore() {
    const before = this.most;
    this.most *= 5;
    this.draw();
    const row = this.box.querySelector("tbody").rows[before];
    const first = row.querySelector("a, summary") ?? row;
    first.tabIndex = -1;
    first.focus();
  }

  compare(rowA, rowB) {
    const a = this.sortedBy.key(rowA), b = this.sortedBy.key(rowB);
    if (a === null || b === null) return (a === null) - (b === null);
    return this.direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  }

  heading(column) {
    const order = this.direction > 0 ? "ascending" : "descending";
    const button = make("button", { type: "button", title: column.hint, click: () => this.sort(column) }, column.title);
    return make("th", { scope: "col", class: column.style, "aria-sort": column === this.sortedBy ? order : undefined }, button);
  }

  sort(column) {
    this.direction = column === this.sortedBy ? -this.direction : column.first ?? 1;
    this.sortedBy = column;
    this.draw();
    this.box.querySelector("[aria-sort] button").focus({ preventScroll: true });
  }
}
