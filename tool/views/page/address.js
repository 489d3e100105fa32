// Keeps a text after the "#" of the page's address, and in the browser's history.

// Browsers ignore a page that rewrites its address as fast as a pointer moves.
const SHORTEST_PAUSE = 150;

export class Address {
  /** @param {() => void} onArrive after Back, Forward or an edit of the address */
  constructor(onArrive) {
    this.gesture = '';
    /** @type {string | null} */ this.unwritten = null;
    this.timer = 0;
    addEventListener('popstate', () => {
      this.unwritten = null;
      this.gesture = '';
      onArrive();
    });
    for (const type of ['keyup', 'input']) addEventListener(type, () => this.flush());
    addEventListener('pointerup', () => {
      this.flush();
      this.gesture = '';
    });
  }

  get text() {
    return location.hash.slice(1);
  }

  /**
   * @param {string} text
   * @param {string} gesture if it is the same as last time, the step that it began is replaced
   */
  write(text, gesture) {
    if (gesture && gesture === this.gesture) {
      this.unwritten = text;
      if (!this.timer) this.flush();
      return;
    }
    this.flush();
    if (text === this.text) return;
    this.gesture = gesture;
    history.pushState(null, '', `#${text}`);
  }

  flush() {
    clearTimeout(this.timer);
    this.timer = 0;
    if (this.unwritten === null) return;
    history.replaceState(null, '', `#${this.unwritten}`);
    this.unwritten = null;
    this.timer = setTimeout(() => this.flush(), SHORTEST_PAUSE);
  }
}
