// The machine, what it can measure, and how the figures were made.

/** @param {Host} host */
function hostText({ os, kernel, arch, cpu, cpus, virtual }) {
  const system = [os, kernel, arch].filter(Boolean).join(" ");
  return [cpu, cpus && counted(cpus, "CPU"), virtual && "virtual machine", system]
    .filter(Boolean)
    .join(" · ");
}

/** @param {Capability[]} capabilities */
function capabilityTable(capabilities) {
  /** @type {Column[]} */
  const columns = [
    ["status", "label"],
    ["capabilities", "names"],
    ["why", "prose"],
  ];
  const tags = { yes: ["exact", "✓"], limited: ["estimated", "≈"], no: ["unavailable", "✕"] };
  const rows = Object.entries(tags).flatMap(([status, [classes, sign]]) => {
    const alike = groupBy(
      capabilities.filter((each) => each.status === status),
      reasonKey,
    );
    return [...alike.values()].map((group) =>
      tableRow(columns, [span(`tag ${classes}`, `${sign} ${status}`), nameList(group), reasonText(group[0])]),
    );
  });
  return div("capabilities", table(columns, rows));
}

/** @param {PageDocument} document */
function methodNotes({ comparison, results = [], provenance = [], apparatus = [], build }) {
  const arePaired = results.some(({ metrics }) => metrics.some(({ basis }) => basis === "pairs"));
  const verdicts =
    comparison &&
    results.length > 0 &&
    `verdicts are by ${results[0].metric}; “same” means within ±${percent(comparison.margin)}, the shaded band` +
      (arePaired ? `; their intervals hold together with ${percent(comparison.confidence)} confidence` : "");
  const flags = build?.rustflags ? `, with \`${build.rustflags}\`` : "";
  const compiler = build && `built by ${build.compiler} at opt-level ${build.opt_level}${flags}`;
  const subtracted = apparatus
    .filter(({ span }) => span.value)
    .map(({ span }) => `${marked(span)} of ${span.name} is subtracted from each measured span`);
  return noteList("", [
    verdicts,
    ...new Set([...(comparison?.notes ?? []), ...provenance, ...subtracted]),
    compiler,
  ]);
}

/** @param {PageData} data */
function hostSection({ document, capabilities }) {
  const method = section("h3", "Method", methodNotes(document));
  const machine =
    capabilities &&
    section("h3", "This machine", div("muted", hostText(document.host)), capabilityTable(capabilities));
  return (
    (method || machine) && section("h2", "How it was measured", div("card padded parts", method, machine))
  );
}
