// Samples: how they are distributed, and how they ran in time.

/** The height of one side's distribution, in pixels. */
const RIDGE = 68;
/** With fewer samples a smooth curve would suggest more than is known. */
const LEAST_FOR_CURVE = 8;

/**
 * The range that leaves out each side's far outliers, which would squeeze the rest into a line.
 * @param {number[][]} sides Each sorted.
 */
function usualRange(sides) {
  const ends = sides.flatMap((sorted) => {
    const [low, high] = [quantile(sorted, 0.25), quantile(sorted, 0.75)];
    const reach = 4 * (high - low) || Infinity;
    return extent(sorted.filter((value) => value >= low - reach && value <= high + reach));
  });
  return extent(ends);
}

/**
 * A Gaussian kernel estimate with Silverman's bandwidth, as an outline that stands on `floor`.
 * @param {number[]} places Sorted, in pixels.
 * @param {Bounds} bounds
 * @param {number} floor
 */
function densityOutline(places, [left, right], floor) {
  const spread = (quantile(places, 0.75) - quantile(places, 0.25)) / 1.34;
  const bandwidth = Math.max(2, 0.9 * spread * places.length ** -0.2);
  const xs = Array.from(
    { length: Math.max(0, Math.floor((right - left) / 1.5)) + 1 },
    (_, step) => left + 1.5 * step,
  );
  const heights = xs.map((x) => sum(places.map((place) => Math.exp(-(((x - place) / bandwidth) ** 2) / 2))));
  const scale = (RIDGE - 30) / (extent(heights)[1] || 1);
  return `M${left} ${floor}L${xs.map((x, step) => point(x, floor - heights[step] * scale)).join("L")}V${floor}z`;
}

/**
 * @param {Series[]} sides
 * @param {number[][]} sorted
 * @param {Bounds} range
 * @param {string} unit
 */
function distributionChart(sides, sorted, range, unit) {
  const bottom = MARGIN.top + 2 * RIDGE;
  const medians = sorted.map((values) => quantile(values, 0.5));
  const description = sides.map((side, index) => `${side.name}: median ${amount(medians[index], unit)}`);
  return chart(description.join("; "), bottom + MARGIN.bottom, (width) => {
    /** @type {Bounds} */
    const bounds = [MARGIN.right + 8, width - MARGIN.right - 8];
    // The curves need room to fall to the floor.
    const room = 0.15 * (range[1] - range[0]);
    const scale = linearScale(
      [Math.max(Math.min(0, range[0]), range[0] - room), range[1] + room],
      bounds,
      width / 75,
    );
    const ridges = sides.map((side, index) => {
      const floor = MARGIN.top + RIDGE * (index + (sides.length === 1 ? 1.5 : 1)) - 11;
      const places = sorted[index].filter((value) => value >= range[0] && value <= range[1]).map(scale.at);
      const rug = places.map((x) => `M${point(x, floor + 2)}v7`);
      const middle = scale.at(medians[index]);
      const isLeft = middle < width / 2;
      const label = {
        x: middle + (isLeft ? 6 : -6),
        y: floor - RIDGE + 25,
        "text-anchor": isLeft ? "start" : "end",
      };
      return shape(
        "g",
        { class: side.classes },
        places.length >= LEAST_FOR_CURVE &&
          shape("path", { class: "area", d: densityOutline(places, bounds, floor) }),
        shape("path", { class: "rug", d: rug.join("") }),
        shape("path", { class: "line", d: `M${middle} ${floor}v${16 - RIDGE}` }),
        shape(
          "text",
          { ...label, class: "label" },
          `${side.name} ${about(side.isExact)}${amount(medians[index], unit)}`,
        ),
      );
    });
    return [bottomAxis(scale, unit, bottom), ridges];
  });
}

/**
 * @param {Series[]} sides
 * @param {Bounds} range
 * @param {string} unit
 */
function sequenceChart(sides, range, unit) {
  const bottom = MARGIN.top + 2 * RIDGE;
  const count = extent(sides.map((side) => side.samples.length))[1];
  return chart("The samples in the order taken", bottom + MARGIN.bottom, (width) => {
    const x = linearScale([1, count], [MARGIN.left, width - MARGIN.right], Math.min(count - 1, width / 110));
    const y = linearScale(range, [bottom, MARGIN.top], 5);
    const marks = sides.map((side) => {
      const outline = side.samples.map((value, index) =>
        value < range[0] || value > range[1] ? "" : `M${point(x.at(index + 1), y.at(value))}${MARKS[0]}`,
      );
      return shape("path", { class: `mark faint ${side.classes}`, d: outline.join("") });
    });
    const whole = { ...x, ticks: x.ticks.filter((tick) => tick > 0 && Number.isInteger(tick)) };
    return [leftAxis(y, unit, width - MARGIN.right), bottomAxis(whole, "events", bottom), marks];
  });
}

/** @param {Series[]} sides None, one, or a baseline and a candidate. */
function samplesView(sides) {
  if (sides.length === 0) return null;
  const [{ unit }] = sides;
  const sorted = sides.map((side) => side.samples.toSorted((a, b) => a - b));
  const range = usualRange(sorted);
  const outliers = sorted.flat().filter((value) => value < range[0] || value > range[1]);
  const [least, most] = extent(outliers).map((value) => amount(value, unit));
  const beyond = `; off the scale: ${outliers.length}, at ${least === most ? most : `${least} to ${most}`}`;
  const count = counted(sides[0].samples.length, sides.length === 1 ? "sample" : "pair");
  const legend = sides.length > 1 && sides.map((side) => legendItem(side.classes, 0, side.name));
  return div(
    "charts",
    element(
      "figure",
      "",
      distributionChart(sides, sorted, range, unit),
      caption(count, outliers.length > 0 && beyond),
    ),
    element("figure", "", sequenceChart(sides, range, unit), caption("In the order taken", legend)),
  );
}

/** @param {...Content} content */
function caption(...content) {
  return element("figcaption", "legend", content);
}

/**
 * Samples as ticks within a row of the list, from 25% below their median to 25% above.
 * @param {Series} series
 */
function sampleStrip({ samples }) {
  const sorted = samples.toSorted((a, b) => a - b);
  const median = quantile(sorted, 0.5);
  if (!(median > 0)) return null;
  const places = new Set(sorted.map((value) => Math.round(clamp(100 + 400 * (value / median - 1), 1, 199))));
  const ticks = shape("path", { class: "rug", d: [...places].map((x) => `M${x} 3v12`).join("") });
  const attributes = {
    class: "strip",
    viewBox: "0 0 200 18",
    preserveAspectRatio: "none",
    "aria-hidden": "true",
  };
  return shape("svg", attributes, shape("path", { class: "grid", d: "M0 9h200" }), ticks);
}
