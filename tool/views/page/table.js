// The table of functions. Rows are made a page at a time, as they are scrolled to.
import {
  byId,
  element,
  formatSamples,
  formatShare,
  shorterNames,
  showTooltip,
  swatch,
} from './look.js';

/** @import { Tree } from './tree.js' */

const PAGE_OF_ROWS = 80;
const NUMBERS_WIDTH = 150;
const LETTER_WIDTH = 6.5;
const COLUMNS = ['self', 'total', 'name'];

export class FunctionTable {
  /**
   * @param {Tree} tree
   * @param {(func: number) => void} onPoint
   * @param {(func: number) => void} onFocus
   */
  constructor(tree, onPoint, onFocus) {
    this.tree = tree;
    this.onPoint = onPoint;
    this.onFocus = onFocus;
    this.focused = -1;
    this.column = 'self';
    this.isReversed = false;
    /** @type {number[]} */ this.order = [];
    this.body = byId('rows');
    const { frames, names } = tree.recording;
    this.categories = new Uint8Array(names.length);
    frames.func.forEach((func, frame) => {
      this.categories[func] = Math.max(this.categories[func], frames.category[frame]);
    });

    for (const column of COLUMNS) {
      byId(`by-${column}`).addEventListener('click', () => {
        this.isReversed = column === this.column && !this.isReversed;
        this.column = column;
        this.sort();
      });
    }
    const host = byId('functions');
    host.addEventListener('scroll', () => {
      if (host.scrollTop + 2 * host.clientHeight > host.scrollHeight) this.addRows();
    });
    this.body.addEventListener('pointerleave', () => {
      onPoint(-1);
      showTooltip(null);
    });
  }

  /**
   * @param {Tree} tree
   * @param {Uint8Array | null} matches
   */
  show(tree, matches) {
    this.tree = tree;
    this.order = [];
    tree.functionTotal.forEach((total, func) => {
      if (total > 0 && (!matches || matches[func])) this.order.push(func);
    });
    this.sort();
  }

  /** @param {number} func */
  markFocused(func) {
    this.focused = func;
    [...this.body.children].forEach((row, i) => (row.ariaCurrent = String(this.order[i] === func)));
  }

  sort() {
    const {
      functionSelf: self,
      functionTotal: total,
      recording: { names },
    } = this.tree;
    /** @type {Record<string, (a: number, b: number) => number>} */
    const orders = {
      self: (a, b) => self[b] - self[a] || total[b] - total[a],
      total: (a, b) => total[b] - total[a] || self[b] - self[a],
      name: (a, b) => (names[a] < names[b] ? -1 : 1),
    };
    this.order.sort(orders[this.column]);
    if (this.isReversed) this.order.reverse();
    const direction = (this.column === 'name') === this.isReversed ? 'descending' : 'ascending';
    for (const column of COLUMNS)
      byId(`by-${column}`).ariaSort = column === this.column ? direction : null;
    this.body.replaceChildren();
    byId('functions').scrollTop = 0;
    this.addRows();
  }

  addRows() {
    const first = this.body.childElementCount;
    const letters = (byId('functions').clientWidth - NUMBERS_WIDTH) / LETTER_WIDTH;
    const rows = this.order
      .slice(first, first + PAGE_OF_ROWS)
      .map((func) => this.makeRow(func, letters));
    if (first === 0 && rows.length > 0) rows[0].tabIndex = 0;
    this.body.append(...rows);
  }

  /**
   * @param {number} func
   * @param {number} letters about how many of its name there is room for
   */
  makeRow(func, letters) {
    const {
      functionSelf,
      functionTotal,
      total: [all],
      recording,
    } = this.tree;
    const counts = [functionSelf[func], functionTotal[func]];
    const cells = counts.map((samples) => {
      const cell = element('td', samples ? formatShare(samples, all) : '');
      cell.style.setProperty('--share', `${2 * Math.floor((50 * samples) / all)}%`);
      return cell;
    });
    const title = recording.names[func];
    const names = [...shorterNames(title)];
    const name = element(
      'td',
      swatch(this.categories[func]),
      names.find(({ length }) => length <= letters) ?? names[names.length - 1],
      element('small', recording.modules[func]),
    );
    const row = element('tr', ...cells, name);
    row.tabIndex = -1;
    row.ariaCurrent = String(func === this.focused);

    const rows = ['Self', 'Total'].map((term, i) => [term, formatSamples(counts[i])]);
    const toggle = () => this.onFocus(func === this.focused ? -1 : func);
    row.addEventListener('pointermove', (event) =>
      showTooltip({ title, rows }, event.clientX, event.clientY),
    );
    row.addEventListener('pointerenter', () => this.onPoint(func));
    row.addEventListener('focus', () => this.onPoint(func));
    row.addEventListener('click', toggle);
    row.addEventListener('keydown', (event) => {
      const next = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling }[event.key];
      if (event.key === 'Enter') toggle();
      if (!(next instanceof HTMLElement)) return;
      event.preventDefault();
      next.focus();
    });
    return row;
  }
}
