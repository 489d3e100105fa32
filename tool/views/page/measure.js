// What is counted: time, or bytes. A recording has the samples of one measure or of several.

/**
 * @typedef {object} Samples
 * @property {Float64Array} time
 * @property {Int32Array} thread
 * @property {Int32Array} node
 * @property {Int32Array} part its activity; or in a diff, 0 if it is old and 1 if it is new
 * @property {Float64Array | null} weight in bytes or periods; null if each is 1
 * @property {Float64Array | null} released only where it counts while it is live
 */

/**
 * The allocations whose release was watched.
 * @param {Samples} all
 * @param {Float64Array} fate as views/html.c writes it
 * @returns {Samples}
 */
export function blocksOf(all, fate) {
  const isWatched = (/** @type {number} */ _, /** @type {number} */ i) => fate[i] > 0;
  const released = fate.map((each, i) => (each > 1 ? all.time[i] + each - 2 : Infinity));
  return {
    time: all.time.filter(isWatched),
    thread: all.thread.filter(isWatched),
    node: all.node.filter(isWatched),
    part: all.part.filter(isWatched),
    weight: all.weight && all.weight.filter(isWatched),
    released: released.filter(isWatched),
  };
}

export class Measure {
  /**
   * @param {string} name
   * @param {string} summary
   * @param {Samples} samples
   * @param {number} parts
   * @param {number} threads
   */
  constructor(name, summary, samples, parts, threads) {
    const { time, thread, part, weight, released } = samples;
    this.name = name;
    this.summary = summary;
    this.samples = samples;
    this.isBytes = name !== 'time';
    this.heaviest = weight ? weight.reduce((most, each) => Math.max(most, each), 1) : 1;
    this.samplesByPart = new Float64Array(parts);
    this.samplesByThread = new Float64Array(threads);
    /** These leave out what has been released by the end. */
    this.weightByPart = new Float64Array(parts);
    this.weightByThread = new Float64Array(threads);
    for (let i = 0; i < time.length; i++) {
      const count = weight && !this.isBytes ? weight[i] : 1;
      this.samplesByPart[part[i]] += count;
      this.samplesByThread[thread[i]] += count;
      if (released && released[i] < Infinity) continue;
      this.weightByPart[part[i]] += weight ? weight[i] : 1;
      this.weightByThread[thread[i]] += weight ? weight[i] : 1;
    }
    /** Busiest first. */
    this.threadOrder = [...this.weightByThread.keys()].sort(
      (a, b) => this.weightByThread[b] - this.weightByThread[a],
    );
  }

  /** What a diff calls a change. */
  get words() {
    return this.isBytes ? { grew: 'more', shrank: 'less' } : { grew: 'slower', shrank: 'faster' };
  }
}
