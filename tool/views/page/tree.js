// The call tree, as flat arrays in which a node comes after its parent. A change of filter then
// costs one pass over the samples and a few over the nodes, and allocates nothing.
import { Counts, indexOfLargest } from './counts.js';
import { CATEGORIES, INCOMPLETE, lowerBound } from './recording.js';

/** @import { Recording } from './recording.js' */

/**
 * @typedef {object} SampleFilter
 * @property {number} from
 * @property {number} to
 * @property {boolean[]} threads which are shown
 * @property {Uint8Array | null} inside which samples are in the chosen span, and not set aside
 * @property {number} activity or -1 for all
 */

/** The self and total time of each function, or of each method. Recursion counts once. */
class Tally {
  /**
   * @param {Tree} tree
   * @param {Int32Array} keys by node
   * @param {number} size
   */
  constructor({ parent, firstChild, nextSibling, recording }, keys, size) {
    this.keys = keys;
    this.self = new Counts(size, recording);
    this.total = new Counts(size, recording);
    this.isOutermost = new Uint8Array(keys.length);
    const active = new Int32Array(size);
    for (let node = firstChild[0]; node;) {
      this.isOutermost[node] = Number(active[keys[node]]++ === 0);
      let next = firstChild[node];
      for (; node && !next; node = parent[node]) {
        active[keys[node]]--;
        next = nextSibling[node];
      }
      node = next;
    }
  }

  /** @param {Tree} tree */
  count({ self, total }) {
    this.self.clear();
    this.total.clear();
    for (let node = 1; node < this.keys.length; node++) {
      if (total.all[node] === 0) continue;
      this.self.add(this.keys[node], self, node);
      if (this.isOutermost[node]) this.total.add(this.keys[node], total, node);
    }
  }
}

export class Tree {
  /**
   * Frames that are left out give their time to their callers.
   * @param {Recording} recording
   * @param {Set<number>} hidden categories
   * @param {boolean} isOwnOnly
   */
  constructor(recording, hidden, isOwnOnly) {
    const size = recording.nodes.parent.length;
    this.recording = recording;
    this.hidden = hidden;
    this.isOwnOnly = isOwnOnly;
    /** Where a sample of each node counts: itself, its nearest caller that is kept, or a marker. */
    this.shown = new Int32Array(size);
    this.parent = new Int32Array(size);
    this.func = new Int32Array(size).fill(-1);
    this.method = new Int32Array(size);
    this.firstChild = new Int32Array(size);
    this.nextSibling = new Int32Array(size);
    for (let node = 1; node < size; node++) this.link(node);
    const marker = isOwnOnly && !hidden.size ? recording.unownedNode : recording.hiddenNode;
    this.shown = this.shown.map((node) => node || marker);

    this.self = new Counts(size, recording);
    this.total = new Counts(size, recording);
    this.functions = new Tally(this, this.func, recording.names.length);
    this.methods = new Tally(this, this.method, recording.signatures.length);
    this.byCategory = new Float64Array(recording.names.length * CATEGORIES.length);
    /** The weight of each part that passes every filter but that of activity. */
    this.byPart = recording.scales.map(() => 0);
  }

  /** @param {number} frame */
  keeps(frame) {
    const { frames, isOwn } = this.recording;
    if (frames.category[frame] === INCOMPLETE) return true;
    if (this.isOwnOnly && !isOwn[frames.func[frame]]) return false;
    return !this.hidden.has(frames.category[frame]);
  }

  /** @param {number} node */
  link(node) {
    const { nodes, frames, whole, methodOf, hiddenNode } = this.recording;
    const frame = nodes.frame[node];
    let parent = this.shown[nodes.parent[node]];
    this.shown[node] = node >= hiddenNode || this.keeps(frame) ? node : parent;
    if (this.shown[node] !== node) return;
    const func = this.isOwnOnly ? whole[frames.func[frame]] : frames.func[frame];
    if (func === frames.func[frame]) {
      this.method[node] = methodOf[frame];
    } else if (func === this.func[parent]) {
      // A macro's expansion is another place in its function, not a call from it.
      this.method[node] = this.method[parent];
      parent = this.parent[parent];
    }
    this.parent[node] = parent;
    this.func[node] = func;
    this.nextSibling[node] = this.firstChild[parent];
    this.firstChild[parent] = node;
  }

  /** @param {SampleFilter} filter */
  count({ from, to, threads, inside, activity }) {
    const { samples, nodes, frames, diff, signatures, measure } = this.recording;
    const { time, thread, node: leaf, part, weight, released } = samples;
    const { self, total, shown, byPart, byCategory, func } = this;
    self.clear();
    byPart.fill(0);
    for (let i = lowerBound(time, from), end = lowerBound(time, to); i < end; i++) {
      if (!diff && (!threads[thread[i]] || (inside && !inside[i]))) continue;
      if (released && released[i] < to) continue;
      const amount = weight ? weight[i] : 1;
      byPart[part[i]] += amount;
      if (activity < 0 || part[i] === activity) self.addSample(shown[leaf[i]], part[i], amount);
      if (diff) self.addSample(shown[leaf[i]], part[i] + 2, measure.isBytes ? 1 : amount);
    }
    this.addUp(total, () => false);
    this.functions.count(this);
    if (signatures.length > 1) this.methods.count(this);
    byCategory.fill(0);
    for (let node = 1; node < func.length; node++) {
      if (total.all[node] === 0) continue;
      const category = frames.category[nodes.frame[node]];
      byCategory[func[node] * CATEGORIES.length + category] += total.all[node];
    }
  }

  /**
   * Gives each node its own samples and those of the nodes below it.
   * @param {Counts} total
   * @param {(node: number) => boolean} isCut whether it keeps its samples from its callers
   */
  addUp(total, isCut) {
    total.copy(this.self);
    for (let node = this.func.length - 1; node > 0; node--)
      if (total.all[node] > 0 && !isCut(node)) total.add(this.parent[node], total, node);
    return total;
  }

  /**
   * The kind of code that the function mostly ran as.
   * @param {number} func
   */
  categoryOf(func) {
    const start = func * CATEGORIES.length;
    return indexOfLargest([...this.byCategory.subarray(start, start + CATEGORIES.length)]);
  }

  /**
   * The samples of each part that have one of the functions in their stack.
   * @param {Uint8Array} matches
   */
  countMatching(matches) {
    const { total, parent, func } = this;
    const isCovered = new Uint8Array(func.length);
    const outermost = [];
    for (let node = 1; node < func.length; node++) {
      if (total.all[node] === 0) continue;
      isCovered[node] = isCovered[parent[node]] | matches[func[node]];
      if (isCovered[node] && !isCovered[parent[node]]) outermost.push(node);
    }
    return total.sumOf(outermost);
  }
}
