// The memory of one process, as lines over the timeline's overview.
import { formatBytes } from './look.js';
import { themeValue } from './palette.js';

/** @import { Recording } from './recording.js' */
/** @import { Timeline } from './timeline.js' */

/** As in profile/format.h. */
const RESIDENT_SERIES = 0;
const HEAP_SERIES = 2;

/** That of the largest process among those of the chosen threads. */
export class MemoryLines {
  /**
   * @param {Recording} recording
   * @param {string} thread as it is chosen
   */
  constructor({ memory }, thread) {
    const { pid, series, bytes } = (this.memory = memory);
    const all = [...pid.keys()].filter((i) => !thread || pid[i] === parseInt(thread));
    const most = (/** @type {number[]} */ readings) =>
      readings.reduce((best, i) => (best < 0 || bytes[i] > bytes[best] ? i : best), -1);
    const largest = most(all.filter((i) => series[i] !== HEAP_SERIES));
    this.readings = all.filter((i) => pid[i] === pid[largest]);
    this.resident = bytes[largest] ?? 0;
    this.heap = bytes[most(this.readings.filter((i) => series[i] === HEAP_SERIES))] ?? 0;
  }

  get label() {
    const heap = this.heap ? `  \u2504 ${formatBytes(this.heap)} of heap` : '';
    return this.resident ? `Peaks: \u2500 ${formatBytes(this.resident)} resident${heap}` : '';
  }

  /**
   * @param {Timeline} timeline
   * @param {number} bottom
   * @param {number} height which the peak reaches
   */
  paint(timeline, bottom, height) {
    const { time, series, bytes } = this.memory;
    const { context } = timeline.overview;
    const xOf = timeline.scale();
    const [from, to] = timeline.window;
    const unit = height / Math.max(this.resident, this.heap, 1);
    context.save();
    context.strokeStyle = themeValue('text');
    for (const wanted of [RESIDENT_SERIES, HEAP_SERIES]) {
      const own = this.readings.filter((i) => series[i] === wanted);
      context.setLineDash(wanted === HEAP_SERIES ? [3, 3] : []);
      context.beginPath();
      own.forEach((i, place) => {
        const end = time[own[place + 1]] ?? to;
        if (end <= from || time[i] >= to) return;
        const y = Math.round(bottom - bytes[i] * unit) + 0.5;
        context.lineTo(xOf(time[i]), y);
        context.lineTo(xOf(end), y);
      });
      context.stroke();
    }
    context.restore();
  }
}
