// What tooltips say.
import { formatGrowth, judge } from './change.js';
import { sumUp } from './counts.js';
import { formatShare, formatTime, formatWeight } from './look.js';
import { ACTIVITIES, CATEGORIES, WAIT } from './recording.js';

/** @import { Box } from './box.js' */
/** @import { Description } from './look.js' */
/** @import { Recording } from './recording.js' */
/** @import { Tree } from './tree.js' */

const SHOWN_LINES = 4;
const ENDINGS = ['', 'at least, since its end was lost', 'so far: it is unfinished'];

/**
 * @param {Tree} tree
 * @param {number[]} parts
 */
export function describeShare({ recording, total }, parts) {
  if (!recording.diff) return formatShare(sumUp(parts), total.all[0]);
  const [older, newer] = judge(recording, parts).percents;
  return `${older.toFixed(1)}% \u2192 ${newer.toFixed(1)}%`;
}

/**
 * @param {Recording} recording
 * @param {number[]} parts
 */
export function describeSamples({ diff, measure }, parts) {
  return diff
    ? `${formatWeight(measure, parts[0], true)} \u2192 ${formatWeight(measure, parts[1])}`
    : formatWeight(measure, sumUp(parts));
}

/**
 * @param {Tree} tree
 * @param {number[]} parts
 */
function describeAmount(tree, parts) {
  const { recording } = tree;
  if (sumUp(parts) === 0) return 'none';
  const words = [describeShare(tree, parts), describeSamples(recording, parts)];
  const { isBytes } = recording.measure;
  if (!recording.diff && !isBytes) words.push(formatTime(sumUp(parts) * recording.period));
  if (!recording.diff) return words.join(' · ');
  const change = judge(recording, parts);
  const { grew, shrank } = recording.measure.words;
  const verdict = change.isNoise ? 'within noise' : change.growth > 0 ? grew : shrank;
  return [...words, `${formatGrowth(change)} points, ${verdict}`].join(' · ');
}

/**
 * The activities other than running code, largest first, as pairs of one and its samples.
 * @param {number[]} parts
 */
export function otherActivities(parts) {
  return [...parts.entries()]
    .filter(([activity, samples]) => activity > 0 && samples > 0)
    .sort((a, b) => b[1] - a[1]);
}

/**
 * Rows for some amounts, and for what the first of them was spent on.
 * @param {Tree} tree
 * @param {Record<string, number[]>} amounts
 */
export function describeAmounts(tree, amounts) {
  const [first, ...rest] = Object.entries(amounts).map(([term, parts]) => [
    term,
    describeAmount(tree, parts),
  ]);
  if (tree.recording.diff) return [first, ...rest];
  const rows = [first];
  const [parts] = Object.values(amounts);
  const all = sumUp(parts);
  if (tree.recording.hasWaiting && all > 0) {
    const { period } = tree.recording;
    const time = (/** @type {number} */ samples) =>
      samples ? `${formatTime(samples * period)} (${formatShare(samples, all)})` : 'none';
    rows.push(['Running', time(all - parts[WAIT])], ['Waiting', time(parts[WAIT])]);
  }
  const others = otherActivities(parts)
    .filter(([activity]) => activity !== WAIT)
    .map(([activity, samples]) => `${ACTIVITIES[activity]} ${formatShare(samples, all)}`);
  if (others.length > 0) rows.push(['Of which', others.join(', ')]);
  return [...rows, ...rest];
}

/**
 * @param {Box} box
 * @returns {Description}
 */
export function describeBox(box) {
  const { tree, isBottomUp } = box.graph;
  const { frames, strings } = box.recording;
  const isLeaf = isBottomUp && box.parent?.func === -1;
  const hasSelf = box.func >= 0 && (!isBottomUp || !box.parent);
  const rows = describeAmounts(tree, {
    [isLeaf ? 'Self' : 'Total']: box.parts,
    ...(hasSelf && { Self: tree.self.sumOf(box.nodes) }),
  });
  if (box.func < 0) return { title: box.name, rows };

  /** @param {(frame: number) => string} describe */
  const split = (describe) =>
    box
      .splitBy(describe)
      .slice(0, SHOWN_LINES)
      .map(([text, samples]) =>
        samples < box.samples * 0.9999 ? `${text} (${formatShare(samples, box.samples)})` : text,
      );
  const kinds = split((frame) => {
    const words = [
      CATEGORIES[frames.category[frame]],
      strings[frames.tier[frame]],
      frames.inlined[frame] && 'inlined',
    ];
    return [...new Set(words.filter(Boolean))].join(' ');
  });
  rows.push(['Code', kinds.join(', ')]);
  const modules = split((frame) => strings[frames.module[frame]]);
  if (modules.length > 0) rows.push(['Module', modules.join(', ')]);
  const methods = split((frame) => strings[frames.signature[frame]]);
  methods.forEach((method, i) => rows.push([i ? '' : 'Method', method]));
  const lines = split((frame) => box.recording.placeOf(frame));
  lines.forEach((line, i) => rows.push([i ? '' : 'Source', line]));
  return { title: box.name, rows };
}

/**
 * @param {Recording} recording
 * @param {number} span
 */
export function spanLength({ spans }, span) {
  return spans.end[span] - spans.start[span] + spans.before[span];
}

/**
 * @param {Recording} recording
 * @param {number} span
 * @returns {Description}
 */
export function describeSpan(recording, span) {
  const { spans, strings, threads } = recording;
  const length = spanLength(recording, span);
  const start = formatTime(spans.start[span], length / 10);
  const rows = [
    ['Duration', `${formatTime(length)} ${ENDINGS[spans.ending[span]]}`],
    ['Start', spans.before[span] ? 'before this range' : start],
    [spans.isAsync[span] ? 'Async, from' : 'Thread', threads[spans.thread[span]].label],
  ];
  return { title: strings[spans.name[span]], rows };
}
