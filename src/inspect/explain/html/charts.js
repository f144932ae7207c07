
// The two charts with axes: the hotness curve, and old share against new.

function shape(parent, tag, attributes, text = "") {
  const created = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  created.textContent = text;
  return parent.appendChild(created);
}

// An axis gives each value a place from 0 to 1.
function logAxis(least, most, title, label) {
  const first = Math.floor(Math.log10(least));
  const decades = Math.max(1, Math.ceil(Math.log10(most)) - first);
  const ticks = Array.from({ length: decades + 1 }, (_, step) => 10 ** (first + step));
  return { title, label, ticks, place: (value) => Math.max(0, (Math.log10(value) - first) / decades) };
}

// Empties the chart, draws its axes, and returns the functions that turn values into its coordinates.
function drawAxes(svg, across, up) {
  svg.replaceChildren();
  const left = 74;
  const right = svg.clientWidth - 18;
  const top = 10;
  const bottom = svg.clientHeight - 38;
  const x = (value) => left + across.place(value) * (right - left);
  const y = (value) => bottom - up.place(value) * (bottom - top);
  const labelEvery = Math.ceil((across.ticks.length * 56) / (right - left));
  across.ticks.forEach((tick, index) => {
    shape(svg, "line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom });
    if (index % labelEvery === 0) shape(svg, "text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, across.label(tick));
  });
  for (const tick of up.ticks) {
    shape(svg, "line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) });
    shape(svg, "text", { x: left - 7, y: y(tick) + 4, "text-anchor": "end" }, up.label(tick));
  }
  shape(svg, "text", { x: (left + right) / 2, y: bottom + 33, "text-anchor": "middle" }, across.title);
  shape(svg, "text", { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up.title);
  return { x, y };
}

const shortPercent = (share) => `${Number((share * 100).toPrecision(7))}%`;

(() => {
  const panel = document.getElementById("curve");
  const marks = cutoffs.filter(({ counters }) => counters > 0).map((entry) => ({ ...entry, share: entry.cutoff / 1e6 }));
  panel.hidden = marks.length === 0;
  if (panel.hidden) return;
  const isHeap = data.kind === "memprof";
  panel.querySelector("p").textContent = isHeap
    ? "The share of all bytes that the largest allocation contexts make up."
    : "The compiler optimises for speed left of the hot line, and for size right of the cold one.";
  const svg = panel.querySelector("svg");
  const across = logAxis(1, Math.max(data.counters, marks.at(-1).counters), `${isHeap ? "largest" : "hottest"} ${WORDS.counters}`, threeDigits({ notation: "compact" }));
  const up = { title: `share of all ${WORDS.unit}`, label: shortPercent, ticks: [0, 0.25, 0.5, 0.75, 1], place: (share) => share };
  views.push(() => {
    const { x, y } = drawAxes(svg, across, up);
    const corners = [...marks.map(({ counters, share }) => [x(counters), y(share)]), [x(data.counters), y(1)]];
    shape(svg, "polygon", { class: "area", points: [[corners[0][0], y(0)], ...corners, [x(data.counters), y(0)]].join(" ") });
    shape(svg, "polyline", { class: "curve", points: corners.join(" ") });
    for (const [cutoff, tone, words, height] of [[HOT_CUTOFF, "bad", "hot ≥", 0.4], [COLD_CUTOFF, "good", "cold ≤", 0.15]]) {
      const entry = cutoffAt(cutoff);
      if (!entry) continue;
      const at = x(entry.counters);
      const isLeft = cutoff === HOT_CUTOFF ? at > 200 : at > svg.clientWidth - 120;
      const side = isLeft ? { x: at - 6, "text-anchor": "end" } : { x: at + 6 };
      shape(svg, "line", { class: `guide ${tone}`, x1: at, x2: at, y1: y(0), y2: y(1) });
      shape(svg, "text", { class: `cutoff ${tone}`, y: y(height), ...side }, `${words} ${grouped(entry.least)}`);
    }
    for (const { counters, least, share } of marks) {
      shape(svg, "circle", { cx: x(counters), cy: y(share), r: 3.5 }).describe = () => [
        `${shortPercent(share)} of all ${WORDS.unit}`,
        `in ${grouped(counters)} ${WORDS.counters} with at least ${quantity(least)}`,
      ];
    }
  });
})();

(() => {
  // More dots would only hide each other. Smaller shares, and none, lie on the axes.
  const MOST_DOTS = 2000;
  const LEAST_SHARE = 1e-6;
  const panel = document.getElementById("scatter");
  panel.hidden = !data.base || functions.length === 0;
  if (panel.hidden) return;
  const keys = ["new", "reshaped", "gone"].map((status) => element("span", `key ${status}`, status));
  panel.querySelector("p").append("The hottest functions. Those above the line gained share.", ...keys);
  const svg = panel.querySelector("svg");
  views.push(() => {
    const sharesOf = (row) => [row.baseShares[measure()], row.shares[measure()]];
    const compared = functions.filter((row) => !isIndirect(row));
    const shares = compared.slice(0, MOST_DOTS).flatMap(sharesOf).filter(Boolean);
    const least = Math.max(Math.min(1, ...shares) / 2, LEAST_SHARE);
    const label = (tick) => (tick <= least * 1.001 ? "≤" : "") + shortPercent(tick);
    const [across, up] = ["old share", "new share"].map((title) => logAxis(least, Math.max(least, ...shares), title, label));
    const { x, y } = drawAxes(svg, across, up);
    const end = across.ticks.at(-1);
    shape(svg, "line", { class: "guide", x1: x(0), y1: y(0), x2: x(end), y2: y(end) });
    const drawn = compared.filter((row, rank) => rank < MOST_DOTS || (isSearching() && row.matches));
    for (const row of drawn.slice(0, 2 * MOST_DOTS)) {
      const [oldShare, newShare] = sharesOf(row);
      const dot = shape(svg, "circle", { class: row.status, cx: x(oldShare), cy: y(newShare), r: row === chosenFunction() ? 7 : 3 });
      dot.classList.toggle("dim", !row.matches);
      dot.describe = () => describeFunction(row);
      dot.addEventListener("click", () => choose(row));
    }
  });
})();
