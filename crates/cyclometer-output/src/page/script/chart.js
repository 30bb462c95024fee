// What the charts share: a drawing that follows its width, scales, axes and marks.

/** Around a chart's plot, in pixels. */
const MARGIN = { left: 68, right: 20, top: 10, bottom: 26 };

/** Each series has a shape as well as a colour. */
const MARKS = [
  "m-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0",
  "m-3-3h6v6h-6z",
  "m0-4l4 7h-8z",
  "m0-4.2l4.2 4.2-4.2 4.2-4.2-4.2z",
  "m0 4l4-7h-8z",
  "m-1.2-4h2.4v2.8h2.8v2.4h-2.8v2.8h-2.4v-2.8h-2.8v-2.4h2.8z",
];

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {...Content} content
 */
function shape(tag, attributes, ...content) {
  return fill(
    withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes),
    content,
  );
}

/**
 * A drawing that is made again at each new width, so that its text keeps its size.
 * @param {string} description For those who cannot see it.
 * @param {number} height
 * @param {(width: number) => Content} draw
 */
function chart(description, height, draw) {
  const drawing = shape("svg", { width: "100%", height, role: "img", "aria-label": description });
  const frame = div("chart", drawing);
  onResize(frame, () => fill(drawing, draw(frame.clientWidth)));
  return frame;
}

/**
 * @param {Element} target
 * @param {() => void} redraw Called once the target is shown, and whenever its size changes.
 */
function onResize(target, redraw) {
  new ResizeObserver(() => target.clientWidth > 0 && redraw()).observe(target);
}

/**
 * @param {Bounds} values
 * @param {Bounds} pixels
 * @param {number} count About how many ticks there is room for.
 * @returns {Scale}
 */
function linearScale([least, most], [from, to], count) {
  const slack = (most - least) * 0.06 || Math.abs(most) * 0.01 || 1;
  const [low, high] = [least >= 0 ? Math.max(0, least - slack) : least - slack, most + slack];
  const rough = (high - low) / Math.max(2, count);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * ([1, 2, 5].find((factor) => factor * decade >= rough) ?? 10);
  const first = Math.ceil(low / step);
  const length = clamp(Math.floor(high / step) - first + 1, 0, 30);
  return {
    at: (value) => from + ((value - low) / (high - low)) * (to - from),
    ticks: Array.from({ length }, (_, index) => (first + index) * step),
    digits: clamp(Math.ceil(Math.log10(Math.abs(high) / step)) + 1, 3, 9),
  };
}

/**
 * For values above 0.
 * @param {Bounds} values
 * @param {Bounds} pixels
 * @param {number} count
 * @returns {Scale}
 */
function logScale([least, most], pixels, count) {
  const [low, high] = [Math.log10(least), Math.log10(most)];
  // An offset keeps the exponents clear of 0, at which a linear scale would stop.
  const exponents = linearScale([low + 400, high + 400], pixels, count);
  const step = Math.ceil((high - low) / Math.max(2, count));
  const ticks = [];
  for (
    let exponent = Math.ceil(low - (high - low) * 0.06);
    exponent <= high + (high - low) * 0.06;
    exponent += step
  ) {
    ticks.push(10 ** exponent, ...(high - low < 2 ? [0.3 * 10 ** exponent, 3 * 10 ** exponent] : []));
  }
  const inside = ticks.filter((tick) => tick >= least / 1.2 && tick <= most * 1.2);
  return {
    at: (value) => exponents.at(Math.log10(value) + 400),
    ticks: inside.length > 1 ? inside : [least, most],
    digits: 3,
  };
}

/**
 * @param {number} value
 * @param {string} unit
 * @param {Scale} scale
 */
function tickText(value, unit, scale) {
  const isLong = BARE_UNITS.includes(unit) && scale.ticks.some((tick) => tick >= 1e5);
  const text = isLong
    ? value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: scale.digits })
    : amount(value, unit, scale.digits);
  return text.replace(/\.0+(?!\d)|(\.\d*[1-9])0+(?!\d)/, "$1");
}

/**
 * Upright grid lines, with their values below.
 * @param {Scale} scale
 * @param {string} unit
 * @param {number} bottom
 */
function bottomAxis(scale, unit, bottom) {
  return scale.ticks.map((tick) => [
    shape("path", { class: "grid", d: `M${scale.at(tick)} ${MARGIN.top}V${bottom}` }),
    shape(
      "text",
      { x: scale.at(tick), y: bottom + 17, "text-anchor": "middle" },
      tickText(tick, unit, scale),
    ),
  ]);
}

/**
 * Level grid lines, with their values to the left.
 * @param {Scale} scale
 * @param {string} unit
 * @param {number} right
 */
function leftAxis(scale, unit, right) {
  return scale.ticks.map((tick) => [
    shape("path", { class: "grid", d: `M${MARGIN.left} ${scale.at(tick)}H${right}` }),
    shape(
      "text",
      { x: MARGIN.left - 8, y: scale.at(tick) + 4, "text-anchor": "end" },
      tickText(tick, unit, scale),
    ),
  ]);
}

/**
 * @param {number} x
 * @param {number} y
 */
function point(x, y) {
  return `${x.toFixed(1)} ${y.toFixed(1)}`;
}

/**
 * A series' mark beside its name.
 * @param {string} classes
 * @param {number} mark
 * @param {Content} label
 */
function legendItem(classes, mark, label) {
  const symbol = shape("path", { class: "mark", d: `M6 6${MARKS[mark]}` });
  return span(
    "",
    shape("svg", { class: classes, width: 12, height: 12, "aria-hidden": "true" }, symbol),
    label,
  );
}
