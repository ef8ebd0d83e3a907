import { call, path } from "./api.js";
import { card, faint, h, number, orNone, row, svg, table, tag, text, title, when } from "./dom.js";
import { more, pageSize, proof, who } from "./parts.js";

const about = (m) => [tag(m.review_state), tag(m.type), who(m.provenance.author), faint(`confidence ${m.confidence}`), faint(m.visibility), when(m.timestamp)];

export const memory = {
  load: (_, query) => call(path`v1/memory?limit=${pageSize}&q=${query.q}&cursor=${query.cursor}`),
  show(page, query) {
    const words = h("input", { id: "q", type: "search", value: query.q ?? "", placeholder: "Search statements", "aria-label": "Search statements" });
    const onsubmit = (event) => {
      event.preventDefault();
      location.hash = path`/memory?q=${words.value}`;
    };
    return [
      title("Memory"), h("form", { class: "row", role: "search", onsubmit }, words, h("button", { id: "search", class: "first" }, "Search")),
      orNone(page.items.map((m) => card(text(m.content), row(about(m), h("a", { id: m.memory_id, href: path`#/memory/${m.memory_id}` }, "Thread")))), "Nothing was found."),
      more(page, query),
    ];
  },
  one: {
    load: (id, query) => Promise.all([call(path`v1/memory/${id}`), call(path`v1/memory/${id}/reviews?limit=${pageSize}&cursor=${query.cursor}`)]),
    show: ([m, thread], query) => [
      title("Thread"), card(text(m.content), row(about(m)), m.provenance.sources?.map((s) => h("p", { class: "faint" }, s)), proof(m.memory_id)),
      orNone(thread.items.map((t) => card(row(tag(t.stance), who(t.by), when(t.at)), text(t.argument), t.evidence?.map((e) => h("p", { class: "faint" }, e)))), "Nobody has reviewed it."),
      more(thread, query),
    ],
  },
};

export const receipts = {
  load: (_, query) => call(path`v1/receipts?newest=true&limit=${pageSize}&cursor=${query.cursor}`),
  show: (page, query) => [title("Receipts"), orNone(page.items.map((r) => card(
    row(tag(`${r.status_code} ${r.status_text}`, r.status_code < 300 ? "good" : r.status_code < 500 ? "warn" : "bad"), who(r.author), faint(r.packet.handoff_id)),
    r.packet.claims?.map?.((c) => text(c?.text)), r.findings?.map((f) => h("p", { class: "faint" }, [f.field, f.problem].filter(Boolean).join(" "))),
    h("details", { id: r.receipt_id }, h("summary", {}, "Packet"), h("pre", {}, JSON.stringify(r.packet, null, 2)), proof(r.receipt_id)),
  )), "There are no receipts."), more(page, query)],
};

export const tasks = {
  load: (_, query) => call(path`v1/tasks?limit=${pageSize}&cursor=${query.cursor}`),
  show: (page, query) => [title("Tasks"), card(page.items.length ? table(["Task", "State", "Client", "Executor", "Verifier", "Reward", "Bond", "Offered"],
    page.items.map((t) => [h("code", { title: t.task_id }, t.task_id.slice(0, 14)), [tag(t.state), " ", faint(t.cause)], who(t.client_id), who(t.executor_id),
      t.verifier_type, number(t.reward), number(t.bond), when(t.offered_at)])) : faint("There are no tasks.")), more(page, query)],
};

const bar = (percent) => svg("svg", { class: "bar", "aria-hidden": true }, svg("rect", { width: `${percent}%`, height: "100%" }));

export const covenants = {
  load: (_, query) => call(path`covenants?limit=${pageSize}&cursor=${query.cursor}`),
  show: (page, query) => [title("Covenants"), orNone(page.items.map((c) => card(
    h("h2", { class: "text" }, h("a", { id: c.covenant_id, href: path`#/covenants/${c.covenant_id}` }, c.title || c.covenant_id)),
    row(tag(c.state), faint(c.space_type), who(c.home), when(c.updated_at)))), "No agent of this node is in a covenant."), more(page, query)],
  one: {
    load: (id) => call(path`v1/covenants/${id}/shares`),
    show: ({ covenant: c, lines, more: left }) => [
      title(c.title || c.covenant_id), row(tag(c.state), faint(c.covenant_id)), text(c.description),
      card(h("h2", {}, c.state === "SETTLED" ? "Settled shares" : "Shares if it settled now"),
        table(["Payee", "Role", "Ink", "Share", "", ""], lines.map((l) => [who(l.account), l.role, number(l.ink_tokens), `${l.final_share_pct}%`,
          bar(Number(l.final_share_pct)), l.proof_id && proof(l.proof_id, "Proof")])),
        left > 0 && faint(`and ${number(left)} smaller shares`), c.state === "SETTLED" && row(proof(c.settlement_output_id, "Download the settlement's proof"))),
    ],
  },
};
