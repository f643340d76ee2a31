"use strict";

const ROW_PIXELS = 48;
const BARS = 120;
const TICKS = [0, 0.25, 0.5, 0.75, 1];
const STATE_TONES = {
  "will break": "failed",
  "needs kubeshim": "repaired",
  "needs attention": "refused",
  "check the script": "open",
  "may break": "open",
};

const byId = (id) => document.getElementById(id);
const { findings, outcomeWords, requests } = JSON.parse(byId("data").textContent);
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
  for (const child of [children].flat(Infinity)) if (child) node.append(child);
  return node;
}

const number = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const iso = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ");
const spansDates = iso(start).slice(0, 10) !== iso(start + span).slice(0, 10);
const clock = (seconds) => (spansDates ? iso(seconds).slice(0, 19) : iso(seconds).slice(11, 23));
const tone = (outcome) => (/^[a-z]+$/.test(outcome) ? outcome : "passed");
const badge = (outcome, text) => element(`span.badge.${tone(outcome)}`, text);
const withoutOptions = (url) => url.split("?")[0] + (/[?&]watch=/.test(url) ? "?watch" : "");
const barOf = (request) => Math.min(Math.floor(((request.started - start) / span) * BARS), BARS - 1);
const wordFor = (outcome) => outcomeWords[outcome] ?? outcome;

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${Math.round(seconds / 3600)} h`;
}

// Summary

function showSummary() {
  byId("verdict").textContent = findings.verdict;
  const when = (moment) => moment.slice(0, 19).replace("T", " ");
  if (findings.started) byId("period").textContent = `${when(findings.started)} to ${when(findings.ended)} UTC`;
  byId("gaps").append(element("div", findings.gaps.map((gap) => element("p", gap))));
  byId("remarks").append(element("div", findings.remarks.map((remark) => element("p", remark))));
  byId("remarks").hidden = !findings.remarks.length;
  const total = (outcome, count, label) =>
    element(`button.${outcome === "*" ? "all" : outcome}`, [element("b", number(count)), element("span.quiet", label)], {
      disabled: !requests.length,
      onclick: () => narrowTo({ outcome }),
    });
  byId("totals").append(total("*", findings.requests, "requests"));
  for (const [outcome, count] of Object.entries(findings.outcomes))
    byId("totals").append(total(outcome, count, wordFor(outcome)));
  byId("clients").append(element("div", findings.clients.map(clientCard)));
}

// Further lines are ones to paste.
function advice(fix) {
  const [sentence, ...lines] = fix.split("\n");
  return element("div.fix", [sentence, element("pre", lines.join("\n"))]);
}

function clientCard(client) {
  const group = (titles, rows) =>
    rows.length && [element("div.finding.titles", titles.map((text) => element("h3", text))), rows];
  const row = (...cells) => element("div.finding", cells.map((cell) => element("div", cell)));
  const quiet = (text) => element("p.quiet", text);
  // `like` holds the values of the filters that select the requests for which the example stands.
  const example = ({ id, method, url, object, detail }, like) => [
    id
      ? element("button.link", `${method} ${url}`, { onclick: () => reveal(id, { agent: client.user_agent, ...like }) })
      : element("code", `${method} ${url}`),
    quiet([object, detail].filter(Boolean).join(": ")),
  ];
  const removed = (call) =>
    row(
      [
        badge(call.repaired ? "repaired" : "failed", call.repaired ? "kubeshim repairs it" : "kubeshim cannot repair it"),
        counted(call.requests, "request"),
        quiet(`${call.api_version} ${call.resource} (${call.verbs.join(", ")}): removed by ${call.removed_by}`),
      ],
      example(call.example, { words: `/${call.api_version}/ /${call.resource.replace("/", " /")}` }),
      advice(call.fix),
    );
  const raising = ({ repair, symptom, subjects, fix }) =>
    row([badge("repaired", "kubeshim repairs it"), quiet(`${repair}: ${symptom}`)], subjects.map(quiet), advice(fix));
  const need = ({ repair, count, requests, summary, look_for, fixes, ...rest }) =>
    row(
      [
        badge(look_for ? "open" : "repaired", repair),
        requests && [count !== requests && `${number(count)}× in `, counted(requests, "request")],
        quiet(summary),
      ],
      example(rest.example, { repair }),
      [look_for, ...fixes].filter(Boolean).map(advice),
    );
  const failure = ({ outcome, repair, status, call, requests, fix, ...rest }) =>
    row(
      [
        badge(outcome, outcome === "unknown" ? wordFor(outcome) : repair || `${status >= 400 ? status : outcome}`),
        requests && counted(requests, "request"),
        quiet([`${call}: ${wordFor(outcome)}`, status && `, status ${status}`]),
      ],
      example(rest.example, { outcome: outcome.replace("broken", "failed"), repair: repair || "*", words: `${call} ${status || ""}` }),
      advice(fix),
    );
  const known = ({ repair, symptom, fix }) => row(badge("open", repair), symptom, advice(fix));
  const knownTitle = `${counted(client.known_failures.length, "known failure")} of ${client.label} on ${findings.target}`;
  return element("section.card", [
    element("div.heading", [
      element("h2", client.user || client.label),
      client.requests && element("span.quiet", `${client.user_agent || "no User-Agent"} · ${counted(client.requests, "request")}`),
      badge(STATE_TONES[client.state] ?? "passed", client.state),
    ]),
    group([`Will break on ${findings.target}`, "Example", "Lasting fix"], [
      ...client.will_break.map(removed),
      ...client.new_failures.map(raising),
    ]),
    group(["Repaired", "Example", "Lasting fix"], client.repairs.filter((one) => !one.look_for).map(need)),
    group(["Not repaired", "Example", "Way out"], client.failures.map(failure)),
    group(["Repaired just in case", "Example", "What to check"], client.repairs.filter((one) => one.look_for).map(need)),
    client.known_failures.length &&
      element("details.known", [
        element("summary", `${knownTitle}, which the script may not meet and kubeshim repairs`),
        client.known_failures.map(known),
      ]),
  ]);
}

// Timeline and list

function showTimeline(matching) {
  const bars = Array.from({ length: BARS }, () => []);
  for (const request of matching) bars[barOf(request)].push(request.outcomes[0]);
  const tallest = Math.max(...bars.map((bar) => bar.length));
  const column = (outcomes, index) => {
    const parts = Object.keys(outcomeWords).map((outcome) => {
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
  byId("axis").replaceChildren(...TICKS.map((part) => element("span", clock(start + part * span))));
}

const filterValues = () => Object.fromEntries(new FormData(filters));

function applyFilters() {
  const { words, agent, repair, outcome } = filterValues();
  const sought = words.toLowerCase().split(" ");
  const matching = requests.filter(
    (request) =>
      ["*", request.agent].includes(agent) &&
      ["*", ...request.repairs].includes(repair) &&
      ["*", ...request.outcomes].includes(outcome) &&
      sought.every((word) => request.searched.includes(word)),
  );
  shown = matching.filter((request) => chosenBar === null || barOf(request) === chosenBar);
  byId("shown").textContent = `${number(shown.length)} of ${number(requests.length)}`;
  if (chosenBar !== null) byId("shown").append(`, from ${clock(start + (chosenBar * span) / BARS)}`);
  byId("rows").style.height = `${shown.length * ROW_PIXELS}px`;
  byId("list").scrollTop = 0;
  showTimeline(matching);
  choose(shown.includes(chosen) ? chosen : (shown.find((request) => request.outcomes[0] !== "passed") ?? shown[0]));
}

function setFilters(values, bar = null) {
  filters.reset();
  for (const [name, value] of Object.entries(values)) filters.elements[name].value = value;
  chosenBar = bar;
  applyFilters();
}

function narrowTo(values) {
  setFilters(values);
  byId("requests").scrollIntoView({ block: "nearest" });
}

function reveal(id, values) {
  chosen = requests.find((request) => request.id === id);
  narrowTo(values);
  byId("list").focus({ preventScroll: true });
}

// Only the rows in sight exist.
function showRows() {
  const { scrollTop, clientHeight } = byId("list");
  const first = Math.max(Math.floor(scrollTop / ROW_PIXELS) - 10, 0);
  const row = (request, index) => {
    const [outcome] = request.outcomes;
    const isPlain = outcome === "passed" || outcome === "repaired";
    const named = request.method === "POST" && !request.url.includes(`/${request.object}`) && request.object;
    const cells = [
      element("span.method", request.method),
      element("span.path", element("bdi", withoutOptions(request.url)), { title: request.url }),
      element("span.status", `${request.status || "–"}`),
      element("span.about", [
        element("span.quiet", clock(request.started)),
        !isPlain && badge(outcome, wordFor(outcome)),
        request.repairs.length && badge(outcome, request.repairs.join(", ")),
        named && element("span.quiet", named),
      ]),
      element("span.quiet", request.outcomes.includes("open") ? "open" : duration(request.seconds)),
    ];
    return element(`div.row.${outcome}`, cells, {
      id: `row-${first + index}`,
      role: "option",
      ariaSelected: `${request === chosen}`,
      style: `top: ${(first + index) * ROW_PIXELS}px; height: ${ROW_PIXELS}px`,
      onclick: () => choose(request),
    });
  };
  byId("rows").replaceChildren(...shown.slice(first, first + Math.ceil(clientHeight / ROW_PIXELS) + 20).map(row));
}

function choose(request) {
  chosen = request;
  const list = byId("list");
  const index = shown.indexOf(request);
  list.scrollTop = Math.min(Math.max(list.scrollTop, (index + 1) * ROW_PIXELS - list.clientHeight), index * ROW_PIXELS);
  list.setAttribute("aria-activedescendant", request ? `row-${index}` : "");
  showRows();
  byId("detail").replaceChildren(request ? detail(request) : element("p.quiet", "No request matches."));
  byId("detail").scrollTop = 0;
  remember();
}

function moveSelection(event) {
  const page = Math.max(Math.floor(byId("list").clientHeight / ROW_PIXELS) - 1, 1);
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key];
  if (!step) return;
  event.preventDefault();
  choose(shown[Math.min(Math.max(shown.indexOf(chosen) + step, 0), shown.length - 1)]);
}

// The history entry holds the filters and the selection, so that Back and a reload bring both.
function remember() {
  try {
    history.replaceState({ values: filterValues(), bar: chosenBar, id: chosen?.id }, "");
  } catch {
    // Browsers limit how often the entry may change, and a key that is held down passes that limit.
  }
}

function recall() {
  const { values = {}, bar = null, id } = history.state ?? {};
  chosen = requests.find((request) => request.id === id);
  // The file may have been written anew since then.
  setFilters(chosen || !id ? values : {}, chosen || !id ? bar : null);
}

// One request

function detail({ method, url, status, seconds, agent, object, outcomes, problems, ...parts }) {
  const { changes, moreChanges, request, sent, received, response, events, eventCount } = parts;
  const asked = `${method} ${url}`;
  const facts = [outcomes.map(wordFor).join(", "), object, `status ${status || "none"}`, duration(seconds), agent];
  return element("div", [
    element("h2", asked),
    element("p.quiet", facts.filter(Boolean).join(" · ")),
    problems.map((problem) => element(`p.problem.${outcomes[0]}`, problem)),
    changes.length && section("What kubeshim did", changes.map(change)),
    moreChanges && element("p.quiet", `${number(moreChanges)} more are in the capture.`),
    sent && section("Request, as kubeshim changed it", changedRequest(sent)),
    received && translation(received, response?.body),
    eventCount && section(`Watch events: ${events.length} of ${number(eventCount)}`, events.map(watchEvent)),
    section("Request from the client", message(asked, request)),
    response && section("Response to the client", message(`${status}`, received ? { headers: response.headers } : response)),
  ]);
}

const section = (title, children) => [element("h3", title), children];

function change({ repair, outcome, detail, count, object, diff }) {
  return element("div.change", [
    element("p", [
      badge(outcome, repair),
      object && element("b", ` ${object}:`),
      ` ${detail}`,
      count > 1 && element("b", ` (and ${number(count - 1)} like it)`),
    ]),
    diffOf(diff),
  ]);
}

function changedRequest(sent) {
  return [
    diffOf(sent.diff, [signed("del", sent.removedLines), signed("ins", sent.addedLines)]) ||
      element("p.quiet", "They differ only in encoding, or in a redacted header."),
    element("details", [element("summary", "All of it"), message(sent.line, sent)]),
  ];
}

function translation(received, translated) {
  return element("div.beside", [
    element("div", section("The server's answer", message("", { body: received }))),
    element("div", section("Translated for the client", message("", { body: translated }))),
  ]);
}

// Its body is laid out only when it is opened, since a watch has hundreds.
function watchEvent({ seconds, type, object, marks, changes, body, received }) {
  const summary = element("summary", [
    `+${duration(seconds)} `,
    type === "ERROR" ? badge("failed", type) : type,
    ` ${object} `,
    marks.map(([repair, outcome]) => badge(outcome, repair)),
  ]);
  const details = element("details.event", [summary, changes.map(change)]);
  const layOut = () => details.append(received ? translation(received, body) : message("", { body }));
  details.addEventListener("toggle", layOut, { once: true });
  return details;
}

function message(firstLine, { headers = "", body }) {
  const text = [firstLine, headers, "", ...indented(body?.text ?? "")].join("\n").trim();
  return element("div", [text && element("pre", element("span", text)), element("p.quiet", body?.remark)]);
}

// JSON.parse would fail on a cut body, and round large integers.
function indented(json) {
  let depth = 0;
  const newLine = (step) => "\n" + "  ".repeat((depth = Math.max(depth + step, 0)));
  const spaced = json.replace(/"(?:[^"\\]|\\.)*"?|\{\}|\[\]|\[cut\]$|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    return token === ":" ? ": " : token;
  });
  return spaced.split("\n");
}

const signed = (tag, lines) => lines.map((line) => element(tag, `${tag === "del" ? "-" : "+"} ${line}`));

// Returns nothing if there is nothing to show.
function diffOf({ fields, remark }, firstRows = []) {
  const lines = (key, json) => (json ? indented(key === undefined ? json : `${JSON.stringify(key)}:${json}`) : []);
  const field = ({ path, key, before, after }) => [
    path && element("span.quiet", before || after ? path : `${path} differs too`),
    signed("del", lines(key, before)),
    signed("ins", lines(key, after)),
  ];
  const rows = [firstRows, fields.map(field), remark && element("span.quiet", remark)].flat(Infinity).filter(Boolean);
  return rows.length && element("pre.diff", rows);
}

// Start

for (const request of requests) {
  const { method, url, call, object, status, client, outcomes, failures, problems, repairs, changes, events } = request;
  const inside = [...changes, ...events].flatMap((one) => [one.object, one.detail]);
  const words = [method, url, call, object, status, client, outcomes.map(wordFor), failures, problems, repairs, inside];
  request.searched = [...new Set(words.flat())].join(" ").toLowerCase();
}
const labels = new Map(requests.map(({ agent, client }) => [agent, client]));
for (const [agent, label] of labels) {
  const isAmbiguous = label === "other" || [...labels.values()].filter((other) => other === label).length > 1;
  filters.elements.agent.add(new Option(isAmbiguous ? agent || "no User-Agent" : label, agent));
}
for (const repair of new Set(requests.flatMap((request) => request.repairs))) filters.elements.repair.add(new Option(repair));
for (const [outcome, word] of Object.entries(outcomeWords)) filters.elements.outcome.add(new Option(word, outcome));
filters.oninput = applyFilters;
filters.onsubmit = (event) => event.preventDefault();
byId("clear").onclick = () => narrowTo({});
byId("list").onscroll = window.onresize = showRows;
byId("list").onkeydown = moveSelection;
byId("traffic").hidden = !requests.length;
showSummary();
recall();
