"use strict";

// Empty cells stay last in either direction.
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const numeric = heading.classList.contains("n");
  const collator = new Intl.Collator(undefined, { numeric: true });
  const rows = [...table.tBodies[0].rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
  rows.sort(([a], [b]) => !a - !b || sign * (numeric ? parseFloat(a) - parseFloat(b) : collator.compare(a, b)));
  table.tBodies[0].replaceChildren(...rows.map(([, row]) => row));
  for (const cell of heading.parentNode.cells) cell.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

for (const heading of document.querySelectorAll("thead th")) heading.addEventListener("click", () => sortBy(heading));
