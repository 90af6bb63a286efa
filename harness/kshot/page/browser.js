// The row browser. All its state is in the address, as in #rows&task=trec&show=wrong, so that a view can be linked.
// The first word names the section that is scrolled to.

const LINES_ON_A_PAGE = 20;
const lowered = [];
let state = {};
let view; // the task, the two methods and the lines that `state` stands for

/** Each filter's name, and whether it keeps a line of the methods a and b. */
const SHOWN = {
  "": ["All", () => true],
  wrong: ["A wrong", (a, b, at) => !a.right[at]],
  "b-wrong": ["B wrong", (a, b, at) => !b.right[at], "of two"],
  "both-wrong": ["Both wrong", (a, b, at) => !a.right[at] && !b.right[at], "of two"],
  disagree: ["Disagreeing", (a, b, at) => a.choice[at] !== b.choice[at], "of two"],
  "a-wins": ["A wins", (a, b, at) => lead(a, b, at) > 0, "of two"],
  "b-wins": ["B wins", (a, b, at) => lead(a, b, at) < 0, "of two"],
  unreadable: ["Unreadable", (a, b, at) => a.fault[at] || b.fault[at]],
  asked: ["By the model", (a, b, at) => a.asked[at]],
  unasked: ["By the classifier", (a, b, at) => !a.asked[at]],
};
const lead = (a, b, at) => a.right[at] - b.right[at] || a.score[at] - b.score[at];

function look() {
  const task = data.tasks.find((each) => each.name === state.task) ?? data.tasks[0];
  const side = (name, otherwise) => (/^\d+$/.test(state[name]) && state[name] < task.methods.length ? +state[name] : otherwise);
  const first = side("a", 0);
  const sides = [first, side("b", first === 0 ? task.rival : 0)];
  const [a, b] = sides.map((at) => task.methods[at]);
  const words = (state.search ?? "").trim().toLowerCase();
  const has = (text) => text > 0 && (lowered[text] ??= data.texts[text].toLowerCase()).includes(words);
  const texts = (method, at) => [method.input[at], method.prediction[at], method.reply[at], ...method.references[at]];
  const tests = {
    seed: (at) => Math.floor(at / task.ids.length) === +state.seed,
    label: (at) => a.gold[at] === +state.label,
    answer: (at) => a.choice[at] === +state.answer,
    demo: (at) => task.methods.some((method) => shows(method, at, state.demo)),
    search: (at) => idOf(task, at).includes(words) || texts(a, at).some(has) || texts(b, at).some(has),
  };
  const asked = Object.keys(tests).filter((name) => state[name]).map((name) => tests[name]);
  const narrowed = [...a.right.keys()].filter((at) => asked.every((test) => test(at)));
  const kept = Object.fromEntries(Object.entries(SHOWN).map(([name, [, keeps]]) => [name, narrowed.filter((at) => keeps(a, b, at))]));
  const show = Object.hasOwn(SHOWN, state.show) ? state.show : "";
  const last = Math.max(0, Math.ceil(kept[show].length / LINES_ON_A_PAGE) - 1);
  const page = Math.min(Math.max(parseInt(state.page) || 0, 0), last);
  return { task, sides: [...new Set(sides)], both: sides, kept, show, lines: kept[show], page, last };
}

const brief = (text) => make("span.text", text.slice(0, 400)); // more than two lines can show
const idOf = (task, line) => task.ids[line % task.ids.length];
const seedOf = (task, line) => task.replicates.length > 1 && task.replicates[Math.floor(line / task.ids.length)];
const shows = (method, line, id) => method.demos[line].some((at) => data.demos[at][0] === id);

const address = (section) => `#${[section, new URLSearchParams(state).toString()].filter(Boolean).join("&")}`;

/** Any change but that of the page or the open row goes back to the first page. Back closes a row that was opened. */
function change(changes) {
  if (state.row === undefined && typeof changes.row === "number") {
    history.replaceState(history.state, "", address("rows"));
    history.pushState(history.state, "");
  }
  const paging = "page" in changes || "row" in changes;
  state = Object.fromEntries(Object.entries({ ...state, ...(paging ? {} : { page: "" }), ...changes }).filter(([, value]) => value !== ""));
  for (const name in state) state[name] = String(state[name]);
  render();
  history.replaceState(history.state, "", address("rows"));
}

function render() {
  view = look();
  const { task, both } = view;
  for (const pane of document.querySelectorAll("[data-task]")) pane.hidden = pane.dataset.task !== task.name;
  for (const tab of document.querySelectorAll(".tasks button")) tab.ariaPressed = tab.value === task.name;
  for (const link of document.querySelectorAll("nav a")) link.hash = address(link.hash.slice(1).split("&")[0]);
  const methods = task.methods.map((each, at) => [each.name, at]);
  fill("a", methods, both[0]);
  fill("b", methods, both[1]);
  fill("label", [["Any", ""], ...task.labels.map((name, at) => [name, at])], state.label);
  fill("seed", task.replicates.length > 1 ? [["All", ""], ...task.replicates.map((name, at) => [name, at])] : [], state.seed);
  if (document.activeElement !== byId("search")) byId("search").value = state.search ?? "";
  renderFilters();
  renderLines();
  renderDetail();
}

function fill(id, options, value) {
  const [select, key] = [byId(id), JSON.stringify(options)];
  if (select.filledWith !== key) select.replaceChildren(...options.map(([name, at]) => new Option(visible(name), at)));
  Object.assign(select, { filledWith: key, value: value ?? "" });
  select.parentElement.hidden = options.length < 2;
}

function renderFilters() {
  const { task, sides, kept, show } = view;
  const written = task.methods.some((method) => method.reply[0] >= 0 || method.fault.some(Boolean));
  const cascade = task.methods[sides[0]].asked.includes(0);
  const applies = { unreadable: written, asked: cascade, unasked: cascade };
  for (const chip of byId("show").children) {
    chip.hidden = (SHOWN[chip.value][2] && sides.length < 2) || applies[chip.value] === false;
    if (chip.value === "wrong") chip.firstChild.textContent = sides.length < 2 ? "Wrong" : "A wrong";
    chip.ariaPressed = chip.value === show;
    chip.lastChild.textContent = number(kept[chip.value].length);
  }
  const removable = (name, words) => button("", () => (change({ [name]: "" }), byId("show").firstChild.focus()), words, make("b", "✕"));
  byId("narrowed").replaceChildren(
    ...(state.answer ? [removable("answer", `A answers ${task.labels[state.answer] ?? "no label"}`)] : []),
    ...(state.demo ? [removable("demo", `Shown ${state.demo} by any retriever`)] : []),
  );
}

function renderLines() {
  const { task, sides, lines, page, last } = view;
  const methods = sides.map((at) => task.methods[at]);
  const tag = (at) => make(`i.side.${"ab"[at]}`, "AB"[at]);
  const start = page * LINES_ON_A_PAGE;
  const items = lines.slice(start, start + LINES_ON_A_PAGE).map((line) => {
    const opener = button(
      "line",
      () => openRow(line),
      make("span.asked", make("small", idOf(task, line), seedOf(task, line) && make("span", seedOf(task, line))), brief(data.texts[methods[0].input[line]])),
      make("span.gold", brief(goldOf(methods[0], line))),
      methods.map((method, at) => make("span.said", tag(at), outcome(task, method, line, brief))),
    );
    opener.value = line;
    return make("li", opener);
  });
  byId("heading").replaceChildren(make("span.asked", make("small", "Row"), data.withText && "Input"), make("span", goldOf(methods[0], 0) && "Gold"), ...methods.map((method, at) => make("span", tag(at), method.name)));
  byId("heading").parentElement.dataset.kind = task.kind;
  byId("heading").parentElement.style.setProperty("--answers", 1 + methods.length);
  byId("lines").replaceChildren(...(items.length ? items : [make("li.empty", "No row matches.")]));
  byId("count").textContent = lines.length ? `${number(start + 1)}–${number(start + items.length)} of ${number(lines.length)}` : "No rows";
  byId("earlier").ariaDisabled = page === 0;
  byId("later").ariaDisabled = page === last;
}

function renderDetail() {
  const { task, sides, lines } = view;
  const [dialog, line] = [byId("detail"), Number(state.row)];
  if (!(line in task.methods[0].right)) return dialog.close();
  const actions = {
    choose: (b) => (change({ b, row: line }), byId("detail-body").querySelector(".chips").children[b].focus()),
    rowsWith: (demo) => (change({ demo, row: "", page: "", show: "", label: "", answer: "", search: "" }), byId("rows").scrollIntoView()),
  };
  const at = lines.indexOf(line);
  dialog.dataset.kind = task.kind;
  byId("detail-title").textContent = idOf(task, line);
  const about = [seedOf(task, line), at >= 0 && `${number(at + 1)} of ${number(lines.length)}`, data.texts[task.places[line % task.ids.length]]];
  byId("detail-place").textContent = visible(about.filter(Boolean).join(" · "));
  byId("previous").ariaDisabled = at <= 0;
  byId("next").ariaDisabled = at === lines.length - 1;
  const inTheBar = dialog.open && document.activeElement.matches(".bar button");
  byId("detail-body").replaceChildren(...detail(task, line, sides, actions));
  if (!dialog.open) dialog.showModal();
  if (!inTheBar) byId("detail-body").focus();
}

/** Under the filter for a pool row, one of the two sides is a method that showed it. */
function openRow(line) {
  const { task, sides, lines } = view;
  const showing = state.demo ? [...task.methods.keys()].filter((at) => shows(task.methods[at], line, state.demo)) : sides;
  const beside = showing.some((at) => sides.includes(at)) ? {} : { b: showing[0] };
  change({ row: line, page: Math.floor(lines.indexOf(line) / LINES_ON_A_PAGE) || "", ...beside });
  byId("detail-body").scrollTop = 0;
}

function step(by) {
  const line = view.lines[view.lines.indexOf(Number(state.row)) + by];
  if (line !== undefined) openRow(line);
}

function closeRow() {
  const line = state.row;
  if (line === undefined) return;
  change({ row: "" });
  [...byId("lines").querySelectorAll("button")].find((each) => each.value === line)?.focus();
}

function turn(by) {
  if (view.page + by >= 0 && view.page + by <= view.last) change({ page: view.page + by || "" });
}

function follow() {
  const [section, ...filters] = location.hash.slice(1).split("&");
  state = Object.fromEntries(new URLSearchParams(filters.join("&")));
  render();
  byId(section)?.scrollIntoView();
  if (section === "rows" && !byId("detail").open) byId("lines").querySelector("button")?.focus({ preventScroll: true });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const rows = [...byId("lines").querySelectorAll("button")];
  const at = rows.indexOf(event.target);
  const move = (by) => () => {
    const page = view.page;
    if (rows[at + by]) return rows[at + by].focus();
    turn(by);
    if (view.page !== page) [...byId("lines").querySelectorAll("button")].at(by > 0 ? 0 : -1).focus();
  };
  let keys = { "/": () => byId("search").focus(), ...(at >= 0 && { ArrowDown: move(1), ArrowUp: move(-1) }) };
  if (event.target === byId("search")) keys = { ArrowDown: () => rows[0]?.focus() };
  if (byId("detail").open) keys = { ArrowRight: () => step(1), ArrowLeft: () => step(-1), Escape: closeRow };
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
}

function start() {
  if (!data.withText) byId("search").placeholder = "Label or id";
  for (const [name, [words]] of Object.entries(SHOWN)) {
    byId("show").append(Object.assign(button("", () => change({ show: name }), words, " ", make("b")), { value: name }));
  }
  for (const id of ["a", "b"]) byId(id).onchange = () => change({ a: byId("a").value, b: byId("b").value });
  for (const id of ["label", "seed", "search"]) byId(id).oninput = () => change({ [id]: byId(id).value });
  for (const tab of document.querySelectorAll(".tasks button")) {
    tab.onclick = () => {
      const top = tab.getBoundingClientRect().top; // what is above the tab changes its height
      state = {};
      change({ task: tab.value });
      scrollBy({ top: tab.getBoundingClientRect().top - top, behavior: "instant" });
    };
  }
  const clicks = { earlier: () => turn(-1), later: () => turn(1), previous: () => step(-1), next: () => step(1), close: closeRow };
  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  byId("detail").onclick = (event) => event.target === byId("detail") && closeRow();
  byId("detail").oncancel = (event) => (event.preventDefault(), closeRow());
  addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && follow());
  addEventListener("hashchange", follow);
  addEventListener("keydown", onKey);
  follow();
}

if (data.tasks.length) start();
