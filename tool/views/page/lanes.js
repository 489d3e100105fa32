// What the timeline has to show: a lane for each thread's samples, and one for each depth of spans.
import { CATEGORIES, lowerBound } from './recording.js';

/** @import { Recording } from './recording.js' */

/**
 * @typedef {object} Lane
 * @property {number} thread
 * @property {number[]} spans which do not overlap, in order; none in a lane of samples
 * @property {number[]} ends
 */

const MOST_SPAN_LANES = 24;
const IDLE_SHARE = 0.02; // of the busiest thread's samples

/**
 * Each span goes in its thread's first lane that is free, which puts it below those that it is in.
 * Async spans have lanes of their own, after the others.
 * @param {Recording} recording
 * @returns {Lane[][]} by thread
 */
function spanLanes({ spans, threads }) {
  /** @type {Lane[][][]} */
  const groups = threads.map(() => [[], []]);
  spans.start.forEach((start, span) => {
    const thread = spans.thread[span];
    const lanes = groups[thread][spans.isAsync[span]];
    let lane = lanes.find(({ ends }) => ends[ends.length - 1] <= start);
    if (!lane && lanes.length < MOST_SPAN_LANES)
      lanes.push((lane = { thread, spans: [], ends: [] }));
    lane?.spans.push(span);
    lane?.ends.push(spans.end[span]);
  });
  return groups.map((group) => group.flat());
}

/**
 * Threads that are all but idle get no lane of samples, and nor does the only one that is not.
 * @param {Recording} recording
 * @returns {Lane[]}
 */
export function makeLanes(recording) {
  const { threadOrder, samplesByThread } = recording;
  const isBusy = (/** @type {number} */ thread) =>
    samplesByThread[thread] > samplesByThread[threadOrder[0]] * IDLE_SHARE;
  const ofSpans = spanLanes(recording);
  return threadOrder.flatMap((thread) =>
    isBusy(thread) && isBusy(threadOrder[1])
      ? [{ thread, spans: [], ends: [] }, ...ofSpans[thread]]
      : ofSpans[thread],
  );
}

/** Samples in equal slices of time: by thread, and for the chosen threads by category. */
export class Activity {
  /**
   * @param {Recording} recording
   * @param {[number, number]} window
   * @param {number} most how many slices there is room for
   * @param {import('./tree.js').SampleFilter} filter
   */
  constructor({ samples, nodes, frames, threads, period }, [from, to], most, filter) {
    // A whole number of periods, or steady work would look striped.
    this.slice = Math.ceil((to - from) / most / period) * period;
    this.from = Math.floor(from / this.slice) * this.slice;
    this.count = Math.ceil((to - this.from) / this.slice);
    this.byCategory = CATEGORIES.map(() => new Int32Array(this.count));
    this.byThread = threads.map(() => new Int32Array(this.count));
    const all = new Int32Array(this.count);
    const end = lowerBound(samples.time, this.from + this.count * this.slice);
    for (let i = lowerBound(samples.time, this.from); i < end; i++) {
      if (filter.inside && !filter.inside[i]) continue;
      const slice = Math.floor((samples.time[i] - this.from) / this.slice);
      this.byThread[samples.thread[i]][slice]++;
      if (!filter.threads[samples.thread[i]]) continue;
      this.byCategory[frames.category[nodes.frame[samples.node[i]]]][slice]++;
      all[slice]++;
    }
    /** The samples in a slice of one thread that never rests. */
    this.full = this.slice / period;
    this.peak = Math.max(this.full, ...all);
  }
}
