// Tells the kind of document by its keys, and puts its page together.

/** @param {PageData} data */
function measurementsPage(data) {
  const entries = entriesOf(data);
  const ranked = byImportance(entries);
  const noun = data.document.commands ? "command" : "benchmark";
  const margin = data.document.comparison?.margin ?? 0;
  const inSummary = featured(ranked);
  const list = new EntryList(entries, noun, margin, (entry) =>
    entryDetails(entry, margin, inSummary.includes(entry)),
  );
  // Details would push a longer list off the screen, unless they are what the page was made for.
  const opened =
    ranked.find(({ profiles }) => profiles.length > 0) ??
    ranked.find(({ outcome }) => outcome === "failed") ??
    (entries.length <= 2 && (inSummary[0] ?? entries.at(-1)));
  if (opened) list.open(opened);
  return [
    summary(data.document, ranked, noun, (entry) => list.open(entry)),
    entries.length > 0 && element("section", "", list.view),
    scalingView(entries),
  ];
}

/**
 * @param {PageData} data
 * @returns {Content}
 */
function pageContent(data) {
  const [profile] = data.profiles ?? [];
  const { document } = data;
  if (document.results || document.benchmarks || document.commands) return measurementsPage(data);
  if ("causes" in document)
    return differencePage(/** @type {PageDocument & Difference & {warnings: Why[]}} */ (document), profile);
  return recordingPage(/** @type {PageDocument & Recording} */ (document), profile);
}

function main() {
  /** @type {PageData} */
  const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
  const { date, cyclometer } = data.document;
  const stamp = [`cyclometer ${cyclometer ?? ""}`, date?.replace("T", " ").replace("Z", " UTC")];
  document.body.append(
    element("header", "", span("brand", "cyclometer"), span("title", document.title), themeSwitch()),
    element("main", "", pageContent(data), hostSection(data)),
    element(
      "footer",
      "muted",
      stamp.filter(Boolean).join(" · "),
      span("gap"),
      "≈ marks an estimate, and – what could not be measured.",
    ),
  );
}

main();
