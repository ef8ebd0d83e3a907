import { call, enter } from "./api.js";
import { card, h, notice, shown, title } from "./dom.js";
import { federation, inbox, votes } from "./federation.js";
import { learnNames } from "./parts.js";
import { covenants, memory, receipts, tasks } from "./work.js";

const pages = new Map(Object.entries({ "": federation, inbox, votes, memory, receipts, tasks, covenants }));
const main = document.querySelector("main");
const everyMS = 1000;
let turn = 0, timer, drawn, drawnAt;

function route() {
  const [place, search] = location.hash.slice(2).split("?");
  const [name, id] = place.split("/");
  const page = pages.get(name) ?? federation;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  return { page: (id && page.one) || page, id: id && decodeURIComponent(id), query: Object.fromEntries(new URLSearchParams(search)) };
}

function showHealth(words, tone) {
  Object.assign(document.getElementById("health"), { hidden: false, textContent: words, className: `tag ${tone}` });
}

// draw keeps what the operator has typed, opened and focused on the same page.
function draw(parts) {
  const same = drawnAt === location.hash, focused = document.activeElement.id;
  const before = same ? [...main.querySelectorAll("input, details")] : [];
  main.replaceChildren(...shown(parts));
  for (const { id, open, value, selectionStart, selectionEnd } of before) {
    Object.assign(document.getElementById(id) ?? {}, value === undefined ? { open } : { value, selectionStart, selectionEnd });
  }
  const refocus = focused && document.getElementById(focused);
  if (refocus) refocus.focus({ preventScroll: same });
  else if (!same && drawnAt !== undefined) main.focus();
  drawnAt = location.hash;
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  try {
    const { page, id, query } = route();
    const [data, { ledger }, members, waiting] = await Promise.all([page.load(id, query), call("v1/status"), call("v1/members"), call("v1/inbox")]);
    if (mine !== turn) return;
    learnNames(members.items);
    showHealth(...(!ledger.quorum ? ["no quorum", "bad"] : ledger.paused ? ["paused", "warn"] : ["quorum", "good"]));
    Object.assign(document.getElementById("waiting"), { textContent: waiting.items.length, hidden: !waiting.items.length });
    const now = location.hash + JSON.stringify(data);
    if (now !== drawn) draw(page.show(data, query));
    drawn = now;
  } catch (error) {
    if (mine !== turn) return;
    drawn = "";
    if (error.status === 401) return draw([title("Sign in"), card("Run ", h("code", {}, "hansa console"), " on the node's machine, and open the link that it prints.")]);
    if (error instanceof TypeError) showHealth("the node does not answer", "bad");
    else draw([card(error.message)]);
  }
  if (!document.hidden) timer = setTimeout(refresh, everyMS);
}

async function arrive() {
  notice("");
  if (location.hash.startsWith("#enter=")) {
    const code = location.hash.slice("#enter=".length);
    history.replaceState(null, "", "#/");
    await enter(code).catch((error) => notice(error.message));
  }
  refresh();
}

addEventListener("hashchange", arrive);
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);
arrive();
