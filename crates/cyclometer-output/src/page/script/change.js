// A judged change: in words, as a number, and as an interval on an axis.

/** @type {Record<string, string>} */
const OUTCOME_SIGNS = {
  slower: "▲",
  faster: "▼",
  same: "=",
  inconclusive: "?",
  failed: "✕",
  added: "+",
  removed: "−",
};

/**
 * @param {string} outcome A verdict, or why there is none.
 * @param {string} [label]
 */
function outcomeTag(outcome, label = outcome) {
  return span(`tag ${outcome}`, [OUTCOME_SIGNS[outcome], label].filter(Boolean).join(" "));
}

/** @param {Metric} metric */
function hasChange({ change, baseline, candidate }) {
  return change !== null || (baseline.value === 0 && (candidate.value ?? 0) > 0);
}

/**
 * A change is as weak as the weaker side.
 * @param {Metric} metric
 */
function changeMark({ basis, baseline, candidate }) {
  return about(basis !== "single" && baseline.quality === "exact" && candidate.quality === "exact");
}

/** @param {Metric} metric */
function changeLabel(metric) {
  if (!hasChange(metric)) return span("muted", "–");

  const isClear = metric.verdict === "slower" || metric.verdict === "faster";
  const sign = isClear && span("sign", `${OUTCOME_SIGNS[metric.verdict]} `);
  const size = metric.change === null ? "from 0" : changeMark(metric) + changeText(metric.change);
  return span(`change ${metric.verdict}`, sign, size);
}

/** @param {Metric} metric */
function intervalText({ basis, low, high }) {
  if (low === null) return "";
  return basis === "exact" && low === high ? "exact" : `${changeText(low)} to ${changeText(high)}`;
}

/**
 * @param {number} change
 * @param {string} measure
 */
function moreOrLess(change, measure) {
  return `${change > 0 ? "more" : measure.endsWith("s") ? "fewer" : "less"} ${measure}`;
}

/**
 * Such as "takes 38.2% longer".
 * @param {Metric} judged
 */
function changePhrase(judged) {
  const { metric, change } = judged;
  if (change === null) return `has ${metric} where it had none`;
  const size = changeMark(judged) + percent(Math.abs(change));
  if (metric !== "time" && metric !== "wall-time") return `has ${size} ${moreOrLess(change, metric)}`;
  if (change >= 1) return `takes ${changeMark(judged)}${significant(1 + change, 2)}× as long`;
  return change > 0 ? `takes ${size} longer` : `takes ${size} less time`;
}

/** An axis of changes that is linear near 0 and compressed beyond, so that 2% still shows beside 900%. */
class ChangeAxis {
  #margin;
  #reach;

  /**
   * @param {Metric[]} metrics
   * @param {number} margin Changes within it count as the same.
   */
  constructor(metrics, margin) {
    const ends = metrics.flatMap(({ change, low, high }) => [change ?? 0, low ?? 0, high ?? 0]);
    const furthest = extent([0.1, 2 * margin, ...ends].map((end) => Math.abs(ChangeAxis.#stretch(end))))[1];
    this.#margin = margin;
    this.#reach = Math.min(furthest, ChangeAxis.#stretch(99)) * 1.08;
  }

  /** @param {number} change */
  static #stretch(change) {
    return Math.asinh(Math.log1p(change) / 0.05);
  }

  /**
   * @param {string} classes
   * @param {number} from
   * @param {number} to
   * @param {string} [label]
   */
  #piece(classes, from, to, label) {
    const [left, right] = [from, to].map(
      (change) => 50 + 50 * clamp(ChangeAxis.#stretch(change) / this.#reach, -1, 1),
    );
    const piece = span(classes, label);
    piece.style.left = `${left}%`;
    if (!label) piece.style.width = `${right - left}%`;
    return piece;
  }

  labels() {
    const far =
      [9, 3, 1, 0.25, 0.1].find((change) => ChangeAxis.#stretch(change) <= 0.85 * this.#reach) ?? 0.05;
    const ticks = [1 / (1 + far) - 1, 0, far];
    return span(
      "interval",
      ticks.map((tick) =>
        this.#piece("tick", tick, tick, signed(`${significant(Math.round(100 * tick), 1)}%`)),
      ),
    );
  }

  /** @param {Metric} metric */
  plot(metric) {
    if (!hasChange(metric)) return null;
    const best = metric.change ?? Infinity;
    return span(
      `interval ${metric.verdict}`,
      this.#piece("margin", -Math.min(1, this.#margin), this.#margin),
      metric.low !== null && this.#piece("range", metric.low, metric.high ?? Infinity),
      this.#piece("best", best, best),
    );
  }
}
