// Why something changed, or where its cost is: lines, with their source text and the calls under them.

const FIRST_FINDINGS = 3;

/**
 * A place in the code, with a figure and a bar for its share.
 * @param {{title: Content, detail: Content, figure: Content, share: number, aside?: Content, body?: Content}} parts
 */
function finding({ title, detail, figure, share, aside, body }) {
  return div(
    "finding",
    div("", div("", title, " ", span("muted", detail)), body),
    div("figure", span("change", figure), shareBar(share), span("muted", aside)),
  );
}

/**
 * What a cause and a hot spot both have.
 * @param {Spot} spot
 * @param {Reveal} reveal
 * @param {Content} [snippet] In place of the line's text.
 */
function spotParts({ function: holder, file, line, text, path, waiting }, reveal, snippet) {
  const place = [file, line].filter(Boolean).join(":");
  const calls = path.map(
    (call) => call.function + (call.file ? ` (${[call.file, call.line].filter(Boolean).join(":")})` : ""),
  );
  return {
    title: line === null ? span("name", holder) : button("link name", place, () => reveal(place)),
    detail: [line === null ? file && `in ${file}` : `in ${holder}`, waiting && [" ", span("tag", "waiting")]],
    body: [
      snippet ?? (text && div("snippet", code(text.trim()))),
      calls.length > 0 && div("via", `via ${calls.join(" → ")}`),
    ],
  };
}

/**
 * A line as it was and as it is.
 * @param {Edit} edit
 */
function editSnippet({ was, text }) {
  /** @type {(classes: string, sign: string, line: string | null) => Content} */
  const side = (classes, sign, line) =>
    line?.trim() && div(classes, span("edit-sign", sign), code(line.trim()));
  return div("snippet", side("before", "−", was), side("after", "+", text));
}

/**
 * @param {Difference | HotSpots} findings
 * @returns {string} The unit that its costs are shown in.
 */
function unitOf({ measure, unit }) {
  return unit === "events" ? measure : unit;
}

/**
 * @param {Cause} cause
 * @param {Difference} difference
 * @param {Reveal} reveal
 */
function causeFinding(cause, difference, reveal) {
  const { absolute, edit } = cause;
  const isOwnEdit = edit?.file === cause.file && edit.line === cause.line;
  const parts = spotParts(cause, reveal, isOwnEdit ? editSnippet(edit) : undefined);
  const editPlace = `${edit?.file}:${edit?.line}`;
  const elsewhere = edit &&
    !isOwnEdit && [
      div(
        "muted",
        "after the edit at ",
        button("link name", editPlace, () => reveal(editPlace)),
      ),
      editSnippet(edit),
    ];
  const spread =
    cause.spread && div("muted", "The change is spread over the function; this line has the largest part.");
  const isExact = cause.quality === "exact";
  const [low, high] = [absolute.low, absolute.high].map((end) => signed(amount(end, cause.unit)));
  const sizes = [difference.causes, difference.savings].map((list) =>
    Math.abs(sum(list.map(({ change }) => change))),
  );
  const made = finding({
    ...parts,
    body: [parts.body, spread, elsewhere],
    figure: [
      span("sign", `${arrow(absolute.value)} `),
      about(isExact),
      signed(amountOf(absolute.value, unitOf(difference))),
    ],
    share: Math.abs(cause.change) / Math.max(Math.abs(difference.change ?? 0), ...sizes),
    aside: [
      div("", `${about(isExact)}${changeText(cause.change)} on the whole`),
      low !== high && div("", `${low} to ${high}`),
    ],
  });
  made.classList.add(absolute.value > 0 ? "slower" : "faster");
  return made;
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => Element} build
 */
function findingList(items, build) {
  const list = div("findings");
  return items.length > 0 && div("finding-list", list, paged(list, items, FIRST_FINDINGS, build));
}

/**
 * The causes, or first the savings if the total fell, and how far they go to explain the change.
 * @param {Difference} difference
 * @param {Reveal} reveal
 * @param {string} measured How the costs were found.
 */
function differenceFindings(difference, reveal, measured) {
  const { causes, savings, accounted, candidate, baseline, quality } = difference;
  const all = candidate < baseline ? [...savings, ...causes] : [...causes, ...savings];
  const [before, after] = [baseline, candidate].map(
    (total) => about(quality === "exact") + amountOf(total, unitOf(difference)),
  );
  const extent =
    all.length === 0
      ? "No line's change stands clear of the noise"
      : accounted !== null &&
        `${all.length === 1 ? "This accounts" : "These account"} for ${grouped(100 * accounted)}% of the change`;
  return [
    findingList(all, (cause) => causeFinding(cause, difference, reveal)),
    noteList("", [
      [extent && `${extent}. `, `In all, ${before} → ${after}${measured}.`],
      ...difference.notes,
    ]),
  ];
}

/**
 * @param {HotSpots} spots
 * @param {Reveal} reveal
 */
function hotSpotFindings(spots, reveal) {
  return findingList(spots.lines, (spot) => {
    const mark = about(spot.quality === "exact");
    const aside = mark + amountOf(spot.cost.value, unitOf(spots));
    return finding({
      ...spotParts(spot, reveal),
      figure: mark + percent(spot.share),
      share: spot.share,
      aside,
    });
  });
}

/**
 * @param {Entry} entry
 * @param {Reveal} reveal
 */
function explanation({ result, benchmark, command }, reveal) {
  const told = result?.explanation ?? benchmark?.profile;
  if (!told) return null;
  const measured = ` per ${command ? "run" : "iteration"}${told.source ? `, from ${told.source}` : ""}`;
  const made = div(
    "explanation",
    told.summary && div("kind", told.summary[0].toUpperCase() + told.summary.slice(1)),
    told.difference && differenceFindings(told.difference, reveal, measured),
    told.hot_spots && hotSpotFindings(told.hot_spots, reveal),
    noteList("", [told.reason && reasonText(told), ...(told.notes ?? [])]),
  );
  return made.childElementCount > 0 && made;
}

/**
 * The page of two recordings.
 * @param {Difference & {warnings?: (Why | string)[]}} difference
 * @param {Profile} profile
 */
function differencePage(difference, profile) {
  const { measure, change, low, high, quality, warnings = [] } = difference;
  const isClear = low !== null && (low > 0 || (high !== null && high < 0));
  const verdict = !isClear ? "same" : low > 0 ? "slower" : "faster";
  const size = change === null ? "" : ` ${about(quality === "exact")}${percent(Math.abs(change))}`;
  const title = isClear
    ? ["The candidate has", span(`change ${verdict}`, `${size} ${moreOrLess(low, measure)}`)]
    : `No clear change in the total of ${measure}`;
  const interval = low !== null && low !== high && div("muted", `${changeText(low)} to ${changeText(high)}`);
  const findings = differenceFindings(difference, (place) => revealLine(document.body, place), "");
  return [
    div("summary", element("h1", "", title), interval),
    folded(
      counted(warnings.length, "warning"),
      warnings.map((each) => (typeof each === "string" ? each : reasonText(each))),
    ),
    div(`card change-card ${verdict}`, div("explanation", findings)),
    profileSections(profile, "h2").sections,
  ];
}
