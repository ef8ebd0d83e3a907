import { call, path } from "./api.js";
import { card, faint, h, number, orNone, row, svg, table, tag, text, title, when } from "./dom.js";
import { action, more, nodeName, pageSize, proof, who } from "./parts.js";

function map(members, links, self) {
  const place = new Map(members.map((m, i) => {
    const angle = (2 * Math.PI * i) / members.length - Math.PI / 2 - (members.length % 2 ? 0 : Math.PI / members.length);
    const reach = members.length > 1 ? 1 : 0;
    return [m.did, { x: 240 + 170 * reach * Math.cos(angle), y: 150 + 120 * reach * Math.sin(angle) }];
  }));
  return svg("svg", { class: "map", viewBox: "0 0 480 320", role: "img", "aria-label": `${members.length} members and ${links.length} links` },
    links.filter((l) => place.has(l.from) && place.has(l.to)).map((l) => {
      const [a, b] = [place.get(l.from), place.get(l.to)];
      return svg("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y, class: l.relayed ? "relayed" : "" });
    }),
    members.map((m) => {
      const { x, y } = place.get(m.did);
      return svg("g", { class: `${m.mode_in_force} ${m.connected || m.did === self ? "" : "away"}` },
        svg("circle", { cx: x, cy: y, r: 14 }), svg("text", { x, y: y + 33 }, nodeName(m.did).slice(0, 20), m.did === self && " (here)"));
    }));
}

export const federation = {
  load: () => Promise.all([call("v1/status"), call("v1/members"), call("v1/links"), call("v1/doctor")]),
  show([{ did, federation, ledger }, { items }, links, checks]) {
    const members = items.filter((m) => m.status === "active");
    const up = (m) => m.connected || m.did === did;
    const figure = (label, value) => card(faint(label), h("strong", {}, value));
    return [
      title("Federation"), faint(federation),
      h("div", { class: "figures" },
        figure("Governors up", `${members.filter((m) => m.mode === "governor" && up(m)).length} of ${ledger.governors}`),
        figure("Failures tolerated", ledger.tolerates), figure("Blocks", number(ledger.height)), figure("Ledger entries", number(ledger.entries))),
      h("div", { class: "halves" },
        card(h("h2", {}, "Links"), map(members, links.items, did), faint("Filled: a governor. Dashed: away, or relayed.")),
        card(h("h2", {}, "Health"), table(["Check", "Result", "Finding"],
          checks.items.map((c) => [c.name, tag(c.grade), [c.finding, c.advice && h("p", { class: "faint" }, c.advice)]])))),
      card(h("h2", {}, "Members"), table(["Member", "Mode", "Link", "Joined"],
        members.map((m) => [who(m.did), m.mode_in_force, tag(m.did === did ? "here" : up(m) ? "connected" : "away"), when(m.joined_at)]))),
    ];
  },
};

export const inbox = {
  load: () => call("v1/inbox"),
  show: ({ items }) => [title("Inbox"), orNone(items.slice(0, 200).map((item) => {
    const reason = h("input", { id: `reason-${item.id}`, placeholder: "Reason (optional)", "aria-label": "Reason" });
    const answer = (label, approve) =>
      action(label, `${label}-${item.id}`, path`v1/inbox/${item.id}`, () => ({ approve, reason: reason.value }), (done) => done.outcome, approve);
    return card(row(tag(item.kind), when(item.since)), text(item.title),
      item.approve && h("p", { class: "faint" }, `Approve: ${item.approve}`), item.refuse && h("p", { class: "faint" }, `Refuse: ${item.refuse}`),
      (item.approve || item.refuse) && row(reason, item.approve && answer("Approve", true), item.refuse && answer("Refuse", false)));
  }), "Nothing waits for you.")],
};

export const votes = {
  load: (_, query) => Promise.all([call(path`v1/proposals?limit=${pageSize}&cursor=${query.cursor}`), call("v1/status").then((s) => s.did)]),
  show: ([page, self], query) => [title("Votes"), orNone(page.items.map((p) => {
    const ballots = p.votes ?? [];
    const mayVote = p.state === "open" && p.electorate.includes(self) && !ballots.some((b) => b.governor === self);
    return card(h("h2", { class: "text" }, p.title), row(tag(p.state), tag(p.kind), who(p.proposer), when(p.opened_at)),
      text(p.text), p.change && h("pre", {}, JSON.stringify(p.change, null, 2)), text(p.advice), text(p.reason),
      row(faint(`${ballots.filter((b) => b.choice === "yes").length} yes of ${p.needed} needed`), ballots.map((b) => [who(b.governor), tag(b.choice)])),
      row(mayVote && ["yes", "no", "abstain"].map((choice) =>
        action(`Vote ${choice}`, `${choice}-${p.proposal_id}`, path`v1/proposals/${p.proposal_id}/votes`, () => ({ choice }), (done) => `The proposal is ${done.state}.`, choice === "yes")),
      p.state !== "open" && proof(p.proposal_id)));
  }), "Nothing has been proposed."), more(page, query)],
};
