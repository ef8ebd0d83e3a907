// Every string becomes a text node or an attribute's value, and never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...shown(children));
  return element;
}

export const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const tones = {
  good: ["ok", "passed", "verified", "settled", "confirmed", "connected", "yes", "endorse", "active"],
  warn: ["warn", "open", "contested", "challenge", "locked", "relayed"],
  bad: ["fail", "failed", "rejected", "slashed", "away", "no", "retracted"],
};

export function tag(word, tone = Object.keys(tones).find((t) => tones[t].includes(String(word).toLowerCase()))) {
  return h("span", { class: `tag ${tone ?? ""}` }, word);
}

export const title = (words) => h("h1", {}, h("bdi", {}, words));
export const card = (...children) => h("section", { class: "card" }, children);
export const row = (...children) => h("div", { class: "row" }, children);
export const faint = (...children) => h("span", { class: "faint" }, children);
export const text = (words) => words && h("p", { class: "text" }, typeof words === "string" ? words : JSON.stringify(words, null, 2));
export const number = (n) => Number(n ?? 0).toLocaleString("en");
export const when = (time) => time && faint(new Date(time).toLocaleString());
export const orNone = (items, words) => (items.length ? items : card(faint(words)));

export function table(heads, rows) {
  return h("div", { class: "scroll", tabindex: 0 }, h("table", {},
    h("thead", {}, h("tr", {}, heads.map((head) => h("th", { scope: "col" }, head)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));
}

export function notice(words) {
  document.getElementById("notice").textContent = words;
}
