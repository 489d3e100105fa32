// The call tree, as flat arrays in which a node comes after its parent. A change of filter then
// costs one pass over the samples and one over the nodes, and allocates nothing.
import { lowerBound } from './recording.js';

/** @import { Recording } from './recording.js' */

/**
 * @typedef {object} SampleFilter
 * @property {number} from
 * @property {number} to
 * @property {boolean[]} threads which are shown
 * @property {Uint8Array | null} inside which samples are in the chosen span
 */

export class Tree {
  /**
   * @param {Recording} recording
   * @param {Set<number>} hidden the categories whose frames give their time to their callers
   */
  constructor(recording, hidden) {
    const { nodes, frames } = recording;
    const size = nodes.parent.length;
    this.recording = recording;
    /** Where a sample of each node counts: itself, or its nearest caller that is not hidden. */
    this.shown = new Int32Array(size);
    this.parent = new Int32Array(size);
    this.func = new Int32Array(size).fill(-1);
    this.firstChild = new Int32Array(size);
    this.nextSibling = new Int32Array(size);
    for (let node = 1; node < size; node++) {
      const parent = this.shown[nodes.parent[node]];
      const frame = nodes.frame[node];
      const isHidden = hidden.size > 0 && hidden.has(frames.category[frame]);
      this.shown[node] = isHidden ? parent : node;
      if (isHidden) continue;
      this.parent[node] = parent;
      this.func[node] = frames.func[frame];
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    this.isOutermost = this.findOutermost();
    this.self = new Int32Array(size);
    this.total = new Int32Array(size);
    this.functionSelf = new Int32Array(recording.names.length);
    this.functionTotal = new Int32Array(recording.names.length);
  }

  /** Marks the nodes that have no caller of their own function, so that recursion counts once. */
  findOutermost() {
    const { func, parent, firstChild, nextSibling } = this;
    const isOutermost = new Uint8Array(func.length);
    const active = new Int32Array(this.recording.names.length);
    for (let node = firstChild[0]; node;) {
      isOutermost[node] = Number(active[func[node]]++ === 0);
      let next = firstChild[node];
      for (; node && !next; node = parent[node]) {
        active[func[node]]--;
        next = nextSibling[node];
      }
      node = next;
    }
    return isOutermost;
  }

  /** @param {SampleFilter} filter */
  count({ from, to, threads, inside }) {
    const { time, thread, node: leaf } = this.recording.samples;
    const { self, total, parent, func, shown, isOutermost, functionSelf, functionTotal } = this;
    for (const counts of [self, functionSelf, functionTotal]) counts.fill(0);
    for (let i = lowerBound(time, from), end = lowerBound(time, to); i < end; i++) {
      if (threads[thread[i]] && (!inside || inside[i])) self[shown[leaf[i]]]++;
    }
    total.set(self);
    for (let node = total.length - 1; node > 0; node--) {
      if (total[node] === 0) continue;
      total[parent[node]] += total[node];
      functionSelf[func[node]] += self[node];
      if (isOutermost[node]) functionTotal[func[node]] += total[node];
    }
  }

  /**
   * How many samples have one of the functions in their stack.
   * @param {Uint8Array} matches
   */
  countMatching(matches) {
    const { total, parent, func } = this;
    const isCovered = new Uint8Array(total.length);
    let samples = 0;
    for (let node = 1; node < total.length; node++) {
      if (total[node] === 0) continue;
      isCovered[node] = isCovered[parent[node]] | matches[func[node]];
      if (isCovered[node] && !isCovered[parent[node]]) samples += total[node];
    }
    return samples;
  }
}
