// The box that is zoomed to is kept as its path from the root, with a short hash for each name.

/** @import { Box } from './box.js' */
/** @import { Tree } from './tree.js' */

/** @param {Box} box */
function keyOf({ name }) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return (hash >>> 1).toString(36);
}

/**
 * From below the root down to the box.
 * @param {Box} box
 */
export function boxesDownTo(box) {
  const path = [];
  for (let each = box; each.parent; each = each.parent) path.push(each);
  return path.reverse();
}

/** @param {Box} box */
export function formatZoom(box) {
  return boxesDownTo(box).map(keyOf).join('.');
}

/**
 * The box at the end of the path, or of as much of it as the graph has.
 * @param {Box} root
 * @param {string} zoom
 */
export function findZoom(root, zoom) {
  let found = root;
  for (const key of zoom ? zoom.split('.') : []) {
    const child = found.children.find((each) => keyOf(each) === key);
    if (!child) break;
    found = child;
  }
  return found;
}

/**
 * @param {Tree} tree
 * @param {Box} box of another tree
 */
function leavesOut(tree, box) {
  return box.nodes.some((node) => tree.shown[node] !== node || tree.func[node] !== box.func);
}

/**
 * The box that corresponds to one of a graph that left out other frames. Steps that have gone are
 * skipped, and so are the boxes that have come between steps.
 * @param {Box} earlier
 * @param {Box} root
 */
export function carryZoom(earlier, root) {
  let reached = [root];
  for (const step of boxesDownTo(earlier)) {
    const found = [];
    const passed = new Set(reached);
    for (const box of passed) {
      for (const child of box.children) {
        if (child.func === step.func) found.push(child);
        else if (leavesOut(earlier.graph.tree, child)) passed.add(child);
      }
    }
    if (found.length > 0) reached = found;
  }
  return reached.reduce((widest, box) => (box.samples > widest.samples ? box : widest));
}
