// Samples' scales, added up for each of a row of things and split into the recording's parts.

/** @import { Recording } from './recording.js' */

export class Counts {
  /**
   * @param {number} size
   * @param {Recording} recording
   */
  constructor(size, { scales, hasBytes }) {
    this.scales = scales;
    this.width = scales.length;
    /** The scaled sum of the parts. */
    this.all = new Float64Array(size);
    this.parts = new (hasBytes ? Float64Array : Int32Array)(size * this.width);
  }

  clear() {
    this.all.fill(0);
    this.parts.fill(0);
  }

  /** @param {Counts} other */
  copy(other) {
    this.all.set(other.all);
    this.parts.set(other.parts);
  }

  /**
   * @param {number} index
   * @param {number} part
   * @param {number} weight
   */
  addSample(index, part, weight) {
    this.all[index] += this.scales[part] * weight;
    this.parts[index * this.width + part] += weight;
  }

  /**
   * @param {number} index
   * @param {Counts} other
   * @param {number} source the index in `other`
   */
  add(index, other, source) {
    const { width, parts } = this;
    if (other.all[source] === 0) return;
    this.all[index] += other.all[source];
    for (let part = 0; part < width; part++)
      parts[index * width + part] += other.parts[source * width + part];
  }

  /** @param {number[]} indexes */
  sumOf(indexes) {
    const { width, parts } = this;
    const sum = this.scales.map(() => 0);
    for (const index of indexes)
      for (let part = 0; part < width; part++) sum[part] += parts[index * width + part];
    return sum;
  }

  /** @param {number} index */
  at(index) {
    return this.sumOf([index]);
  }
}

/** @param {number[]} numbers */
export function sumUp(numbers) {
  return numbers.reduce((sum, number) => sum + number, 0);
}

/** @param {number[]} numbers */
export function indexOfLargest(numbers) {
  return numbers.indexOf(Math.max(...numbers));
}
