// The flame graph, with its root at the top, so that a deep stack scrolls like a page.
import { describeBox, describeSamples } from './describe.js';
import { paintFlame } from './flame_picture.js';
import { Layout, ROW } from './layout.js';
import { byId, formatWeight, showTooltip } from './look.js';
import { Surface } from './surface.js';
import { boxesDownTo, formatZoom } from './zoom.js';

/** @import { Box } from './box.js' */
/** @import { Choices, Choose } from './choices.js' */
/** @import { Description } from './look.js' */

const READABLE_WIDTH = 40;

export class Flame {
  /**
   * @param {Box} root
   * @param {Choose} choose
   */
  constructor(root, choose) {
    this.root = this.zoomed = root;
    this.choose = choose;
    /** @type {Box | null} The box under the pointer, or the one that the keys have reached. */
    this.current = null;
    /** @type {Description | null} */ this.description = null;
    /** How far the graph was scrolled when that box was pointed at. */
    this.pointedAt = 0;
    /** A function to outline wherever it is, or -1. */
    this.outlined = -1;
    /** @type {Uint8Array | null} */ this.matches = null;
    this.mayFold = true;
    this.isByActivity = false;
    /** In a diff, the change that has the strongest colour. */
    this.changeScale = 1;

    const host = byId('flame');
    this.layout = new Layout(root, host, this.mayFold);
    this.surface = new Surface(host, () => paintFlame(this));
    new ResizeObserver(() => this.layOut()).observe(host);
    host.addEventListener('pointermove', (event) =>
      this.point(this.boxAt(event), event.clientX, event.clientY),
    );
    host.addEventListener('pointerleave', () => this.point(null));
    host.addEventListener('blur', () => this.point(null));
    host.addEventListener('scroll', () => host.scrollTop !== this.pointedAt && this.point(null));
    host.addEventListener('click', (event) => {
      const box = this.boxAt(event);
      if (box && this.layout.isFolded(box.depth)) choose({ fold: false });
      else if (box) this.zoomTo(box);
    });
    host.addEventListener('keydown', (event) => this.press(event));
    host.addEventListener('contextmenu', (event) => {
      const box = this.boxAt(event);
      if (!box) return;
      event.preventDefault();
      this.focus(box);
    });
  }

  /**
   * @param {Box} root
   * @param {Box} zoomed
   * @param {Choices} choices
   */
  show(root, zoomed, { fold, byActivity }) {
    const isOther =
      root.func !== this.root.func || root.graph.isBottomUp !== this.root.graph.isBottomUp;
    const hasMoved = zoomed.depth !== this.zoomed.depth;
    if (isOther) this.surface.host.scrollTop = 0;
    if (zoomed !== this.zoomed || fold !== this.mayFold) this.point(null);
    [this.root, this.zoomed, this.mayFold, this.isByActivity] = [root, zoomed, fold, byActivity];
    this.layOut();
    if (hasMoved) this.scrollTo(zoomed);
    const { measure } = root.recording;
    const all = root.graph.tree.total.all[0];
    byId('selected').textContent =
      zoomed.samples === all || root.recording.diff
        ? describeSamples(root.recording, zoomed.parts)
        : `${formatWeight(measure, zoomed.samples, true)} of ${formatWeight(measure, all)}`;
  }

  layOut() {
    this.layout = new Layout(this.zoomed, this.surface.host, this.mayFold);
    this.surface.setHeight(this.layout.height);
    byId('fold').toggleAttribute('disabled', !this.layout.canFold);
    this.surface.redraw();
  }

  /**
   * @param {Box} box
   * @param {string} [gesture]
   */
  zoomTo(box, gesture) {
    this.choose({ zoom: formatZoom(box) }, gesture);
  }

  /** @param {Box} box */
  focus(box) {
    this.choose({ focus: box.func < 0 ? '' : box.name, method: '', zoom: '' });
  }

  /** @param {number} func */
  outline(func) {
    this.outlined = func;
    this.surface.redraw();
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
    this.pointedAt = this.surface.host.scrollTop;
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
   * Points at a box. If it is out of the picture or too narrow, the zoom becomes the widest in
   * which it is not.
   * @param {Box} box
   * @param {number} narrowest
   */
  goTo(box, narrowest = READABLE_WIDTH) {
    if ((this.layout.find(box)?.width ?? 0) < narrowest) {
      const widest = (box.samples * this.layout.width) / narrowest;
      const callers = [this.root, ...boxesDownTo(box)];
      this.zoomTo(callers.find(({ samples }) => samples <= widest) ?? box, 'step');
    }
    this.scrollTo(box);
    const { host } = this.surface;
    const { left, top } = host.getBoundingClientRect();
    const y = top + this.layout.tops[box.depth] - host.scrollTop + ROW / 2;
    this.point(box, left + (this.layout.find(box)?.x ?? 0), y);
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
      f: () => this.focus(box),
    };
    if (!(event.key in actions)) return;
    event.preventDefault();
    const next = actions[event.key]();
    if (next) this.goTo(next, 1);
  }
}
