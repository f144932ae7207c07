
// The index: its files as a tree or as a list, sorted and filtered.
//
// The view is kept in the query of the address. Each link hands it to a source page, whose way up hands it back, because
// pages that are opened from disk share no storage. The fragment names the row of the file that was opened last.
(() => {
  const table = byId("index");
  if (!table) return;
  const filterBox = byId("filter");
  const headings = [...table.tHead.rows[0].cells];
  // A tree of up to so many rows starts with every folder open. A longer one opens until it shows the least.
  const SHORT_TREE_ROWS = 100;
  const LEAST_FIRST_ROWS = 10;
  // A browser takes seconds to lay out tens of thousands of rows, which would stall typing.
  const MOST_LISTED_FILES = 1000;
  const MOST_FUNCTIONS_OF_A_FILE = 3;

  // The page lists each folder before what it holds. A folder has a button, and a file has a link.
  const root = { path: "", children: [] };
  const above = [root];
  const entries = [...table.tBodies[0].rows].map((row, number) => {
    above.length = Number(row.dataset.depth) + 1;
    const parent = above.at(-1);
    const label = row.querySelector("bdi");
    const link = row.querySelector("a");
    const button = row.querySelector("button");
    const ownFolder = label?.textContent ?? "";
    const path = parent.path + ownFolder + (link ?? button).textContent;
    const entry = { row, number, parent, label, link, button, ownFolder, path, children: [] };
    row.cells[0].dataset.value = path;
    parent.children.push(entry);
    above.push(entry);
    return entry;
  });
  const files = entries.filter((entry) => entry.link);

  // Whole levels open, since nothing tells the project's folder from those of its libraries.
  const wantedRows = entries.length <= SHORT_TREE_ROWS ? entries.length : LEAST_FIRST_ROWS;
  for (let level = root.children, rows = level.length; rows < wantedRows; rows += level.length) {
    for (const entry of level) entry.startsOpen = true;
    level = level.flatMap((entry) => entry.children);
  }

  // `toggled` has the numbers of the folders that the reader has opened or closed.
  const state = { filter: "", sort: "", direction: "", view: "", toggled: "", all: "" };
  const toggled = () => state.toggled.split(".").filter(Boolean).map(Number);
  const isOpen = (folder) => Boolean(folder.startsOpen) !== toggled().includes(folder.number);
  function toggle(folder) {
    const others = toggled().filter((number) => number !== folder.number);
    state.toggled = (others.length < toggled().length ? others : [...others, folder.number]).join(".");
  }

  // A file matches if each word is in its path. Otherwise its functions match whose names have the other words.
  function findMatches(words) {
    for (const entry of entries) entry.matches = false;
    for (const file of files) {
      const others = words.filter((word) => !file.path.toLowerCase().includes(word));
      const functions = others.length > 0 ? file.row.dataset.functions.split("\n").filter(Boolean) : [];
      file.found = functions
        .map((line) => ({ anchor: line.split(" ", 1)[0], name: line.slice(line.indexOf(" ") + 1) }))
        .filter(({ name }) => others.every((word) => name.toLowerCase().includes(word)));
      if (others.length > 0 && file.found.length === 0) continue;
      for (let entry = file; entry; entry = entry.parent) entry.matches = true;
    }
  }

  function drawFile(file, isList) {
    file.label.textContent = (isList ? file.parent.path : "") + file.ownFolder;
    file.link.search = location.search;
    file.link.title = file.path;
    file.row.querySelector(".found")?.remove();
    if (file.found.length === 0) return;
    const list = file.row.cells[0].appendChild(document.createElement("p"));
    list.className = "found";
    // A shorter name is nearer to what was typed.
    file.found.sort((left, right) => left.name.length - right.name.length);
    for (const { anchor, name } of file.found.slice(0, MOST_FUNCTIONS_OF_A_FILE)) {
      list.append(Object.assign(file.link.cloneNode(), { hash: anchor, textContent: name }));
    }
    if (file.found.length > MOST_FUNCTIONS_OF_A_FILE) list.append(`and ${file.found.length - MOST_FUNCTIONS_OF_A_FILE} more`);
  }

  let drawnQuery;
  function draw() {
    drawnQuery = location.search;
    const words = state.filter.toLowerCase().split(/\s+/).filter(Boolean);
    findMatches(words);
    const heading = headings[parseInt(state.sort)];
    markSorted(table, heading, state.direction);
    const sortedMatches = (some) =>
      some.filter((entry) => entry.matches).sort((left, right) => (heading ? compareRows(heading, left.row, right.row) : 0));
    const showsContent = (folder) => words.length > 0 || isOpen(folder);
    const treeBelow = (folder) =>
      sortedMatches(folder.children).flatMap((entry) => (entry.button && showsContent(entry) ? [entry, ...treeBelow(entry)] : entry));

    // Until the reader chooses a view, a filter or a sort by figures compares the files of all folders.
    const isList = state.view ? state.view === "files" : words.length > 0 || heading?.cellIndex > 0;
    const shown = isList ? sortedMatches(files) : treeBelow(root);
    const isCut = isList && !state.all && shown.length > MOST_LISTED_FILES;
    if (isCut) shown.length = MOST_LISTED_FILES;
    const rows = document.createDocumentFragment();
    const focused = document.activeElement;
    for (const entry of shown) {
      if (entry.link) drawFile(entry, isList);
      else Object.assign(entry.button, { ariaExpanded: showsContent(entry), disabled: words.length > 0 });
      rows.append(entry.row);
    }
    table.tBodies[0].replaceChildren(rows);
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });

    table.classList.toggle("list", isList);
    byId("folders").ariaPressed = !isList;
    byId("files").ariaPressed = isList;
    byId("all").hidden = !isCut;
    if (filterBox.value !== state.filter) filterBox.value = state.filter;
    const matches = files.filter((file) => file.matches).length;
    const total = `${files.length} ${files.length === 1 ? "file" : "files"}`;
    const outcome = matches > 0 ? `${matches} of ${total}` : "No file or function has such a name";
    byId("matches").textContent = words.length > 0 ? outcome : total;
  }

  function writeAddress(fragment) {
    const address = new URL(location.href);
    for (const [name, value] of Object.entries(state)) {
      if (value === "") address.searchParams.delete(name);
      else address.searchParams.set(name, value);
    }
    address.hash = fragment;
    try {
      history.replaceState(null, "", address);
    } catch {
      // A sandboxed frame may not change its address, and a browser limits how often any page does.
    }
  }

  function change(changes, fragment = "") {
    Object.assign(state, changes);
    writeAddress(fragment);
    draw();
  }

  // A new order or filter is read from its first row.
  function changeList(changes) {
    change(changes);
    if (table.getBoundingClientRect().top < 0) table.parentElement.scrollIntoView();
  }

  // Brings a file into sight, and changes the view only as far as that needs.
  function reveal(file) {
    if (!file.matches) change({ filter: "" }, file.row.id);
    if (!file.row.isConnected && table.matches(".list")) change({ all: "1" }, file.row.id);
    if (!file.row.isConnected) {
      for (let folder = file.parent; folder !== root; folder = folder.parent) if (!isOpen(folder)) toggle(folder);
      change({}, file.row.id);
    }
    file.row.scrollIntoView({ block: "center" });
    file.link.focus({ preventScroll: true });
  }

  function showAddress() {
    if (location.search !== drawnQuery) {
      const query = new URLSearchParams(location.search);
      for (const name in state) state[name] = query.get(name) ?? "";
      draw();
    }
    const file = files.find(({ row }) => `#${row.id}` === location.hash);
    // The browser moves the focus itself when it follows a fragment, so this must come after.
    if (file) setTimeout(() => reveal(file));
  }
  showAddress();
  addEventListener("pageshow", showAddress);
  addEventListener("popstate", showAddress);

  table.addEventListener("click", ({ target }) => {
    const heading = target.closest("th");
    const entry = entries.find(({ row }) => row.contains(target));
    if (heading) {
      changeList({ sort: String(heading.cellIndex), direction: nextDirection(heading) });
    } else if (target.matches("a")) {
      writeAddress(entry.row.id);
    } else if (target.matches("button")) {
      toggle(entry);
      change({});
    }
  });
  for (const view of ["folders", "files"]) byId(view).addEventListener("click", () => change({ view }));
  byId("all").addEventListener("click", () => {
    change({ all: "1" });
    table.tBodies[0].rows[MOST_LISTED_FILES].querySelector("a").focus();
  });

  filterBox.addEventListener("input", () => changeList({ filter: filterBox.value }));
  filterBox.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") (table.querySelector("tr:has(a)")?.querySelector(".found a") ?? table.querySelector("a"))?.click();
    if (key === "Escape") change({ filter: "" });
    if (key === "Enter" || key === "Escape") filterBox.blur();
  });
  keys.set("/", () => {
    filterBox.focus();
    filterBox.select();
    changeList({});
  });
})();
