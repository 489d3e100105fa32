// The user's hottest functions and lines, each charged with the work that was done below it.
import { amountCell, cell, functionRow, methodCell } from './cells.js';
import { sumUp } from './counts.js';
import { describeAmounts, otherActivities } from './describe.js';
import { baseName, byId, element, formatShare, swatch } from './look.js';
import { activityColor } from './palette.js';
import { ACTIVITIES, WAIT } from './recording.js';
import { Table } from './table.js';
import { Tree } from './tree.js';
import { WaitCounts } from './waits.js';

/** @import { Choices, Choose } from './choices.js' */
/** @import { Recording } from './recording.js' */
/** @import { Row } from './table.js' */
/** @import { SampleFilter } from './tree.js' */
/** @typedef {{func: number, place: string, nodes: number[], samples: number}} OwnLine */

const MOST_ROWS_IN_VIEW = 5;

/**
 * As in the text report, the shares are of all the samples.
 * @param {Tree} tree
 * @param {number[]} parts
 * @param {[string, number][]} [waits] which take the place of their activity
 */
function activitiesCell({ total }, parts, waits) {
  const notes = otherActivities(parts).flatMap(([activity, all]) => {
    /** @type {[string, number][]} */
    const shares = activity === WAIT && waits?.length ? waits : [[ACTIVITIES[activity], all]];
    return shares
      .filter(([, samples]) => samples >= sumUp(parts) / 100)
      .map(([name, samples]) => {
        const text = `${name} ${formatShare(samples, total.all[0])} `;
        return element('span', swatch(activityColor(activity)), text);
      });
  });
  return cell('activities', element('div', ...notes));
}

export class OwnCode {
  /**
   * @param {Recording} recording
   * @param {Choices} choices
   * @param {Choose} choose
   * @param {(func: number) => void} onPoint
   */
  constructor(recording, choices, choose, onPoint) {
    this.tree = new Tree(recording, new Set(), true);
    this.choices = choices;
    this.choose = choose;
    /** @type {OwnLine[]} */ this.lines = [];
    /** @type {number[]} */ this.funcs = [];
    /** @type {WaitCounts | null} */ this.waits = null;
    const { self, total } = this.tree.functions;
    this.functionTable = new Table(
      'own-functions',
      [
        {
          id: 'own-by-self',
          compare: (a, b) => self.all[b] - self.all[a] || total.all[b] - total.all[a],
        },
        { id: 'own-by-total', compare: (a, b) => total.all[b] - total.all[a] },
      ],
      (func) =>
        functionRow(this, func, (method, parts) => [
          this.nameCell(func, method),
          activitiesCell(this.tree, parts, method ? [] : this.waitsOf(func)),
        ]),
      onPoint,
    );
    this.lineTable = new Table(
      'own-lines',
      [{ id: 'lines-by-self', compare: (a, b) => this.lines[b].samples - this.lines[a].samples }],
      (line) => this.lineRow(this.lines[line]),
      onPoint,
    );

    // Its height is settled once, so that the graph does not move when a filter changes.
    const threads = recording.threads.map(() => true);
    this.count({ from: 0, to: recording.duration, threads, inside: null, activity: -1 });
    const busy = this.funcs.filter((func) => self.all[func] > 0);
    const hasOthers = recording.measures.length > 1;
    const wanted = hasOthers ? Infinity : Math.max(2, busy.length, this.lines.length);
    const rows = Math.min(MOST_ROWS_IN_VIEW, wanted);
    byId('own').style.setProperty('--rows', String(rows));
    byId('own-line-list').hidden = this.lines.length === 0 && !hasOthers;
    if (recording.ownStandsIn) byId('own-title').textContent = 'Application\u2019s functions';
  }

  /** @param {SampleFilter} filter */
  count(filter) {
    const { tree } = this;
    const { recording } = tree;
    tree.count(filter);
    this.waits = new WaitCounts(tree, filter);
    this.funcs = [...recording.names.keys()].filter(
      (func) => recording.isOwn[func] && tree.functions.total.all[func] > 0,
    );
    /** @type {Map<string, OwnLine>} */
    const lines = new Map();
    tree.self.all.forEach((samples, node) => {
      const [func, frame] = [tree.func[node], recording.nodes.frame[node]];
      if (!samples || !recording.isOwn[func] || !recording.frames.line[frame]) return;
      const place = recording.placeOf(frame);
      const line = lines.get(`${func} ${place}`) ?? { func, place, nodes: [], samples: 0 };
      lines.set(`${func} ${place}`, line);
      line.nodes.push(node);
      line.samples += samples;
    });
    this.lines = [...lines.values()];
  }

  /** @param {number} func */
  waitsOf(func) {
    const { waits, tree } = this;
    return waits?.sumOf([...waits.byNode.keys()].filter((node) => tree.func[node] === func));
  }

  /** @param {Choices} choices */
  show(choices) {
    const { functions, total } = this.tree;
    this.choices = choices;
    this.functionTable.show(this.funcs);
    this.lineTable.show([...this.lines.keys()]);
    const rest = total.all[0] - sumUp(this.funcs.map((func) => functions.self.all[func]));
    byId('own-rest').textContent = rest ? `${formatShare(rest, total.all[0])} outside` : '';
  }

  /**
   * @param {number} func
   * @param {number} method
   */
  nameCell(func, method) {
    const { names, files, signatures } = this.tree.recording;
    return method
      ? methodCell(names[func], signatures[method])
      : cell('name', names[func], element('small', baseName(files[func])));
  }

  /**
   * @param {OwnLine} line
   * @returns {Row}
   */
  lineRow({ func, place, nodes }) {
    const { tree } = this;
    const { names, source } = tree.recording;
    const parts = tree.self.sumOf(nodes);
    const text = source.get(place);
    const facts = [['Function', names[func]], ...(text ? [['Source', text]] : [])];
    return {
      key: `${func} ${place}`,
      cells: [
        amountCell(tree, parts),
        cell('place', baseName(place)),
        cell('source', text ? element('code', text) : element('small', `in ${names[func]}`)),
        activitiesCell(tree, parts, this.waits?.sumOf(nodes)),
      ],
      describe: () => ({
        title: place,
        rows: [...describeAmounts(tree, { Self: parts }), ...facts],
      }),
      isChosen: false,
      choose: () => this.choose({ focus: names[func], method: '', zoom: '' }),
      func,
    };
  }
}
