
// The top of the page: what a search has found, the headline figures, and the largest changes.

// Largest first. Functions without counts by the chosen measure follow the others.
const byShare = (a, b) => b.shares[measure()] - a.shares[measure()] || b.shares[IN_STACKS] - a.shares[IN_STACKS];

// The share of the profile that lies in some functions, or in what they inline or call.
function shareOfMatches(found) {
  const outermost = frames.filter(({ row, parent }) => row.matches && !parent.isWithinMatch);
  const inFrames = shareOf(sum(outermost, (frame) => frame.value), allStacks.value);
  // The page may have left out some of their frames.
  return found.reduce((largest, row) => Math.max(largest, row.shares[IN_STACKS]), Math.max(inFrames, sum(found, (row) => row.shares[OWN])));
}

(() => {
  const MOST_SUGGESTIONS = 4;
  const bar = document.getElementById("matches");
  let best;
  views.push(() => {
    bar.hidden = !isSearching();
    const found = isSearching() ? functions.filter((row) => row.matches).sort(byShare) : [];
    best = found[0];
    bar.querySelector(".hint").hidden = !best;
    const share = `${percent(shareOfMatches(found))} of the ${WORDS.unit}`;
    bar.firstChild.textContent = best ? `${counted(found.length, "function")}, ${HAS_STACKS ? "in the stacks of" : "with"} ${share}` : "No function on this page matches.";
    bar.querySelector(".list").replaceChildren(...found.slice(0, MOST_SUGGESTIONS).map((row) => functionButton(row)));
  });
  searchBox.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && best) choose(best);
  });
})();

(() => {
  function addCard(label, figure, detail) {
    const card = element("div", "card", element("div", "label", label), element("div", "figure", figure), element("div", "detail", detail));
    document.getElementById("cards").append(card);
  }
  const [total] = data.profile.totals;
  const inWords = data.kind === "memprof" ? inBytes : threeDigits({ notation: "compact", compactDisplay: "long" });
  addCard(`${WORDS.kind} profile`, total < 1e6 ? quantity(total) : inWords(total), `${grouped(total)} ${WORDS.unit}`);

  const shares = functions.map((row) => row.shares[WITH_INLINEES]).sort((a, b) => b - a);
  let running = 0;
  const needed = shares.findIndex((share) => (running += share) >= 0.9 - 1e-9) + 1;
  addCard(`Functions with ${WORDS.unit}`, grouped(data.profile.counted), needed ? `90% is in the hottest ${grouped(needed)}` : "");

  const hot = cutoffAt(HOT_CUTOFF);
  const cold = cutoffAt(COLD_CUTOFF);
  if (total && hot && cold) {
    addCard("Hot, to the compiler", `≥ ${grouped(hot.least)}`, `${grouped(hot.counters)} of ${grouped(data.counters)} ${WORDS.counters}`);
    addCard("Cold, to the compiler", `≤ ${grouped(cold.least)}`, "outside the hottest 99.9999%");
  }
  if (data.base) addCard("Overlap by function", percent(data.overlap), `with ${data.base.file.split(/[/\\]/).at(-1)}`);

  const notes = [];
  if (data.functionsLeftOut) {
    const rest = total ? Math.max(0, 1 - sum(shares, (share) => share)) : 0;
    notes.push(`the ${grouped(data.functionsLeftOut)} coldest functions, which have ${percent(rest)} of the ${WORDS.unit}`);
  }
  if (data.framesLeftOut) notes.push(`the ${grouped(data.framesLeftOut)} narrowest frames, whose ${WORDS.unit} stay with their callers`);
  const note = document.getElementById("left-out");
  note.hidden = notes.length === 0;
  note.textContent = `To stay small, this page leaves out ${notes.join(", and ")}.`;
})();

// A button that sets one part of the state, and shows whether it is set.
function choice(name, value, ...label) {
  const created = button(`${name}-${value}`, "", () => change({ [name]: value }), ...label);
  created.setAttribute("aria-pressed", state[name] === value);
  return created;
}

(() => {
  const group = document.getElementById("measure");
  group.hidden = !functions.some(({ counts }) => counts[WITH_INLINEES] !== counts[OWN]);
  const label = element("span", "muted", "Count inlined code where it was");
  views.push(() => group.replaceChildren(label, choice("measure", "", "inlined"), choice("measure", "own", "written")));
})();

(() => {
  const MOST_CHANGES = 8;
  const panel = document.getElementById("changes");
  panel.hidden = !data.base;
  if (panel.hidden) return;
  const absence = HAS_STACKS ? " A function is new or gone if the other profile lacks it even as an inlinee." : "";
  panel.querySelector("p").textContent = `Changes of share, in percentage points.${absence}`;
  views.push(() => {
    const compared = functions.filter((row) => row.matches && !isIndirect(row));
    compared.sort((a, b) => Math.abs(changeOf(b)) - Math.abs(changeOf(a)));
    for (const [id, direction] of [["gains", "gained"], ["losses", "lost"]]) {
      const largest = compared.filter((row) => directionOf(row) === direction).slice(0, MOST_CHANGES);
      const lines = largest.map((row) => functionButton(row, element("span", `amount ${direction}`, points(changeOf(row)))));
      panel.querySelector(`#${id} .list`).replaceChildren(...(lines.length ? lines : [element("span", "muted", "None")]));
    }
  });
})();
