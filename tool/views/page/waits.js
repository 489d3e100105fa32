// What each sample of time waited for, and which were of threads with nothing to do.
import { WAIT, lowerBound } from './recording.js';

/** @import { Choices } from './choices.js' */
/** @import { Recording } from './recording.js' */
/** @import { SampleFilter, Tree } from './tree.js' */

/**
 * Leaves the idle samples out of those that are kept, unless one thread has been asked for.
 * @param {Recording} recording
 * @param {Choices} choices
 * @param {Uint8Array | null} kept null for all
 */
export function withoutIdle({ waits, measure }, { idle, thread }, kept) {
  if (idle || !waits.idleThreads || measure.isBytes || thread.includes('.')) return kept;
  return Uint8Array.from(waits.isIdle, (isIdle, i) => Number(!isIdle && (kept?.[i] ?? 1)));
}

/** The samples of each kind of wait, for each node at which a tree shows them. */
export class WaitCounts {
  /**
   * @param {Tree} tree
   * @param {SampleFilter} filter
   */
  constructor({ recording, shown }, { from, to, threads, inside }) {
    const { time, thread, node, part, weight } = recording.samples;
    const { kind, names } = recording.waits;
    this.names = names;
    /** @type {Map<number, number[]>} */
    this.byNode = new Map();
    const end = kind.length > 0 && recording.hasWaiting ? lowerBound(time, to) : 0;
    for (let i = lowerBound(time, from); i < end; i++) {
      if (part[i] !== WAIT || !threads[thread[i]] || (inside && !inside[i])) continue;
      const counts = this.byNode.get(shown[node[i]]) ?? names.map(() => 0);
      this.byNode.set(shown[node[i]], counts);
      counts[kind[i]] += weight ? weight[i] : 1;
    }
  }

  /**
   * Each kind's name and samples, longest first.
   * @param {Iterable<number>} nodes
   * @returns {[string, number][]}
   */
  sumOf(nodes) {
    const sums = this.names.map(() => 0);
    for (const node of nodes)
      this.byNode.get(node)?.forEach((samples, kind) => (sums[kind] += samples));
    return this.names
      .map((name, kind) => /** @type {[string, number]} */ ([name, sums[kind]]))
      .filter(([, samples]) => samples > 0)
      .sort((a, b) => b[1] - a[1]);
  }
}
