"use strict";
const headings = (table) => [...table.tHead.rows[0].cells].map((cell) => cell.textContent);

// Empty cells stay last in either direction.
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const numeric = heading.classList.contains("n");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const rows = [...table.tBodies[0].rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
  rows.sort(([a], [b]) => !a - !b || sign * (numeric ? parseFloat(a) - parseFloat(b) : collator.compare(a, b)));
  table.tBodies[0].replaceChildren();
  table.tBodies[0].append(...rows.map(([, row]) => row));
  for (const cell of heading.parentNode.cells) cell.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

// A word is looked for in every cell. COLUMN<=VALUE tests one column, which its name's end is enough to find.
function condition(word, names) {
  const [, name, relation, bound] = word.match(/^(.+?)(<=|>=|<|>|=)(.+)$/) ?? [];
  const column = names.includes(name) ? names.indexOf(name) : names.findIndex((each) => each.endsWith(name));
  if (!name || column < 0) return (cells) => cells.some((cell) => cell.includes(word));
  return (cells) => {
    const gap = parseFloat(cells[column]) - Number(bound);
    const equal = gap === 0 || cells[column] === bound;
    return (relation.includes("=") && equal) || (relation[0] === "<" && gap < 0) || (relation[0] === ">" && gap > 0);
  };
}

function linkTrials(table) {
  const names = headings(table);
  const marks = new Map([...document.querySelectorAll("svg a")].map((mark) => [mark, mark.href.baseVal.slice(1)]));
  const [filter, shown, tip] = ["filter", "shown", "tip"].map((id) => document.getElementById(id));
  const cellsOf = (row) => [...row.cells].map((cell) => cell.textContent);
  const rowOf = (event) => document.getElementById(marks.get(event.target.closest("a")));

  function applyFilter() {
    const words = filter.value.toLowerCase().replace(/\s*([<>=]+)\s*/g, "$1").split(/[\s,]+/).filter(Boolean);
    const conditions = words.map((word) => condition(word, names.map((name) => name.toLowerCase())));
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      const cells = cellsOf(row).map((cell) => cell.toLowerCase());
      row.hidden = !conditions.every((holds) => holds(cells));
    }
    for (const [mark, id] of marks) mark.classList.toggle("faded", Boolean(document.getElementById(id)?.hidden));
    shown.textContent = words.length ? `${rows.filter((row) => !row.hidden).length} of ${rows.length}` : "";
  }
  filter.addEventListener("input", applyFilter);

  document.addEventListener("pointerover", (event) => {
    const row = rowOf(event);
    tip.hidden = !row;
    if (!row) return;
    const lines = cellsOf(row).map((cell, column) => cell && `${names[column]}: ${cell}`);
    tip.textContent = lines.slice(0, names.indexOf("epoch") + 1).filter(Boolean).join("\n");
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY > innerHeight / 2 ? event.clientY - tip.offsetHeight - 14 : event.clientY + 14}px`;
  });

  document.addEventListener("click", (event) => {
    if (event.target.closest("svg a")) event.preventDefault();
    const row = rowOf(event);
    if (!row) return;
    table.querySelector(".chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    row.scrollIntoView({ block: "center" });
  });
}

for (const heading of document.querySelectorAll("thead th")) heading.addEventListener("click", () => sortBy(heading));
const trials = document.getElementById("trials");
if (trials) linkTrials(trials);
