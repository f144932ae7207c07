
// The treemap: shares by namespace. d3-hierarchy lays out each group.
(() => {
  const LEAST_AREA = 180;
  const LEAST_STRIP = 8;
  const panel = document.getElementById("treemap");
  panel.hidden = data.profile.totals[WITH_INLINEES] === 0;
  if (panel.hidden) return;

  function treeBy(by) {
    const root = { label: "All", children: [] };
    const groups = new Map([[undefined, root]]);
    function groupOf(scope) {
      if (!groups.has(scope)) {
        groups.set(scope, { label: scope.label, children: [] });
        groupOf(scope.outer).children.push(groups.get(scope));
      }
      return groups.get(scope);
    }
    const counted = functions.filter((row) => row.counts[by] > 0);
    for (const row of counted) groupOf(row.scope).children.push({ label: row.own, value: row.counts[by], row });
    const missing = data.profile.totals[by] - sum(counted, (row) => row.counts[by]);
    if (data.functionsLeftOut && missing > 0) root.children.push({ label: "left out of this page", value: missing });
    finish(root, root);
    return root;
  }

  function finish(node, root) {
    if (!node.children) return;
    // A group that holds only another group takes its place.
    while (node !== root && node.children.length === 1 && node.children[0].children) {
      node.label += `::${node.children[0].label}`;
      node.children = node.children[0].children;
    }
    for (const child of node.children) finish(child, root);
    node.value = sum(node.children, (child) => child.value);
    node.children.sort((a, b) => b.value - a.value).forEach((child, rank) => Object.assign(child, { parent: node, rank }));
  }

  const trees = [];
  const zoom = zoomable("treemap", panel, () => (trees[measure()] ??= treeBy(measure())));
  const area = panel.querySelector(".tiles");
  const layout = d3.treemap().paddingInner(1.5).round(true);
  const holdsMatch = (item) => item.children?.some(holdsMatch) ?? Boolean(item.row?.matches || item.row?.holdsMatch);

  // The end of a file's path tells more than its start.
  function labelOf(item, width = Infinity) {
    if (item.isBundle) return `${grouped(item.children.length)} smaller`;
    const isLongPath = item.children && item.label.length * 7 > width - 60;
    return isLongPath ? item.label.replace(/^.+(?=([/\\][^/\\]*){2}$)/, "…") : item.label;
  }

  function addTile(item, box, hue, isOpen) {
    const { row } = item;
    const share = percent(shareOf(item.value, data.profile.totals[measure()]));
    const label = labelOf(item, box.width);
    const lines = isOpen || box.height < 2 * LINE_HEIGHT ? [`${label}  ${share}`] : [label, share];
    const act = () => (item.children ? zoom.to(item) : row && choose(row));
    const created = area.appendChild(tile(stepOf(item), box, hue, act, ...lines));
    created.classList.toggle("group", isOpen);
    created.classList.toggle("rest", item.isBundle || (!row && !item.children));
    created.classList.toggle("chosen", Boolean(row) && row === chosenFunction());
    const isHolding = isSearching() && holdsMatch(item);
    if (!isOpen || !isHolding) markMatch(created, row?.matches, isHolding);
    const path = () => [...ancestorsOf(item).slice(1), item].map((node) => labelOf(node)).join(" › ");
    created.describe = () => (row ? describeFunction(row) : [path(), amount(item.value, measure())]);
  }

  // Lays out one level at a time, so that only groups that are large enough to open cost anything.
  function addChildren(group, box, hueOf) {
    const scale = (box.width * box.height) / group.value;
    const items = drawable(group, scale, LEAST_AREA, area.clientWidth * area.clientHeight);
    // Beside one large tile, the others form a strip, which the last one keeps wide enough to click.
    const leastArea = (item) => (item === items.at(-1) ? LEAST_STRIP * Math.min(box.width, box.height) : LEAST_AREA);
    const areaOf = (item) => (item.items ? 0 : Math.max(item.value * scale, leastArea(item)));
    const level = d3.hierarchy({ items }, (node) => node.items).sum(areaOf);
    for (const { data: item, x0, y0, x1, y1 } of layout.size([box.width, box.height])(level).children) {
      const place = { left: box.left + x0, top: box.top + y0, width: Math.max(1, x1 - x0), height: Math.max(1, y1 - y0) };
      const isOpen = Boolean(item.children) && !item.isBundle && place.width > 70 && place.height > 2.5 * LINE_HEIGHT;
      const hue = hueOf(item);
      addTile(item, place, hue, isOpen);
      if (!isOpen) continue;
      const inside = { left: place.left + 3, top: place.top + LINE_HEIGHT, width: place.width - 6, height: place.height - LINE_HEIGHT - 3 };
      // A group that fills most of the picture would leave it in one colour.
      addChildren(item, inside, item.value > group.value / 2 ? hueOf : () => hue);
    }
  }

  views.push(() => {
    const what = measure() === OWN ? "own code" : HAS_STACKS ? "code and inlinees" : "counters";
    panel.querySelector("p").textContent = `Each area is the share of a function's ${what}. Click a group to zoom in, or a function for its details.`;
    let focus = zoom.current();
    if (!focus.children) focus = focus.parent;
    const crumb = (item) => button(`up-${stepOf(item)}`, "", () => zoom.to(item), labelOf(item, 260));
    panel.querySelector("nav").replaceChildren(...[...ancestorsOf(focus), focus].map(crumb));
    area.replaceChildren();
    // Each hue is far from those before it.
    let hues = 0;
    addChildren(focus, { left: 0, top: 0, width: area.clientWidth, height: area.clientHeight }, () => (250 + hues++ * 137.5) % 360);
  });
})();
