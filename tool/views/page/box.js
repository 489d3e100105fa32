// A box of the flame graph stands for all of the tree's nodes that have one path of function names.
// Its children are worked out when they are first drawn, so the cost follows what is on the screen.
import { Counts } from './counts.js';
import { CATEGORIES, OTHER } from './recording.js';

/** @import { Tree } from './tree.js' */

/**
 * What the boxes of one graph share.
 * @typedef {object} Graph
 * @property {Tree} tree
 * @property {boolean} isBottomUp
 * @property {Counts} counts by node
 * @property {(node: number) => boolean} isMerged whether it is a call that the root stands for
 */

export class Box {
  /**
   * @param {Graph} graph
   * @param {number} func -1 for the box of all samples
   * @param {Box | null} parent
   */
  constructor(graph, func, parent) {
    this.graph = graph;
    this.func = func;
    this.parent = parent;
    /** @type {number} */ this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */ this.nodes = [];
    /** @type {number[]} For each node, the one whose counts it has: bottom up, a callee. */
    this.sources = [];
    this.samples = 0;
    /** The samples to its left. */
    this.offset = 0;
    /** @type {Box[] | null} */ this.knownChildren = null;
    /** @type {number[] | null} */ this.knownParts = null;
    /** @type {number[] | null} */ this.knownCategories = null;
  }

  /**
   * @param {Tree} tree
   * @param {boolean} isBottomUp
   */
  static ofAll(tree, isBottomUp) {
    const graph = { tree, isBottomUp, counts: tree.total, isMerged: () => false };
    const box = new Box(graph, -1, null);
    box.add(0, 0);
    box.knownParts = tree.total.at(0);
    if (isBottomUp) graph.counts = tree.self;
    return box;
  }

  /**
   * Merges every call of a function. Under recursion a sample belongs to its innermost call, so it
   * counts once, and the inner calls' own time, lines and callers are all there.
   * @param {Tree} tree
   * @param {boolean} isBottomUp
   * @param {number} func
   * @param {number} method or 0 for all of them
   */
  static ofCalls(tree, isBottomUp, func, method) {
    const isMerged = (/** @type {number} */ node) =>
      tree.func[node] === func && (!method || tree.method[node] === method);
    const counts = tree.addUp(new Counts(tree.func.length, tree.recording), isMerged);
    const box = new Box({ tree, isBottomUp, counts, isMerged }, func, null);
    for (let node = 1; node < tree.func.length; node++) if (isMerged(node)) box.add(node, node);
    return box;
  }

  /**
   * @param {number} node
   * @param {number} source
   */
  add(node, source) {
    const weight = this.graph.counts.all[source];
    if (weight === 0) return;
    this.nodes.push(node);
    this.sources.push(source);
    this.samples += weight;
  }

  /** @param {(node: number, source: number) => void} visit */
  visitNextLevel(visit) {
    const { tree, counts, isBottomUp, isMerged } = this.graph;
    const { parent, firstChild, nextSibling } = tree;
    if (!isBottomUp) {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child; child = nextSibling[child]) {
          if (counts.all[child] && !isMerged(child)) visit(child, child);
        }
      }
    } else if (this.func < 0) {
      for (let node = 1; node < parent.length; node++) if (counts.all[node]) visit(node, node);
    } else {
      this.nodes.forEach((node, i) => parent[node] && visit(parent[node], this.sources[i]));
    }
  }

  /** Widest first. */
  get children() {
    if (this.knownChildren) return this.knownChildren;
    /** @type {Map<number, Box>} */
    const byFunction = new Map();
    this.visitNextLevel((node, source) => {
      const func = this.graph.tree.func[node];
      let child = byFunction.get(func);
      if (!child) byFunction.set(func, (child = new Box(this.graph, func, this)));
      child.add(node, source);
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

  get recording() {
    return this.graph.tree.recording;
  }

  get name() {
    return this.func < 0 ? 'all' : this.recording.names[this.func];
  }

  /** Whether the user wrote it, which they did not if it only stands in for their code. */
  get isUsers() {
    return this.recording.isOwn[this.func] === 1 && !this.recording.ownStandsIn;
  }

  /** Its samples in each of the recording's parts. */
  get parts() {
    return (this.knownParts ??= this.graph.counts.sumOf(this.sources));
  }

  /** Its samples in each category. */
  get categories() {
    if (this.knownCategories) return this.knownCategories;
    const { nodes, frames } = this.recording;
    const sums = CATEGORIES.map(() => 0);
    if (this.func < 0) sums[OTHER] = this.samples;
    else
      this.nodes.forEach((node, i) => {
        sums[frames.category[nodes.frame[node]]] += this.graph.counts.all[this.sources[i]];
      });
    return (this.knownCategories = sums);
  }

  /**
   * Its samples, split by something that is said of each frame, largest first.
   * @param {(frame: number) => string} describe
   */
  splitBy(describe) {
    /** @type {Map<number, number>} */
    const byFrame = new Map();
    this.nodes.forEach((node, i) => {
      const frame = this.recording.nodes.frame[node];
      byFrame.set(frame, (byFrame.get(frame) ?? 0) + this.graph.counts.all[this.sources[i]]);
    });
    /** @type {Map<string, number>} */
    const parts = new Map();
    for (const [frame, samples] of byFrame) {
      const text = describe(frame);
      if (text) parts.set(text, (parts.get(text) ?? 0) + samples);
    }
    return [...parts].sort((a, b) => b[1] - a[1]);
  }
}
