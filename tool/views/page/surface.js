// A canvas that fills a scrolling element, and draws only the part that is in view.
import { element, shorterNames } from './look.js';

const LONGEST_LABEL = 400;

export class Surface {
  /**
   * @param {HTMLElement} host
   * @param {() => void} paint draws in the coordinates of the whole content
   */
  constructor(host, paint) {
    this.host = host;
    this.paint = paint;
    this.canvas = document.createElement('canvas');
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext('2d'));
    this.content = element('div', this.canvas);
    this.isDue = false;
    this.width = this.top = this.bottom = 0;
    host.append(this.content);
    host.addEventListener('scroll', () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(host);
  }

  /** @param {number} height */
  setHeight(height) {
    this.content.style.height = `${height}px`;
  }

  redraw() {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      const { clientWidth, clientHeight, scrollTop } = this.host;
      [this.width, this.top, this.bottom] = [clientWidth, scrollTop, scrollTop + clientHeight];
      this.canvas.width = Math.round(clientWidth * devicePixelRatio);
      this.canvas.height = Math.round(clientHeight * devicePixelRatio);
      this.canvas.style.width = `${clientWidth}px`;
      this.context.scale(devicePixelRatio, devicePixelRatio);
      this.context.translate(0, -Math.round(scrollTop));
      this.context.textBaseline = 'middle';
      this.paint();
    });
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const { left, top } = this.host.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top + this.host.scrollTop };
  }

  /**
   * @param {string} color
   * @param {[x: number, y: number, width: number, height: number]} area
   */
  fill(color, ...area) {
    this.context.fillStyle = color;
    this.context.fillRect(...area);
  }

  /**
   * Writes as much of a name as fits.
   * @param {string} name
   * @param {string} color
   * @param {number} x
   * @param {number} y its middle
   * @param {number} room
   */
  write(name, color, x, y, room) {
    if (room < 12) return;
    let text = '';
    let width = 0;
    for (text of shorterNames(name.slice(0, LONGEST_LABEL))) {
      width = this.context.measureText(text).width;
      if (width <= room) break;
    }
    for (let { length } = text; width > room; width = this.context.measureText(text).width) {
      length = Math.min(length - 1, Math.floor((length * room) / width));
      if (length < 2) return;
      text = `${text.slice(0, length)}…`;
    }
    this.context.fillStyle = color;
    this.context.fillText(text, x, y);
  }
}
