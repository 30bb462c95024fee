// Where each call lies in a flame graph. Nothing here recurses, since a stack may be of any depth.

class FlameTree {
  /** @type {number[][]} The nodes of each depth that have any width, from left to right. */
  rows = [[0]];

  /**
   * Siblings lie in order of name, so that two graphs of one program look alike.
   * @param {Profile} profile
   * @param {number[]} widths Each node's cost with all that it calls.
   */
  constructor(profile, widths) {
    this.profile = profile;
    this.widths = widths;
    this.lefts = new Float64Array(widths.length);
    this.depths = new Uint32Array(widths.length);
    /** @type {number[][]} */
    this.children = widths.map(() => []);
    for (let node = 1; node < widths.length; node++) {
      if (widths[node] > 0) this.children[this.parent(node)].push(node);
    }
    for (const row of this.rows) {
      const next = [];
      for (const node of row) {
        let left = this.lefts[node];
        for (const child of this.children[node].sort((a, b) =>
          this.frame(a).name < this.frame(b).name ? -1 : 1,
        )) {
          this.lefts[child] = left;
          this.depths[child] = this.rows.length;
          left += widths[child];
          next.push(child);
        }
      }
      if (next.length > 0) this.rows.push(next);
    }
  }

  /** How many rows, from the top, have one bar that nearly fills them. */
  trunkRows() {
    return (
      1 + this.rows.findLastIndex((row) => row.some((node) => this.widths[node] >= 0.95 * this.widths[0]))
    );
  }

  /** @param {number} node */
  frame(node) {
    return this.profile.calls.frames[this.profile.calls.frame[node]];
  }

  /**
   * The root is its own parent.
   * @param {number} node
   */
  parent(node) {
    return this.profile.calls.parent[node];
  }

  /**
   * The cost that none of its callees accounts for.
   * @param {number} node
   */
  ownCost(node) {
    const own = this.widths[node] - sum(this.children[node].map((child) => this.widths[child]));
    return own > 1e-9 * this.widths[node] ? own : 0;
  }

  /**
   * @param {number} node
   * @param {number} outer
   */
  isWithin(node, outer) {
    const middle = this.lefts[node] + this.widths[node] / 2 - this.lefts[outer];
    return this.depths[node] >= this.depths[outer] && middle > 0 && middle < this.widths[outer];
  }

  /**
   * @param {number} depth
   * @param {number} place In the unit of the costs.
   */
  nodeAt(depth, place) {
    return this.rows[depth]?.find(
      (node) => place >= this.lefts[node] && place < this.lefts[node] + this.widths[node],
    );
  }

  /**
   * The node that an arrow key leads to, if there is one.
   * @param {number} node
   * @param {string} key
   * @returns {number | undefined}
   */
  neighbour(node, key) {
    if (key === "ArrowUp") return this.parent(node);
    if (key === "ArrowDown") return this.widestFirst(this.children[node])[0];
    const row = this.rows[this.depths[node]];
    return row[row.indexOf(node) + (key === "ArrowLeft" ? -1 : 1)];
  }

  /** @param {number[]} nodes */
  widestFirst(nodes) {
    return nodes.toSorted((a, b) => this.widths[b] - this.widths[a]);
  }

  /**
   * The nodes with `text` in their name, in any case, and their cost, in which recursion counts once.
   * @param {string} text
   */
  search(text) {
    const wanted = text.toLowerCase();
    const frames = this.profile.calls.frames.map(({ name, brief }) =>
      [name, brief].some((each) => printable(each).toLowerCase().includes(wanted)),
    );
    const isCounted = new Uint8Array(this.widths.length);
    const nodes = [];
    let cost = 0;
    for (const node of this.rows.flat().slice(1)) {
      isCounted[node] = isCounted[this.parent(node)];
      if (!frames[this.profile.calls.frame[node]]) continue;
      nodes.push(node);
      if (!isCounted[node]) cost += this.widths[node];
      isCounted[node] = 1;
    }
    return { nodes: new Set(this.widestFirst(nodes)), cost };
  }
}
