
// What the reader has chosen. It is kept in the address, so that Back, a reload and a link all give the same view.

const FIRST_STATE = { search: "", chosen: "", measure: "", filter: "", sort: "", treemap: "", flame: "" };
const state = { ...FIRST_STATE };
const searchBox = document.getElementById("search");

const measure = () => (state.measure === "own" ? OWN : WITH_INLINEES);
const chosenFunction = () => functions[state.chosen];
const isSearching = () => state.search.trim() !== "";

// Each view draws itself anew when the state or the width of the window changes.
const views = [];
// A view may give a way to undo a zoom. It returns whether there was one.
const zoomOuts = new Map();

function draw() {
  const focused = document.activeElement;
  const panel = focused.closest("section, aside, #matches, #measure");
  if (searchBox.value !== state.search) searchBox.value = state.search;
  findMatches();
  for (const view of views) view();
  for (const group of document.querySelectorAll(".tiles, .list")) makeOneTabStop(group);
  if (panel && !focused.isConnected) focusKey(panel, focused.dataset.key);
}

function focusKey(panel, key) {
  const successor = panel.querySelector(`[data-key="${key}"]`) ?? panel.querySelector(".tiles button, button");
  successor?.focus({ preventScroll: true });
}

// Typing and sorting change the current entry of the history. Any other change adds an entry.
function change(changes, isNewEntry = true) {
  Object.assign(state, changes);
  const address = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value !== ""))}`;
  try {
    history[isNewEntry ? "pushState" : "replaceState"](null, "", address);
  } catch {
    // A sandboxed frame may not change its address, and a browser limits how often any page does.
  }
  draw();
}

function showAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const name in FIRST_STATE) state[name] = parameters.get(name) ?? "";
  if (!/^\d+$/.test(state.chosen)) state.chosen = "";
  draw();
}
addEventListener("popstate", showAddress);

// On a phone, scrolling changes the height of the window, which no view depends on.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) draw();
  drawnWidth = innerWidth;
});

// A search finds the names that hold all its words, in either spelling and in any case.
function findMatches() {
  const words = state.search.toLowerCase().split(/\s+/);
  for (const row of functions) {
    row.searched ??= `${row.text}\n${row.stored}`.toLowerCase();
    row.matches = words.every((word) => row.searched.includes(word));
    row.holdsMatch = false;
  }
  // A frame is within a match if a matching function is on its stack, and holds one if any is below it.
  for (const frame of frames) {
    frame.isWithinMatch = frame.row.matches || frame.parent.isWithinMatch;
    frame.holdsMatch = false;
    if (frame.isWithinMatch) frame.host.holdsMatch = true;
  }
  for (const frame of frames.toReversed()) {
    if (frame.row.matches || frame.holdsMatch) frame.parent.holdsMatch = true;
  }
}
searchBox.addEventListener("input", () => change({ search: searchBox.value }, state.search === ""));

// Tab would take thousands of steps through a picture, so it stops there once, and the arrow keys do the rest.
function makeOneTabStop(group, stop = group.querySelector("button:focus, button.chosen")) {
  const buttons = group.querySelectorAll("button");
  for (const other of buttons) other.tabIndex = other === (stop ?? buttons[0]) ? 0 : -1;
}
addEventListener("focusin", ({ target }) => {
  const group = target.closest?.(".tiles, .list");
  if (group) makeOneTabStop(group, target);
});

// In a picture, up and down lead to the nearest tile that starts above or below. Otherwise arrows follow the order.
function neighbour(group, from, key) {
  const buttons = [...group.querySelectorAll("button")];
  const step = key === "ArrowUp" || key === "ArrowLeft" ? -1 : 1;
  if (!group.matches(".tiles") || key === "ArrowLeft" || key === "ArrowRight") return buttons[buttons.indexOf(from) + step];
  const distance = ({ offsetLeft, offsetTop, offsetWidth }) =>
    Math.abs(offsetTop - from.offsetTop) + 10 * Math.max(0, offsetLeft - from.offsetLeft, from.offsetLeft - offsetLeft - offsetWidth);
  const beyond = buttons.filter(({ offsetTop }) => Math.sign(offsetTop - from.offsetTop) === step);
  return beyond.sort((a, b) => distance(a) - distance(b))[0];
}

// Escape undoes one thing at a time, and starts with what is nearest to the reader.
function goBack(target) {
  if (target === searchBox && isSearching()) return change({ search: "" });
  if (chosenFunction()) return choose(undefined);
  const zooms = [zoomOuts.get(target.closest("section")), ...zoomOuts.values()];
  if (!zooms.some((zoomOut) => zoomOut?.()) && isSearching()) change({ search: "" });
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const group = target.closest(".tiles, .list");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape") {
    goBack(target);
  } else if (key === "/" && target !== searchBox) {
    searchBox.focus();
    searchBox.select();
  } else if (key.startsWith("Arrow") && group) {
    neighbour(group, target, key)?.focus();
  } else {
    return;
  }
  event.preventDefault();
});

// Choosing a function moves the focus to its details, and closing those gives the focus back.
let opener;
function choose(row) {
  const details = document.getElementById("details");
  const focused = document.activeElement;
  if (row && !details.contains(focused)) opener = [focused.closest("section, #matches"), focused.dataset.key];
  const hadFocus = details.contains(focused);
  change({ chosen: row ? String(row.index) : "" });
  if (row) details.focus({ preventScroll: true });
  else if (hadFocus && opener?.[0]) focusKey(...opener);
}
