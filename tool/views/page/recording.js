// The data that views/html.c writes, as columns of numbers.

/** In the order of views/labels.h. */
export const CATEGORIES = ['other', 'native', 'kernel', 'interpreted', 'JIT', 'incomplete'];
export const OTHER = 0;
export const INCOMPLETE = 5;

/** @typedef {{label: string, pid: number, process: string}} Thread */

/**
 * @template {Float64Array | Int32Array} Column
 * @param {string} text Base64 of integers, with seven bits to a byte
 * @param {new (length: number) => Column} Type
 */
function decodeColumn(text, Type) {
  const bytes = atob(text);
  let count = 0;
  for (let i = 0; i < bytes.length; i++) if (bytes.charCodeAt(i) < 128) count++;
  const column = new Type(count);
  for (let i = 0, row = 0, scale = 1; i < bytes.length; i++) {
    const byte = bytes.charCodeAt(i);
    column[row] += (byte & 127) * scale;
    scale = byte < 128 ? 1 : scale * 128;
    if (byte < 128) row++;
  }
  return column;
}

/** @param {string} text */
function decodeIndexes(text) {
  return decodeColumn(text, Int32Array);
}

/** @param {string} text the steps from each time to the next */
function decodeTimes(text) {
  const times = decodeColumn(text, Float64Array);
  for (let i = 1; i < times.length; i++) times[i] += times[i - 1];
  return times;
}

/**
 * The first index whose value is not below `value`.
 * @param {ArrayLike<number>} sorted
 * @param {number} value
 */
export function lowerBound(sorted, value) {
  let low = 0;
  for (let high = sorted.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Times are nanoseconds from the start. Columns of text hold indexes into `strings`. */
export class Recording {
  /** @param {string} json */
  constructor(json) {
    const data = JSON.parse(json);
    /** @type {string} */ this.title = data.title;
    /** @type {string} */ this.command = data.command;
    /** @type {string} */ this.summary = data.summary;
    /** @type {string[]} */ this.notes = data.notes;
    /** @type {string[]} */ this.strings = data.strings;
    /** @type {Thread[]} */ this.threads = data.threads;
    /** @type {string | null} */ this.url = data.recordingUrl;
    this.duration = data.duration + 1;
    this.period = 1e9 / (data.frequency || 1);

    const { samples, nodes, frames, functions, spans } = data;
    this.samples = {
      time: decodeTimes(samples.step),
      thread: decodeIndexes(samples.thread),
      node: decodeIndexes(samples.node),
    };
    this.samplesByThread = new Int32Array(this.threads.length);
    for (const thread of this.samples.thread) this.samplesByThread[thread]++;
    /** Busiest first. */
    this.threadOrder = [...this.threads.keys()].sort(
      (a, b) => this.samplesByThread[b] - this.samplesByThread[a],
    );
    this.nodes = {
      parent: decodeIndexes(nodes.parentDistance).map((distance, node) => node - distance),
      frame: decodeIndexes(nodes.frame),
    };
    this.frames = {
      func: decodeIndexes(frames.func),
      category: decodeIndexes(frames.category),
      inlined: decodeIndexes(frames.inlined),
      file: decodeIndexes(frames.file),
      line: decodeIndexes(frames.line),
      tier: decodeIndexes(frames.tier),
      module: decodeIndexes(frames.module),
    };
    this.names = Array.from(decodeIndexes(functions.name), (name) => this.strings[name]);
    this.modules = Array.from(decodeIndexes(functions.module), (name) => this.strings[name]);
    const start = decodeTimes(spans.step);
    this.spans = {
      start,
      end: decodeColumn(spans.length, Float64Array).map((length, span) => start[span] + length),
      before: decodeColumn(spans.before, Float64Array),
      name: decodeIndexes(spans.name),
      thread: decodeIndexes(spans.thread),
      isAsync: decodeIndexes(spans.isAsync),
      ending: decodeIndexes(spans.ending),
    };
  }

  /**
   * Marks the samples inside spans of one name. As with --span, an async one covers its process.
   * @param {number} name
   */
  samplesInside(name) {
    const { samples, spans, threads } = this;
    const inside = new Uint8Array(samples.time.length);
    const coveredUntil = threads.map(() => -1);
    /** @type {Map<number, number>} */
    const processUntil = new Map();
    for (let i = 0, span = 0; i < inside.length; i++) {
      for (; spans.start[span] <= samples.time[i]; span++) {
        if (spans.name[span] !== name) continue;
        const thread = spans.thread[span];
        const { pid } = threads[thread];
        if (spans.isAsync[span])
          processUntil.set(pid, Math.max(processUntil.get(pid) ?? 0, spans.end[span]));
        else coveredUntil[thread] = Math.max(coveredUntil[thread], spans.end[span]);
      }
      const thread = samples.thread[i];
      const until = Math.max(coveredUntil[thread], processUntil.get(threads[thread].pid) ?? -1);
      inside[i] = Number(samples.time[i] <= until);
    }
    return inside;
  }
}
