// The strip of activities and spans, on which a range of time is chosen.
import { SHORTEST_WINDOW, threadId } from './choices.js';
import { describeSpan } from './describe.js';
import { Bands, makeLanes } from './lanes.js';
import { byId, formatBytes, formatShare, showTooltip } from './look.js';
import { MemoryLines } from './memory.js';
import { ACTIVITIES, lowerBound } from './recording.js';
import { Surface } from './surface.js';
import { AXIS, GRAPH, GUTTER, LANE, paintLanes, paintOverview } from './timeline_picture.js';

/** @import { Choices, Choose } from './choices.js' */
/** @import { Lane } from './lanes.js' */
/** @import { Recording } from './recording.js' */
/** @import { SampleFilter } from './tree.js' */

const SLICE_WIDTH = 3;

export class Timeline {
  /**
   * @param {Recording} recording
   * @param {SampleFilter} filter which its owner keeps up to date
   * @param {Choices} choices
   * @param {Choose} choose
   */
  constructor(recording, filter, choices, choose) {
    this.recording = recording;
    this.filter = filter;
    this.choices = choices;
    this.choose = choose;
    /** @type {Lane[]} */ this.lanes = [];
    this.overview = new Surface(byId('overview'), () => paintOverview(this));
    this.details = new Surface(byId('lanes'), () => paintLanes(this));
    this.memory = new MemoryLines(recording, choices.thread);
    this.layOut();
    this.bands = this.countBands();

    const host = byId('timeline');
    new ResizeObserver(() => this.show(this.choices, true)).observe(host);
    for (const { canvas } of [this.overview, this.details]) {
      canvas.addEventListener('pointerdown', (event) => this.drag(event, canvas));
      canvas.addEventListener('dblclick', () => this.zoomToRange());
    }
    host.addEventListener('pointermove', (event) => this.hover(event));
    host.addEventListener('pointerleave', () => showTooltip(null));
    host.addEventListener('wheel', (event) => this.turnWheel(event), { passive: false });
    this.details.host.addEventListener('scroll', () => showTooltip(null));
    this.overview.host.addEventListener('keydown', (event) => this.press(event));
    byId('reset-timeline').addEventListener('click', () => this.zoomTo(0, Infinity));
  }

  layOut() {
    this.lanes = makeLanes(this.recording);
    this.overview.setHeight(AXIS + (this.recording.samples.time.length ? GRAPH : 0) + 3);
    this.details.setHeight(this.lanes.length && this.lanes.length * LANE + 3);
  }

  /**
   * @param {Choices} choices
   * @param {boolean} isStale whether more has changed than the range
   */
  show(choices, isStale) {
    if (choices.measure !== this.choices.measure) this.layOut();
    if (choices.thread !== this.choices.thread)
      this.memory = new MemoryLines(this.recording, choices.thread);
    this.choices = choices;
    const range = byId('range');
    const xOf = this.scale();
    range.hidden = !this.hasRange;
    range.style.left = `${xOf(choices.from)}px`;
    range.style.width = `${xOf(choices.to) - xOf(choices.from)}px`;
    byId('reset-timeline').hidden = choices.right - choices.left >= this.recording.duration;
    if (!isStale) return;
    this.bands = this.countBands();
    byId('memory').textContent = this.memory.label;
    byId('memory').hidden = !this.memory.label;
    byId('peak').hidden = this.recording.samples.time.length === 0;
    byId('peak').textContent = `peak of ${this.describePeak()}`;
    this.overview.redraw();
    this.details.redraw();
  }

  /** @param {number} height in a band */
  describeBytes(height) {
    const { unit, slice } = this.bands;
    return this.recording.samples.released
      ? formatBytes(height * unit)
      : `${formatBytes((height * unit * 1e9) / slice)}/s`;
  }

  describePeak() {
    if (this.recording.measure.isBytes) return this.describeBytes(this.bands.peak);
    const peak = this.bands.runningPeak.toFixed(1);
    const threads = peak === '1.0' ? '1 thread' : `${peak} threads`;
    return this.recording.hasWaiting ? `${threads} running` : threads;
  }

  countBands() {
    return new Bands(this.recording, this.window, this.plotWidth / SLICE_WIDTH, this.filter);
  }

  /** @returns {[number, number]} */
  get window() {
    return [this.choices.left, this.choices.right];
  }

  get plotWidth() {
    return Math.max(1, this.overview.host.clientWidth - GUTTER - 4);
  }

  get hasRange() {
    return this.choices.from > 0 || this.choices.to < this.recording.duration;
  }

  /** A function from times to places, which stops at the edges. */
  scale() {
    const { plotWidth } = this;
    const [from, to] = this.window;
    return (/** @type {number} */ time) =>
      GUTTER + plotWidth * Math.max(0, Math.min(1, (time - from) / (to - from)));
  }

  /** @param {MouseEvent} event */
  timeAt(event) {
    const [from, to] = this.window;
    const share = (this.overview.pointOf(event).x - GUTTER) / this.plotWidth;
    return Math.round(from + (to - from) * Math.max(0, Math.min(1, share)));
  }

  /** @param {MouseEvent} event */
  find(event) {
    const { x, y } = this.details.pointOf(event);
    const lane =
      event.target === this.details.canvas ? this.lanes[Math.floor(y / LANE)] : undefined;
    const slack = (this.window[1] - this.window[0]) / this.plotWidth;
    const time = this.timeAt(event);
    const span = lane?.spans[lowerBound(lane.ends, time - slack)] ?? -1;
    const isOnSpan = x >= GUTTER && this.recording.spans.start[span] <= time + slack;
    return { lane, span: isOnSpan ? span : -1, isOnLabel: x < GUTTER };
  }

  /**
   * What a thread was doing about then, or null if it has no samples there.
   * @param {number} thread
   * @param {number} time
   */
  describeBand(thread, time) {
    const { byThread, from, slice } = this.bands;
    const start = Math.floor((time - from) / slice) * ACTIVITIES.length;
    const rows = ACTIVITIES.flatMap((name, activity) => {
      const share = byThread.get(thread)?.[start + activity];
      if (!share) return [];
      const { isBytes } = this.recording.measure;
      return [[name, isBytes ? this.describeBytes(share) : formatShare(share, 1)]];
    });
    return rows.length > 0 ? { title: this.recording.threads[thread].label, rows } : null;
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { lane, span, isOnLabel } = this.find(event);
    let description = null;
    if (span >= 0) description = describeSpan(this.recording, span);
    else if (lane?.spans.length === 0 && !isOnLabel)
      description = this.describeBand(lane.thread, this.timeAt(event));
    showTooltip(event.buttons ? null : description, event.clientX, event.clientY);
  }

  /** @param {MouseEvent} event */
  click(event) {
    const { spans, duration, threads } = this.recording;
    const { lane, span, isOnLabel } = this.find(event);
    const time = this.timeAt(event);
    if (lane && isOnLabel) {
      const thread = threadId(threads[lane.thread]);
      this.choose({ thread: thread === this.choices.thread ? '' : thread });
    } else if (span >= 0) {
      this.choose({ from: spans.start[span], to: spans.end[span] + 1 });
    } else if (time < this.choices.from || time > this.choices.to) {
      this.choose({ from: 0, to: duration });
    }
  }

  /**
   * @param {PointerEvent} press
   * @param {HTMLElement} canvas
   */
  drag(press, canvas) {
    if (press.button !== 0) return;
    const anchor = this.timeAt(press);
    const listening = new AbortController();
    let hasMoved = false;
    canvas.setPointerCapture(press.pointerId);
    canvas.addEventListener(
      'pointermove',
      (event) => {
        hasMoved ||= Math.abs(event.clientX - press.clientX) > 3;
        const time = this.timeAt(event);
        if (hasMoved && time !== anchor)
          this.choose({ from: Math.min(anchor, time), to: Math.max(anchor, time) }, 'drag');
      },
      listening,
    );
    canvas.addEventListener('pointerup', (event) => hasMoved || this.click(event), listening);
    canvas.addEventListener('lostpointercapture', () => listening.abort(), listening);
  }

  /**
   * The nearest stretch of that length that the recording holds.
   * @param {number} from
   * @param {number} length
   */
  within(from, length) {
    const { duration } = this.recording;
    const fitted = Math.round(Math.min(duration, Math.max(SHORTEST_WINDOW, length)));
    const start = Math.round(Math.max(0, Math.min(from, duration - fitted)));
    return { from: start, to: start + fitted };
  }

  /**
   * @param {number} start
   * @param {number} length
   * @param {string} [gesture]
   */
  zoomTo(start, length, gesture) {
    const { from, to } = this.within(start, length);
    this.choose({ left: from, right: to }, gesture);
  }

  zoomToRange() {
    const length = this.choices.to - this.choices.from;
    this.zoomTo(this.choices.from - length / 20, length * 1.1);
  }

  /** @param {WheelEvent} event */
  turnWheel(event) {
    const [from, to] = this.window;
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(Math.max(-0.4, Math.min(0.4, event.deltaY / 100)));
      const fixed = this.timeAt(event);
      this.zoomTo(fixed - (fixed - from) * factor, (to - from) * factor, 'wheel');
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.zoomTo(from + ((to - from) * event.deltaX) / this.plotWidth, to - from, 'wheel');
    } else {
      return;
    }
    showTooltip(null);
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === 'Enter') this.zoomToRange();
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || event.metaKey) return;
    event.preventDefault();
    const step = (this.window[1] - this.window[0]) / 20;
    const { from, to } = this.choices;
    let range = this.within(from + direction * step, to - from);
    if (!this.hasRange) range = this.within(this.window[0], 2 * step);
    else if (event.shiftKey)
      range = this.within(from, Math.max(step, to - from + direction * step));
    this.choose(range, 'arrows');
  }
}
