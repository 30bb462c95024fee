// Source files, with each line's cost beside it.

/** Comments, strings and common keywords of Rust and the C family, told from one line alone. */
const TOKENS =
  /(\/\/.*|\/\*.*?\*\/)|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])')|\b(as|break|case|class|const|continue|do|else|enum|fn|for|func|if|impl|in|let|loop|match|mod|move|mut|pub|return|static|struct|switch|trait|unsafe|use|where|while)\b/;

/** @param {string} line */
function code(line) {
  // Splitting gives the plain text, and then what each of the three groups caught.
  const pieces = line.replaceAll("\t", "    ").split(TOKENS);
  const classes = ["", "comment", "string", "keyword"];
  return element(
    "code",
    "",
    pieces.map((piece, index) => (piece && index % 4 ? span(classes[index % 4], piece) : piece)),
  );
}

/**
 * @param {Profile} profile
 * @param {SourceFile} file
 * @param {number} largest The cost, or the change, that fills a bar.
 */
function listing({ unit, exact, calls, per }, file, largest) {
  /** @param {number | null | undefined} cost */
  const show = (cost) =>
    cost ? about(exact) + (per ? amount(cost, unit) : percent(cost / calls.cost[0])) : "";
  const hasTotals = file.lines.some((line) => typeof line.total === "number");
  /** @type {Column[]} */
  const figures = calls.baseline
    ? [
        ["baseline", "number wide muted"],
        ["candidate", "number wide muted"],
        ["change", "number"],
      ]
    : hasTotals
      ? [
          ["total", "number wide muted"],
          ["self", "number"],
        ]
      : [["cost", "number"]];
  /** @type {Column[]} */
  const columns = [...figures, ["", "bar wide"], ["line", "number muted"], ["", "text"]];
  const rows = file.lines.map((line, index) => {
    const weight = lineWeight(line);
    const isNotable = Math.abs(weight) >= 0.05 * largest && weight !== 0;
    const change = weight !== 0 && [
      isNotable && span("sign", `${arrow(weight)} `),
      about(exact),
      signed(amount(weight, unit)),
    ];
    const costs = calls.baseline
      ? [show(line.baseline), show(line.cost), span(isNotable ? "change" : "muted", change)]
      : [show(line.total), show(line.cost)].slice(hasTotals ? 0 : 1);
    const text = [
      code(line.text),
      line.edited && span("tag", "edited"),
      isNotable && line.via && span("via", `└ ${line.via}`),
    ];
    const row = tableRow(columns, [
      ...costs,
      weight !== 0 && shareBar(Math.abs(weight) / largest),
      String(line.line),
      text,
    ]);
    row.classList.add(weight < 0 ? "faster" : "slower");
    row.classList.toggle("hot", isNotable);
    row.classList.toggle("after-gap", index > 0 && file.lines[index - 1].line + 1 < line.line);
    return withAttributes(row, { "data-place": `${file.path}:${line.line}` });
  });
  const heading = div("file-name", span("name", file.name), file.remark && span("muted", file.remark));
  return div("listing", heading, table(columns, rows));
}

/**
 * What a line's bar shows: its change if there is a baseline, or else its cost.
 * @param {SourceLine} line
 */
function lineWeight({ cost = 0, baseline = 0 }) {
  return cost - baseline;
}

/** @param {Profile} profile */
function sourceView(profile) {
  const largest = extent(
    profile.files.flatMap((file) => file.lines.map((line) => Math.abs(lineWeight(line)))),
  )[1];
  const files = div("stack");
  return (
    profile.files.length > 0 && [
      files,
      paged(files, profile.files, 5, (file) => listing(profile, file, largest)),
    ]
  );
}

/**
 * Scrolls to a line of source, if the page has it.
 * @param {Element} within
 * @param {string} place
 */
function revealLine(within, place) {
  const find = () =>
    [...within.querySelectorAll("[data-place]")].find(
      (row) => row.getAttribute("data-place") === printable(place),
    );
  if (!find()) within.querySelector(".stack + .more")?.dispatchEvent(new Event("click"));
  for (const earlier of document.querySelectorAll(".sought")) earlier.classList.remove("sought");
  find()?.classList.add("sought");
  (find() ?? within).scrollIntoView({ block: "center" });
}
