// The strip of activity and spans, on which a range of time is chosen.
import { Activity, makeLanes } from './lanes.js';
import {
  SMALL_FONT,
  byId,
  formatTime,
  markColor,
  showTooltip,
  spanColor,
  themeValue,
} from './look.js';
import { lowerBound } from './recording.js';
import { Surface } from './surface.js';

/** @import { Lane } from './lanes.js' */
/** @import { Recording } from './recording.js' */
/** @import { SampleFilter } from './tree.js' */

const GUTTER = 150;
const AXIS = 16;
const GRAPH = 42;
const LANE = 15;
const SLICE_WIDTH = 3;
const SHORTEST_WINDOW = 100;
const ENDINGS = ['', 'at least, since its end was lost', 'so far: it is unfinished'];

export class Timeline {
  /**
   * @param {Recording} recording
   * @param {SampleFilter} filter
   * @param {(from: number, to: number) => void} onRange
   * @param {(thread: number) => void} onThread
   */
  constructor(recording, filter, onRange, onThread) {
    this.recording = recording;
    this.filter = filter;
    this.onRange = onRange;
    this.onThread = onThread;
    /** @type {[number, number]} */ this.window = [0, recording.duration];
    /** @type {Activity | null} */ this.knownActivity = null;
    this.lanes = makeLanes(recording);
    this.overview = new Surface(byId('overview'), () => this.paintOverview());
    this.overview.setHeight(AXIS + (recording.samples.time.length ? GRAPH : 0) + 3);
    this.details = new Surface(byId('lanes'), () => this.paintLanes());
    this.details.setHeight(this.lanes.length && this.lanes.length * LANE + 3);

    const host = byId('timeline');
    new ResizeObserver(() => this.refresh()).observe(host);
    for (const { canvas } of [this.overview, this.details]) {
      canvas.addEventListener('pointerdown', (event) => this.drag(event, canvas));
    }
    host.addEventListener('pointermove', (event) => this.hover(event));
    host.addEventListener('pointerleave', () => showTooltip(null));
    host.addEventListener('dblclick', () => this.zoomToRange());
    host.addEventListener('wheel', (event) => this.turnWheel(event), { passive: false });
    host.addEventListener('keydown', (event) => this.press(event));
  }

  /** After a change of anything but the range. */
  refresh() {
    this.knownActivity = null;
    this.overview.redraw();
    this.details.redraw();
    this.showRange();
  }

  get plotWidth() {
    return Math.max(1, this.overview.host.clientWidth - GUTTER - 4);
  }

  get activity() {
    return (this.knownActivity ??= new Activity(
      this.recording,
      this.window,
      this.plotWidth / SLICE_WIDTH,
      this.filter,
    ));
  }

  get hasRange() {
    return this.filter.from > 0 || this.filter.to < this.recording.duration;
  }

  /** A function from times to places, which stops at the edges. */
  scale() {
    const {
      plotWidth,
      window: [from, to],
    } = this;
    return (/** @type {number} */ time) =>
      GUTTER + plotWidth * Math.max(0, Math.min(1, (time - from) / (to - from)));
  }

  /** @param {MouseEvent} event */
  timeAt(event) {
    const [from, to] = this.window;
    const share = (this.overview.pointOf(event).x - GUTTER) / this.plotWidth;
    return from + (to - from) * Math.max(0, Math.min(1, share));
  }

  showRange() {
    const range = byId('range');
    const xOf = this.scale();
    range.hidden = !this.hasRange;
    range.style.left = `${xOf(this.filter.from)}px`;
    range.style.width = `${xOf(this.filter.to) - xOf(this.filter.from)}px`;
  }

  paintAxis() {
    const {
      overview,
      window: [from, to],
    } = this;
    const xOf = this.scale();
    const rough = ((to - from) * 90) / this.plotWidth;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    for (let time = Math.ceil(from / step) * step; time < to; time += step) {
      const x = Math.round(xOf(time));
      overview.fill(themeValue('line'), x, 2, 1, overview.bottom - 5);
      overview.write(
        time ? formatTime(time, step) : '0',
        themeValue('faint'),
        x + 4,
        AXIS / 2,
        overview.width - x - 4,
      );
    }
  }

  paintOverview() {
    const { overview } = this;
    overview.context.font = SMALL_FONT;
    this.paintAxis();
    if (this.recording.samples.time.length === 0) return;
    const { byCategory, peak, full } = this.activity;
    overview.write('Activity', themeValue('text'), 12, AXIS + 12, GUTTER);
    overview.write(
      `peak of ${(peak / full).toFixed(1)} threads`,
      themeValue('faint'),
      12,
      AXIS + 27,
      GUTTER - 16,
    );
    const heights = new Float64Array(this.activity.count);
    byCategory.forEach((counts, category) => {
      const color = markColor(category);
      this.eachSlice(counts, (count, x, width, slice) => {
        const height = (GRAPH * count) / peak;
        heights[slice] += height;
        overview.fill(color, x, AXIS + GRAPH - heights[slice], width, height);
      });
    });
  }

  /**
   * @param {Int32Array} counts
   * @param {(count: number, x: number, width: number, slice: number) => void} visit
   */
  eachSlice(counts, visit) {
    const { from, slice: length } = this.activity;
    const xOf = this.scale();
    counts.forEach((count, slice) => {
      const x = Math.round(xOf(from + slice * length));
      if (count > 0) visit(count, x, Math.round(xOf(from + (slice + 1) * length)) - x, slice);
    });
  }

  paintLanes() {
    const { details, lanes } = this;
    details.context.font = SMALL_FONT;
    for (
      let i = Math.floor(details.top / LANE);
      i < lanes.length && i * LANE < details.bottom;
      i++
    ) {
      const { thread, spans } = lanes[i];
      const y = i * LANE;
      details.context.globalAlpha = this.filter.threads[thread] ? 1 : 0.35;
      if (lanes[i - 1]?.thread !== thread) {
        details.fill(themeValue('line'), 12, y, details.width - 16, 1);
        details.write(
          this.recording.threads[thread].label,
          themeValue('faint'),
          12,
          y + LANE / 2 + 1,
          GUTTER - 18,
        );
      }
      if (spans.length > 0) {
        this.paintSpans(lanes[i], y);
        continue;
      }
      const color = themeValue('faint');
      this.eachSlice(this.activity.byThread[thread], (count, x, width) => {
        const height = Math.max(1, (LANE - 5) * Math.min(1, count / this.activity.full));
        details.fill(`${color}80`, x, y + LANE - 1 - height, width, height);
      });
    }
  }

  /**
   * Skips the spans that end in a pixel that is already drawn, so their number does not matter.
   * @param {Lane} lane
   * @param {number} y
   */
  paintSpans(lane, y) {
    const {
      details,
      recording: { spans, strings },
      window: [from, to],
    } = this;
    const xOf = this.scale();
    const pixel = (to - from) / this.plotWidth;
    const textColor = themeValue('text');
    for (let i = lowerBound(lane.ends, from); spans.start[lane.spans[i]] < to;) {
      const span = lane.spans[i];
      const x = xOf(spans.start[span]);
      const width = xOf(spans.end[span]) - x;
      details.fill(spanColor(spans.name[span]), x, y + 1, Math.max(1, width - 0.5), LANE - 1);
      details.write(strings[spans.name[span]], textColor, x + 3, y + LANE / 2 + 1, width - 5);
      i = Math.max(i + 1, lowerBound(lane.ends, spans.start[span] + pixel));
    }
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

  /** @param {PointerEvent} event */
  hover(event) {
    const { spans, strings, threads } = this.recording;
    const { lane, span } = this.find(event);
    if (!lane || span < 0 || event.buttons) return showTooltip(null);
    const length = spans.end[span] - spans.start[span] + spans.before[span];
    const rows = [
      ['Duration', `${formatTime(length)} ${ENDINGS[spans.ending[span]]}`],
      [
        'Start',
        spans.before[span] ? 'before this range' : formatTime(spans.start[span], length / 10),
      ],
      [spans.isAsync[span] ? 'Async, from' : 'Thread', threads[lane.thread].label],
    ];
    showTooltip({ title: strings[spans.name[span]], rows }, event.clientX, event.clientY);
  }

  /** @param {MouseEvent} event */
  click(event) {
    const { spans, duration } = this.recording;
    const { lane, span, isOnLabel } = this.find(event);
    const time = this.timeAt(event);
    if (lane && isOnLabel) this.onThread(lane.thread);
    else if (span >= 0) this.onRange(spans.start[span], spans.end[span] + 1);
    else if (time < this.filter.from || time > this.filter.to) this.onRange(0, duration);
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
        if (hasMoved) this.onRange(Math.min(anchor, time), Math.max(anchor, time));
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
   * @returns {[number, number]}
   */
  within(from, length) {
    const { duration } = this.recording;
    const fitted = Math.min(duration, Math.max(SHORTEST_WINDOW, length));
    const start = Math.max(0, Math.min(from, duration - fitted));
    return [start, start + fitted];
  }

  /**
   * @param {number} from
   * @param {number} length
   */
  zoomTo(from, length) {
    this.window = this.within(from, length);
    this.refresh();
  }

  zoomToRange() {
    const length = this.filter.to - this.filter.from;
    this.zoomTo(this.filter.from - length / 20, length * 1.1);
  }

  /** @param {WheelEvent} event */
  turnWheel(event) {
    const [from, to] = this.window;
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(Math.max(-0.4, Math.min(0.4, event.deltaY / 100)));
      const fixed = this.timeAt(event);
      this.zoomTo(fixed - (fixed - from) * factor, (to - from) * factor);
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.zoomTo(from + ((to - from) * event.deltaX) / this.plotWidth, to - from);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key === 'Enter') this.zoomToRange();
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    event.preventDefault();
    const step = (this.window[1] - this.window[0]) / 20;
    const { from, to } = this.filter;
    if (!this.hasRange) this.onRange(...this.within(this.window[0], 2 * step));
    else if (event.shiftKey)
      this.onRange(...this.within(from, Math.max(step, to - from + direction * step)));
    else this.onRange(...this.within(from + direction * step, to - from));
  }
}
