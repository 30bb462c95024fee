// Paints the rows of a flame graph that are in view. A canvas stays quick where elements would not.

/** In pixels. */
const FLAME_ROW = 21;
/** A sampled change of less than this share of the graph's width is drawn paler, since it may be chance. */
const TELLING_SHARE = 0.03;
/** A sampled change that is drawn paler than this gets no arrow. */
const LEAST_MARKED = 0.05;

/** @type {Map<string, Bounds>} The hue and saturation of each kind of frame. */
const FRAME_HUES = new Map([
  ["user space", [24, 88]],
  ["your code", [24, 88]],
  ["inlined", [44, 80]],
  ["library", [218, 24]],
  ["kernel", [210, 70]],
]);

/**
 * The shade depends on the name alone, so that a function keeps it from graph to graph.
 * @param {string} kind
 * @param {string} name
 */
function frameColour(kind, name) {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = (hash * 31 + name.charCodeAt(index)) % 9973;
  const [hue, saturation] = FRAME_HUES.get(kind) ?? [220, 6];
  const lift = (hash % 9) + (hue === 24 ? 0 : 5);
  return isDark()
    ? `hsl(${hue} ${saturation * 0.85}% ${39 - lift}%)`
    : `hsl(${hue} ${saturation}% ${70 + lift}%)`;
}

/**
 * Orange for more and blue for less, and the stronger the more of the bar is new or gone.
 * @param {number} change From -1 to 1.
 */
function changeColour(change) {
  if (change === 0) return isDark() ? "hsl(220 9% 23%)" : "hsl(220 12% 90%)";
  const [hue, strength] = [change > 0 ? 24 : 211, Math.sqrt(Math.abs(change))];
  return isDark()
    ? `hsl(${hue} ${20 + 68 * strength}% ${23 + 16 * strength}%)`
    : `hsl(${hue} ${55 + 40 * strength}% ${93 - 30 * strength}%)`;
}

/**
 * A bar that changed by less than this part of itself is grey.
 * @param {Profile} profile
 */
function leastChange({ exact }) {
  return exact ? 0.02 : 0.05;
}

/**
 * How strongly to draw a node's change, from -1 to 1: the part of its larger side that is new or gone.
 * @param {Profile} profile
 * @param {number} node
 * @param {number} whole The cost that spans the graph.
 */
function nodeChange(profile, node, whole) {
  const { cost, baseline } = profile.calls;
  if (!baseline) return 0;
  const change = cost[node] - baseline[node];
  const part = change / Math.max(cost[node], baseline[node]);
  if (Math.abs(part) < leastChange(profile)) return 0;
  return profile.exact ? part : part * Math.min(1, Math.abs(change) / whole / TELLING_SHARE) ** 2;
}

/**
 * Such as "▲ +40.0%", "▲ 25×", "▲ new" or "▼ gone".
 * @param {number} baseline
 * @param {number} candidate
 * @param {boolean} isExact
 */
function movement(baseline, candidate, isExact) {
  if (baseline === candidate) return "unchanged";
  const [arrived, left] = isExact ? ["new", "gone"] : ["not seen before", "no longer seen"];
  const ratio = candidate / baseline;
  const change = about(isExact) + (ratio >= 10 ? `${grouped(ratio)}×` : changeText(ratio - 1));
  const size = baseline === 0 ? arrived : candidate === 0 ? left : change;
  return `${arrow(candidate - baseline)} ${size}`;
}

/**
 * The end of a path says more than its start, so a name is shortened before it is cut.
 * @param {Frame} frame
 * @param {number} room In letters.
 */
function frameLabel({ name, brief }, room) {
  const last = brief.split("::").findLast((part) => !part.startsWith("{")) ?? brief;
  const labels = [name, brief, last].map(printable);
  return labels.find((label) => label.length <= room) ?? `${labels[2].slice(0, room - 1)}…`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {FlameTree} tree
 * @param {number} node
 * @param {{x: number, y: number, width: number, letter: number, change: number}} box
 */
function paintLabel(context, tree, node, { x, y, width, letter, change }) {
  const { calls, exact } = tree.profile;
  let room = Math.floor((width - 8) / letter);
  if (calls.baseline && Math.abs(change) > (exact ? 0 : LEAST_MARKED) && room >= 1) {
    const whole = movement(calls.baseline[node], calls.cost[node], exact);
    const mark = room > whole.length + Math.min(tree.frame(node).brief.length, 16) ? whole : arrow(change);
    context.fillText(mark, x + width - 5 - context.measureText(mark).width, y);
    room -= mark.length + 1;
  }
  if (room >= 3) context.fillText(frameLabel(tree.frame(node), room), x + 5, y, room * letter);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {FlameTree} tree
 * @param {FlameState} state
 * @param {number} scrolled In pixels.
 */
function paintFlame(canvas, tree, { zoomed, selected, matches }, scrolled) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [
    Math.round(width * devicePixelRatio),
    Math.round(height * devicePixelRatio),
  ];
  const context = canvas.getContext("2d");
  if (!context) return;
  const style = getComputedStyle(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `${style.fontSize} ${style.fontFamily}`;
  // This turns off ligatures, which would redraw `::` and `->` in names.
  context.textRendering = "optimizeSpeed";
  context.textBaseline = "middle";
  context.strokeStyle = style.color;
  const letter = context.measureText("0").width;
  const scale = width / tree.widths[zoomed];
  const first = Math.max(0, Math.floor(scrolled / FLAME_ROW));

  for (const row of tree.rows.slice(first, Math.ceil((scrolled + height) / FLAME_ROW))) {
    const y = tree.depths[row[0]] * FLAME_ROW - scrolled;
    // Of bars narrower than a pixel, one is enough for each pixel.
    let painted = -1;
    for (const node of row) {
      const isCaller = node !== zoomed && tree.isWithin(zoomed, node);
      if (!isCaller && !tree.isWithin(node, zoomed)) continue;
      const x = isCaller ? 0 : (tree.lefts[node] - tree.lefts[zoomed]) * scale;
      const length = isCaller ? width : tree.widths[node] * scale;
      const isMatch = matches?.has(node);
      if (x + length < painted + 1 && !isMatch && node !== selected) continue;
      painted = x + length;
      const { kind, name } = tree.frame(node);
      const drawn = Math.max(1, length > 3 ? length - 1 : length);
      context.globalAlpha = isMatch === false ? 0.25 : isCaller ? 0.5 : 1;
      const change = nodeChange(tree.profile, node, tree.widths[zoomed]);
      context.fillStyle = tree.profile.calls.baseline ? changeColour(change) : frameColour(kind, name);
      context.beginPath();
      context.roundRect(x, y, drawn, FLAME_ROW - 1, length > 8 ? 3 : 0);
      context.fill();
      context.globalAlpha = isMatch === false ? 0.45 : isCaller ? 0.7 : 1;
      context.fillStyle = style.color;
      paintLabel(context, tree, node, { x, y: y + FLAME_ROW / 2, width: length, letter, change });
      if (isMatch || node === selected) {
        const line = node === selected ? 2 : 1;
        context.globalAlpha = 1;
        context.lineWidth = line;
        context.strokeRect(x + line / 2, y + line / 2, drawn - line, FLAME_ROW - 1 - line);
      }
    }
  }
}
