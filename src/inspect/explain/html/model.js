
// The page's data, and how its figures are written. Names reach the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);

const WORDS = {
  instr: { kind: "Instrumentation", unit: "counts", counters: "counters" },
  sample: { kind: "Sample", unit: "samples", counters: "sampled lines" },
  memprof: { kind: "Heap", unit: "bytes", counters: "allocation contexts" },
}[data.kind];
const HAS_STACKS = data.kind !== "instr";
// A function has three measures: its counts with its inlinees, in its own code, and in all stacks through it.
const WITH_INLINEES = 0;
const OWN = 1;
const IN_STACKS = 2;
// These shares of the total, in millionths, are what LLVM takes to be hot, and to be all but cold.
const HOT_CUTOFF = 990000;
const COLD_CUTOFF = 999999;

const shareOf = (count, total) => (total ? count / total : 0);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const grouped = new Intl.NumberFormat("en-US").format;
const threeDigits = (options) => new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3, ...options }).format;
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.00005 ? "<0.01%" : `${(share * 100).toFixed(2)}%`);
const points = (change) => `${change < 0 ? "−" : change > 0 ? "+" : ""}${(Math.abs(change) * 100).toFixed(2)}`;

function inBytes(count) {
  const rounded = Number(count.toPrecision(3));
  const power = Math.min(6, Math.floor(Math.log10(Math.max(rounded, 1)) / 3));
  return `${threeDigits()(rounded / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB", "PB", "EB"][power]}`;
}
const quantity = data.kind === "memprof" ? inBytes : grouped;
const amount = (count, measure) =>
  `${percent(shareOf(count, data.profile.totals[measure]))} · ${quantity(count)}${data.kind === "memprof" ? "" : ` ${WORDS.unit}`}`;

const scopes = [];
for (const [outer, label, isInNames] of data.scopes) scopes.push({ outer: scopes[outer], label, isInNames });

const functions = data.functions.map(([[text, own, stored], scope, counts, baseCounts, status], index) => ({
  index,
  text,
  own: own || text,
  stored,
  scope: scopes[scope],
  counts,
  shares: counts.map((count, measure) => shareOf(count, data.profile.totals[measure])),
  baseShares: baseCounts.map((count, measure) => shareOf(count, data.base?.totals[measure])),
  // This is "new", "gone", "reshaped" or empty.
  status,
  frames: [],
  matches: true,
}));

// Frames come widest first, each after its caller. A frame's host is the function that it was inlined into, if any.
const allStacks = { value: data.profile.totals[OWN], children: [] };
const frames = [];
for (const [row, caller, value, isInlined] of data.frames) {
  const parent = frames[caller] ?? allStacks;
  const frame = { row: functions[row], parent, value, isInlined, children: [] };
  frame.host = isInlined ? parent.host : frame.row;
  frame.row.frames.push(frame);
  parent.children.push(frame);
  frames.push(frame);
}

const cutoffs = data.cutoffs.map(([cutoff, least, counters]) => ({ cutoff, least, counters }));
const cutoffAt = (wanted) => (data.kind === "memprof" ? undefined : cutoffs.find(({ cutoff }) => cutoff >= wanted));

function element(tag, className, ...children) {
  const created = document.createElement(tag);
  if (className) created.className = className;
  created.append(...children);
  return created;
}

// A button's key says which button takes over its focus when its view is drawn anew.
function button(key, className, action, ...children) {
  const created = element("button", className, ...children);
  created.type = "button";
  created.dataset.key = key;
  created.addEventListener("click", action);
  return created;
}
