// The pages of saved recordings: where the cost of one is, and how two differ.

const HOT_LINES = 4;

/**
 * Where there are few line tables, the lines that are known may be far from the cost.
 * @param {Recording} recording
 */
function hasLines({ lines }) {
  return sum(lines.map(({ self_share }) => self_share)) >= 0.5;
}

/**
 * @param {Recording} recording
 * @param {Profile} profile
 */
function recordingHeadline(recording, { calls, exact }) {
  const [[line], [row]] = [recording.lines, recording.functions];
  if (!row) return "There are no samples";
  const [share, name] = hasLines(recording)
    ? [line.self_share, shortPlace(line)]
    : [row.self_share, calls.frames.find((frame) => frame.name === row.name)?.brief ?? row.name];
  const whole = recording.event === "samples" ? "the samples" : recording.event;
  return [span("change slower", about(exact), percent(share)), ` of ${whole} fell in `, span("name", name)];
}

/**
 * @param {Recording} recording
 * @param {Profile} profile
 * @param {(place: string) => void} reveal
 */
function hotLines(recording, profile, reveal) {
  const { lines, functions } = recording;
  const share = (/** @type {number} */ part) => about(profile.exact) + percent(part);
  const shown = lines.slice(0, HOT_LINES).filter(({ self_share }) => self_share >= 0.01);
  if (!hasLines(recording)) {
    return functions.slice(0, HOT_LINES).map((row) =>
      finding({
        title: span("name", row.name),
        detail: row.module,
        figure: share(row.self_share),
        share: row.self_share,
      }),
    );
  }
  return shown.map((line) => {
    const file = profile.files.find(({ path }) => path === line.file);
    const source = file?.lines.find((each) => each.line === line.line);
    return finding({
      title: button("link name", `${file?.name ?? line.file}:${line.line}`, () =>
        reveal(`${line.file}:${line.line}`),
      ),
      detail: `in ${line.function}`,
      figure: share(line.self_share),
      share: line.self_share,
      body: [source?.text && div("snippet", code(source.text.trim())), source?.via && div("via", source.via)],
    });
  });
}

/**
 * @param {string} noun
 * @param {CostRow[]} rows
 * @param {Profile} profile
 * @param {((name: string) => void) | null} find
 */
function costTable(noun, rows, profile, find) {
  /** @type {Column[]} */
  const columns = [
    ["self", "number"],
    ["", "bar wide"],
    ["total", "number"],
    ["samples", "number muted wide"],
    [noun, "prose"],
  ];
  /** @type {(samples: number, share: number) => Content} */
  const show = (samples, share) => samples > 0 && about(profile.exact) + percent(share);
  const view = table(columns, []);
  const more = paged(view.querySelector("tbody") ?? view, rows, 12, (row) => {
    const name = find ? button("link name", row.name, () => find(row.name)) : span("name", row.name);
    const costs = [
      show(row.self, row.self_share),
      shareBar(row.self_share),
      show(row.total, row.total_share),
    ];
    return tableRow(columns, [
      ...costs,
      grouped(row.self),
      [name, row.module && span("muted", ` ${row.module}`)],
    ]);
  });
  return [view, more];
}

/**
 * @param {Recording} recording
 * @param {Profile} profile
 */
function recordingPage(recording, profile) {
  const { functions, modules, threads, warnings } = recording;
  const { flame, sections } = profileSections(profile, "h2");

  const hot = hotLines(recording, profile, (place) => revealLine(document.body, place));
  const tables = [
    costTable("function", functions, profile, flame && ((name) => flame.find(name))),
    costTable("module", modules, profile, null),
    costTable("thread", threads, profile, null),
  ];
  const shown = div("card slower", tables[0]);
  const choice = switcher("Group by", ["Functions", "Modules", "Threads"], (index) =>
    fill(shown, tables[index]),
  );
  return [
    div(
      "summary",
      element("h1", "", recordingHeadline(recording, profile)),
      profile.about?.map((line) => div("muted", line)),
    ),
    hot.length > 0 && div("card findings slower", hot),
    folded(counted(warnings.length, "warning"), warnings.map(reasonText)),
    sections,
    functions.length > 0 && section("h2", "Where the samples fell", div("toolbar", choice), shown),
  ];
}

/**
 * One recording a side seldom settles the total, so the headline is of the first cause if there is one.
 * @param {Difference} difference
 */
function differenceHeadline(difference) {
  const [first] = inOrder(difference);
  if (!first) return `No line's ${difference.measure} clearly changed`;
  const { value } = first.absolute;
  const size = about(first.quality === "exact") + amount(Math.abs(value), first.unit);
  const change = span(
    `change ${value > 0 ? "slower" : "faster"}`,
    `${size} ${moreOrLess(value, difference.measure)}`,
  );
  return [span("name", shortPlace(first)), " takes ", change];
}

/**
 * @param {Difference & {warnings: Why[]}} difference
 * @param {Profile} profile
 */
function differencePage(difference, profile) {
  const { change, low, high, quality, warnings } = difference;
  const interval = low !== null && low !== high && ` (${changeText(low)} to ${changeText(high)})`;
  const total =
    change !== null &&
    div("muted", `The total changed by ${about(quality === "exact")}${changeText(change)}`, interval);
  const findings = differenceFindings(difference, (place) => revealLine(document.body, place), "");
  return [
    div("summary", element("h1", "", differenceHeadline(difference)), total),
    div("card", div("explanation", findings)),
    folded(counted(warnings.length, "warning"), warnings.map(reasonText)),
    profileSections(profile, "h2").sections,
  ];
}
