"use strict";

const table = document.getElementById("trials");
const [filter, shown, dialog] = ["filter", "shown", "chosen"].map((id) => document.getElementById(id));
const details = JSON.parse(document.getElementById("details").textContent);
const cellsOf = (row) => [...row.cells].map((cell) => cell.textContent);
const names = cellsOf(table.tHead.rows[0]);
const rowOf = (trial) => document.getElementById(`trial-${trial}`);
const RELATIONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

// A column is named in full or by its last parts. A metric without a split is the validation one.
function columnOf(name) {
  const lower = names.map((each) => each.toLowerCase());
  const whole = [name, `val/${name}`].map((each) => lower.indexOf(each)).find((index) => index >= 0);
  const ending = lower.filter((each) => each.endsWith(`.${name}`) || each.endsWith(`/${name}`));
  if (whole !== undefined || ending.length === 1) return whole ?? lower.indexOf(ending[0]);
  throw new Error(ending.length ? `"${name}" could be ${ending.join(" or ")}.` : `There is no column "${name}".`);
}

function number(text) {
  if (text === "" || Number.isNaN(Number(text))) throw new Error(`"${text}" is not a number.`);
  return Number(text);
}

function comparison(name, relation, bound) {
  const column = columnOf(name);
  const [low, high] = bound.split("..");
  let holds = (cell) => cell === bound || (cell !== "" && Number(cell) === Number(bound));
  if (relation in RELATIONS) holds = ((limit) => (cell) => RELATIONS[relation](parseFloat(cell), limit))(number(bound));
  else if (high !== undefined) holds = ((a, b) => (cell) => a <= parseFloat(cell) && parseFloat(cell) <= b)(number(low), number(high));
  return (cells) => holds(cells[column]) !== (relation === "!=");
}

// A word is looked for in every cell. The others are COLUMN<VALUE, COLUMN=LOW..HIGH and LOW<COLUMN<HIGH.
function conditions(word) {
  const parts = word.split(/(<=|>=|==|!=|<|>|=)/);
  if (parts.length === 1) return [(cells) => cells.some((cell) => cell.includes(word))];
  const turned = (relation) => relation.replace(/[<>]/, (sign) => (sign === "<" ? ">" : "<"));
  if (parts.length === 5 && parts[1] in RELATIONS && parts[3] in RELATIONS) {
    return [comparison(parts[2], turned(parts[1]), parts[0]), comparison(...parts.slice(2))];
  }
  if (parts.length !== 3 || !parts[0] || !parts[2]) throw new Error(`Write "${word}" as COLUMN<VALUE or COLUMN=LOW..HIGH.`);
  return [Number.isNaN(Number(parts[0])) ? comparison(...parts) : comparison(parts[2], turned(parts[1]), parts[0])];
}

async function applyFilter() {
  const words = filter.value.toLowerCase().replace(/\s*([<>=!]=?|\.\.)\s*/g, "$1").split(/[\s,]+/).filter(Boolean);
  const rows = [...table.tBodies[0].rows];
  let tests = [];
  let problem = "";
  try {
    tests = words.flatMap(conditions);
  } catch (error) {
    problem = error.message;
  }
  for (const row of rows) {
    const cells = cellsOf(row).map((cell) => cell.toLowerCase());
    row.hidden = !tests.every((holds) => holds(cells));
  }
  shown.textContent = problem || (words.length ? `${rows.filter((row) => !row.hidden).length} of ${rows.length}` : "");
  filter.setAttribute("aria-invalid", Boolean(problem));
  const faded = Object.fromEntries(rows.filter((row) => row.hidden).map((row) => [row.cells[0].textContent, true]));
  await drawn;
  for (const view of views) view.signal("faded", faded).run();
}

// In the address, it outlives a reload and a visit elsewhere. MLflow's frame has no address to change.
function rememberFilter() {
  if (location.protocol === "blob:" || origin === "null" && top !== window) return;
  history.replaceState(null, "", filter.value ? `#${new URLSearchParams({ filter: filter.value })}` : "#");
}

function choose(row) {
  if (!row) return;
  table.querySelector(".chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  row.hidden = false;
  row.scrollIntoView({ block: "nearest" });
}

function describe(row) {
  const lines = cellsOf(row).map((cell, column) => cell && `${names[column]}: ${cell}`);
  return lines.slice(0, names.indexOf("epoch") + 1 || undefined).filter(Boolean).join("\n");
}

function open(row) {
  const trial = row.cells[0].textContent;
  const picture = details.pictures[trial] ?? "";
  const [image, file, run, serving] = ["img", "#picture", "#run", "#serving"].map((each) => dialog.querySelector(each));
  choose(row);
  dialog.querySelector("h3").textContent = `Trial ${trial}`;
  dialog.querySelector("p").textContent = describe(row).replace(/^.*\n/, "");
  image.hidden = !picture.startsWith("data:");
  if (!image.hidden) image.src = picture;
  Object.assign(file, { hidden: !picture || !image.hidden, href: image.hidden ? picture : "" });
  Object.assign(run, { hidden: !details.experiment || !details.runs[trial], href: `${details.experiment}/runs/${details.runs[trial]}` });
  serving.hidden = run.hidden || !details.experiment.startsWith("http://127.0.0.1:5000/");
  dialog.showModal();
}

function followKeys(event) {
  const rows = [...table.tBodies[0].rows].filter((row) => !row.hidden);
  const at = rows.indexOf(table.querySelector(".chosen"));
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.target !== table.parentNode || !(step || (event.key === "Enter" && at >= 0))) return;
  event.preventDefault();
  if (step) choose(rows[Math.max(0, at + step)]);
  else open(rows[at]);
}

trialHooks.describe = (trial) => (rowOf(trial) ? describe(rowOf(trial)) : `trial: ${trial}`);
trialHooks.choose = (trial) => {
  choose(rowOf(trial));
  rowOf(trial)?.scrollIntoView({ block: "center" });
};
filter.addEventListener("input", () => {
  rememberFilter();
  applyFilter();
});
table.tBodies[0].addEventListener("click", (event) => getSelection().isCollapsed && open(event.target.closest("tr")));
table.parentNode.addEventListener("keydown", followKeys);
dialog.querySelector("button").addEventListener("click", () => dialog.close());

const asked = new URLSearchParams(location.hash.slice(1));
filter.value = asked.get("filter") ?? filter.value;
if (filter.value) applyFilter();
if (asked.has("trial")) drawn.then(() => trialHooks.choose(asked.get("trial")));
if (document.getElementById("live")) {
  setInterval(() => dialog.open || document.activeElement === filter || location.reload(), 15000);
}
