
// The table of functions. It sorts all that the page carries, and makes rows only for the first of them.
(() => {
  const FIRST_ROWS = 30;
  const panel = document.getElementById("functions");
  let shown = FIRST_ROWS;
  let largestShare = 0;

  // Figures that stand for a function's stacks are set in parentheses, since the other rows count them too.
  const figure = (row, text) => element("span", isIndirect(row) ? "muted" : "", isIndirect(row) ? `(${text})` : text);
  const bar = (row) => Object.assign(element("progress", "bar"), { max: 1, value: shareOf(row.shares[measure()], largestShare) });
  const descending = (key) => (a, b) => key(b) - key(a);
  const collator = new Intl.Collator(undefined, { numeric: true });

  // A column sorts first by `order`. Those of class "wide" are left out on a phone.
  const columns = [
    { id: "name", title: "Function", className: "name", order: (a, b) => collator.compare(a.own, b.own), cell: (row) => [functionButton(row)] },
    data.base && {
      id: "change",
      title: "Change",
      className: "number",
      order: descending(changeOf),
      cell: (row) => [element("span", `change ${directionOf(row)}`, figure(row, points(changeOf(row))))],
    },
    data.base && {
      id: "old",
      title: "Old share",
      className: "number wide",
      order: descending((row) => row.baseShares[shownMeasure(row)]),
      cell: (row) => [row.status === "new" ? "–" : figure(row, percent(row.baseShares[shownMeasure(row)]))],
    },
    {
      id: "share",
      title: "Share",
      className: "number share",
      order: byShare,
      cell: (row) => [bar(row), row.status === "gone" ? element("span", "", "–") : figure(row, percent(row.shares[shownMeasure(row)]))],
    },
    {
      id: "count",
      title: WORDS.unit[0].toUpperCase() + WORDS.unit.slice(1),
      className: "number wide",
      order: byShare,
      cell: (row) => [row.status === "gone" ? "–" : figure(row, quantity(row.counts[shownMeasure(row)]))],
    },
    HAS_STACKS && {
      id: "stacks",
      title: "In its stacks",
      className: "number wide",
      order: (a, b) => b.shares[IN_STACKS] - a.shares[IN_STACKS],
      cell: (row) => [row.status === "gone" ? "–" : percent(row.shares[IN_STACKS])],
    },
  ].filter(Boolean);

  const FILTERS = [["", "All"], ["gained", "Gained"], ["lost", "Lost"], ["new", "New"], ["gone", "Gone"], ["reshaped", "Reshaped"]];
  const passes = (row, filter) => filter === "" || row.status === filter || directionOf(row) === filter;

  // The state holds the id of a column, with a minus in front if its order is reversed.
  function sortedColumn() {
    const column = columns.find(({ id }) => id === state.sort.replace("-", "")) ?? columns.find(({ id }) => id === "share");
    return { column, isReversed: state.sort.startsWith("-") };
  }

  function heading(column) {
    const { column: sorted, isReversed } = sortedColumn();
    const sort = () => change({ sort: (column === sorted && !isReversed ? "-" : "") + column.id }, false);
    const created = element("th", column.className, button(`sort-${column.id}`, "", sort, column.title));
    if (column === sorted) created.setAttribute("aria-sort", (column.id === "name") !== isReversed ? "ascending" : "descending");
    return created;
  }

  function summaryOf(rows) {
    if (rows.length === 0) return "No function on this page matches.";
    const direct = rows.filter((row) => row.counts[measure()] > 0).length;
    const gone = rows.filter((row) => row.status === "gone").length;
    const indirect = rows.length - direct - gone;
    const parts = [
      direct && `${counted(direct, "function")} with ${percent(sum(rows, (row) => row.shares[measure()]))} of the ${WORDS.unit}`,
      indirect && `${grouped(indirect)} ${HAS_STACKS ? "only inlined or only calling" : "no longer run"}`,
      gone && `${grouped(gone)} gone`,
    ];
    const note = rows.some(isIndirect) ? " Figures in parentheses are those of a function's stacks." : "";
    return `${parts.filter(Boolean).join(", ")}.${note}`;
  }

  views.push(() => {
    const found = functions.filter((row) => row.matches);
    const filters = panel.querySelector(".choices");
    filters.hidden = !data.base;
    if (data.base) {
      const count = (filter) => grouped(found.filter((row) => passes(row, filter)).length);
      filters.replaceChildren(...FILTERS.map(([filter, title]) => choice("filter", filter, `${title} ${count(filter)}`)));
    }
    const { column, isReversed } = sortedColumn();
    const rows = found.filter((row) => !data.base || passes(row, state.filter));
    // Functions without counts of their own stay last in either direction, except by name or by stacks.
    const isLast = (row) => !["name", "stacks"].includes(column.id) && isIndirect(row);
    rows.sort((a, b) => isLast(a) - isLast(b) || (isReversed ? column.order(b, a) : column.order(a, b)));
    largestShare = functions.reduce((largest, row) => Math.max(largest, row.shares[measure()]), 0);

    const line = (row) => element("tr", "", ...columns.map(({ className, cell }) => element("td", className, ...cell(row))));
    panel.querySelector("p").textContent = summaryOf(rows);
    panel.querySelector("thead tr").replaceChildren(...columns.map(heading));
    panel.querySelector("tbody").replaceChildren(...rows.slice(0, shown).map(line));
    panel.querySelector(".more").hidden = rows.length <= shown;
  });

  panel.querySelector(".more").addEventListener("click", () => {
    const firstNew = shown;
    shown *= 4;
    draw();
    panel.querySelectorAll("tbody button")[firstNew].focus();
  });
})();
