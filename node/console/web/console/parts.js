import { call, fetchOK, path } from "./api.js";
import { h, notice } from "./dom.js";

let names = new Map();

export function learnNames(members) {
  names = new Map(members.map((m) => [m.did, m.name]));
}

const short = (did) => did.slice(-6);

export const nodeName = (did) => names.get(did) || short(did);

// who shows part of the DID too, since any member can take any name.
export function who(actor = "") {
  const [did, agent] = actor.split(/[#/]/);
  return actor && h("span", { title: actor }, h("bdi", {}, agent ? `${agent} at ${nodeName(did)}` : nodeName(did)), " ",
    names.get(did) && h("code", { class: "faint" }, short(did)));
}

// action is a button that posts, and says how that went.
export function action(label, id, to, body, said, first) {
  return h("button", {
    id, class: first ? "first" : "",
    async onclick() {
      this.disabled = true;
      notice(await call(to, body()).then(said, (error) => error.message));
      this.disabled = false;
      dispatchEvent(new Event("changed"));
    },
  }, label);
}

// proof saves the bytes as they came.
export function proof(id, label = "Download proof") {
  return h("button", {
    id: `proof-${id}`,
    async onclick() {
      try {
        const href = URL.createObjectURL(await (await fetchOK(path`v1/proofs/${id}`)).blob());
        h("a", { href, download: `${id}.proof.json` }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60_000);
      } catch (error) {
        notice(error.message);
      }
    },
  }, label);
}

export const pageSize = 30;

export function more(page, query) {
  const next = new URLSearchParams({ ...query, cursor: page.next_cursor });
  return page.items.length === pageSize && page.next_cursor && h("a", { id: "more", href: `${location.hash.split("?")[0]}?${next}` }, "Next page");
}
