
// The flame graph: inlinees, contexts or allocation stacks.
(() => {
  const LEAST_WIDTH = 4;
  const CALLED_HUE = 55;
  const INLINED_HUE = 215;
  const panel = document.getElementById("flame");
  panel.hidden = frames.length === 0;
  if (panel.hidden) return;

  const legend = (text, hue) => Object.assign(element("span", "key", text), { style: `--tone:oklch(0.75 0.12 ${hue})` });
  panel.querySelector("p").append(
    `Callers are above what they call, and each width is a share of the ${WORDS.unit}. Click a frame to zoom in.`,
    legend("called", CALLED_HUE),
    legend("inlined", INLINED_HUE),
  );
  for (const node of [allStacks, ...frames]) node.children.forEach((child, rank) => (child.rank = rank));
  const zoom = zoomable("flame", panel, () => allStacks);
  let mostLines = 0;
  const area = panel.querySelector(".tiles");

  // The longest form of the name that fits, and at least the function's own name.
  function labelOf({ row, isBundle, children }, width) {
    if (isBundle) return `${grouped(children.length)} narrower`;
    if (!row) return "All";
    const inScope = row.scope?.isInNames ? `${row.scope.label}::${row.own}` : row.own;
    return [row.text, inScope].find((text) => text.length * 6.8 < width - 4) ?? row.own;
  }

  function addTile(item, left, width, depth, focus) {
    const { row, value, isInlined, isBundle, children } = item;
    const hue = (isInlined ? INLINED_HUE : CALLED_HUE) + (((row?.index ?? 0) * 17) % 40) - 20;
    const box = { left, top: depth * LINE_HEIGHT, width: width - 1, height: LINE_HEIGHT - 1 };
    const act = () => (item === focus ? row && choose(row) : zoom.to(item));
    const created = area.appendChild(tile(stepOf(item), box, hue, act, labelOf(item, width)));
    created.classList.toggle("rest", Boolean(isBundle));
    created.classList.toggle("chosen", Boolean(row) && row === chosenFunction());
    if (isBundle) markMatch(created, false, children.some((child) => child.row.matches || child.holdsMatch));
    else if (row) markMatch(created, row.matches, item.holdsMatch);
    created.describe = () => [labelOf(item, Infinity), amount(value, OWN) + (isInlined ? " · inlined" : "")];
    return created;
  }

  views.push(() => {
    const focus = zoom.current();
    const room = area.clientWidth;
    // The last bundle keeps a width that can be clicked, however little it holds.
    const scale = (room - LEAST_WIDTH) / focus.value;
    area.replaceChildren();
    const above = ancestorsOf(focus);
    above.forEach((node, depth) => addTile(node, 0, room, depth, focus).classList.add("above"));
    addTile(focus, 0, room, above.length, focus).classList.toggle("above", !focus.row);

    let depth = above.length + 1;
    for (let level = [{ item: focus, left: 0 }]; level.length > 0; depth++) {
      const below = [];
      for (let { item: caller, left } of level) {
        for (const item of drawable(caller, scale, LEAST_WIDTH, room - LEAST_WIDTH)) {
          const width = item.value * scale;
          if (width >= LEAST_WIDTH || caller === focus) addTile(item, left, Math.max(width, LEAST_WIDTH), depth, focus);
          if (!item.isBundle) below.push({ item, left });
          left += width;
        }
      }
      level = below;
    }
    // The picture never shrinks, so that a zoom moves nothing else on the page.
    mostLines = Math.max(mostLines, depth - 1);
    area.style.height = `${mostLines * LINE_HEIGHT}px`;

    // A finger has no tooltip, so the whole name of the frame that fills the picture stands below it.
    const caption = panel.querySelector(".zoomed");
    caption.hidden = !focus.row;
    if (focus.row) {
      const figure = element("span", "amount", percent(shareOf(focus.value, allStacks.value)));
      caption.replaceChildren(functionButton(focus.row, figure), element("div", "full-name mono", focus.row.text));
    }
  });

  addEventListener("reveal-frame", ({ detail: frame }) => {
    change({ chosen: "", flame: zoom.stepTo(frame) });
    panel.scrollIntoView();
    panel.querySelector(`.tile[data-key="${stepOf(frame)}"]`).focus();
  });
})();
