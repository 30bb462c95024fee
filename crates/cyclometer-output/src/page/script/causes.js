// Why something changed, or where its cost is: lines, with their source text and the calls under them.

const FIRST_FINDINGS = 3;
/** Of a long path, whose middle the flame graph has. */
const CALLS_AT_EACH_END = 3;

/**
 * Such as `parse.rs:12`, or the function where there is no line.
 * @param {Place} place
 */
function shortPlace({ function: holder, file, line }) {
  return file && line ? `${file.split(/[/\\]/).at(-1)}:${line}` : holder;
}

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
  const place = `${file}:${line}`;
  const names = path.map((call, index) => {
    if (call.line !== null) return `${call.function} (${call.file}:${call.line})`;
    return Math.min(index, path.length - 1 - index) < CALLS_AT_EACH_END ? call.function : "…";
  });
  const calls = names.filter((name, index) => name !== names[index - 1]);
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
  if (was === text) return div("snippet", code(text.trim()), " ", span("tag", "moved"));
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
  const isOwnEdit = cause.edited && edit !== null && edit.line === cause.line;
  const parts = spotParts(cause, reveal, isOwnEdit ? editSnippet(edit) : undefined);
  const editPlace = `${edit?.file}:${edit?.line}`;
  const isFirstWithEdit =
    cause ===
    inOrder(difference).find((each) => each.edit?.file === edit?.file && each.edit?.line === edit?.line);
  const elsewhere = edit &&
    !isOwnEdit && [
      div(
        "muted",
        "after the edit at ",
        button("link name", editPlace, () => reveal(editPlace)),
      ),
      isFirstWithEdit && editSnippet(edit),
    ];
  const spread =
    cause.spread && div("muted", "The change is spread over the function; this line has the largest part.");
  const isExact = cause.quality === "exact";
  const [low, high] = [absolute.low, absolute.high].map((end) => signed(amount(end, cause.unit)));
  const sizes = [difference.causes, difference.savings].map((list) =>
    Math.abs(sum(list.map(({ change }) => change))),
  );
  const removed = cause.edited && cause.line === null && !edit && div("muted", "A line was removed from it.");
  const made = finding({
    ...parts,
    body: [parts.body, spread, removed, elsewhere],
    figure: [
      span("sign", `${arrow(absolute.value)} `),
      about(isExact),
      signed(amountOf(absolute.value, unitOf(difference))),
    ],
    share: Math.abs(cause.change) / Math.max(Math.abs(difference.change ?? 0), ...sizes),
    aside: [
      div("", `${about(isExact)}${changeText(cause.change)} of the baseline`),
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
 * How far the causes and savings go to explain the change.
 * @param {Difference} difference
 */
function accountText({ causes, savings, accounted, quality }) {
  const count = causes.length + savings.length;
  const isExact = quality === "exact";
  if (count === 0)
    return isExact
      ? "No line's count changed enough to matter."
      : "No line's change stands clear of the noise.";
  if (accounted === null) return "The whole changed less than these lines did.";
  const part = accounted >= 0.995 ? "all" : `${about(isExact)}${grouped(100 * accounted)}%`;
  const offset = accounted >= 1.005 ? ", and smaller changes offset some" : "";
  return `${count === 1 ? "This accounts" : "These account"} for ${part} of the change${offset}.`;
}

/**
 * The causes, or first the savings if they outweigh those.
 * @param {Difference} difference
 */
function inOrder({ causes, savings }) {
  const all = [...causes, ...savings];
  return sum(all.map(({ change }) => change)) < 0 ? [...savings, ...causes] : all;
}

/**
 * @param {Difference} difference
 * @param {Reveal} reveal
 * @param {string} measured How the costs were found.
 */
function differenceFindings(difference, reveal, measured) {
  const { candidate, baseline, quality, unit } = difference;
  const mark = about(quality === "exact");
  const totals = `${mark}${amount(baseline, unit)} → ${mark}${amountOf(candidate, unitOf(difference))}`;
  return [
    findingList(inOrder(difference), (cause) => causeFinding(cause, difference, reveal)),
    noteList("", [
      `${accountText(difference)} In all, ${totals}${measured}.`,
      ...difference.notes.map(sentence),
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
    told.summary && div("kind", capitalised(told.summary)),
    told.difference && differenceFindings(told.difference, reveal, measured),
    told.hot_spots && hotSpotFindings(told.hot_spots, reveal),
    noteList("", [told.reason && reasonText(told), ...(told.notes ?? []).map(sentence)]),
  );
  return made.childElementCount > 0 && made;
}
