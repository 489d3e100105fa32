// The cells and rows that the tables of functions have in common.
import { formatGrowth, judge } from './change.js';
import { sumUp } from './counts.js';
import { describeAmounts } from './describe.js';
import { element, formatBytes, formatShare } from './look.js';
import { activityColor } from './palette.js';

/** @import { Choices, Choose } from './choices.js' */
/** @import { Row } from './table.js' */
/** @import { Tree } from './tree.js' */

/**
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function cell(className, ...children) {
  return Object.assign(element('td', ...children), { className });
}

/**
 * A share or bytes, over a bar in the colours of its activities; or in a diff, a change.
 * @param {Tree} tree
 * @param {number[]} parts
 */
export function amountCell({ recording, total }, parts) {
  if (sumUp(parts) === 0) return cell('number');
  if (recording.diff) {
    const change = judge(recording, parts);
    const verdict = change.isNoise ? 'noise' : change.growth > 0 ? 'slower' : 'faster';
    const made = cell(`number ${verdict}`, formatGrowth(change));
    const stops = `currentcolor ${Math.abs(change.sureGrowth)}%, transparent 0`;
    made.style.backgroundImage = `linear-gradient(to left, ${stops})`;
    return made;
  }
  const all = sumUp(parts);
  const text = recording.measure.isBytes ? formatBytes(all) : formatShare(all, total.all[0]);
  const made = cell('number', text);
  let end = 0;
  const stops = parts.flatMap((samples, activity) =>
    samples ? [`${activityColor(activity)} 0 ${(end += (100 * samples) / total.all[0])}%`] : [],
  );
  made.style.backgroundImage = `linear-gradient(to left, ${stops.join()}, transparent 0)`;
  return made;
}

/**
 * The row above has the function's name, so the room goes to the parameters.
 * @param {string} name
 * @param {string} signature
 */
export function methodCell(name, signature) {
  const start = signature.startsWith(`${name}(`) ? name.length : 0;
  return cell('name', element('code', signature.slice(start)));
}

/**
 * A row that merges the calls of a function or of one of its methods, and opens into its methods.
 * @param {{tree: Tree, choices: Choices, choose: Choose}} view
 * @param {number} func
 * @param {(method: number, self: number[]) => HTMLElement[]} makeCells those after the amounts
 * @param {number} method or 0 for the whole function
 * @returns {Row}
 */
export function functionRow(view, func, makeCells, method = 0) {
  const { tree, choices, choose } = view;
  const { names, signatures, methods, files } = tree.recording;
  const tally = method ? tree.methods : tree.functions;
  const [self, total] = [tally.self.at(method || func), tally.total.at(method || func)];
  const own = { focus: names[func], method: signatures[method] };
  const isChosen = choices.focus === own.focus && choices.method === own.method;
  const { self: methodSelf, total: methodTotal } = tree.methods;
  const inner = [...((!method && methods.get(func)?.values()) || [])]
    .filter((each) => methodTotal.all[each] > 0)
    .sort(
      (a, b) => methodSelf.all[b] - methodSelf.all[a] || methodTotal.all[b] - methodTotal.all[a],
    );
  const open = () => inner.map((each) => functionRow(view, func, makeCells, each));
  const facts = [
    ['Method', own.method],
    ['File', files[func]],
  ].filter(([, text]) => text);
  return {
    key: `${func} ${method}`,
    cells: [amountCell(tree, self), amountCell(tree, total), ...makeCells(method, self)],
    describe: () => ({
      title: names[func],
      rows: [...describeAmounts(tree, { Total: total, Self: self }), ...facts],
    }),
    isChosen,
    choose: () => choose({ ...(isChosen ? { focus: '', method: '' } : own), zoom: '' }),
    func,
    open: inner.length > 0 ? open : undefined,
  };
}
