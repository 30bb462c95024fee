// How cost grows with a numeric parameter.

const NUMBER = /^-?\d[\d_]*(\.\d+)?(e-?\d+)?$/;
/** An axis whose ends are further apart than this factor is logarithmic. */
const LOG_SPAN = 20;

/**
 * Each numeric parameter of an entry, with the chart and the series that it belongs to.
 * @param {Entry} entry
 * @returns {Placing[]}
 */
function placings(entry) {
  /** @type {Placing[]} */
  const found = [];
  /** @type {(family: string, key: string, series: string, value: string) => void} */
  const add = (family, key, series, value) => {
    if (NUMBER.test(value)) found.push({ family, key, series, x: Number(value.replaceAll("_", "")), entry });
  };
  if (entry.command) {
    for (const [key, value] of Object.entries(entry.command.parameters)) {
      const alone = new RegExp(
        `(?<![\\d.])${NUMBER.test(value) ? value.replace(".", "\\.") : ""}(?!\\.?\\d)`,
        "g",
      );
      add(
        "",
        key,
        entry.name.replace(alone, () => `{${key}}`),
        value,
      );
    }
    return found;
  }
  // A matrix writes `key=value` as a part of the name, and criterion's API just the value.
  const parts = entry.name.split("/");
  for (const [index, part] of parts.entries()) {
    const [family = "", ...rest] = parts.toSpliced(index, 1);
    const key = part.includes("=") ? part.slice(0, part.lastIndexOf("=")) : "";
    add(
      [entry.target, family].filter(Boolean).join(": "),
      key,
      rest.join("/"),
      part.slice(part.lastIndexOf("=") + 1),
    );
  }
  for (const [key, value] of Object.entries(entry.benchmark?.labels ?? {})) {
    if (!parts.includes(`${key}=${value}`)) add(entry.target ?? "", key, parts.slice(0, -1).join("/"), value);
  }
  return found;
}

/**
 * The lines of one series: the baseline's too, if it was compared with an earlier self.
 * @param {Placing[]} placed
 * @param {number} mark
 * @returns {Curve[]}
 */
function curves(placed, mark) {
  const sorted = placed.toSorted((a, b) => a.x - b.x);
  /** @type {(isBaseline: boolean, pick: (entry: Entry) => Value | undefined) => Curve} */
  const curve = (isBaseline, pick) => ({
    name: placed[0].series,
    mark,
    isBaseline,
    points: sorted.flatMap(({ x, entry }) => {
      const reading = pick(entry);
      return typeof reading?.value === "number" ? [{ x, y: reading.value, reading, name: entry.name }] : [];
    }),
  });
  const before = curve(true, (entry) =>
    entry.result?.against || entry.command ? undefined : entry.metric?.baseline,
  );
  return [before, curve(false, (entry) => entry.cost)].filter(({ points }) => points.length > 1);
}

/**
 * The power of the parameter that fits best, by least squares on both logarithms.
 * @param {Curve} curve
 */
function growth({ points }) {
  const [least, most] = extent(points.map(({ x }) => x));
  if (points.length < 3 || most < 4 * least || points.some(({ x, y }) => x <= 0 || y <= 0)) return null;
  const [xs, ys] = [points.map(({ x }) => Math.log(x)), points.map(({ y }) => Math.log(y))];
  const offsets = xs.map((x) => x - sum(xs) / xs.length);
  return sum(offsets.map((offset, index) => offset * ys[index])) / sum(offsets.map((offset) => offset ** 2));
}

/**
 * @param {string} base
 * @param {number} power
 */
function powerText(base, power) {
  return Math.abs(power) < 0.05 ? "constant" : [base, element("sup", "", power.toFixed(2).replace("-", "−"))];
}

/** @param {Bounds} range */
function needsLog([least, most]) {
  return least > 0 && most / least >= LOG_SPAN;
}

/** @param {Curve} curve */
function curveClasses({ mark, isBaseline }) {
  return `series-${mark}${isBaseline ? " baseline" : ""}`;
}

/** @param {{family: string, key: string, lines: Curve[]}} plot */
function scalingChart({ family, key, lines }) {
  const points = lines.flatMap((line) => line.points);
  const [xs, ys] = [extent(points.map(({ x }) => x)), extent(points.map(({ y }) => y))];
  const { unit, name: metric } = points[0].reading;
  const [isLogX, isLogY] = [needsLog(xs), needsLog(ys)];
  const title = `${metric} by ${key || "parameter"}`;
  const bottom = 200;
  const drawing = chart(`${family} ${title}`, bottom + MARGIN.bottom, (width) => {
    const x = (isLogX ? logScale : linearScale)(xs, [MARGIN.left, width - MARGIN.right], width / 100);
    const y = isLogY
      ? logScale(ys, [bottom, MARGIN.top], 5)
      : linearScale([Math.min(0, ys[0]), ys[1]], [bottom, MARGIN.top], 5);
    const measured = [...new Set(points.map((each) => each.x))].sort((a, b) => a - b);
    const isRoomy = measured.every(
      (value, index) => index === 0 || x.at(value) - x.at(measured[index - 1]) > 48,
    );
    const drawn = lines.map((line) => {
      const places = line.points.map((each) => point(x.at(each.x), y.at(each.y)));
      const marks = line.points.map(({ name, reading }, index) => {
        const hint = shape("title", {}, `${name}${line.isBaseline ? ", baseline" : ""}: ${marked(reading)}`);
        return shape("path", { class: "mark", d: `M${places[index]}${MARKS[line.mark]}` }, hint);
      });
      return shape(
        "g",
        { class: curveClasses(line) },
        shape("path", { class: "line", d: `M${places.join("L")}` }),
        marks,
      );
    });
    const across = isRoomy ? { ...x, ticks: measured } : x;
    return [leftAxis(y, unit, width - MARGIN.right), bottomAxis(across, "events", bottom), drawn];
  });
  const legend = lines.map((line) => {
    const side = lines.some((each) => each.isBaseline) && (line.isBaseline ? "baseline" : "candidate");
    const power = growth(line);
    const fit = power !== null && span("muted", " ≈ ", powerText(key || "n", power));
    const name = [line.name, side].filter(Boolean).join(", ") || family;
    return legendItem(curveClasses(line), line.mark, span("", name, fit));
  });
  const logarithmic = isLogX && isLogY ? "both" : isLogX ? key || "parameter" : metric;
  const axes = (isLogX || isLogY) && ` · ${logarithmic} on a log scale`;
  const heading = element("h3", "", family && span("name", family), " ", span("muted", title, axes));
  return element("figure", "card padded", heading, drawing, caption(legend));
}

/** @param {Entry[]} entries */
function scalingView(entries) {
  const families = groupBy(entries.flatMap(placings), ({ family, key, entry }) =>
    JSON.stringify([family, key, entry.cost?.name]),
  );
  const plots = [...families.values()].flatMap((placed) => {
    const series = [...groupBy(placed, (each) => each.series).values()].filter(
      (each) => new Set(each.map(({ x }) => x)).size > 1,
    );
    const parts = [];
    for (let start = 0; start < series.length; start += MARKS.length) {
      const lines = series.slice(start, start + MARKS.length).flatMap(curves);
      if (lines.length > 0) parts.push({ family: placed[0].family, key: placed[0].key, lines });
    }
    return parts;
  });
  const grid = div("charts");
  return plots.length > 0 && section("h2", "Scaling", grid, paged(grid, plots, 6, scalingChart));
}
