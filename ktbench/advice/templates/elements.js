// Making elements and words.

const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so nothing that a user wrote is read as markup.
function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) element.append(child);
  return element;
}

// What it holds is made when it is first opened, as a large class has too much to make at once.
function opening(summary, contents, style) {
  const details = make("details", { class: style }, make("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(make("div", {}, contents())), { once: true });
  return details;
}

const number = (count) => count.toLocaleString("en");
const sum = (values) => values.reduce((total, value) => total + value, 0);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const outOf = (right, answers) => `${number(right)} of ${number(answers)}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const joined = (parts, separator) => parts.flatMap((part, at) => (at ? [separator, part] : [part]));
const name = (text) => make("bdi", {}, text);
const aside = (...words) => make("p", { class: "small quiet" }, words);

// Only all is 100%, and only none is 0%.
function percent(right, answers) {
  const isPart = 0 < right && right < answers;
  const whole = Math.round((100 * right) / answers);
  return `${isPart ? Math.min(Math.max(whole, 1), 99) : whole}%`;
}

function shortened(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most).join("")}…` : text;
}
