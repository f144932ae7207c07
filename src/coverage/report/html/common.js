
// What the index and the source share: keys, and the order of a table's rows.

const byId = (id) => document.getElementById(id);

// The action of each key. Keys that are typed into the filter are its own.
const keys = new Map();
addEventListener("keydown", (event) => {
  const action = keys.get(event.key);
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  event.preventDefault();
  action();
});

// A heading's data-sort is "text", or else the direction in which a first click sorts its numbers.
function nextDirection(heading) {
  if (heading.ariaSort) return heading.ariaSort === "ascending" ? "descending" : "ascending";
  return heading.dataset.sort === "descending" ? "descending" : "ascending";
}

function markSorted(table, heading, direction) {
  for (const other of table.tHead.rows[0].cells) other.ariaSort = other === heading ? direction : null;
}

// Compares two rows as a marked heading says. A cell's data-value stands for its text, and what is no number goes last.
const collator = new Intl.Collator(undefined, { numeric: true });
function compareRows(heading, ...rows) {
  const sign = heading.ariaSort === "ascending" ? 1 : -1;
  const values = rows.map((row) => row.cells[heading.cellIndex]).map((cell) => cell.dataset.value ?? cell.textContent);
  if (heading.dataset.sort === "text") return sign * collator.compare(...values);
  const [left, right] = values.map(parseFloat);
  return Number.isNaN(left) - Number.isNaN(right) || sign * (left - right) || 0;
}
