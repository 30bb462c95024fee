// A flame graph with its root at the top: zoom, search, pointer and keyboard.

/** @type {Bounds} How many rows are in view, of a graph that has more. */
const FLAME_ROWS = [10, 28];
/** Of the callers that all stacks share, at most so many are in view at first. */
const MOST_TRUNK_ROWS = 10;
const FLAME_KEYS = "Arrows move, Enter zooms, Escape resets, / searches.";

class FlameGraph {
  #tree;
  /** @type {FlameState} */
  #state = { zoomed: 0, selected: null, matches: null };
  #canvas = element("canvas", "");
  #sheet = div("", this.#canvas);
  #viewport = div("flame-viewport", this.#sheet);
  #status = withAttributes(div("flame-status"), { "aria-live": "polite" });
  #legend = div("legend");
  #tooltip = div("tooltip");
  #found = withAttributes(span("flame-found muted"), { "aria-live": "polite" });
  #search = searchBox("Search functions", () => this.#runSearch());
  #reset = button("flame-reset", "Reset zoom", () => this.#zoom(0));

  /** @param {Profile} profile */
  constructor(profile) {
    const { cost, baseline } = profile.calls;
    this.#tree = new FlameTree(profile, cost);
    const sides =
      baseline &&
      baseline[0] > 0 &&
      switcher("Whose costs give the widths", ["Candidate", "Baseline"], (index) => {
        this.#tree = new FlameTree(profile, index === 0 ? cost : baseline);
        this.#state.selected = null;
        this.#fitHeight();
        this.#runSearch();
        this.#zoom(0);
      });
    const toolbar = div("toolbar", this.#search, this.#found, span("gap"), this.#reset, sides);
    this.view = div(
      "flame",
      toolbar,
      this.#viewport,
      div("flame-foot", this.#status, fill(this.#legend, flameLegend(profile))),
      this.#tooltip,
    );
    withAttributes(this.#viewport, {
      tabindex: 0,
      role: "application",
      "aria-label": `Flame graph. ${FLAME_KEYS}`,
    });
    this.#tooltip.hidden = true;
    this.#fitHeight();
    this.#listen();
    this.#zoom(0);
  }

  /**
   * Searches from elsewhere on the page.
   * @param {string} text
   */
  find(text) {
    this.#search.value = printable(text);
    this.#runSearch();
    this.#nextMatch(1);
    this.view.scrollIntoView({ block: "nearest" });
  }

  #fitHeight() {
    const { rows, widths } = this.#tree;
    const deepestWide = rows.findLastIndex((row) => row.some((node) => widths[node] >= 0.015 * widths[0]));
    // Half a row shows that there is more below.
    const shown = Math.min(rows.length, clamp(deepestWide + 3, ...FLAME_ROWS) + 0.5);
    this.#sheet.style.height = `${rows.length * FLAME_ROW}px`;
    this.#viewport.style.height = `${shown * FLAME_ROW}px`;
    this.#canvas.style.height = this.#viewport.style.height;
  }

  #listen() {
    const paint = () => this.#paint();
    let isPlaced = false;
    onResize(this.#viewport, () => {
      // Only an element that has been laid out can scroll.
      if (!isPlaced) this.#viewport.scrollTop ||= (this.#tree.trunkRows() - MOST_TRUNK_ROWS) * FLAME_ROW;
      isPlaced = true;
      paint();
    });
    onThemeChange(() => {
      fill(this.#legend, flameLegend(this.#tree.profile));
      paint();
    });
    this.#viewport.addEventListener("scroll", paint);
    this.#viewport.addEventListener("keydown", (event) => this.#press(event));
    this.#canvas.addEventListener("mousemove", (event) => this.#hover(event));
    this.#canvas.addEventListener("mouseleave", () => this.#tooltip.setAttribute("hidden", ""));
    this.#canvas.addEventListener("click", (event) => {
      const node = this.#nodeUnder(event);
      if (node === undefined) return;
      this.#descend(node);
    });
    this.#search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.#nextMatch(event.shiftKey ? -1 : 1);
    });
  }

  /** @param {MouseEvent} event */
  #nodeUnder(event) {
    const [{ lefts, widths }, { zoomed }] = [this.#tree, this.#state];
    const box = this.#canvas.getBoundingClientRect();
    const depth = Math.floor((event.clientY - box.top + this.#viewport.scrollTop) / FLAME_ROW);
    return this.#tree.nodeAt(
      depth,
      lefts[zoomed] + ((event.clientX - box.left) / box.width) * widths[zoomed],
    );
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const node = this.#nodeUnder(event);
    this.#tooltip.hidden = node === undefined;
    this.#canvas.style.cursor = node === undefined ? "" : "pointer";
    if (node === undefined) return;
    const { offsetWidth, offsetHeight, style } = fill(this.#tooltip, this.#describe(node));
    const isLow = event.clientY + 24 + offsetHeight > innerHeight;
    style.left = `${clamp(event.clientX + 12, 4, document.documentElement.clientWidth - offsetWidth - 4)}px`;
    style.top = `${event.clientY + (isLow ? -12 - offsetHeight : 20)}px`;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { selected, zoomed } = this.#state;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key.startsWith("Arrow")) {
      this.#select(selected === null ? zoomed : (this.#tree.neighbour(selected, event.key) ?? selected));
    } else if (event.key === "Enter" || event.key === " ") this.#descend(selected ?? zoomed);
    else if (event.key === "Escape") this.#zoom(0);
    else if (event.key === "/") this.#search.focus();
    else return;
    event.preventDefault();
  }

  /** @param {number} node */
  #zoom(node) {
    this.#state.zoomed = node;
    this.#reset.disabled = node === 0;
    this.#tooltip.hidden = true;
    const shown = this.#state.selected;
    fill(
      this.#status,
      shown === null ? span("muted", `Click a bar to zoom. ${FLAME_KEYS}`) : this.#describe(shown),
    );
    this.#paint();
  }

  /**
   * Zooms to a node, and scrolls if that leaves little room for its callees.
   * @param {number} node
   */
  #descend(node) {
    const top = this.#tree.depths[node] * FLAME_ROW;
    const { scrollTop, clientHeight } = this.#viewport;
    this.#viewport.scrollTop = Math.max(scrollTop, top - clientHeight / 2);
    this.#state.selected = node;
    this.#zoom(node);
  }

  /**
   * Scrolls to a node, and zooms as little as will show it.
   * @param {number} node
   */
  #select(node) {
    const tree = this.#tree;
    let zoomed = this.#state.zoomed;
    while (zoomed !== 0 && !tree.isWithin(node, zoomed)) zoomed = tree.parent(zoomed);
    /** @param {number} outer */
    const isVisibleIn = (outer) => tree.widths[node] / tree.widths[outer] >= 0.004;
    if (!isVisibleIn(zoomed))
      for (zoomed = node; isVisibleIn(tree.parent(zoomed)); ) zoomed = tree.parent(zoomed);
    const top = tree.depths[node] * FLAME_ROW;
    const { scrollTop, clientHeight } = this.#viewport;
    this.#viewport.scrollTop = clamp(scrollTop, top + 3 * FLAME_ROW - clientHeight, top - 2 * FLAME_ROW);
    this.#state.selected = node;
    this.#zoom(zoomed);
  }

  #runSearch() {
    const found = this.#search.value ? this.#tree.search(this.#search.value) : null;
    this.#state.matches = found?.nodes ?? null;
    const share = found && about(this.#tree.profile.exact) + percent(found.cost / this.#tree.widths[0]);
    fill(
      this.#found,
      found && (found.nodes.size ? `${counted(found.nodes.size, "bar")}, ${share} of the whole` : "No match"),
    );
    this.#paint();
  }

  /** @param {1 | -1} step */
  #nextMatch(step) {
    const matches = [...(this.#state.matches ?? [])];
    const current = matches.indexOf(this.#state.selected ?? -1);
    const next = matches.at(current < 0 ? 0 : (current + step) % matches.length);
    if (next !== undefined) this.#select(next);
  }

  #paint() {
    if (this.#canvas.clientWidth > 0)
      paintFlame(this.#canvas, this.#tree, this.#state, this.#viewport.scrollTop);
  }

  /** @param {number} node */
  #describe(node) {
    const tree = this.#tree;
    const { calls, unit, per, exact } = tree.profile;
    const { name, kind, module } = tree.frame(node);
    /** @param {number} cost */
    const show = (cost) => about(exact) + amountOf(cost, unit);
    const each = per ? ` per ${per}` : "";
    const share = `${about(exact)}${percent(tree.widths[node] / tree.widths[0])} of the whole`;
    const own = tree.ownCost(node);
    const figures = calls.baseline
      ? [
          `${show(calls.baseline[node])} → ${show(calls.cost[node])}${each}`,
          movement(calls.baseline[node], calls.cost[node], exact),
          share,
        ]
      : [show(calls.cost[node]) + each, share, own > 0 && `${show(own)} in itself`];
    const facts = [...figures, node !== 0 && kind, module].filter(Boolean);
    return [div("name", name), div("muted", facts.join(" · "))];
  }
}

/** @param {Profile} profile */
function flameLegend(profile) {
  const { calls, exact } = profile;
  /** @type {(colour: string, label: string) => Content} */
  const swatch = (colour, label) => {
    const patch = span("swatch");
    patch.style.background = colour;
    return span("", patch, label);
  };
  const pruned =
    calls.left_out > 0 &&
    span("", `The ${grouped(calls.left_out)} narrowest calls count as their callers' own cost.`);
  if (!calls.baseline) {
    const kinds = new Set(calls.frames.slice(1).map(({ kind }) => kind));
    return [[...kinds].map((kind) => swatch(frameColour(kind, ""), kind)), pruned];
  }
  return [
    swatch(changeColour(0.8), "▲ costs more"),
    swatch(changeColour(0), `within ${100 * leastChange(profile)}%`),
    swatch(changeColour(-0.8), "▼ costs less"),
    !exact && span("", "Pale bars may differ by chance."),
    pruned,
  ];
}
