// Arithmetic, and numbers for people as the terminal's report writes them.

/** @type {Map<string, [number, string[]]>} */
const MULTIPLES = new Map([
  ["ns", [1000, ["ns", "µs", "ms", "s"]]],
  ["bytes", [1024, ["B", "KiB", "MiB", "GiB", "TiB"]]],
  ["Hz", [1000, ["Hz", "kHz", "MHz", "GHz"]]],
]);

/** Units whose numbers stand alone, since a heading names them. */
const BARE_UNITS = ["events", "ratio", "instructions", "samples"];

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * The least and the most. Spreading the values into `Math.min` would overflow the stack.
 * @param {number[]} values
 * @returns {Bounds}
 */
function extent(values) {
  return [
    values.reduce((a, b) => Math.min(a, b), Infinity),
    values.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
}

/**
 * @param {number[]} sorted
 * @param {number} share
 */
function quantile(sorted, share) {
  const place = (sorted.length - 1) * share;
  const below = sorted[Math.floor(place)];
  return below + (sorted[Math.ceil(place)] - below) * (place % 1);
}

/**
 * Items by key, in the order first met.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<string, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const group = groups.get(keyOf(item)) ?? [];
    group.push(item);
    groups.set(keyOf(item), group);
  }
  return groups;
}

/** @param {number} count */
function grouped(count) {
  return count.toFixed(0).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Never so few digits that a small value reads as 0.
 * @param {number} value
 * @returns {string}
 */
function significant(value, digits = 3) {
  if (value < 0) return `−${significant(-value, digits)}`;
  if (value >= 1e19 || (value > 0 && value < 1e-6)) return value.toExponential(2);
  return value === 0 || value >= 10 ** (digits - 1) ? grouped(value) : value.toPrecision(digits);
}

/**
 * @param {number} value
 * @param {string} unit
 * @returns {string}
 */
function amount(value, unit, digits = 3) {
  if (unit === "fraction") return `${significant(100 * value, digits)}%`;
  if (unit === "bytes/s") return `${amount(value, "bytes", digits)}/s`;
  const prefixes = unit.endsWith("/s") ? ["", "k ", "M ", "G "] : [""];
  const [step, names] = MULTIPLES.get(unit) ?? [
    1000,
    BARE_UNITS.includes(unit) ? [""] : prefixes.map((prefix) => prefix + unit),
  ];
  let [scaled, index] = [value, 0];
  for (; Math.abs(scaled) >= step - 0.5 && index + 1 < names.length; index++) scaled /= step;
  const isWhole = index === 0 && Number.isInteger(scaled) && unit !== "ratio";
  return `${significant(scaled, isWhole ? 1 : digits)} ${names[index]}`.trimEnd();
}

/**
 * With its unit even where that is bare.
 * @param {number} value
 * @param {string} unit
 */
function amountOf(value, unit) {
  return BARE_UNITS.includes(unit) ? `${amount(value, unit)} ${unit}` : amount(value, unit);
}

/**
 * An estimate has ≈ before it, and what is unavailable is a dash.
 * @param {Value} reading
 */
function marked({ value, quality, unit }) {
  return value === null ? "–" : about(quality === "exact") + amount(value, unit);
}

/** @param {boolean} isExact */
function about(isExact) {
  return isExact ? "" : "≈";
}

/** @param {string} number */
function signed(number) {
  return /^−|^0(?![.\d])/.test(number) ? number : `+${number}`;
}

/** @param {number} fraction */
function percent(fraction) {
  const size = Math.abs(100 * fraction);
  const digits =
    size === 0 || size >= 99.95 ? grouped(size) : size < 0.05 ? significant(size, 1) : size.toFixed(1);
  return `${fraction < 0 ? "−" : ""}${digits}%`;
}

/**
 * A change. Null beside a known end of an interval is infinite, because the baseline is 0.
 * @param {number | null} fraction
 */
function changeText(fraction) {
  return fraction === null ? "+∞" : signed(percent(fraction));
}

/**
 * ▲ for more and ▼ for less, so that colour never tells it alone.
 * @param {number} change
 */
function arrow(change) {
  return change > 0 ? "▲" : "▼";
}
