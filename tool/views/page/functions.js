// The table of every function. In a diff it is ranked by the size of each change, noise last.
import { cell, functionRow, methodCell } from './cells.js';
import { judge } from './change.js';
import { indexOfLargest } from './counts.js';
import { describeShare } from './describe.js';
import { byId, element, shorterNames, swatch } from './look.js';
import { activityFill, categoryColor } from './palette.js';
import { Table } from './table.js';

/** @import { Choices, Choose } from './choices.js' */
/** @import { Counts } from './counts.js' */
/** @import { Tree } from './tree.js' */

const NUMBERS_WIDTH = 160;
const LETTER_WIDTH = 6.5;

export class FunctionTable {
  /**
   * @param {Tree} tree
   * @param {Choices} choices
   * @param {Choose} choose
   * @param {(func: number) => void} onPoint
   */
  constructor(tree, choices, choose, onPoint) {
    this.tree = tree;
    this.choices = choices;
    this.choose = choose;
    /** About how many letters of a name there is room for. */
    this.letters = 0;
    /** @type {Float64Array[]} What each function is ranked by, for self and for total. */
    this.ranks = [];
    const { names } = tree.recording;
    /** @type {(first: number) => (a: number, b: number) => number} */
    const byRank = (first) => (a, b) => {
      const [one, other] = [this.ranks[first], this.ranks[1 - first]];
      return one[b] - one[a] || other[b] - other[a] || a - b;
    };
    this.table = new Table(
      'rows',
      [
        { id: 'by-self', compare: byRank(0) },
        { id: 'by-total', compare: byRank(1) },
        { id: 'by-name', compare: (a, b) => (names[a] < names[b] ? -1 : 1), isAscending: true },
      ],
      (func) => functionRow(this, func, (method) => [this.nameCell(func, method)]),
      onPoint,
    );
  }

  /**
   * @param {Tree} tree
   * @param {Uint8Array | null} matches
   * @param {Choices} choices
   */
  show(tree, matches, choices) {
    const { recording, functions } = tree;
    [this.tree, this.choices] = [tree, choices];
    this.letters = (byId('lists').clientWidth - NUMBERS_WIDTH) / LETTER_WIDTH;
    const sizes = (/** @type {Counts} */ counts) =>
      counts.all.map((_, func) => Math.abs(judge(recording, counts.at(func)).sureGrowth));
    this.ranks = [functions.self, functions.total].map((counts) =>
      recording.diff ? sizes(counts) : counts.all,
    );
    this.table.show(
      [...recording.names.keys()].filter(
        (func) => functions.total.all[func] > 0 && (!matches || matches[func]),
      ),
    );
  }

  /**
   * @param {number} func
   * @param {number} method
   */
  nameCell(func, method) {
    const { tree } = this;
    const { names, modules, signatures, diff } = tree.recording;
    if (method) return methodCell(names[func], signatures[method]);
    const spellings = [...shorterNames(names[func])];
    const parts = tree.functions.total.at(func);
    const color = this.choices.byActivity
      ? activityFill(indexOfLargest(parts))
      : categoryColor(tree.categoryOf(func));
    return cell(
      'name',
      diff ? '' : swatch(color),
      spellings.find(({ length }) => length <= this.letters) ?? spellings[spellings.length - 1],
      element('small', diff ? describeShare(tree, parts) : modules[func]),
    );
  }
}
