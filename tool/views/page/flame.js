// The flame graph, with its root at the top, so that a deep stack scrolls like a page.
import { Layout, ROW } from './layout.js';
import {
  FONT,
  byId,
  formatSamples,
  formatShare,
  formatTime,
  frameColor,
  matchColor,
  showTooltip,
  themeValue,
} from './look.js';
import { CATEGORIES, INCOMPLETE, OTHER } from './recording.js';
import { Surface } from './surface.js';

/** @import { Box } from './box.js' */
/** @import { Description } from './look.js' */
/** @import { PlacedBox } from './layout.js' */

const SHOWN_LINES = 4;

/**
 * @param {Box} box
 * @returns {Description}
 */
function describeBox(box) {
  const { recording, total, self } = box.tree;
  const { frames, strings } = recording;
  const amount = (/** @type {number} */ samples) =>
    [
      formatShare(samples, total[0]),
      formatSamples(samples),
      formatTime(samples * recording.period),
    ].join(' · ');
  const rows = [
    [
      box.isBottomUp && box.depth === 1 && box.parent?.func === -1 ? 'Self' : 'Total',
      amount(box.samples),
    ],
  ];
  if (box.func < 0) return { title: box.name, rows };
  const own = box.isBottomUp ? 0 : box.nodes.reduce((sum, node) => sum + self[node], 0);
  if (!box.isBottomUp) rows.push(['Self', own ? amount(own) : 'none']);

  /** @param {[string, number]} part */
  const withShare = ([text, samples]) =>
    samples < box.samples ? `${text} (${formatShare(samples, box.samples)})` : text;
  const kinds = box.splitBy((frame) => {
    const words = [
      CATEGORIES[frames.category[frame]],
      strings[frames.tier[frame]],
      frames.inlined[frame] && 'inlined',
    ];
    return [...new Set(words.filter(Boolean))].join(' ');
  });
  rows.push(['Code', kinds.map(withShare).join(', ')]);
  const modules = box.splitBy((frame) => strings[frames.module[frame]]).slice(0, SHOWN_LINES);
  if (modules.length > 0) rows.push(['Module', modules.map(withShare).join(', ')]);
  const lines = box.splitBy((frame) => {
    const [file, line] = [strings[frames.file[frame]], frames.line[frame]];
    return file && line ? `${file}:${line}` : file;
  });
  lines.slice(0, SHOWN_LINES).forEach((line, i) => rows.push([i ? '' : 'Source', withShare(line)]));
  return { title: box.name, rows };
}

export class Flame {
  /**
   * @param {Box} root
   * @param {(func: number) => void} onFocus
   */
  constructor(root, onFocus) {
    this.root = this.zoomed = root;
    this.onFocus = onFocus;
    /** @type {Box | null} The box under the pointer, or the one that the keys have reached. */
    this.current = null;
    /** @type {Description | null} */ this.description = null;
    /** A function to outline wherever it is, or -1. */
    this.outlined = -1;
    /** @type {Uint8Array | null} */ this.matches = null;
    this.mayFold = true;

    const host = byId('flame');
    this.layout = new Layout(root, host, this.mayFold);
    this.surface = new Surface(host, () => this.paint());
    new ResizeObserver(() => this.zoomTo(this.zoomed)).observe(host);
    byId('fold').addEventListener('click', () => this.toggleFold());
    host.addEventListener('pointermove', (event) =>
      this.point(this.boxAt(event), event.clientX, event.clientY),
    );
    host.addEventListener('pointerleave', () => this.point(null));
    host.addEventListener('blur', () => this.point(null));
    host.addEventListener('click', (event) => {
      const box = this.boxAt(event);
      if (box && this.layout.isFolded(box.depth)) this.toggleFold();
      else if (box) this.zoomTo(box);
    });
    host.addEventListener('keydown', (event) => this.press(event));
    host.addEventListener('contextmenu', (event) => {
      const box = this.boxAt(event);
      if (!box) return;
      event.preventDefault();
      onFocus(box.func);
    });
  }

  /**
   * Keeps the zoom, if the new graph is of the same thing.
   * @param {Box} root
   */
  show(root) {
    const isSame = root.func === this.root.func && root.isBottomUp === this.root.isBottomUp;
    if (!isSame) this.surface.host.scrollTop = 0;
    this.root = root;
    this.point(null);
    this.zoomTo(isSame ? root.follow(this.zoomed) : root);
  }

  /** @param {Box} box */
  zoomTo(box) {
    const { host } = this.surface;
    const isNew = box.depth !== this.zoomed.depth;
    this.zoomed = box;
    this.layout = new Layout(box, host, this.mayFold);
    this.surface.setHeight(this.layout.height);
    if (isNew) this.scrollTo(box);
    byId('fold').ariaPressed = String(this.mayFold);
    byId('fold').toggleAttribute('disabled', !this.layout.canFold);
    const all = box.tree.total[0];
    byId('selected').textContent =
      box.samples === all
        ? formatSamples(all)
        : `${box.samples.toLocaleString('en')} of ${formatSamples(all)}`;
    this.surface.redraw();
  }

  /** @param {number} func */
  outline(func) {
    this.outlined = func;
    this.surface.redraw();
  }

  toggleFold() {
    this.mayFold = !this.mayFold;
    this.point(null);
    this.zoomTo(this.zoomed);
  }

  paint() {
    const { surface, layout } = this;
    const text = themeValue('text');
    surface.context.font = FONT;
    surface.context.strokeStyle = text;
    const first = Math.max(0, layout.depthAt(surface.top));
    for (const row of layout.rows.slice(first, layout.depthAt(surface.bottom) + 1)) {
      for (const placed of row) this.paintBox(placed, text);
    }
    if (layout.folded.length > 0) this.labelFold(layout.folded);
  }

  /**
   * @param {PlacedBox} placed
   * @param {string} textColor
   */
  paintBox({ box, x, width }, textColor) {
    const { surface, matches, layout } = this;
    const { frames } = box.tree.recording;
    const y = layout.tops[box.depth];
    const room = layout.tops[box.depth + 1] - y;
    const height = room - Math.min(1, room / 4);
    const inner = width > 3 ? width - 1 : width;
    const frame = box.mainFrame;
    const category = frames.category[frame] ?? OTHER;
    const isMatch = matches?.[box.func] === 1;
    const isQuiet = matches ? !isMatch : box.depth < this.zoomed.depth;
    const color = isMatch
      ? matchColor()
      : frameColor(category, box.func, frames.inlined[frame] === 1);
    surface.context.globalAlpha = isQuiet && category !== INCOMPLETE ? 0.5 : 1;
    surface.fill(color, x, y, inner, height);
    surface.context.globalAlpha = isQuiet ? 0.75 : 1;
    if (!layout.isFolded(box.depth))
      surface.write(box.name, textColor, x + 4, y + ROW / 2, inner - 7);
    surface.context.globalAlpha = 1;
    if (box === this.current || (box.func === this.outlined && box.func >= 0)) {
      surface.context.lineWidth = box === this.current && height > 4 ? 2 : 1;
      surface.context.strokeRect(x + 0.5, y + 0.5, Math.max(inner - 1, 0.1), height - 1);
    }
  }

  /** @param {PlacedBox[]} folded */
  labelFold(folded) {
    const {
      surface,
      layout: { tops },
    } = this;
    const [first, last] = [folded[0], folded[folded.length - 1]];
    const text = `${folded.length} rows folded: ${first.box.name} \u2026 ${last.box.name}`;
    const width = Math.min(last.width - 24, surface.context.measureText(text).width + 1);
    const middle = (tops[first.box.depth] + tops[last.box.depth + 1]) / 2;
    surface.context.fillStyle = themeValue('page');
    surface.context.beginPath();
    surface.context.roundRect(last.x + 4, middle - ROW / 2, width + 16, ROW, ROW / 2);
    surface.context.fill();
    surface.write(text, themeValue('faint'), last.x + 12, middle + 0.5, width);
  }

  /** @param {MouseEvent} event */
  boxAt(event) {
    return this.layout.boxAt(this.surface.pointOf(event));
  }

  /**
   * @param {Box | null} box
   * @param {number} [x] in the window
   * @param {number} [y]
   */
  point(box, x, y) {
    if (box !== this.current) {
      this.current = box;
      this.description = box && describeBox(box);
      byId('status').textContent = this.description
        ? `${this.description.title} · ${this.description.rows[0][1]}`
        : '';
      this.outline(box?.func ?? -1);
    }
    showTooltip(this.description, x, y);
  }

  /** @param {Box} box */
  scrollTo(box) {
    const { host } = this.surface;
    const y = this.layout.tops[box.depth];
    host.scrollTop = Math.min(
      y - 2 * ROW,
      Math.max(host.scrollTop, y + 5 * ROW - host.clientHeight),
    );
  }

  /**
   * Points at a box, zooming out if it is out of the picture and in if it is too narrow for it.
   * @param {Box} box
   */
  goTo(box) {
    if (!this.layout.find(box)) this.zoomTo(box.parent ?? box);
    if (!this.layout.find(box)) this.zoomTo(box);
    this.scrollTo(box);
    const { host } = this.surface;
    const { left, top } = host.getBoundingClientRect();
    const y = top + this.layout.tops[box.depth] - host.scrollTop + ROW / 2;
    this.point(box, left + (this.layout.find(box)?.x ?? 0), y);
  }

  /** Goes to the widest match in the picture, and then to each of the others in turn. */
  goToNextMatch() {
    const found = this.layout.rows
      .flat()
      .map(({ box }) => box)
      .filter((box) => this.matches?.[box.func]);
    found.sort((a, b) => b.samples - a.samples);
    const next = found[(found.findIndex((box) => box === this.current) + 1) % found.length];
    if (next) this.goTo(next);
  }

  /**
   * @param {Box} box
   * @param {number} step
   */
  beside(box, step) {
    const row = this.layout.rows[box.depth].map((placed) => placed.box);
    const siblings = box.parent?.children ?? [];
    return row[row.indexOf(box) + step] ?? siblings[siblings.indexOf(box) + step];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || this.root.samples === 0) return;
    const box = this.current && this.layout.find(this.current) ? this.current : this.zoomed;
    /** @type {Record<string, () => Box | null | undefined | void>} */
    const actions = {
      ArrowUp: () => box.parent,
      ArrowDown: () => box.children[0],
      ArrowLeft: () => this.beside(box, -1),
      ArrowRight: () => this.beside(box, 1),
      Home: () => this.root,
      Enter: () => {
        this.zoomTo(box);
        return box;
      },
      f: () => this.onFocus(box.func),
    };
    if (!(event.key in actions)) return;
    event.preventDefault();
    const next = actions[event.key]();
    if (next) this.goTo(next);
  }
}
