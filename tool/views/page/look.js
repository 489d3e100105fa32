// Elements, numbers, names and the tooltip. Names reach the document only as text nodes.

export const FONT = '12px system-ui, sans-serif';
export const SMALL_FONT = '11px system-ui, sans-serif';

const UNITS = ['ns', 'µs', 'ms', 's'];
const BYTE_UNITS = ['B', 'kB', 'MB', 'GB', 'TB', 'PB', 'EB'];

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {(Node | string)[]} children
 */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {string} background */
export function swatch(background) {
  const mark = element('i');
  mark.style.background = background;
  return mark;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.05) return '<0.1%';
  return `${(part < whole ? Math.min(percent, 99.9) : percent).toFixed(1)}%`;
}

/**
 * As in views/amounts.c.
 * @param {number} bytes
 */
export function formatBytes(bytes) {
  const unit = BYTE_UNITS.findIndex((_, each) => bytes < 999.5 * 1000 ** each);
  const size = bytes / 1000 ** unit;
  return `${size.toFixed(unit && Number(size < 99.95) + Number(size < 9.995))} ${BYTE_UNITS[unit]}`;
}

/**
 * @param {{isBytes: boolean}} measure
 * @param {number} weight
 * @param {boolean} isFirst of two, which share the word "samples"
 */
export function formatWeight({ isBytes }, weight, isFirst = false) {
  if (isBytes) return formatBytes(weight);
  return weight.toLocaleString('en') + (isFirst ? '' : weight === 1 ? ' sample' : ' samples');
}

/**
 * @param {number} nanoseconds
 * @param {number} precision the smallest difference that should show
 */
export function formatTime(nanoseconds, precision = nanoseconds / 100) {
  const unit = Math.min(3, Math.floor(Math.log10(Math.max(nanoseconds, precision, 1)) / 3));
  const decimals = Math.ceil(3 * unit - Math.log10(Math.max(precision, 1)));
  return `${(nanoseconds / 1000 ** unit).toFixed(Math.max(0, decimals))} ${UNITS[unit]}`;
}

/**
 * A name, and then the same with ever fewer of its leading packages, namespaces and classes.
 * @param {string} name
 */
export function* shorterNames(name) {
  yield name;
  const isDotted = /^[\w$/]+(\.[\w$/]+)+\.[a-z_$<][\w$<>]*$/i.test(name);
  let rest = isDotted ? name : name.replace(/<[^ ].*>(?=::|$)/, '');
  const qualifier = isDotted ? /^[^.]*\./ : /^(\w+|\(anonymous namespace\))::/;
  while (qualifier.test(rest)) yield (rest = rest.replace(qualifier, ''));
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** @typedef {{title: string, rows: string[][]}} Description */

/**
 * @param {Description | null} description null hides it
 * @param {number} x where it points, in the window
 * @param {number} y
 */
export function showTooltip(description, x = 0, y = 0) {
  const tooltip = byId('tooltip');
  tooltip.hidden = !description;
  if (!description) return;
  const rows = description.rows.flatMap(([term, text]) => [
    element('dt', term),
    element('dd', text),
  ]);
  tooltip.replaceChildren(element('b', description.title), element('dl', ...rows));
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(4, Math.min(x + 12, innerWidth - width - 4))}px`;
  tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : Math.max(4, y - height - 12)}px`;
}
