// One row in full: what two methods were shown, what they were asked, and what they answered.

const FAULTS = { refused: "refused", cut: "cut by the cap", empty: "empty reply", unreadable: "names no label" };
const SCORINGS = { mean: "Log-probability per token", calibrated: "Log-probability, before calibration", channel: "Log-probability of the input" };
let promptsOpen = true;

/** Where the page has no text, an option goes by its number. */
const choiceName = (text, position) => data.texts[text] || (position >= 0 ? `option ${position + 1}` : "");
const goldOf = (method, line) => choiceName(method.references[line][0], method.gold[line]);

/** A mark, the score and the fault if there are any, and the answer as `written` gives it. */
function outcome(task, method, line, written) {
  const [right, fault] = [method.right[line], FAULTS[method.fault[line]]];
  const said = choiceName(method.prediction[line], task.kind === "generation" ? -1 : method.choice[line]);
  const mark = make("i", right ? "✓" : "✗");
  mark.role = "img";
  mark.ariaLabel = right ? "right" : "wrong";
  return make(
    `span.outcome.${right ? "right" : "wrong"}`,
    mark,
    task.graded && make("b", points(method.score[line])),
    fault && make("em", fault),
    !method.asked[line] && make("em.unasked", "no model"),
    written(said),
  );
}

function detail(task, line, sides, { choose, rowsWith }) {
  const [first, ...rest] = sides.map((side) => task.methods[side]);
  const others = first.references[line].slice(1).map((text) => data.texts[text]).filter(Boolean);
  const all = task.methods.map((method, at) => {
    const chip = button(method.right[line] ? "right" : "wrong", () => choose(at), method.right[line] ? "✓ " : "✗ ", method.name);
    chip.ariaPressed = sides.includes(at);
    return chip;
  });
  return [
    make(
      "div.question",
      data.withText && part("Input", make("p.text.input", data.texts[first.input[line]])),
      goldOf(first, line) && part("Gold answer", make("p.text.gold", goldOf(first, line))),
      others.length > 0 && part("Also right", others.map((text) => make("p.text", text))),
      task.methods.length > 2 && part("All retrievers: pick one as B", make("div.chips", all)),
    ),
    make(
      `div.sides.${rest.length ? "two" : ""}`,
      [first, ...rest].map((method, at, both) =>
        make(
          "section.method",
          make("h3", make(`i.side.${"ab"[at]}`, "AB"[at]), method.name),
          answer(task, method, line),
          demonstrations(task, method, line, both[1 - at], rowsWith),
          data.withText && method.asked[line] ? exactPrompt(method, line) : make("div"),
        ),
      ),
    ),
  ];
}

const part = (title, ...children) => make("div.part", make("h4", title), ...children);

function answer(task, method, line) {
  const reply = data.texts[method.reply[line]];
  const [ours, gold] = method.compared[line].map((text) => data.texts[text]);
  const isRaw = reply === ours; // and so stands in the difference, as it is
  const written = (text) => make("span.text", task.kind !== "generation" ? text : task.graded ? "" : method.right[line] ? "Right" : "Wrong");
  return make(
    "div",
    part(task.graded ? `Answer, with its ${task.metric}` : "Answer", outcome(task, method, line, written)),
    data.withText && reply !== undefined && !isRaw && part("Raw reply", make("pre.reply", reply)),
    gold !== undefined && differences(isRaw ? "reply" : "answer", ours, gold, method.references[line].length > 1),
    method.best[line].length > 0 && part(SCORINGS[method.scoring] ?? "Log-probability", choices(method, line)),
  );
}

function differences(what, ours, gold, ofSeveral) {
  const [said, wanted] = difference(ours, gold);
  return part(
    `${what === "reply" ? "Raw reply" : "The answer as it is scored"}, and its difference from the ${ofSeveral ? "closest " : ""}gold answer`,
    make("dl.difference", make("dt", what), make("dd.text", said), make("dt", "gold"), make("dd.text", wanted)),
  );
}

function choices(method, line) {
  const best = method.best[line][0][2];
  const items = method.best[line].map(([position, text, value]) => {
    const kind = position === method.gold[line] ? "right" : position === method.choice[line] ? "wrong" : "";
    const item = make(`li.${kind}`, make("span.text", choiceName(text, position)), kind === "right" && make("em", "gold"), make("b", value.toFixed(2)));
    item.style.setProperty("--share", Math.exp(value - best));
    return item;
  });
  return make("ul.choices", items);
}

function demonstrations(task, method, line, other, rowsWith) {
  const shared = new Set(other?.demos[line].map((at) => data.demos[at][0]));
  const items = method.demos[line].map((at) => {
    const [id, input, target] = data.demos[at];
    const link = button("id", () => rowsWith(id), id);
    link.title = "All rows that were shown this one";
    const isGold = method.references[line].includes(target);
    const shown = target > 0 && make(`span.text.target.${isGold ? "right" : ""}`, isGold && "✓ ", data.texts[target]);
    return make(
      "li",
      input > 0 && make("p.text", data.texts[input]),
      make("div", shown, shared.has(id) && make("em", "in both"), task.suspects.includes(id) && make("em.doubt", "doubtful label"), link),
    );
  });
  return part("Demonstrations, in prompt order", items.length ? make("ol.demos", items) : make("p.none", "None"));
}

function exactPrompt(method, line) {
  const pieces = method.prompt[line];
  const exact = pieces.map((at) => data.texts[at]).join("");
  const input = pieces.lastIndexOf(method.input[line]);
  const turns = method.turns[line].flatMap(([role, text]) => [make("dt", role), make("dd.text", data.texts[text])]);
  const marked = pieces.map((at, place) => (place === input ? make("mark", data.texts[at]) : data.texts[at]));
  const shown = turns.length ? make("dl.turns", turns) : make("pre.prompt", marked);
  const copy = button("copy", () => navigator.clipboard.writeText(exact).then(() => (copy.textContent = "Copied")), "Copy");
  const folded = make("details", make("summary", `Exact prompt, ${number(method.tokens[line])} tokens with room for the answer`), navigator.clipboard && copy, shown);
  folded.open = promptsOpen;
  folded.firstChild.onclick = (event) => {
    event.preventDefault(); // the two sides open together, and stay so from row to row
    promptsOpen = !promptsOpen;
    for (const each of byId("detail").querySelectorAll("details")) each.open = promptsOpen;
  };
  return folded;
}
