"use strict";

// The theme button switches between light and dark, and the choice is kept for the other pages.
(() => {
  const root = document.documentElement;
  // Storage throws in a sandboxed frame, where the choice then lasts only for this page.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const saved = withStorage((storage) => storage.getItem("profweld-theme"));
  if (saved) root.dataset.theme = saved;
  document.querySelector("button.theme")?.addEventListener("click", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    withStorage((storage) => storage.setItem("profweld-theme", root.dataset.theme));
  });
})();

// A heading with data-sort="text", "ascending" or "descending" sorts its table: by text, or by number starting in that
// direction. A cell's data-value stands for its text, and cells without a number go last. Rows with data-depth form a
// tree, in which each row keeps its descendants below it.
(() => {
  const collator = new Intl.Collator(undefined, { numeric: true });

  function treeOf(rows) {
    const root = { children: [] };
    const path = [root];
    for (const row of rows) {
      const node = { row, children: [] };
      path.length = Number(row.dataset.depth ?? 0) + 1;
      path.at(-1).children.push(node);
      path.push(node);
    }
    return root;
  }

  function sortBy(heading) {
    const table = heading.closest("table");
    const byText = heading.dataset.sort === "text";
    const before = heading.getAttribute("aria-sort");
    const ascending = before ? before === "descending" : heading.dataset.sort !== "descending";
    table.querySelectorAll("th[aria-sort]").forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

    const sign = ascending ? 1 : -1;
    const keyOf = (row) => {
      const cell = row.cells[heading.cellIndex];
      const value = cell.dataset.value ?? cell.textContent;
      return byText ? value : parseFloat(value);
    };
    const compare = byText
      ? (a, b) => sign * collator.compare(a.key, b.key)
      : (a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || sign * (a.key - b.key) || 0;
    const sorted = document.createDocumentFragment();
    const append = (parent) => {
      for (const node of parent.children) node.key = keyOf(node.row);
      for (const node of parent.children.sort(compare)) {
        sorted.append(node.row);
        append(node);
      }
    };
    const tree = treeOf(table.tBodies[0].rows);
    table.tBodies[0].replaceChildren();
    append(tree);
    table.tBodies[0].append(sorted);
  }

  for (const heading of document.querySelectorAll("th[data-sort]")) {
    heading.tabIndex = 0;
    heading.addEventListener("click", () => sortBy(heading));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sortBy(heading));
  }
})();
