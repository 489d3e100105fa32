// What the timeline has to show: a lane for each thread's samples, and one for each depth of spans.
import { sumUp } from './counts.js';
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
  return recording.measure.threadOrder.flatMap((thread) =>
    recording.measure.samplesByThread[thread] > 0
      ? [{ thread, spans: [], ends: [] }, ...ofSpans[thread]]
      : ofSpans[thread],
  );
}

/**
 * What threads did in equal slices of time. A band has, for each slice and then each activity, how
 * many threads' worth of it there was; or its bytes, as a share of the most that any thread has.
 */
export class Bands {
  /**
   * @param {Recording} recording
   * @param {[number, number]} window
   * @param {number} most how many slices there is room for
   * @param {import('./tree.js').SampleFilter} filter
   */
  constructor({ samples, period, measure }, [from, to], most, filter) {
    const kinds = ACTIVITIES.length;
    // A whole number of periods, or steady work would look striped.
    const periods = Math.ceil((to - from) / most / period);
    this.slice = periods * period;
    this.from = Math.floor(from / this.slice) * this.slice;
    this.count = Math.ceil((to - this.from) / this.slice);
    /** @type {Map<number, Float64Array>} */
    this.byThread = new Map();
    this.addSamples(samples, filter, measure.isBytes ? 0 : period, measure.heaviest);
    /** What a height of 1 stands for. */
    this.unit = measure.isBytes ? this.largestSlice() : periods;

    /** The sum of the chosen threads. */
    this.chosen = new Float64Array(this.count * kinds);
    this.peak = this.runningPeak = 0;
    for (let start = 0; start < this.chosen.length; start += kinds) {
      let all = 0;
      for (const [thread, band] of this.byThread) {
        // Samples come unevenly, but however many fall in a slice, a thread is only one.
        let count = 0;
        for (let i = start; i < start + kinds; i++) count += band[i];
        for (let i = start; count > 0 && i < start + kinds; i++) {
          band[i] /= Math.max(count, this.unit);
          if (!filter.threads[thread]) continue;
          this.chosen[i] += band[i];
          all += band[i];
        }
      }
      this.peak = Math.max(this.peak, all);
      this.runningPeak = Math.max(this.runningPeak, all - this.chosen[start + WAIT]);
    }
  }

  /**
   * A block is in each slice at whose end it is live, and a run of periods in each that it covers.
   * @param {import('./measure.js').Samples} samples
   * @param {import('./tree.js').SampleFilter} filter
   * @param {number} period or 0 for bytes
   * @param {number} heaviest of the weights
   */
  addSamples({ time, thread, part, weight, released }, { inside }, period, heaviest) {
    const kinds = ACTIVITIES.length;
    const sliceAt = (/** @type {number} */ when) =>
      Math.max(0, Math.floor((when - this.from) / this.slice));
    const to = this.from + this.count * this.slice;
    const reach = weight ? (heaviest * period) / 2 : 0;
    const end = lowerBound(time, to + reach);
    for (let i = released ? 0 : lowerBound(time, this.from - reach); i < end; i++) {
      if (inside && !inside[i]) continue;
      let band = this.byThread.get(thread[i]);
      if (!band) this.byThread.set(thread[i], (band = new Float64Array(this.count * kinds)));
      const amount = weight ? weight[i] : 1;
      if (reach) {
        const first = time[i] - Math.floor((amount - 1) / 2) * period;
        this.addRun(band, part[i], first, amount, period);
        continue;
      }
      band[sliceAt(time[i]) * kinds + part[i]] += amount;
      const last = released ? sliceAt(released[i]) : Infinity;
      if (last < this.count) band[last * kinds + part[i]] -= amount;
    }
    for (const band of released ? this.byThread.values() : [])
      for (let i = kinds; i < band.length; i++) band[i] += band[i - kinds];
  }

  /**
   * @param {Float64Array} band
   * @param {number} part
   * @param {number} first the time of its first period
   * @param {number} periods
   * @param {number} period
   */
  addRun(band, part, first, periods, period) {
    const countBefore = (/** @type {number} */ slice) =>
      Math.min(periods, Math.max(0, Math.ceil((this.from + slice * this.slice - first) / period)));
    let slice = Math.max(0, Math.floor((first - this.from) / this.slice));
    for (; slice < this.count && countBefore(slice) < periods; slice++)
      band[slice * ACTIVITIES.length + part] += countBefore(slice + 1) - countBefore(slice);
  }

  largestSlice() {
    let largest = 1;
    for (const band of this.byThread.values()) {
      for (let start = 0; start < band.length; start += ACTIVITIES.length) {
        const slice = band.subarray(start, start + ACTIVITIES.length);
        largest = Math.max(largest, sumUp([...slice]));
      }
    }
    return largest;
  }
}
