// The spans of the chosen threads and name. Choosing one keeps its range of time.
import { cell } from './cells.js';
import { isThreadChosen } from './choices.js';
import { describeSpan, spanLength } from './describe.js';
import { element, formatTime, swatch } from './look.js';
import { spanColor } from './palette.js';
import { Table } from './table.js';

/** @import { Choices, Choose } from './choices.js' */
/** @import { Recording } from './recording.js' */
/** @import { Row } from './table.js' */

export class SpanList {
  /**
   * @param {Recording} recording
   * @param {Choices} choices
   * @param {Choose} choose
   */
  constructor(recording, choices, choose) {
    this.recording = recording;
    this.choices = choices;
    this.choose = choose;
    /** The filters that the list was made with, since sorting a million spans takes a while. */
    this.listed = '';
    const nameOf = (/** @type {number} */ span) => recording.strings[recording.spans.name[span]];
    this.table = new Table(
      'span-rows',
      [
        {
          id: 'by-duration',
          compare: (a, b) => spanLength(recording, b) - spanLength(recording, a) || a - b,
        },
        { id: 'by-start', compare: (a, b) => a - b, isAscending: true },
        {
          id: 'by-span',
          compare: (a, b) => (nameOf(a) === nameOf(b) ? a - b : nameOf(a) < nameOf(b) ? -1 : 1),
          isAscending: true,
        },
      ],
      (span) => this.makeRow(span),
      () => {},
    );
  }

  /** @param {Choices} choices */
  show(choices) {
    const { spans, strings, threads } = this.recording;
    const filters = `${choices.thread} ${choices.span}`;
    this.choices = choices;
    if (filters === this.listed) return this.table.refresh();
    this.listed = filters;
    const isChosen = threads.map((thread) => isThreadChosen(thread, choices.thread));
    this.table.show(
      [...spans.start.keys()].filter(
        (span) =>
          isChosen[spans.thread[span]] &&
          (!choices.span || strings[spans.name[span]] === choices.span),
      ),
    );
  }

  /**
   * @param {number} span
   * @returns {Row}
   */
  makeRow(span) {
    const { recording, choices } = this;
    const { spans, strings, threads, duration } = recording;
    const [from, to] = [spans.start[span], spans.end[span] + 1];
    const isChosen = choices.from === from && choices.to === to;
    const isInView = from < choices.right && to > choices.left;
    const window = isInView ? {} : { left: 0, right: duration };
    const length = formatTime(spanLength(recording, span));
    return {
      key: String(span),
      cells: [
        cell('number', spans.ending[span] ? `\u2265 ${length}` : length),
        cell('number', from ? formatTime(from, Math.max(from / 1000, 1)) : '0'),
        cell(
          'name',
          swatch(spanColor(spans.name[span])),
          strings[spans.name[span]],
          element('small', threads[spans.thread[span]].label),
        ),
      ],
      describe: () => describeSpan(recording, span),
      isChosen,
      choose: () => this.choose(isChosen ? { from: 0, to: duration } : { from, to, ...window }),
      func: -1,
    };
  }
}
