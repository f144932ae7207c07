
// What the treemap and the flame graph share. Each shows a tree whose nodes have a value and children, largest first.

const LINE_HEIGHT = 20;

// A picture's zoom is a list of steps, such as "0.3,0.3:40-90": the path to a node, and perhaps a range of its children.
function zoomable(name, panel, rootOf) {
  const steps = () => state[name].split(",").filter(Boolean);
  const setSteps = (list) => change({ [name]: list.join(",") });
  zoomOuts.set(panel, () => {
    const isZoomed = steps().length > 0;
    if (isZoomed) setSteps(steps().slice(0, -1));
    return isZoomed;
  });
  return {
    // The part of the tree that fills the picture.
    current() {
      const [path, range] = (steps().at(-1) ?? "").split(":");
      let node = rootOf();
      for (const index of path.match(/\d+/g) ?? []) node = node.children?.[index] ?? node;
      const [from, to] = range?.match(/\d+/g)?.map(Number) ?? [];
      return from < to && to <= node.children?.length ? bundle(node, from, to) : node;
    },
    stepTo(item) {
      const step = stepOf(item);
      return step === "" ? "" : [...steps(), step].join(",");
    },
    to(item) {
      change({ [name]: this.stepTo(item) });
    },
  };
}

const ancestorsOf = (node) => {
  const ancestors = [];
  for (let next = node.parent; next; next = next.parent) ancestors.push(next);
  return ancestors.reverse();
};

function stepOf(item) {
  if (item.isBundle) return `${stepOf(item.parent)}:${item.from}-${item.to}`;
  return [...ancestorsOf(item), item].slice(1).map((node) => node.rank).join(".");
}

// Some neighbouring children of `parent`, as one item.
function bundle(parent, from, to) {
  const children = parent.children.slice(from, to);
  return { isBundle: true, parent, from, to, children, value: sum(children, (child) => child.value) };
}

// The children of an item that are large enough to draw, then the others in bundles. A click on a bundle shows its
// members, so every node can be reached. `scale` turns a value into a size, and `room` is the size of the picture.
function drawable(item, scale, leastSize, room) {
  const parent = item.isBundle ? item.parent : item;
  const items = item.children.filter((child) => child.value * scale >= leastSize);
  const end = item.to ?? parent.children.length;
  for (let next = (item.from ?? 0) + items.length; next < end; ) {
    const from = next;
    let value = 0;
    const isTooSmall = () => value * scale < 12 * leastSize;
    const hasRoomFor = (child) => (child.value / (value + child.value)) * room >= leastSize;
    while (next < end && (isTooSmall() || hasRoomFor(parent.children[next]))) value += parent.children[next++].value;
    items.push(bundle(parent, from, next));
  }
  return items;
}

function tile(key, { left, top, width, height }, hue, action, ...lines) {
  const isLabelled = width > 28 && height > 14;
  const created = button(key, "tile", action, ...(isLabelled ? lines : []).map((line) => element("span", "", line)));
  created.setAttribute("aria-label", lines.join(" "));
  created.style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px;--hue:${hue}`;
  return created;
}

// A tile is lit if it matches the search, dashed if it leads to a match, and otherwise dimmed.
function markMatch(created, matches, holdsMatch) {
  if (isSearching()) created.classList.add(matches ? "match" : holdsMatch ? "holds" : "dim");
}
