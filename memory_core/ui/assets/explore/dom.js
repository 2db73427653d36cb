// What every part of the viewer uses. viewer.py joins this folder's files into one script.

/** Make an element, such as h("b.ex-bad", "✕"). A string child is always text, never HTML. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.className = classes.join(" ");
  element.append(...children.filter(Boolean));
  return element;
}

function withProperties(element, { style = {}, ...properties }) {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  return Object.assign(element, properties);
}

/** Make a button that the viewer's one click handler reads as `action`, with a number. */
function actionButton(selector, action, number, ...children) {
  const button = h(`button${selector}`, ...children);
  Object.assign(button.dataset, { action, number });
  return button;
}

/** Replace an element's children unless they are the same, which keeps focus and a press intact. */
function fill(element, ...children) {
  const fresh = element.cloneNode(false);
  fresh.append(...children.filter(Boolean));
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

const figure = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function excerpt(text, length) {
  const characters = [...text.slice(0, length * 8).replace(/\s+/g, " ").trim()];
  return characters.slice(0, length).join("") + (characters.length > length ? "…" : "");
}

const SYMBOLS = {
  circle: "●", square: "■", diamond: "◆", "triangle-up": "▲", "triangle-down": "▼", cross: "✚", star: "★",
};

/** The mark that a row has in the curves. */
const symbolOf = (row) => withProperties(h("span.ex-symbol", SYMBOLS[row.symbol]), { style: { color: row.colour } });

/** Plotly does not inherit the page's type, so it is told. */
function chartFont(element) {
  const { fontFamily, fontSize } = getComputedStyle(element);
  return { family: fontFamily, size: 0.85 * parseFloat(fontSize) };
}

const CLEAR = "rgba(0,0,0,0)";
const GRID = "rgba(125,135,150,0.22)";
