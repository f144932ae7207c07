
// Source: the way up, the lists of functions, the tables under lines, and the steps through what never ran.
(() => {
  const files = [...document.querySelectorAll("section.file")];
  if (files.length === 0) return;
  const top = (element) => element.getBoundingClientRect().top;
  const barHeight = () => document.querySelector("header.top").offsetHeight;
  function bind(id, key, action, isOfUse) {
    byId(id).hidden = !isOfUse;
    byId(id).addEventListener("click", () => action(byId(id)));
    if (isOfUse) keys.set(key, action);
  }

  // The reader is at the place that the address names. After scrolling away from it, they are at the top of the window.
  function targetInSight() {
    const target = document.querySelector(":target");
    return target && top(target) >= 0 && top(target) < innerHeight ? target : null;
  }
  function fileInSight() {
    const isInSight = (file) => file.getBoundingClientRect().bottom > 2 * barHeight();
    return targetInSight()?.closest("section.file") ?? files.find(isInSight) ?? files.at(-1);
  }

  // The query is the view of the index that led here.
  const ownWayUp = document.querySelector("header a.up");
  if (ownWayUp) ownWayUp.search = location.search;
  keys.set("u", () => {
    const file = fileInSight();
    if (top(file) < innerHeight) (ownWayUp ?? file.querySelector("a.up")).click();
  });

  for (const table of document.querySelectorAll(".functions table")) {
    table.tHead.addEventListener("click", ({ target }) => {
      const heading = target.closest("th");
      markSorted(table, heading, nextDirection(heading));
      const rows = [...table.tBodies[0].rows].sort((left, right) => compareRows(heading, left, right));
      for (const row of rows) table.tBodies[0].append(row);
    });
  }

  // The badge of a line opens the tables under it.
  const badges = [...document.querySelectorAll("table.source button.badge")];
  const isClosed = (badge) => badge.ariaExpanded === "false";
  function setOpen(badge, isOpen) {
    badge.ariaExpanded = isOpen;
    badge.closest("tr").nextElementSibling.hidden = !isOpen;
  }
  function toggleAll() {
    const anyClosed = badges.some(isClosed);
    for (const badge of badges) setOpen(badge, anyClosed);
  }
  for (const badge of badges) badge.addEventListener("click", () => setOpen(badge, isClosed(badge)));
  bind("branches", "b", toggleAll, badges.length > 0);

  const stops = [...document.querySelectorAll("tr[data-stop]")];
  function step(direction, button) {
    const target = targetInSight();
    const isAhead = (row) => top(row) > (target ? top(target) : barHeight());
    let index = stops.findIndex(isAhead);
    if (index < 0) index = stops.length;
    if (direction < 0) index -= stops[index - 1] === target ? 2 : 1;
    index = (index + stops.length) % stops.length;
    // The steps share one entry of the history, so that Back still leads to the index.
    location.replace(`#${stops[index].id}`);
    // A button keeps the focus, so that it can be pressed again.
    (button ?? stops[index].querySelector("a")).focus({ preventScroll: true });
    byId("position").textContent = `${index + 1} of ${stops.length}`;
  }
  bind("next", "n", (button) => step(1, button), stops.length > 0);
  bind("previous", "p", (button) => step(-1, button), stops.length > 0);
})();
