// The keys, the verdicts and the table of precision.

import * as view from "./view.js";
import { $, about, ask, clock, complain, element } from "./view.js";

const ULTRASONIC_RATE = 96000; // a detector above this listens for calls that must be slowed to be heard
const percent = (share) => Math.round(100 * share);
const number = (count) => count.toLocaleString("en");
let current, state, wanted = 0.9;

function precisionCells({ now, waiting }) {
  if (!now) return [element("td"), element("td", "dim", waiting ? "needs more verdicts" : "")];
  const [range, point] = [element("i"), element("b")];
  Object.assign(range.style, { left: `${100 * now.low}%`, width: `${100 * (now.high - now.low)}%` });
  point.style.left = `${100 * now.precision}%`;
  const bounds = element("span", "dim", waiting ? ` (${Math.floor(100 * now.low + 1e-6)} to ${Math.ceil(100 * now.high - 1e-6)})` : "");
  return [element("td", "", element("div", "range", range, point)), element("td", "", `${percent(now.precision)} %`, bounds)];
}

function adviceCell({ now, advice, waiting }) {
  if (!advice) return element("td", "dim", !now ? "" : waiting ? "none reaches it so far" : "none reaches it");
  const keeps = advice.threshold === now.threshold ? "as it is now" : `which keeps ${percent(advice.kept / now.kept)} %`;
  const threshold = Number(advice.threshold.toFixed(3));
  return advice.sure
    ? element("td", "", element("b", "", `${threshold}`), `, ${keeps}`)
    : element("td", "dim", `perhaps ${threshold}, ${keeps}`);
}

function drawTable() {
  const total = (key) => state.classes.reduce((sum, each) => sum + each[key], 0);
  const [judged, skipped, waiting] = [total("right") + total("wrong"), total("skipped"), total("waiting")];
  $("progress").textContent = `${number(judged)} judged · ${number(skipped)} skipped · ${number(waiting)} to do`;
  $("onward").textContent = waiting || skipped
    ? "Choose another class above, or show the new or the skipped ones."
    : `The verdicts are in ${about.file}. Stop mrsed with Ctrl-C in its terminal.`;
  const found = state.classes.filter((each) => each.right + each.wrong + each.skipped + each.waiting);
  $("classes").replaceChildren(...found.map((each) => element(
    "tr", each.label === current?.label ? "current" : "",
    element("td", "", each.label), element("td", "yes", number(each.right)), element("td", "no", number(each.wrong)),
    element("td", "", number(each.waiting)), ...precisionCells(each), adviceCell(each),
  )));
  if ($("filter").length === 1) {
    $("filter").append(...found.map((each) => new Option(each.label, state.classes.indexOf(each))));
  }
}

// Nothing moves on until the server says that the verdict is on disk.
async function step(action, { event, said = "", stays = false } = {}) {
  if ($("main").ariaBusy === "true" && action !== "look") return;
  $("main").ariaBusy = "true";
  try {
    const label = $("filter").value ? Number($("filter").value) : null;
    const body = JSON.stringify({ action, event, id: current?.id, label, skipped: Boolean($("pile").value), wanted });
    state = await (await ask("step", { method: "POST", headers: { "Content-Type": "application/json" }, body })).json();
    complain(state.notice && new Error(state.notice));
    if (said && !state.notice) Object.assign($("status"), { textContent: said, className: action === "add" ? "yes" : action });
    stays = current && (stays || (action === "undo" && !state.undone));
    if (!stays) current = state.undone ?? state.queue[0];
    $("detection").hidden = !current;
    $("finished").hidden = Boolean(current);
    for (const button of document.querySelectorAll("nav button:not(#undo)")) button.disabled = !current;
    const drawn = !current ? view.stop() : stays ? view.drawMarks() : view.show(current);
    requestAnimationFrame(() => setTimeout(drawTable)); // after the picture, which is what the eye waits for
    await drawn;
    state.queue.forEach(view.prepare);
  } finally {
    $("main").ariaBusy = "false";
  }
}

// Resolves to a class, or to nothing if the question is dismissed.
function chooseClass(question, isCurrentLikely) {
  const others = [...state.classes.map((each) => each.label), ...state.newClasses].filter((name) => name && name !== current.label);
  const known = isCurrentLikely ? [current.label, ...others] : [...others, current.label];
  const [dialog, typed] = [$("chooser"), $("typed")];
  let names, chosen;
  const draw = () => {
    $("choices").replaceChildren(...names.map((name, index) => {
      const button = element("button", index === chosen ? "chosen" : "", known.includes(name) ? name : `New class: ${name}`);
      button.onclick = () => dialog.close(name);
      return button;
    }));
    $("choices").children[chosen]?.scrollIntoView({ block: "nearest" });
  };
  typed.oninput = () => {
    const text = typed.value.trim();
    const at = (name) => name.toLowerCase().indexOf(text.toLowerCase());
    names = known.filter((name) => at(name) >= 0);
    if (text) names.sort((a, b) => at(a) - at(b) || a.length - b.length);
    if (text && names[0]?.length !== text.length) names.push(text);
    chosen = 0;
    draw();
  };
  typed.onkeydown = (press) => {
    const move = { ArrowDown: 1, ArrowUp: names.length - 1 }[press.key];
    if (press.isComposing || (move === undefined && press.key !== "Enter")) return;
    press.preventDefault();
    if (move === undefined) return dialog.close(names[chosen]);
    chosen = (chosen + move) % names.length;
    draw();
  };
  $("question").textContent = question;
  typed.value = dialog.returnValue = "";
  typed.oninput();
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      typed.blur();
      resolve(dialog.returnValue);
    };
  });
}

const saying = (verb, label, { onset }) => `${verb} ${label} at ${clock(onset, 1)}`;

function accept(label) {
  const said = saying(label === current.label ? "Accepted" : "Changed to", label, view.edges());
  return step("yes", { event: { ...view.edges(), label }, said });
}

const VERDICT_KEYS = {
  y: () => accept(current.label),
  n: () => step("no", { said: saying("Rejected", current.label, current) }),
  s: () => step("skip", { said: saying("Skipped", current.label, current) }),
  u: () => step("undo", { said: "Undone" }),
  c: async () => {
    const label = await chooseClass("What is it really?", false);
    if (label) await accept(label);
  },
};
const KEYS = {
  ...VERDICT_KEYS,
  " ": () => view.play(),
  escape: view.stop,
  arrowleft: () => view.pan(-0.25),
  arrowright: () => view.pan(0.25),
  arrowup: () => view.scaleFrequencies(2),
  arrowdown: () => view.scaleFrequencies(0.5),
  "+": () => view.zoom(0.5),
  "=": () => view.zoom(0.5),
  "-": () => view.zoom(2),
  t: () => {
    $("slowing").selectedIndex = ($("slowing").selectedIndex + 1) % $("slowing").length;
    return view.play();
  },
};

async function press(key) {
  if (current || key === "u") await KEYS[key]();
}

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const isTyping = $("chooser").open || (event.target === $("wanted") && !(key in VERDICT_KEYS));
  if (!Object.hasOwn(KEYS, key) || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat) press(key).catch(complain); // a key that is held down must not judge what nobody has seen
};
for (const button of document.querySelectorAll("nav button")) {
  button.onclick = () => {
    button.blur();
    press(button.dataset.key).catch(complain);
  };
}
document.onchange = ({ target }) => {
  if (target === $("typed") || !target.reportValidity()) return;
  if (target === $("wanted")) wanted = target.value / 100;
  else target.blur();
  if (target === $("slowing")) press(" ").catch(complain);
  else step("look", { stays: target !== $("filter") && target !== $("pile") }).catch(complain);
};
view.followPointer(async (span) => {
  const label = await chooseClass("Which event was missed here?", true);
  if (label) await step("add", { event: { ...span, label }, said: saying("Added", label, span), stays: true });
});

if (about.rate > ULTRASONIC_RATE) $("slowing").value = "10";
$("status").textContent = `Verdicts are saved in ${about.file}`;
step("look").catch(complain);
