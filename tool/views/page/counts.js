// Samples, counted for each of a row of things and split into the recording's parts.

export class Counts {
  /**
   * @param {number} size
   * @param {number[]} weights of a sample of each part
   */
  constructor(size, weights) {
    this.weights = weights;
    this.width = weights.length;
    /** The weighted sum of the parts. */
    this.all = new Float64Array(size);
    this.parts = new Int32Array(size * this.width);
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
   */
  addSample(index, part) {
    this.all[index] += this.weights[part];
    this.parts[index * this.width + part]++;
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
    const sum = this.weights.map(() => 0);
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
