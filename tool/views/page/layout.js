// Where the flame graph's boxes go. A runtime's start-up frames can fill the window before any of
// the program's appear, so the top of such a trunk is folded: its rows are all there, but thin.
// The row in which one of the user's functions first appears is not folded.
import { lowerBound } from './recording.js';

/** @import { Box } from './box.js' */
/** @typedef {{box: Box, x: number, width: number}} PlacedBox */

export const ROW = 19;
const PADDING = 8;
const NARROWEST = 0.6;

const TRUNK_SHARE = 0.6; // of the width: a row with a box this wide is part of the trunk
const TRUNK_ROOM = 0.4; // of the height
const FOLD_START = 2; // below the roots, where an incomplete stack has its label
const FOLD_HEIGHT = 2 * ROW;
const FEWEST_FOLDED = 6;
const ENDLESS_TRUNK = 1000; // rows; in so many, code with no source is not taken for the user's
const CALLERS_KEPT = 2; // above a box that is zoomed to

/**
 * The boxes that are wide enough to see, by depth.
 * @param {Box} zoomed
 * @param {number} full its width
 */
function placeBoxes(zoomed, full) {
  const scale = full / zoomed.samples;
  /** @type {PlacedBox[][]} */
  const rows = [];
  for (let box = /** @type {Box | null} */ (zoomed); box?.samples; box = box.parent) {
    rows[box.depth] = [{ box, x: PADDING, width: full }];
  }
  for (let row = rows[zoomed.depth] ?? []; row.length > 0;) {
    const next = [];
    for (const { box } of row) {
      for (const child of box.children) {
        const width = child.samples * scale;
        if (width < NARROWEST) break;
        next.push({ box: child, x: PADDING + (child.offset - zoomed.offset) * scale, width });
      }
    }
    if (next.length > 0) rows.push(next);
    row = next;
  }
  return rows;
}

/**
 * The longest run of the rows before `end` that bring in none of the user's functions.
 * @param {PlacedBox[][]} rows
 * @param {number} end
 */
function longestFoldableRun(rows, end) {
  const seen = new Set();
  let best = [FOLD_START, FOLD_START];
  for (let depth = 1, start = FOLD_START; depth < end; depth++) {
    const before = seen.size;
    for (const { box } of rows[depth]) {
      if (box.isUsers && (end < ENDLESS_TRUNK || box.recording.files[box.func])) seen.add(box.func);
    }
    if (seen.size > before) start = depth + 1;
    else if (depth + 1 - start > best[1] - best[0]) best = [start, depth + 1];
  }
  return best;
}

export class Layout {
  /**
   * @param {Box} zoomed
   * @param {HTMLElement} host
   * @param {boolean} mayFold
   */
  constructor(zoomed, { clientWidth, clientHeight }, mayFold) {
    const full = clientWidth - 2 * PADDING;
    this.width = full;
    this.rows = placeBoxes(zoomed, full);
    const trunk = this.rows.flatMap((row) => row.filter(({ width }) => width > full * TRUNK_SHARE));
    const limit = Math.min(
      trunk.length - Math.ceil((clientHeight * TRUNK_ROOM) / ROW),
      zoomed.parent ? zoomed.depth - CALLERS_KEPT : Infinity,
    );
    const fits = this.rows.length * ROW < clientHeight;
    const [start, end] = longestFoldableRun(this.rows, limit);
    this.foldStart = start;
    this.canFold = !fits && end - start >= FEWEST_FOLDED;
    /** The trunk's boxes in the rows that are folded. */
    this.folded = this.canFold && mayFold ? trunk.slice(start, end) : [];
    /** The top of each row, and the bottom of the last. */
    this.tops = [PADDING];
    this.rows.forEach((row, depth) => {
      this.tops.push(
        this.tops[depth] + (this.isFolded(depth) ? FOLD_HEIGHT / this.folded.length : ROW),
      );
    });
    this.height = this.tops[this.rows.length] + PADDING;
  }

  /** @param {number} depth */
  isFolded(depth) {
    return depth >= this.foldStart && depth < this.foldStart + this.folded.length;
  }

  /** @param {number} y */
  depthAt(y) {
    return lowerBound(this.tops, y) - 1;
  }

  /** @param {{x: number, y: number}} point */
  boxAt({ x, y }) {
    const row = this.rows[this.depthAt(y)];
    return row?.find((placed) => x >= placed.x && x < placed.x + placed.width)?.box ?? null;
  }

  /** @param {Box} box */
  find(box) {
    return this.rows[box.depth]?.find((placed) => placed.box === box);
  }
}
