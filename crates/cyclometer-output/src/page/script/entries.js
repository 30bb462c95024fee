// The rows of the list: all that a document says of one benchmark, workload or command, in one place.

/** What needs attention comes first. */
const OUTCOMES = [
  "slower",
  "failed",
  "faster",
  "inconclusive",
  "redefined",
  "added",
  "removed",
  "skipped",
  "same",
];

/**
 * @param {Named} named
 * @param {Partial<Entry>} parts
 * @returns {Entry}
 */
function entryOf({ name, target }, parts) {
  const { result, benchmark, workload, command } = parts;
  const metric = result && decidingMetric(result);
  const own = benchmark ?? workload;
  const trouble =
    own?.error || command?.failure ? "failed" : typeof own?.skipped === "string" ? "skipped" : undefined;
  const wall = workload && { name: "wall-time", value: workload.wall_ns, unit: "ns", source: "", scope: "" };
  return {
    ...parts,
    name,
    target,
    metric,
    outcome: result ? (result.status === "compared" ? result.verdict : result.status) : trouble,
    cost:
      parts.cost ??
      metric?.candidate ??
      benchmark?.time ??
      command?.readings[0] ??
      (wall && { ...wall, quality: "exact" }),
    profiles: [],
  };
}

/** @param {Result} result */
function decidingMetric({ metric, metrics }) {
  return metrics.find((each) => each.metric === metric);
}

/** @param {Named} named */
function identity({ name, target }) {
  return JSON.stringify([target ?? null, name]);
}

/**
 * @param {PageData} data
 * @returns {Entry[]}
 */
function entriesOf({ document: { results = [], benchmarks = [], windows = [], commands }, profiles = [] }) {
  const measured = groupBy(benchmarks, identity);
  const compared = new Set(results.map(identity));
  // Each command but the first has a result, against the first.
  const baseline = results[0] && decidingMetric(results[0])?.baseline;
  const entries = commands?.map((command, index) =>
    entryOf(command, index === 0 ? { command, cost: baseline } : { command, result: results[index - 1] }),
  ) ?? [
    ...results.map((result) => entryOf(result, { result, benchmark: measured.get(identity(result))?.[0] })),
    ...benchmarks
      .filter((each) => !compared.has(identity(each)))
      .map((benchmark) => entryOf(benchmark, { benchmark })),
    ...windows.map((workload) => entryOf(workload, { workload })),
  ];
  const byName = groupBy(profiles, (profile) => profile.name);
  for (const entry of entries.filter(({ command, result }) => result || !command || results.length === 0)) {
    entry.profiles = (byName.get(entry.name) ?? []).filter(
      ({ target }) => !target || !entry.target || target === entry.target,
    );
  }
  return entries;
}

/**
 * By outcome, and within one the largest change first. What was not compared is last, but for a baseline.
 * @param {Entry[]} entries
 */
function byImportance(entries) {
  /** @param {Entry} entry */
  const rank = ({ outcome, command }) =>
    outcome ? OUTCOMES.indexOf(outcome) : command ? -1 : OUTCOMES.length;
  /** @param {Entry} entry */
  const size = ({ metric }) =>
    metric?.verdict === "slower" || metric?.verdict === "faster"
      ? Math.abs(metric.change ?? Number.MAX_VALUE)
      : 0;
  return entries.toSorted((a, b) => rank(a) - rank(b) || size(b) - size(a));
}

/**
 * The samples of an entry's deciding metric, or else of the first that has any.
 * @param {Entry} entry
 * @returns {Series[]}
 */
function seriesOf({ metric: deciding, result, benchmark, cost }) {
  const metric = [deciding, ...(result?.metrics ?? [])].find((each) => each?.candidate.samples?.length);
  /** @type {(name: string, classes: string, reading: Value) => Series} */
  const series = (name, classes, { quality, unit, samples = [] }) => ({
    name,
    classes,
    unit,
    samples,
    isExact: quality === "exact",
  });
  if (metric) {
    return [
      series("baseline", "baseline", metric.baseline),
      series("candidate", metric.verdict, metric.candidate),
    ];
  }
  const own = benchmark?.time ? { ...benchmark.time, samples: benchmark.samples_ns } : cost;
  return own?.samples?.length ? [series("median", "", own)] : [];
}

/** @param {Entry} entry */
function entryName({ name, target, result, command }) {
  const rival = !command && result?.against && span("muted", ` against ${result.against}`);
  return span("name", target && span("muted", `${target}: `), name, rival);
}
