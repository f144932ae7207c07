
// What the page says about one function: its line in a list, its tooltip, and its details.

// A function that is only inlined, or only a caller, has no counts by the chosen measure. Its stacks then speak for it.
const isIndirect = (row) => row.shares[measure()] === 0 && row.baseShares[measure()] === 0;
const shownMeasure = (row) => (isIndirect(row) ? IN_STACKS : measure());

function changeOf(row) {
  const difference = row.shares[shownMeasure(row)] - row.baseShares[shownMeasure(row)];
  return Math.abs(difference) < 1e-14 ? 0 : difference;
}
const directionOf = (row) => (changeOf(row) > 0 ? "gained" : changeOf(row) < 0 ? "lost" : "");

function tagsOf(row) {
  const tags = row.status ? [element("span", `tag ${row.status}`, row.status)] : [];
  if (row.counts[measure()] === 0 && row.counts[IN_STACKS] > 0) {
    const isInlined = measure() === WITH_INLINEES && (row.counts[OWN] > 0 || row.frames.some((frame) => frame.isInlined));
    tags.push(element("span", "tag", isInlined ? "inlined" : "caller"));
  }
  return tags;
}

function factsOf({ counts, baseShares, status }) {
  const measures = HAS_STACKS ? ["With its inlinees", "In its own code", "In all stacks through it"] : ["Share"];
  return measures.flatMap((title, measure) => {
    if (counts[measure] === 0 && baseShares[measure] === 0) return [];
    const before = data.base && status !== "new" ? `, was ${percent(baseShares[measure])}` : "";
    return `${title}: ${amount(counts[measure], measure)}${before}`;
  });
}
const describeFunction = (row) => [row.text, ...factsOf(row)];

// A return type or template arguments at the start of a name would hide where the function is, so they are left out.
function placeOf({ text, own, scope }) {
  let path = own;
  for (let outer = scope; outer?.isInNames; outer = outer.outer) path = `${outer.label}::${path}`;
  return path === own || text.startsWith(path) ? text : path;
}

function functionButton(row, figure) {
  const whole = element("span", "whole mono", row.text === row.own ? "" : placeOf(row));
  const created = button(`function-${row.index}`, "function", () => choose(row), element("span", "own", row.own), ...tagsOf(row), whole);
  if (figure) created.prepend(figure);
  created.classList.toggle("chosen", row === chosenFunction());
  created.describe = () => describeFunction(row);
  return created;
}

// An element with a `describe` method has a tooltip, for the mouse and for the keyboard: a title, and lines below it.
(() => {
  const tooltip = document.getElementById("tooltip");
  const hide = () => (tooltip.hidden = true);

  function show(target, x, y) {
    const described = target.describe ? target : target.closest?.("button");
    if (!described?.describe) return hide();
    const [title, ...lines] = described.describe();
    tooltip.replaceChildren(element("div", "mono", title), ...lines.map((line) => element("div", "muted", line)));
    tooltip.hidden = false;
    tooltip.style.left = "0";
    const { width, height } = tooltip.getBoundingClientRect();
    tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - width - 20))}px`;
    tooltip.style.top = `${Math.max(0, y + height + 24 > innerHeight ? y - height - 16 : y + 16)}px`;
  }

  addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse") show(event.target, event.clientX, event.clientY);
  });
  // By the time a key is let go, the page has scrolled to where the focus went.
  addEventListener("keyup", ({ target }) => {
    const { left, top } = target.getBoundingClientRect();
    show(target, left, top + 10);
  });
  for (const event of ["wheel", "pointerdown", "focusout"]) addEventListener(event, hide, { passive: true });
  views.push(hide);
})();

(() => {
  const MOST_RELATIVES = 5;
  const details = document.getElementById("details");

  // `calls` are frames, and `relativeOf` gives the function that each one counts for.
  function relatives(title, calls, relativeOf) {
    const totals = new Map();
    for (const frame of calls) totals.set(relativeOf(frame), (totals.get(relativeOf(frame)) ?? 0) + frame.value);
    if (totals.size === 0) return [];
    const widest = [...totals].sort((a, b) => b[1] - a[1]).slice(0, MOST_RELATIVES);
    const line = ([row, count]) => functionButton(row, element("span", "amount", percent(shareOf(count, allStacks.value))));
    const heading = totals.size > widest.length ? `${title} (${widest.length} of ${grouped(totals.size)})` : title;
    return [element("div", "", element("h3", "", heading), element("div", "list", ...widest.map(line)))];
  }

  views.push(() => {
    const row = chosenFunction();
    details.hidden = !row;
    if (!row) return details.replaceChildren();
    const actions = element("div", "actions", button("close", "", () => choose(undefined), "Close"));
    if (row.frames.length > 0) {
      const reveal = () => dispatchEvent(new CustomEvent("reveal-frame", { detail: row.frames[0] }));
      actions.prepend(button("reveal", "", reveal, "Show in the flame graph"));
    }
    const callers = relatives("Inlined into or called from", row.frames.filter(({ parent }) => parent.row), ({ parent }) => parent.row);
    const callees = relatives("Inlines or calls", row.frames.flatMap(({ children }) => children), (frame) => frame.row);
    details.replaceChildren(
      element("header", "", element("h2", "", row.own), ...tagsOf(row), actions),
      element("div", "facts", ...factsOf(row).map((fact) => element("span", "", fact))),
      element("div", "full-name mono", row.text),
      element("div", "columns", ...callers, ...callees),
    );
    if (row.stored) details.append(element("details", "", element("summary", "", "Name in the profile"), element("div", "full-name mono", row.stored)));
  });
})();
