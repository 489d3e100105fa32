// Draws the flame graph. A box has the colour of most of its samples, and if they are mixed, a
// strip along its foot shows how.
import { judge } from './change.js';
import { indexOfLargest, sumUp } from './counts.js';
import { ROW } from './layout.js';
import { FONT } from './look.js';
import {
  activityColor,
  activityFill,
  categoryColor,
  changeColor,
  matchColor,
  themeValue,
  waitingPattern,
} from './palette.js';
import { INCOMPLETE, WAIT } from './recording.js';

/** @import { Box } from './box.js' */
/** @import { Flame } from './flame.js' */
/** @import { PlacedBox } from './layout.js' */

const STRIP = 3;

/**
 * @param {Flame} flame
 * @param {Box} box
 */
function colorOf({ matches, isByActivity, changeScale }, box) {
  if (matches?.[box.func]) return matchColor();
  if (box.recording.diff)
    return changeColor(judge(box.recording, box.parts).sureGrowth / changeScale);
  return isByActivity && !box.categories[INCOMPLETE]
    ? activityFill(indexOfLargest(box.parts))
    : categoryColor(indexOfLargest(box.categories));
}

/**
 * @param {Flame} flame
 * @param {PlacedBox} placed
 * @param {number} y
 */
function paintStrip({ surface, isByActivity }, { box, x, width }, y) {
  const shares = isByActivity ? box.parts : box.categories;
  const all = sumUp(shares);
  if (shares.includes(all)) return;
  for (const [kind, samples] of [...shares.entries()].sort((a, b) => b[1] - a[1])) {
    const color = isByActivity ? activityColor(kind) : categoryColor(kind);
    surface.fill(color, x, y, (width * samples) / all, STRIP);
    x += (width * samples) / all;
  }
}

/**
 * @param {Flame} flame
 * @param {PlacedBox} placed
 * @param {{text: string, waiting: CanvasPattern}} inks
 */
function paintBox(flame, { box, x, width }, inks) {
  const { surface, matches, layout } = flame;
  const { context } = surface;
  const y = layout.tops[box.depth];
  const room = layout.tops[box.depth + 1] - y;
  const height = room - Math.min(1, room / 4);
  const inner = width > 3 ? width - 1 : width;
  const isFolded = layout.isFolded(box.depth);
  const isQuiet = matches ? !matches[box.func] : box.depth < flame.zoomed.depth;
  context.globalAlpha = isQuiet && !box.categories[INCOMPLETE] ? 0.5 : 1;
  surface.fill(colorOf(flame, box), x, y, inner, height);
  if (!isFolded && !matches && !box.recording.diff && inner > 3)
    paintStrip(flame, { box, x, width: inner }, y + height - STRIP);
  if (box.recording.hasWaiting && !flame.isByActivity) {
    const waited = (inner * box.parts[WAIT]) / box.samples;
    context.fillStyle = inks.waiting;
    context.fillRect(x + inner - waited, y, waited, height);
  }
  context.globalAlpha = isQuiet ? 0.75 : 1;
  if (!isFolded && inner > 18) {
    context.font = box.isUsers ? `600 ${FONT}` : FONT;
    surface.write(box.name, inks.text, x + 4, y + ROW / 2, inner - 7);
  }
  context.globalAlpha = 1;
  if (box === flame.current || (box.func === flame.outlined && box.func >= 0)) {
    context.lineWidth = box === flame.current && height > 4 ? 2 : 1;
    context.strokeRect(x + 0.5, y + 0.5, Math.max(inner - 1, 0.1), height - 1);
  }
}

/** @param {Flame} flame */
function labelFold({ surface, layout: { tops, folded } }) {
  const [first, last] = [folded[0], folded[folded.length - 1]];
  const text = `${folded.length} rows folded: ${first.box.name} \u2026 ${last.box.name}`;
  surface.context.font = FONT;
  const width = Math.min(last.width - 24, surface.context.measureText(text).width + 1);
  const middle = (tops[first.box.depth] + tops[last.box.depth + 1]) / 2;
  surface.context.fillStyle = themeValue('page');
  surface.context.beginPath();
  surface.context.roundRect(last.x + 4, middle - ROW / 2, width + 16, ROW, ROW / 2);
  surface.context.fill();
  surface.write(text, themeValue('faint'), last.x + 12, middle + 0.5, width);
}

/** @param {Flame} flame */
export function paintFlame(flame) {
  const { surface, layout } = flame;
  const inks = { text: themeValue('text'), waiting: waitingPattern(surface.context) };
  surface.context.strokeStyle = inks.text;
  const first = Math.max(0, layout.depthAt(surface.top));
  for (const row of layout.rows.slice(first, layout.depthAt(surface.bottom) + 1)) {
    for (const placed of row) paintBox(flame, placed, inks);
  }
  if (layout.folded.length > 0) labelFold(flame);
}
