// The list of benchmarks or commands. A row's details are built when it first opens.

const FIRST_ROWS = 50;
/** A shorter list needs no filter. */
const LEAST_FOR_FILTER = 8;
const MOST_COUNTER_COLUMNS = 3;

/**
 * @param {Entry[]} entries
 * @param {number} margin
 * @returns {ListColumn[]}
 */
function comparisonColumns(entries, margin) {
  const axis = new ChangeAxis(
    entries.flatMap(({ metric }) => metric ?? []),
    margin,
  );
  const side = (/** @type {Value | undefined} */ reading) => reading && marked(reading);
  const isBaseline = (/** @type {Entry} */ { command, result }) => command && !result;
  /** @param {Entry} entry */
  const outcome = ({ outcome, command }) =>
    outcome ? outcomeTag(outcome) : command && span("tag", "baseline");
  return [
    {
      title: "baseline",
      classes: "number muted wide",
      cell: (entry) => side(entry.metric?.baseline ?? (isBaseline(entry) ? entry.cost : undefined)),
    },
    { title: "candidate", classes: "number wide", cell: (entry) => !isBaseline(entry) && side(entry.cost) },
    { title: "change", classes: "number", cell: ({ metric }) => metric && changeLabel(metric) },
    { title: axis.labels(), classes: "plot wide", cell: ({ metric }) => metric && axis.plot(metric) },
    { title: "verdict", classes: "verdict", cell: outcome },
  ];
}

/**
 * @param {Entry[]} entries
 * @returns {ListColumn[]}
 */
function runColumns(entries) {
  /** @param {Entry} entry */
  const readings = ({ benchmark, command }) => benchmark?.readings ?? command?.readings.slice(1) ?? [];
  const known = groupBy(
    entries.flatMap(readings).filter(({ value }) => value !== null),
    ({ name }) => name,
  );
  const telling = [...known].filter(([, values]) => values.some(({ value }) => value !== 0));
  const commonest = telling.sort(([, a], [, b]) => b.length - a.length).slice(0, MOST_COUNTER_COLUMNS);
  /** @type {(name: string) => ListColumn} */
  const counter = (name) => ({
    title: name,
    classes: "number wide",
    cell: (entry) =>
      readings(entry)
        .filter((reading) => reading.name === name)
        .map(marked),
  });
  /** @type {ListColumn} */
  const hottest = {
    title: "costliest line",
    classes: "hottest wide",
    cell: ({ benchmark }) => {
      const spot = benchmark?.profile?.hot_spots?.lines[0];
      return (
        spot && [
          span("name", shortPlace(spot)),
          span("muted", ` ${about(spot.quality === "exact")}${percent(spot.share)}`),
        ]
      );
    },
  };
  return [
    {
      title: "time",
      classes: "number strong",
      cell: ({ outcome, cost }) => (outcome ? outcomeTag(outcome) : cost && marked(cost)),
    },
    {
      title: "samples, within ±25%",
      classes: "plot wide",
      cell: (entry) => seriesOf(entry).map(sampleStrip),
    },
    ...(entries.some(({ benchmark }) => benchmark?.profile)
      ? [hottest]
      : commonest.map(([name]) => counter(name))),
  ];
}

class EntryList {
  /** @type {Map<Entry, {row: HTMLDetailsElement, open: () => void}>} */
  #rows = new Map();
  #body = div("");
  #footer = div("");
  #filter = searchBox("Filter by name or verdict", () => this.#show());
  #entries;
  #ordered;
  #columns;
  #buildDetails;

  /**
   * @param {Entry[]} entries
   * @param {string} noun
   * @param {number} margin
   * @param {(entry: Entry) => Element} buildDetails
   */
  constructor(entries, noun, margin, buildDetails) {
    const isComparison = entries.some(({ result }) => result);
    this.#columns = isComparison ? comparisonColumns(entries, margin) : runColumns(entries);
    this.#buildDetails = buildDetails;
    this.#entries = entries;
    this.#ordered = isComparison ? byImportance(entries) : entries;
    const orders = new Map([
      [isComparison ? "Verdict" : "As run", this.#ordered],
      ["Name", entries.toSorted((a, b) => NAME_ORDER.compare(a.name, b.name))],
      ["Cost", entries.toSorted((a, b) => (b.cost?.value ?? -1) - (a.cost?.value ?? -1))],
    ]);
    const order = switcher("Order", [...orders.keys()], (index) => {
      this.#ordered = [...orders.values()][index];
      this.#show();
    });
    const titles = this.#columns.map(({ title, classes }) => span(classes, title));
    this.view = [
      entries.length >= LEAST_FOR_FILTER && div("toolbar", this.#filter, span("gap"), order),
      div("card list", div("row heading", span("name", noun), titles), this.#body, this.#footer),
    ];
    this.#show();
  }

  /**
   * Opens an entry's row, even if the filter or the paging hid it.
   * @param {Entry} entry
   */
  open(entry) {
    const { row, open } = this.#row(entry);
    if (row.parentNode !== this.#body) this.#body.prepend(row);
    open();
    return row;
  }

  #show() {
    const wanted = this.#filter.value.toLowerCase();
    const shown = this.#ordered.filter(
      ({ name, target, outcome }) =>
        outcome === wanted ||
        printable(`${target ?? ""}: ${name}`)
          .toLowerCase()
          .includes(wanted),
    );
    fill(
      this.#body,
      shown.length === 0 && div("row muted", `None of the ${grouped(this.#entries.length)} matches.`),
    );
    fill(
      this.#footer,
      paged(this.#body, shown, FIRST_ROWS, (entry) => this.#row(entry).row),
    );
  }

  /** @param {Entry} entry */
  #row(entry) {
    const known = this.#rows.get(entry);
    if (known) return known;
    const cells = this.#columns.map(({ classes, cell }) => span(classes, cell(entry)));
    const row = element("details", "entry", element("summary", "row", entryName(entry), cells));
    const open = () => {
      row.open = true;
      if (row.childElementCount === 1) row.append(this.#buildDetails(entry));
    };
    row.addEventListener("toggle", () => row.open && open());
    this.#rows.set(entry, { row, open });
    return { row, open };
  }
}

/** `len=20` comes before `len=100`. */
const NAME_ORDER = new Intl.Collator("en", { numeric: true });
