// What the timeline has to show: a lane for each thread's samples, and one for each depth of spans.
import { ACTIVITIES, WAIT, lowerBound } from './recording.js';

/** @import { Recording } from './recording.js' */

/**
 * @typedef {object} Lane
 * @property {number} thread
 * @property {number[]} spans which do not overlap, in order; none in a lane of samples
 * @property {number[]} ends
 */

const MOST_SPAN_LANES = 24;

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
 * @param {Recording} recording
 * @returns {Lane[]}
 */
export function makeLanes(recording) {
  const ofSpans = spanLanes(recording);
  return recording.threadOrder.flatMap((thread) =>
    recording.samplesByThread[thread] > 0
      ? [{ thread, spans: [], ends: [] }, ...ofSpans[thread]]
      : ofSpans[thread],
  );
}

/**
 * What threads did in equal slices of time. A band has, for each slice and then each activity, how
 * many threads' worth of it there was.
 */
export class Bands {
  /**
   * @param {Recording} recording
   * @param {[number, number]} window
   * @param {number} most how many slices there is room for
   * @param {import('./tree.js').SampleFilter} filter
   */
  constructor({ samples, period }, [from, to], most, filter) {
    const kinds = ACTIVITIES.length;
    // A whole number of periods, or steady work would look striped.
    const periods = Math.ceil((to - from) / most / period);
    this.slice = periods * period;
    this.from = Math.floor(from / this.slice) * this.slice;
    this.count = Math.ceil((to - this.from) / this.slice);
    /** @type {Map<number, Float32Array>} */
    this.byThread = new Map();
    const end = lowerBound(samples.time, this.from + this.count * this.slice);
    for (let i = lowerBound(samples.time, this.from); i < end; i++) {
      if (filter.inside && !filter.inside[i]) continue;
      let band = this.byThread.get(samples.thread[i]);
      if (!band)
        this.byThread.set(samples.thread[i], (band = new Float32Array(this.count * kinds)));
      band[Math.floor((samples.time[i] - this.from) / this.slice) * kinds + samples.part[i]]++;
    }

    /** The sum of the chosen threads. */
    this.chosen = new Float32Array(this.count * kinds);
    this.peak = this.runningPeak = 0;
    for (let start = 0; start < this.chosen.length; start += kinds) {
      let all = 0;
      for (const [thread, band] of this.byThread) {
        // Samples come unevenly, but however many fall in a slice, a thread is only one.
        let count = 0;
        for (let i = start; i < start + kinds; i++) count += band[i];
        for (let i = start; count > 0 && i < start + kinds; i++) {
          band[i] /= Math.max(count, periods);
          if (!filter.threads[thread]) continue;
          this.chosen[i] += band[i];
          all += band[i];
        }
      }
      this.peak = Math.max(this.peak, all);
      this.runningPeak = Math.max(this.runningPeak, all - this.chosen[start + WAIT]);
    }
  }
}
