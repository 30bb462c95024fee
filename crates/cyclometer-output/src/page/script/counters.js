// Tables of values, each with its quality, and the reason and remedy of those that are not exact.

/** Numbered notes under a table, so that one cause shared by many values is said once. */
class Footnotes {
  /** @type {Map<string, number>} */
  #numbers = new Map();
  list = element("ol", "notes");

  /** @param {Why} why */
  mark(why) {
    if (!why.reason) return null;
    const key = reasonKey(why);
    if (!this.#numbers.has(key)) {
      this.#numbers.set(key, this.#numbers.size + 1);
      this.list.append(element("li", "", reasonText(why)));
    }
    return withAttributes(span("footnote", `[${this.#numbers.get(key)}]`), { title: why.reason });
  }
}

/** @param {Why} why */
function reasonKey({ reason, remedy }) {
  return JSON.stringify([reason ?? null, remedy ?? null]);
}

/**
 * A line breaks between the names, and not at their hyphens.
 * @param {{name: string}[]} items
 */
function nameList(items) {
  return items.map(({ name }, index) => [span("word", name, index + 1 < items.length && ","), " "]);
}

/** @param {Value["quality"]} quality */
function qualityTag(quality) {
  const sign = { exact: "=", estimated: "≈", unavailable: "–" }[quality];
  return span(`tag ${quality}`, `${sign} ${quality}`);
}

/** @param {Value} reading */
function sourceText({ source, scope, coverage }) {
  const share = coverage !== undefined && coverage < 1 && `counted for ${percent(coverage)} of the time`;
  return [source, scope, share].filter(Boolean).join(" · ");
}

/**
 * @param {Value[]} readings
 * @param {string} heading Of the values, such as "per iteration".
 */
function counterTable(readings, heading) {
  const notes = new Footnotes();
  /** @type {Column[]} */
  const columns = [
    ["counter", "names"],
    [heading, "number"],
    ["quality", "label"],
    ["source", "muted wide"],
  ];
  const isLacking = (/** @type {Value} */ { value, parts }) => value === null && !parts;
  const rows = readings
    .filter((reading) => !isLacking(reading))
    .map((reading) => {
      const name = [reading.name, notes.mark({ reason: reading.note })];
      const cells = [
        name,
        marked(reading),
        [qualityTag(reading.quality), notes.mark(reading)],
        sourceText(reading),
      ];
      const parts = (reading.parts ?? []).map((part) => {
        const quality = [qualityTag(part.quality), notes.mark(part)];
        return tableRow(columns, [span("part", part.name), marked({ ...reading, ...part }), quality]);
      });
      return [tableRow(columns, cells), parts];
    });
  // Those that are missing for one reason share a row.
  const lacking = [...groupBy(readings.filter(isLacking), reasonKey).values()].map((group) =>
    tableRow(columns, [nameList(group), "–", [qualityTag("unavailable"), notes.mark(group[0])]]),
  );
  return readings.length > 0 && [table(columns, [rows, lacking]), notes.list];
}

/**
 * Both sides of each metric, and how it changed.
 * @param {Metric[]} metrics
 * @param {number} margin
 */
function metricTable(metrics, margin) {
  const notes = new Footnotes();
  const axis = new ChangeAxis(metrics, margin);
  /** @type {Column[]} */
  const columns = [
    ["counter", "label"],
    ["baseline", "number wide"],
    ["candidate", "number"],
    ["change", "number"],
    ["interval", "label muted"],
    [axis.labels(), "plot wide"],
    ["quality", "label"],
  ];
  const rows = metrics.map((metric) => {
    const sides = [metric.baseline, metric.candidate];
    const [weaker] = ["unavailable", "estimated", "exact"].flatMap((each) =>
      sides.filter(({ quality }) => quality === each),
    );
    const name = withAttributes(span("", metric.metric), { title: sourceText(metric.candidate) });
    const doubt = metric.reason !== weaker.reason && notes.mark(metric);
    const quality = [qualityTag(weaker.quality), notes.mark(weaker)];
    const interval = [intervalText(metric), doubt];
    return tableRow(columns, [
      name,
      ...sides.map(marked),
      changeLabel(metric),
      interval,
      axis.plot(metric),
      quality,
    ]);
  });
  return metrics.length > 0 && [table(columns, rows), notes.list];
}
