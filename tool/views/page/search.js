// Which functions a search matches, and where their boxes are, whether or not they are drawn.
import { lowerBound } from './recording.js';

/** @import { Box } from './box.js' */

const MATCHES_AHEAD = 1000;

/**
 * Case matters only if the text has a capital.
 * @param {string[]} names
 * @param {string} text
 * @param {boolean} isRegex
 * @returns {Uint8Array | null} null if it is not a regular expression after all
 */
export function matchNames(names, text, isRegex) {
  const source = isRegex ? text : text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const letters = source.replace(/\\./g, '');
  try {
    const pattern = new RegExp(source, letters === letters.toLowerCase() ? 'i' : '');
    return Uint8Array.from(names, (name) => Number(pattern.test(name)));
  } catch {
    return null;
  }
}

/** The matching boxes of a graph, widest first. There may be millions, so they are found late. */
export class MatchList {
  /**
   * @param {Box} root
   * @param {Uint8Array} matches
   */
  constructor(root, matches) {
    const { tree, isBottomUp } = root.graph;
    this.matches = matches;
    /** @type {Box[]} */ this.found = [];
    this.position = -1;
    /** Boxes that are yet to be looked at, and their samples, narrowest first. */
    this.waiting = [root];
    this.widths = [root.samples];
    /** Whether a node is a match, or has one further from the graph's root. */
    this.leadsOn = Uint8Array.from(tree.func, (func) => matches[func] ?? 0);
    const { leadsOn } = this;
    const { parent } = tree;
    if (isBottomUp) for (let i = 1; i < parent.length; i++) leadsOn[i] |= leadsOn[parent[i]];
    else for (let i = parent.length - 1; i > 0; i--) leadsOn[parent[i]] |= leadsOn[i];
  }

  /** @param {number} count */
  findUpTo(count) {
    for (let box; this.found.length < count && (box = this.waiting.pop());) {
      this.widths.pop();
      if (this.matches[box.func] && box.samples > 0) this.found.push(box);
      for (const child of box.children) {
        if (!child.nodes.some((node) => this.leadsOn[node])) continue;
        const place = lowerBound(this.widths, child.samples);
        this.waiting.splice(place, 0, child);
        this.widths.splice(place, 0, child.samples);
      }
    }
  }

  /**
   * @param {number} direction 1 or -1
   * @returns {Box | undefined}
   */
  step(direction) {
    this.findUpTo(this.position + 1 + MATCHES_AHEAD);
    const next = this.position + direction;
    this.position = next < 0 ? this.found.length - 1 : next < this.found.length ? next : 0;
    return this.found[this.position];
  }

  /** Such as "3 of 17". */
  get progress() {
    if (this.found.length === 0) return '';
    return `${this.position + 1} of ${this.found.length}${this.waiting.length ? '+' : ''}`;
  }
}
