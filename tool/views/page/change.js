// Whether chance could explain a change between a diff's two runs, judged as in views/diff.c.

/** @import { Diff, Recording } from './recording.js' */
/** @import { Tree } from './tree.js' */

const FEWEST_SAMPLES = 10;

/**
 * @param {Recording} recording of a diff
 * @param {number[]} parts the old and new weights, and then their numbers of samples
 */
export function judge({ diff, measure }, [older, newer, ...counts]) {
  const { steps: scales, isAbsolute, deviations } = /** @type {Diff} */ (diff);
  const percents = [older * scales[0], newer * scales[1]];
  const mean = (/** @type {number} */ side) =>
    counts[side]
      ? [older, newer][side] / counts[side]
      : measure.weightByPart[side] / measure.samplesByPart[side];
  const steps = scales.map((scale, side) => scale * mean(side));
  const growth = percents[1] - percents[0];
  const both = counts[0] + counts[1];
  const rest = isAbsolute ? 1 : 1 - both / (100 / steps[0] + 100 / steps[1]);
  const variance = both * steps[0] * steps[1] * rest;
  const distance = Math.abs(growth) - steps[0] - steps[1];
  const isNoise =
    both < FEWEST_SAMPLES || variance <= 0 || distance < deviations * Math.sqrt(variance);
  return { percents, growth, isNoise, sureGrowth: isNoise ? 0 : growth };
}

/**
 * In points, with the "~" that the text has for noise.
 * @param {{growth: number, isNoise: boolean}} change
 */
export function formatGrowth({ growth, isNoise }) {
  const size = Math.abs(growth).toFixed(1);
  return `${size === '0.0' ? '' : growth < 0 ? '\u2212' : '+'}${size}${isNoise ? '~' : ''}`;
}

/**
 * The change that gets the strongest colour: the largest of any function, in whole points.
 * @param {Tree} tree
 */
export function largestChange({ recording, functions: { self, total } }) {
  let largest = 1;
  for (let func = 0; func < recording.names.length; func++) {
    for (const counts of [self, total])
      largest = Math.max(largest, Math.abs(judge(recording, counts.at(func)).sureGrowth));
  }
  return Math.round(largest);
}
