// A table that sorts, opens up and works from the keyboard. Its rows are made a page at a time, as
// they are scrolled to, and it stays where it is when they are made again.
import { byId, element, showTooltip } from './look.js';

/** @import { Description } from './look.js' */

/**
 * @typedef {object} Row
 * @property {string} key the same each time that the row is made
 * @property {HTMLElement[]} cells
 * @property {() => Description} describe
 * @property {boolean} isChosen
 * @property {() => void} choose
 * @property {number} func to outline in the graph, or -1
 * @property {() => Row[]} [open] the rows inside it
 */

/**
 * @typedef {object} Column
 * @property {string} id of its heading
 * @property {(a: number, b: number) => number} compare
 * @property {boolean} [isAscending]
 */

const PAGE_OF_ROWS = 80;

export class Table {
  /**
   * @param {string} id of its body
   * @param {Column[]} columns the first is sorted by at the start
   * @param {(item: number) => Row} makeRow
   * @param {(func: number) => void} onPoint
   */
  constructor(id, columns, makeRow, onPoint) {
    this.body = byId(id);
    this.host = /** @type {HTMLElement} */ (this.body.closest('.list'));
    this.columns = columns;
    this.makeRow = makeRow;
    this.onPoint = onPoint;
    this.column = columns[0];
    this.isReversed = false;
    /** @type {number[]} */ this.items = [];
    this.made = 0;
    /** @type {Set<string>} */ this.opened = new Set();
    /** The row that Tab stops at. */
    this.activeKey = '';

    for (const column of columns) {
      byId(column.id).addEventListener('click', () => {
        this.isReversed = column === this.column && !this.isReversed;
        this.column = column;
        this.activeKey = '';
        this.host.scrollTop = 0;
        this.show(this.items);
      });
    }
    this.host.addEventListener('scroll', () => {
      const { scrollTop, clientHeight, scrollHeight } = this.host;
      showTooltip(null);
      if (scrollTop + 2 * clientHeight > scrollHeight) this.addRows(PAGE_OF_ROWS);
    });
    this.body.addEventListener('focusout', () => onPoint(-1));
    this.body.addEventListener('pointerleave', () => {
      onPoint(-1);
      showTooltip(null);
    });
  }

  /** @param {number[]} items */
  show(items) {
    const { compare, isAscending = false } = this.column;
    this.items = items.sort(this.isReversed ? (a, b) => compare(b, a) : compare);
    const direction = isAscending === this.isReversed ? 'descending' : 'ascending';
    for (const column of this.columns)
      byId(column.id).ariaSort = column === this.column ? direction : null;
    this.refresh();
  }

  refresh() {
    const { scrollTop } = this.host;
    const hadFocus = this.body.contains(document.activeElement);
    const count = Math.max(PAGE_OF_ROWS, scrollTop > 0 ? this.made : 0);
    this.made = 0;
    this.body.replaceChildren();
    this.addRows(count);
    this.host.scrollTop = scrollTop;
    const active = this.rows.find((row) => row.dataset.key === this.activeKey) ?? this.rows[0];
    if (active) active.tabIndex = 0;
    if (hadFocus) active?.focus({ preventScroll: true });
  }

  get rows() {
    return /** @type {HTMLElement[]} */ ([...this.body.children]);
  }

  /** @param {number} count */
  addRows(count) {
    for (const item of this.items.slice(this.made, this.made + count)) {
      const row = this.makeRow(item);
      this.made++;
      this.body.append(this.render(row, row));
      for (const inner of this.opened.has(row.key) ? (row.open?.() ?? []) : [])
        this.body.append(this.render(inner, row));
    }
  }

  /**
   * @param {Row} row
   * @param {boolean} isOpen
   */
  setOpen(row, isOpen) {
    if (!row.open) return;
    if (isOpen) this.opened.add(row.key);
    else this.opened.delete(row.key);
    this.activeKey = row.key;
    this.refresh();
  }

  /** @param {Row} row */
  makeOpener(row) {
    const isOpen = this.opened.has(row.key);
    const opener = Object.assign(element('button'), { className: 'opener', tabIndex: -1 });
    Object.assign(opener, { ariaLabel: 'Methods', ariaExpanded: String(isOpen) });
    opener.addEventListener('click', (event) => {
      event.stopPropagation();
      this.setOpen(row, !isOpen);
    });
    return opener;
  }

  /**
   * @param {Row} row
   * @param {Row} outer the row that it is inside, or itself
   */
  render(row, outer) {
    const line = element('tr', ...row.cells);
    Object.assign(line, { tabIndex: -1, ariaCurrent: String(row.isChosen) });
    line.dataset.key = row.key;
    line.classList.toggle('inner', row !== outer);
    if (row.open) line.querySelector('.name')?.append(this.makeOpener(row));
    line.addEventListener('pointermove', (event) =>
      showTooltip(row.describe(), event.clientX, event.clientY),
    );
    line.addEventListener('pointerenter', () => this.onPoint(row.func));
    line.addEventListener('focus', () => {
      for (const other of this.rows) other.tabIndex = other === line ? 0 : -1;
      this.activeKey = row.key;
      this.onPoint(row.func);
    });
    line.addEventListener('click', row.choose);
    line.addEventListener('keydown', (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const page = Math.floor(this.host.clientHeight / line.offsetHeight) - 1;
      /** @type {Record<string, () => void>} */
      const actions = {
        Enter: row.choose,
        ' ': row.choose,
        ArrowRight: () => this.setOpen(outer, true),
        ArrowLeft: () => this.setOpen(outer, false),
        ArrowUp: () => this.move(line, -1),
        ArrowDown: () => this.move(line, 1),
        PageUp: () => this.move(line, -page),
        PageDown: () => this.move(line, page),
        Home: () => this.move(line, -Infinity),
      };
      if (!(event.key in actions)) return;
      event.preventDefault();
      actions[event.key]();
    });
    return line;
  }

  /**
   * @param {HTMLElement} line
   * @param {number} distance
   */
  move(line, distance) {
    const target = Math.max(0, this.rows.indexOf(line) + distance);
    if (target >= this.body.childElementCount) this.addRows(PAGE_OF_ROWS);
    (this.rows[target] ?? this.body.lastElementChild).focus();
  }
}
