// What opens under a row of the list.

/**
 * @param {Profile} profile
 * @param {"h2" | "h3"} level
 */
function profileSections(profile, level) {
  const measure = profile.unit === "ns" ? "time" : profile.unit;
  const suffix = profile.per ? `: ${measure} per ${profile.per}` : "";
  const flame = profile.calls.cost[0] > 0 ? new FlameGraph(profile) : null;
  const graph = section(
    level,
    `${profile.calls.baseline ? "Differential flame graph" : "Flame graph"}${suffix}`,
    flame?.view,
  );
  return { flame, sections: [graph, section(level, `Source${suffix}`, sourceView(profile))] };
}

/** @param {[string, Content][]} pairs Those with no value are left out. */
function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return element(
    "dl",
    "facts",
    known.map(([name, value]) => div("", element("dt", "", name), element("dd", "", value))),
  );
}

/** @param {Benchmark} benchmark */
function benchmarkFacts(benchmark) {
  /** @param {number | null | undefined} value */
  const time = (value) => typeof value === "number" && amount(value, "ns");
  const { iterations, samples_ns, threads = 1 } = benchmark;
  return facts([
    ["median", benchmark.time && marked(benchmark.time)],
    ["median deviation", time(benchmark.deviation_ns)],
    ["least", time(benchmark.min_ns)],
    ["most", time(benchmark.max_ns)],
    ["first call", time(benchmark.first_call_ns)],
    ["samples × iterations", iterations !== null && `${grouped(samples_ns.length)} × ${grouped(iterations)}`],
    ["threads", threads > 1 && grouped(threads)],
    ...Object.entries(benchmark.labels),
  ]);
}

/** @param {Workload} workload */
function workloadView({ repetitions, wall_ns, decomposition, totals, pressure, page_cache, labels }) {
  const cache = page_cache && `${page_cache.effective}, asked for ${page_cache.requested}`;
  const parts = decomposition.map((part) => {
    const bar = part.value !== null && wall_ns ? shareBar(part.value / wall_ns) : span("");
    return div("part-of-whole", span("", part.name), bar, span("number", marked(part)));
  });
  return [
    facts([["runs", grouped(repetitions)], ["page cache", cache], ...Object.entries(labels)]),
    section("h3", "Where the wall time went", parts),
    section("h3", "Counters", counterTable([...decomposition, ...totals], "in all")),
    section("h3", "The whole system's stalls", counterTable(pressure, "in all")),
  ];
}

/**
 * Why an entry has no figure or no verdict, and whatever else qualifies it.
 * @param {Entry} entry
 */
function entryNotes({ result, benchmark, workload, command }) {
  const own = benchmark ?? workload;
  const failure = command?.failure;
  const notes = noteList("callout", [
    own?.error !== result?.reason && own?.error,
    own?.skipped !== result?.reason && own?.skipped && `skipped: ${own.skipped}`,
    result?.reason ? reasonText(result) : failure && reasonText(failure),
    benchmark?.time?.reason && reasonText(benchmark.time),
    ...(result?.remarks ?? []),
    ...(workload?.notes ?? []),
    workload?.page_cache?.note,
  ]);
  return [
    notes,
    failure?.stderr &&
      element(
        "pre",
        "",
        failure.stderr.split("\n").map((line) => div("", line)),
      ),
  ];
}

/**
 * @param {Entry} entry
 * @param {number} margin
 * @param {boolean} isInSummary Whether its causes are already shown.
 */
function entryDetails(entry, margin, isInSummary) {
  const { result, benchmark, workload, command, profiles } = entry;

  const compared = new Set(result?.metrics.map(({ metric }) => metric));
  const others = (benchmark ?? command)?.readings.filter(({ name }) => !compared.has(name)) ?? [];
  const body = div("details");
  return fill(
    body,
    entryNotes(entry),
    !isInSummary && explanation(entry, (place) => revealLine(body, place)),
    benchmark && benchmark.median_ns !== null && benchmarkFacts(benchmark),
    command &&
      facts([
        ["command", command.command !== command.name && command.command],
        ...Object.entries(command.parameters),
      ]),
    workload && workloadView(workload),
    profiles.map((profile) => profileSections(profile, "h3").sections),
    section("h3", "Samples", samplesView(seriesOf(entry))),
    section(
      "h3",
      "Counters",
      result && metricTable(result.metrics, margin),
      !(command && result) && counterTable(others, command ? "per run" : "per iteration"),
    ),
  );
}
