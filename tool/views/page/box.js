// A box of the flame graph stands for all of the tree's nodes that have one path of function names.
// Its children are worked out when they are first drawn, so the cost follows what is on the screen.

/** @import { Tree } from './tree.js' */

export class Box {
  /**
   * @param {Tree} tree
   * @param {boolean} isBottomUp
   * @param {number} func -1 for the box of all samples
   * @param {Box | null} parent
   */
  constructor(tree, isBottomUp, func, parent) {
    this.tree = tree;
    this.isBottomUp = isBottomUp;
    this.func = func;
    this.parent = parent;
    /** @type {number} */ this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */ this.nodes = [];
    /** @type {number[]} */ this.weights = [];
    this.samples = 0;
    /** The samples to its left. */
    this.offset = 0;
    /** @type {Box[] | null} */ this.knownChildren = null;
  }

  /**
   * @param {Tree} tree
   * @param {boolean} isBottomUp
   * @param {number} func whose callees or callers are shown; -1 for all
   */
  static root(tree, isBottomUp, func) {
    const box = new Box(tree, isBottomUp, func, null);
    if (func < 0) box.add(0, tree.total[0]);
    for (let node = 1; func >= 0 && node < tree.total.length; node++) {
      if (tree.func[node] === func && tree.isOutermost[node]) box.add(node, tree.total[node]);
    }
    return box;
  }

  /**
   * @param {number} node
   * @param {number} weight
   */
  add(node, weight) {
    if (weight === 0) return;
    this.nodes.push(node);
    this.weights.push(weight);
    this.samples += weight;
  }

  /** @param {(node: number, weight: number) => void} visit */
  visitNextLevel(visit) {
    const { self, total, parent, firstChild, nextSibling } = this.tree;
    if (!this.isBottomUp) {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child; child = nextSibling[child]) {
          if (total[child]) visit(child, total[child]);
        }
      }
    } else if (this.func < 0) {
      for (let node = 1; node < self.length; node++) if (self[node]) visit(node, self[node]);
    } else {
      this.nodes.forEach((node, i) => parent[node] && visit(parent[node], this.weights[i]));
    }
  }

  /** Widest first. */
  get children() {
    if (this.knownChildren) return this.knownChildren;
    /** @type {Map<number, Box>} */
    const byFunction = new Map();
    this.visitNextLevel((node, weight) => {
      const func = this.tree.func[node];
      let child = byFunction.get(func);
      if (!child) byFunction.set(func, (child = new Box(this.tree, this.isBottomUp, func, this)));
      child.add(node, weight);
    });
    this.knownChildren = [...byFunction.values()].sort(
      (a, b) => b.samples - a.samples || a.func - b.func,
    );
    let { offset } = this;
    for (const child of this.knownChildren) {
      child.offset = offset;
      offset += child.samples;
    }
    return this.knownChildren;
  }

  get name() {
    return this.func < 0 ? 'all' : this.tree.recording.names[this.func];
  }

  /** The frame with the most samples, which gives the box its colour; -1 if it has none. */
  get mainFrame() {
    let best = 0;
    for (let i = 1; i < this.weights.length; i++)
      if (this.weights[i] > this.weights[best]) best = i;
    return this.func < 0 ? -1 : this.tree.recording.nodes.frame[this.nodes[best]];
  }

  /**
   * Its samples, split by something that is said of each frame, largest first.
   * @param {(frame: number) => string} describe
   */
  splitBy(describe) {
    /** @type {Map<number, number>} */
    const byFrame = new Map();
    this.nodes.forEach((node, i) => {
      const frame = this.tree.recording.nodes.frame[node];
      byFrame.set(frame, (byFrame.get(frame) ?? 0) + this.weights[i]);
    });
    /** @type {Map<string, number>} */
    const parts = new Map();
    for (const [frame, samples] of byFrame) {
      const text = describe(frame);
      if (text) parts.set(text, (parts.get(text) ?? 0) + samples);
    }
    return [...parts].sort((a, b) => b[1] - a[1]);
  }

  /**
   * The box below this root that has the path of one from an earlier graph, or as much as is left.
   * @param {Box} earlier
   */
  follow(earlier) {
    const path = [];
    for (let box = earlier; box.parent; box = box.parent) path.push(box.func);
    /** @type {Box} */
    let found = this;
    for (const func of path.reverse()) {
      const child = found.children.find((each) => each.func === func);
      if (!child) break;
      found = child;
    }
    return found;
  }
}
