// The data that views/html.c writes, as columns of numbers.
import { Measure, blocksOf } from './measure.js';

/** @import { Samples } from './measure.js' */

/** In the order of views/labels.h. */
export const CATEGORIES = ['other', 'native', 'kernel', 'interpreted', 'JIT', 'incomplete'];
export const OTHER = 0;
export const INCOMPLETE = 5;

/** In the order of profile/frame.h. */
export const ACTIVITIES = ['code', 'gc', 'compile', 'dispatch', 'kernel', 'wait'];
export const WAIT = 5;

/** @typedef {{label: string, pid: number, tid: number, process: string}} Thread */
/** @typedef {{isAbsolute: boolean, steps: number[], deviations: number}} Diff */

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

/**
 * @param {string} text
 * @param {number[]} more rows of our own, to follow
 */
function decodeIndexes(text, ...more) {
  const column = decodeColumn(text, Int32Array);
  const longer = new Int32Array(column.length + more.length);
  longer.set(column);
  longer.set(more, column.length);
  return longer;
}

/** @param {string} text the steps from each time to the next */
function decodeTimes(text) {
  const times = decodeColumn(text, Float64Array);
  for (let i = 1; i < times.length; i++) times[i] += times[i - 1];
  return times;
}

/**
 * @param {Record<string, string>} table
 * @returns {Samples}
 */
function decodeSamples({ step, thread, node, part, weight }) {
  return {
    time: decodeTimes(step),
    thread: decodeIndexes(thread),
    node: decodeIndexes(node),
    part: decodeIndexes(part),
    weight: weight ? decodeColumn(weight, Float64Array) : null,
    released: null,
  };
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
    /** @type {string[]} */ this.notes = data.notes;
    /** @type {string[]} */ this.strings = data.strings;
    /** @type {Thread[]} */ this.threads = data.threads;
    /** @type {string | null} */ this.url = data.recordingUrl;
    /** @type {boolean} */ this.ownStandsIn = data.ownStandsIn;
    /** @type {Diff | null} */ this.diff = data.diff;
    this.duration = data.duration + 1;
    this.period = 1e9 / (data.frequency || 1);

    const { samples, allocations, nodes, frames, functions, spans, source } = data;
    /**
     * The width that a weight of 1 in each part is given. A diff's are the mean of its two runs,
     * and it has two more parts, of no width, for their numbers of samples.
     */
    this.scales = this.diff
      ? [...this.diff.steps.map((step) => step / 2), 0, 0]
      : ACTIVITIES.map(() => 1);
    const allocated = decodeSamples(allocations);
    this.measures = Object.entries(data.summaries).map(([name, summary]) => {
      let own = name === 'time' || this.diff ? decodeSamples(samples) : allocated;
      if (name === 'live' && !this.diff)
        own = blocksOf(own, decodeColumn(allocations.fate, Float64Array));
      return new Measure(name, summary, own, this.scales.length, this.threads.length);
    });
    this.hasBytes = this.measures.some(({ isBytes }) => isBytes);
    /** @type {string} */ this.firstMeasure = data.measure;
    /** The one that is shown. */
    this.measure = this.measureNamed(data.measure);

    // Two roots of our own come last, for the samples that a view leaves without any frame.
    const texts = (/** @type {string} */ column) =>
      Array.from(decodeIndexes(column), (text) => this.strings[text]);
    const none = this.strings.push('') - 1;
    this.names = texts(functions.name);
    const markers = ['[hidden]', '[no own code]'].map((name) =>
      this.names.includes(name) ? this.names.indexOf(name) : this.names.push(name) - 1,
    );
    this.modules = [...texts(functions.module), '', ''];
    this.files = [...texts(functions.file), '', ''];
    this.isOwn = decodeIndexes(functions.isOwn, 0, 0);
    this.whole = decodeIndexes(functions.whole, 0, 0).map((whole, func) =>
      this.isOwn[func] ? whole : func,
    );
    this.frames = {
      func: decodeIndexes(frames.func, ...markers),
      category: decodeIndexes(frames.category, OTHER, OTHER),
      inlined: decodeIndexes(frames.inlined, 0, 0),
      file: decodeIndexes(frames.file, none, none),
      line: decodeIndexes(frames.line, 0, 0),
      tier: decodeIndexes(frames.tier, none, none),
      module: decodeIndexes(frames.module, none, none),
      signature: decodeIndexes(frames.signature, none, none),
    };
    const frameCount = this.frames.func.length;
    this.nodes = {
      parent: decodeIndexes(nodes.parentDistance, 0, 0),
      frame: decodeIndexes(nodes.frame, frameCount - 2, frameCount - 1),
    };
    this.hiddenNode = this.nodes.frame.length - 2;
    this.unownedNode = this.nodes.frame.length - 1;
    for (let node = 1; node < this.hiddenNode; node++)
      this.nodes.parent[node] = node - this.nodes.parent[node];

    /** Of each method; the first is for frames that have none. */
    this.signatures = [''];
    /** @type {Map<number, Map<string, number>>} Each function's methods, by signature. */
    this.methods = new Map();
    this.methodOf = this.frames.signature.map((signature, frame) =>
      this.numberMethod(this.frames.func[frame], this.strings[signature]),
    );

    const [files, lines] = [texts(source.file), decodeIndexes(source.line)];
    /** The text of the hottest lines, by "file:line". */
    this.source = new Map(texts(source.text).map((text, i) => [`${files[i]}:${lines[i]}`, text]));

    const { waits, memory } = data;
    /** The columns have a row for each sample of time, or none without --wall. */
    this.waits = {
      kind: decodeIndexes(waits.kind),
      isIdle: decodeIndexes(waits.isIdle),
      /** @type {string[]} */ names: waits.names,
      /** @type {number} */ idleThreads: waits.idleThreads,
    };
    this.memory = {
      time: decodeTimes(memory.step),
      pid: decodeIndexes(memory.pid),
      series: decodeIndexes(memory.series),
      bytes: decodeColumn(memory.bytes, Float64Array),
    };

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

  /** @param {string} name which need not be of any */
  measureNamed(name) {
    const named = (/** @type {string} */ text) => this.measures.find((each) => each.name === text);
    return /** @type {Measure} */ (named(name) ?? named(this.firstMeasure));
  }

  get samples() {
    return this.measure.samples;
  }

  get hasWaiting() {
    return this.measure.samplesByPart[WAIT] > 0;
  }

  /**
   * @param {number} func
   * @param {string} signature
   */
  numberMethod(func, signature) {
    if (!signature) return 0;
    const known = this.methods.get(func) ?? new Map();
    if (!known.has(signature)) known.set(signature, this.signatures.push(signature) - 1);
    this.methods.set(func, known);
    return known.get(signature);
  }

  /**
   * Such as "parse.c:12", or as much of that as is known.
   * @param {number} frame
   */
  placeOf(frame) {
    const [file, line] = [this.strings[this.frames.file[frame]], this.frames.line[frame]];
    return file && line ? `${file}:${line}` : file;
  }

  /**
   * Marks the samples inside spans of one name. As with --span, an async one covers its process.
   * @param {string} text
   */
  samplesInside(text) {
    const { samples, spans, threads } = this;
    const name = this.strings.indexOf(text);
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
