// The first screen: what changed, and why.

/** The regressions whose causes stand at the top of the page. */
const MOST_IN_SUMMARY = 3;

/**
 * Notes that would push all else off the screen are behind their count.
 * @param {string} label
 * @param {Content[]} notes
 */
function folded(label, notes) {
  if (notes.length <= 2) return noteList("callout", notes);
  return element("details", "callout", element("summary", "", label), noteList("", notes));
}

/**
 * @param {Entry[]} entries The most important first.
 * @param {string} noun
 * @returns {Content}
 */
function headline(entries, noun) {
  const compared = entries.filter(({ result }) => result);
  const pool = compared.length > 0 ? compared : entries;
  const [first] = pool.filter(({ outcome }) => outcome);
  const alike = pool.filter(({ outcome }) => outcome === first?.outcome);
  const subject =
    alike.length === 1
      ? span("name", alike[0].name)
      : `${alike.length < pool.length ? `${grouped(alike.length)} of ` : ""}${counted(pool.length, noun)}`;
  if (entries.length === 0) return `No ${noun} ran`;
  if (first?.outcome === "failed") return [subject, " failed"];
  if (compared.length === 0) {
    const [{ name, cost }] = entries;
    return entries.length === 1 && cost?.value
      ? [span("name", name), ` takes ${marked(cost)}`]
      : counted(entries.length, noun);
  }
  if (first.metric && (first.outcome === "slower" || first.outcome === "faster")) {
    const change = alike.length === 1 ? changePhrase(first.metric) : first.outcome;
    return [subject, alike.length === 1 ? " " : " are ", span(`change ${first.outcome}`, change)];
  }
  if (first.outcome === "inconclusive") return ["No verdict for ", subject];
  return compared.some(({ outcome }) => outcome === "same")
    ? "Nothing got slower or faster"
    : "Nothing could be compared";
}

/** @param {PageDocument} document */
function sidesLine({ comparison, host }) {
  const isInTitle = document.title === `${comparison?.baseline} → ${comparison?.candidate}`;
  if (!comparison?.baseline || isInTitle) return div("muted", hostText(host));
  if (!comparison.candidate) return div("muted", "against ", span("name", comparison.baseline));
  return div("muted", span("name", comparison.baseline), " → ", span("name", comparison.candidate));
}

/**
 * @param {Entry} entry
 * @param {Metric} metric
 * @param {(entry: Entry) => Element} open
 */
function changeCard(entry, metric, open) {
  const interval = intervalText(metric);
  const figures = `${marked(metric.baseline)} → ${marked(metric.candidate)}${interval && ` (${interval})`}`;
  const name = button("link", entryName(entry), () => open(entry).scrollIntoView());
  return div(
    `card change-card ${metric.verdict}`,
    div("card-title", name, span("gap"), span("muted", figures), changeLabel(metric)),
    explanation(entry, (place) => revealLine(open(entry), place)),
  );
}

/**
 * The entries that get a card: the worst regressions, or else the best improvements.
 * @param {Entry[]} entries The most important first.
 */
function featured(entries) {
  const [slower, faster] = ["slower", "faster"].map((verdict) =>
    entries.filter(({ outcome }) => outcome === verdict),
  );
  return (slower.length > 0 ? slower : faster).slice(0, MOST_IN_SUMMARY);
}

/**
 * @param {PageDocument} document
 * @param {Entry[]} entries The most important first.
 * @param {string} noun
 * @param {(entry: Entry) => Element} open
 */
function summary(document, entries, noun, open) {
  const { gate, interrupted, warnings = [] } = document;
  const outcomes = groupBy(entries, ({ outcome }) => outcome ?? "");
  const counts = OUTCOMES.map((outcome) => {
    const count = outcomes.get(outcome)?.length;
    return count !== undefined && outcomeTag(outcome, `${grouped(count)} ${outcome}`);
  });
  const gateLooks = { passed: "same", failed: "failed", undecided: "inconclusive" };
  const tags = [...counts, gate && outcomeTag(gateLooks[gate.outcome], `gate ${gate.outcome}`)].filter(
    Boolean,
  );
  const cautions = [...new Set(warnings.filter((warning) => typeof warning === "string"))];
  const doubt =
    !outcomes.has("slower") && !outcomes.has("faster") && outcomes.get("inconclusive")?.[0].result;
  if (interrupted)
    cautions.unshift("the comparison was interrupted, so it has fewer runs than were asked for");
  return [
    div("summary", element("h1", "", headline(entries, noun)), div("byline", tags, sidesLine(document))),
    gate &&
      folded(
        `The gate's ${counted(gate.findings.length, "finding")}`,
        gate.findings.map((line) => line.trim()),
      ),
    folded(counted(cautions.length, "warning"), cautions),
    doubt && entries.length > 2 && noteList("callout", [[span("name", doubt.name), ": ", reasonText(doubt)]]),
    featured(entries).map(
      (entry) => entry.metric && entry.result?.explanation && changeCard(entry, entry.metric, open),
    ),
  ];
}
