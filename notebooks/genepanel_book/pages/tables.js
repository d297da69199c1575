// Colour verdicts and pin row labels, in the book and in standalone pages. See tables.css.

const VERDICTS = {
  agrees: ["same", "holds", "consistent", "proven", "better"],
  nearly: ["close"],
  above: ["higher"],
  below: ["lower", "worse", "does not hold"],
  absent: ["not run"],
};
const MAX_PINNED_FRACTION = 0.6; // of the visible width; the rest is for the values

/** Colour each cell that is a verdict, such as "close" or "worse (0.012)". */
function markVerdicts(table) {
  for (const cell of table.querySelectorAll("td")) {
    const text = cell.textContent.split(" (")[0].trim();
    const category = Object.keys(VERDICTS).find((key) => VERDICTS[key].includes(text));
    if (category) cell.dataset.verdict = category;
  }
}

/** Keep the rows' labels visible while an overflowing table scrolls horizontally. */
function pinLabels(table, frame) {
  const cells = [...table.querySelectorAll("th, td")];
  for (const cell of cells) cell.classList.remove("pinned");
  frame.classList.remove("too-wide");
  if (frame.scrollWidth <= frame.clientWidth + 1) return;
  frame.classList.add("too-wide");

  // The labels are a row's header cells, or else its cells up to the first with letters.
  const row = [...table.tBodies[0].rows[0].cells];
  const headerCells = row.filter((cell) => cell.tagName === "TH");
  const textIndex = Math.max(row.findIndex((cell) => /[a-z]/i.test(cell.textContent)), 0);
  const labels = headerCells.length ? headerCells : row.slice(0, textIndex + 1);
  const getLeft = (cell) => cell.getBoundingClientRect().left;
  const right = labels.at(-1).getBoundingClientRect().right;
  // If they do not all fit, keep the last, which distinguish adjacent rows.
  const first = labels.find((label) => right - getLeft(label) <= MAX_PINNED_FRACTION * frame.clientWidth);
  if (!first) return;
  const left = getLeft(first);
  const offsets = cells.map((cell) => getLeft(cell) - left);
  cells.forEach((cell, index) => {
    if (offsets[index] < -1 || offsets[index] > right - left - 1) return;
    cell.classList.add("pinned");
    cell.style.left = `${offsets[index]}px`;
  });
}

for (const table of document.querySelectorAll("table.dataframe, table.table")) {
  if (!table.tBodies[0]?.rows.length) continue;
  const frame = table.parentElement;
  frame.classList.add("table-frame");
  markVerdicts(table);
  // This also fires on load, and when a collapsed table is expanded.
  new ResizeObserver(() => requestAnimationFrame(() => pinLabels(table, frame))).observe(frame);
}
