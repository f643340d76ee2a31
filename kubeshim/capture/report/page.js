"use strict";

const ROW_PIXELS = 30;
const BARS = 120;
const CONTEXT_LINES = 3;
const OUTCOMES = ["passed", "repaired", "refused", "failed", "open"];

const byId = (id) => document.getElementById(id);
const { findings, verdict, requests } = JSON.parse(byId("data").textContent);
const filters = byId("filters");
const start = requests[0]?.started ?? 0;
const span = Math.max((requests.at(-1)?.started ?? 0) - start, 0.001);
let shown = requests;
let chosen = null;
let chosenBar = null;

// The only way in which the page is built. `append` turns a string into a text node, so markup stays text.
function element(name, children = [], properties = {}) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  for (const child of [children].flat(2)) if (child) node.append(child);
  return node;
}

const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const clock = (seconds) => new Date(seconds * 1000).toISOString().slice(11, 23);
const duration = (seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`);
const tone = (outcome) => (/^[a-z]+$/.test(outcome) ? outcome : "passed");
const badge = (outcome, text) => element(`span.badge.${tone(outcome)}`, text);
const withoutOptions = (url) => url.split("?")[0] + (/[?&]watch=/.test(url) ? "?watch" : "");
const barOf = (request) => Math.min(Math.floor(((request.started - start) / span) * BARS), BARS - 1);

// Summary

function showSummary() {
  byId("verdict").textContent = verdict;
  const when = (moment) => moment.slice(0, 19).replace("T", " ");
  if (findings.started) byId("period").textContent = `${when(findings.started)} to ${when(findings.ended)} UTC`;
  byId("gaps").append(element("div", findings.gaps.map((gap) => element("p", gap))));
  const total = (outcome, count, label) =>
    element(`button.${outcome === "*" ? "all" : outcome}`, [element("b", number(count)), element("span.quiet", label)], {
      onclick: () => narrowTo({ outcome }),
    });
  byId("totals").append(total("*", requests.length, "requests"));
  for (const outcome of OUTCOMES) {
    const count = requests.filter((request) => request.outcome === outcome).length;
    if (count) byId("totals").append(total(outcome, count, outcome === "open" ? "still open" : outcome));
  }
  byId("clients").append(element("div", findings.clients.map(clientCard)));
}

// Further lines are ones to paste.
function advice(fix) {
  const [sentence, ...lines] = fix.split("\n");
  return element("div.fix", [sentence, element("pre", lines.join("\n"))]);
}

function clientCard(client) {
  const titles = (first, last) => element("div.finding.titles", [first, "Example", last].map((text) => element("h3", text)));
  const row = (name, count, about, example, fixes) =>
    element("div.finding", [
      element("div", [name, count, element("p.quiet", about)]),
      element("div", [
        element("button.link", `${example.method} ${example.url}`, { onclick: () => reveal(example.id) }),
        element("p.quiet", example.detail),
      ]),
      element("div", fixes.map(advice)),
    ]);
  const need = ({ repair, count, requests, summary, example, fixes }) => {
    const times = count === requests ? "" : `${number(count)}× in `;
    return row(badge("repaired", repair), times + counted(requests, "request"), summary, example, fixes);
  };
  const failure = ({ outcome, repair, status, call, requests, example, fix }) => {
    const about = `${call}: ${outcome}, status ${status || "none"}`;
    return row(badge(outcome, repair || `${status || outcome}`), counted(requests, "request"), about, example, [fix]);
  };
  const state = client.repairs.length ? badge("repaired", "needs kubeshim") : badge("passed", "nothing repaired");
  return element("section.card", [
    element("div.heading", [
      element("h2", client.label),
      element("span.quiet", `${client.user_agent || "no User-Agent"} · ${counted(client.requests, "request")}`),
      state,
    ]),
    client.repairs.length && [titles("Repaired", "Lasting fix"), ...client.repairs.map(need)],
    client.failures.length && [titles("Not repaired", "Way out"), ...client.failures.map(failure)],
  ]);
}

// Timeline and list

function showTimeline(matching) {
  const bars = Array.from({ length: BARS }, () => []);
  for (const request of matching) bars[barOf(request)].push(request.outcome);
  const tallest = Math.max(...bars.map((bar) => bar.length));
  const column = (outcomes, index) => {
    const parts = OUTCOMES.map((outcome) => {
      const count = outcomes.filter((other) => other === outcome).length;
      return count && element(`i.${outcome}`, [], { style: `height: ${(100 * count) / tallest}%` });
    });
    return element(index === chosenBar ? "button.chosen" : "button", parts, {
      title: `${clock(start + (index * span) / BARS)}: ${counted(outcomes.length, "request")}`,
      tabIndex: -1,
      onclick() {
        chosenBar = index === chosenBar ? null : index;
        applyFilters();
      },
    });
  };
  byId("timeline").replaceChildren(...bars.map(column));
  byId("axis").replaceChildren(...[0, 0.25, 0.5, 0.75, 1].map((part) => element("span", clock(start + part * span))));
}

function applyFilters() {
  const { words, agent, repair, outcome } = Object.fromEntries(new FormData(filters));
  const sought = words.toLowerCase().split(" ");
  const matching = requests.filter(
    (request) =>
      ["*", request.agent].includes(agent) &&
      ["*", ...request.repairs].includes(repair) &&
      ["*", request.outcome].includes(outcome) &&
      sought.every((word) => request.searched.includes(word)),
  );
  shown = matching.filter((request) => chosenBar === null || barOf(request) === chosenBar);
  byId("shown").textContent = `${number(shown.length)} of ${number(requests.length)}`;
  byId("rows").style.height = `${shown.length * ROW_PIXELS}px`;
  byId("list").scrollTop = 0;
  showTimeline(matching);
  choose(shown.includes(chosen) ? chosen : (shown.find((request) => request.changes.length) ?? shown[0]));
}

function narrowTo(values) {
  filters.reset();
  for (const [name, value] of Object.entries(values)) filters.elements[name].value = value;
  applyFilters();
  byId("requests").scrollIntoView({ block: "nearest" });
}

function reveal(id) {
  chosen = requests.find((request) => request.id === id);
  narrowTo({});
}

// Only the rows in sight exist.
function showRows() {
  const { scrollTop, clientHeight } = byId("list");
  const first = Math.max(Math.floor(scrollTop / ROW_PIXELS) - 10, 0);
  const row = (request, index) => {
    const cells = [
      element("span.quiet", clock(request.started)),
      element("span", request.method),
      element("span.path", element("bdi", withoutOptions(request.url)), { title: request.url }),
      request.repairs.length ? badge(request.outcome, request.repairs.join(", ")) : element("span"),
      element("span.status", `${request.status || "–"}`),
      element("span.quiet", request.outcome === "open" ? "open" : duration(request.seconds)),
    ];
    return element(`div.row.${request.outcome}`, cells, {
      role: "option",
      ariaSelected: `${request === chosen}`,
      style: `top: ${(first + index) * ROW_PIXELS}px`,
      onclick: () => choose(request),
    });
  };
  byId("rows").replaceChildren(...shown.slice(first, first + Math.ceil(clientHeight / ROW_PIXELS) + 20).map(row));
}

function choose(request) {
  chosen = request;
  const list = byId("list");
  const top = shown.indexOf(request) * ROW_PIXELS;
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW_PIXELS - list.clientHeight), top);
  showRows();
  byId("detail").replaceChildren(request ? detail(request) : element("p.quiet", "No request matches."));
  byId("detail").scrollTop = 0;
}

// One request

function detail({ method, url, status, seconds, agent, outcome, problem, ...parts }) {
  const { changes, moreChanges, request, sent, response, events, eventCount } = parts;
  const section = (title, children) => [element("h3", title), children];
  const event = ([after, body]) => {
    const name = /"name":"([^"]*)"/.exec(body.text)?.[1] ?? "";
    const summary = `+${duration(after)} ${/"type":"(\w+)"/.exec(body.text)?.[1] ?? ""} ${name}`;
    return element("details", [element("summary", summary), message("", { body })]);
  };
  const asked = `${method} ${url}`;
  return element("div", [
    element("h2", asked),
    element("p.quiet", `${outcome} · status ${status || "none"} · ${duration(seconds)} · ${agent}`),
    problem && element(`p.problem.${outcome}`, problem),
    changes.length && section("What kubeshim did", element("div", changes.map(change))),
    moreChanges && element("p.quiet", `${number(moreChanges)} more are in the capture.`),
    sent && section("Request, as kubeshim changed it", diff(lines(asked, request, sorted), lines(sent.line, sent, sorted))),
    section("Request from the client", message(asked, request)),
    response && section("Response to the client", message(`${status}`, response)),
    eventCount && section(`Watch events: ${events.length} of ${number(eventCount)}`, element("div", events.map(event))),
  ]);
}

function change({ repair, outcome, detail, count = 1, field, before, after }) {
  const valueLines = (value) => (value === undefined ? [] : indented(JSON.stringify(value)));
  return element("div.change", [
    element("p", [badge(outcome, repair), ` ${detail}`, count > 1 && element("b", ` (and ${number(count - 1)} like it)`)]),
    (before !== undefined || after !== undefined) && diff(valueLines(before), valueLines(after), field),
  ]);
}

function message(firstLine, content) {
  const text = lines(firstLine, content).join("\n").trim();
  return element("div", [text && element("pre", element("span", text)), element("p.quiet", content.body?.remark)]);
}

function lines(firstLine, { headers = "", body }, arrange = String) {
  return [firstLine, ...headers.split("\n"), "", ...indented(arrange(body?.text ?? ""))];
}

// A client and the server order keys differently, and that is no change.
function sorted(json) {
  const byKey = (_, value) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
      : value;
  try {
    return JSON.stringify(JSON.parse(json), byKey);
  } catch {
    return json;
  }
}

// JSON.parse would fail on a cut body, and round large integers.
function indented(json) {
  let depth = 0;
  const newLine = (step) => "\n" + "  ".repeat((depth = Math.max(depth + step, 0)));
  const spaced = json.replace(/"(?:[^"\\]|\\.)*"?|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    return token === "," ? token + newLine(0) : token === ":" ? ": " : token;
  });
  return spaced.split("\n");
}

// Returns [sign, line] pairs, by the longest common subsequence.
function edits(before, after) {
  const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
  for (let i = before.length - 1; i >= 0; i--)
    for (let j = after.length - 1; j >= 0; j--)
      common[i][j] = before[i] === after[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  const result = [];
  for (let i = 0, j = 0; i < before.length || j < after.length; ) {
    if (before[i] === after[j]) result.push([" ", before[i++]]), j++;
    else if (j === after.length || (i < before.length && common[i + 1][j] >= common[i][j + 1])) result.push(["-", before[i++]]);
    else result.push(["+", after[j++]]);
  }
  return result;
}

function diff(before, after, title) {
  const all = edits(before, after);
  const near = (index) => all.slice(Math.max(index - CONTEXT_LINES, 0), index + CONTEXT_LINES + 1).some(([sign]) => sign !== " ");
  const rows = all.map(([sign, line], index) => {
    if (near(index)) return element({ "-": "del", "+": "ins", " ": "span" }[sign], `${sign} ${line}`);
    return index && near(index - 1) && element("span.quiet", "  …");
  });
  if (!rows.some(Boolean)) rows.push(element("span.quiet", "They differ only in encoding, or in what is redacted or cut."));
  return element("pre.diff", [title && element("span.quiet", title), rows]);
}

// Start

for (const request of requests) {
  const { method, url, status, problem, client, repairs, changes } = request;
  request.searched = [method, url, status, problem, client, ...repairs, ...changes.map((one) => one.detail)].join(" ").toLowerCase();
}
for (const { label, user_agent } of findings.clients)
  filters.elements.agent.add(new Option(label === "other" ? user_agent : label, user_agent));
for (const repair of new Set(requests.flatMap((request) => request.repairs))) filters.elements.repair.add(new Option(repair));
for (const outcome of OUTCOMES) filters.elements.outcome.add(new Option(outcome));
filters.oninput = applyFilters;
filters.onsubmit = (event) => event.preventDefault();
filters.onreset = () => (chosenBar = null);
filters.querySelector("button").onclick = () => narrowTo({});
byId("list").onscroll = window.onresize = showRows;
byId("list").onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  choose(shown[shown.indexOf(chosen) + step] ?? chosen);
};
showSummary();
applyFilters();
