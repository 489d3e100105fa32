// Draws the timeline: an axis, what the chosen threads did together, and then the lanes.
import { SMALL_FONT, formatTime } from './look.js';
import { activityColor, spanColor, themeValue } from './palette.js';
import { ACTIVITIES, lowerBound } from './recording.js';

/** @import { Lane } from './lanes.js' */
/** @import { Surface } from './surface.js' */
/** @import { Timeline } from './timeline.js' */

export const GUTTER = 150;
export const AXIS = 16;
export const GRAPH = 42;
export const LANE = 15;

/** @param {Timeline} timeline */
function paintAxis(timeline) {
  const { overview, plotWidth } = timeline;
  const [from, to] = timeline.window;
  const xOf = timeline.scale();
  const rough = ((to - from) * 90) / plotWidth;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const x = Math.round(xOf(time));
    const label = time ? formatTime(time, step) : '0';
    overview.fill(themeValue('line'), x, 2, 1, overview.bottom - 5);
    overview.write(label, themeValue('faint'), x + 4, AXIS / 2, overview.width - x - 4);
  }
}

/**
 * Stacks each slice's activities. Those that the filter leaves out are faint.
 * @param {Timeline} timeline
 * @param {Surface} surface
 * @param {Float64Array} band
 * @param {number} bottom
 * @param {number} unit the height of one thread
 */
function paintBand(timeline, surface, band, bottom, unit) {
  const { from, slice: length, count } = timeline.bands;
  const { activity: chosen } = timeline.filter;
  const xOf = timeline.scale();
  const alpha = surface.context.globalAlpha;
  const heights = new Float64Array(count);
  ACTIVITIES.forEach((_, activity) => {
    const color = activityColor(activity);
    surface.context.globalAlpha = chosen < 0 || chosen === activity ? alpha : alpha / 5;
    for (let slice = 0; slice < count; slice++) {
      const share = band[slice * ACTIVITIES.length + activity];
      if (share === 0) continue;
      const height = heights[slice] ? unit * share : Math.max(1, unit * share);
      const x = Math.round(xOf(from + slice * length));
      const width = Math.round(xOf(from + (slice + 1) * length)) - x;
      heights[slice] += height;
      surface.fill(color, x, bottom - heights[slice], width, height);
    }
  });
  surface.context.globalAlpha = alpha;
}

/** @param {Timeline} timeline */
export function paintOverview(timeline) {
  const { overview } = timeline;
  overview.context.font = SMALL_FONT;
  paintAxis(timeline);
  if (timeline.recording.samples.time.length === 0) return;
  const { chosen, peak } = timeline.bands;
  const tallest = timeline.recording.measure.isBytes ? peak || 1 : Math.max(1, peak);
  paintBand(timeline, overview, chosen, AXIS + GRAPH, GRAPH / tallest);
  timeline.memory.paint(timeline, AXIS + GRAPH, GRAPH);
}

/**
 * Skips the spans that end in a pixel that is already drawn, so their number does not matter.
 * @param {Timeline} timeline
 * @param {Lane} lane
 * @param {number} y
 */
function paintSpans(timeline, lane, y) {
  const { details, plotWidth } = timeline;
  const { spans, strings } = timeline.recording;
  const [from, to] = timeline.window;
  const xOf = timeline.scale();
  const pixel = (to - from) / plotWidth;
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

/** @param {Timeline} timeline */
export function paintLanes(timeline) {
  const { details, lanes, filter, recording } = timeline;
  details.context.font = SMALL_FONT;
  const end = Math.min(lanes.length, Math.ceil(details.bottom / LANE));
  for (let i = Math.floor(details.top / LANE); i < end; i++) {
    const { thread, spans } = lanes[i];
    const y = i * LANE;
    details.context.globalAlpha = filter.threads[thread] ? 1 : 0.35;
    if (lanes[i - 1]?.thread !== thread) {
      const { label } = recording.threads[thread];
      details.fill(themeValue('line'), 12, y, details.width - 16, 1);
      details.write(label, themeValue('faint'), 12, y + LANE / 2 + 1, GUTTER - 18);
    }
    const band = timeline.bands.byThread.get(thread);
    if (spans.length > 0) paintSpans(timeline, lanes[i], y);
    else if (band) paintBand(timeline, details, band, y + LANE - 1, LANE - 4);
  }
}
