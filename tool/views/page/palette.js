// The colours. Each has one meaning, and the legends are drawn with the same functions.
import { OTHER, WAIT } from './recording.js';

/** Hue and saturation, by category. */
const CATEGORY_HUES = [
  [220, 9],
  [213, 68],
  [274, 58],
  [43, 84],
  [148, 48],
  [5, 80],
];

const ACTIVITY_HUES = [
  [186, 42],
  [24, 84],
  [72, 48],
  [346, 62],
  [274, 58],
  [220, 8],
];

export function isDark() {
  return document.documentElement.classList.contains('dark');
}

/** @param {string} name a variable of page.css */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * A colour to write on.
 * @param {number[]} color its hue and saturation
 * @param {number} strength how much further from the page's colour than usual
 */
function fillColor([hue, saturation], strength) {
  return isDark()
    ? `hsl(${hue} ${saturation * 0.62}% ${31 + strength * 0.8}%)`
    : `hsl(${hue} ${saturation}% ${79 - strength}%)`;
}

/** @param {number} category */
export function categoryColor(category) {
  return fillColor(CATEGORY_HUES[category], category === OTHER ? -8 : 0);
}

/** @param {number} activity */
export function activityFill(activity) {
  return fillColor(ACTIVITY_HUES[activity], activity === WAIT ? -9 : 2);
}

/**
 * A stronger colour, for marks that carry no text. Waiting stays faint.
 * @param {number} activity
 */
export function activityColor(activity) {
  const [hue, saturation] = ACTIVITY_HUES[activity];
  const lightness = activity === WAIT ? (isDark() ? 34 : 80) : isDark() ? 52 : 60;
  return `hsl(${hue} ${saturation}% ${lightness}%)`;
}

/** @param {number} size from -1, for the most that anything fell, to 1; 0 is within noise */
export function changeColor(size) {
  if (size === 0) return categoryColor(OTHER);
  const strength = Math.sqrt(Math.min(1, Math.abs(size)));
  return fillColor([size > 0 ? 8 : 212, 60 + 30 * strength], 22 * strength - 11);
}

export function matchColor() {
  return isDark() ? 'hsl(322 58% 42%)' : 'hsl(322 88% 76%)';
}

/** @param {number} name */
export function spanColor(name) {
  const hue = 160 + ((name * 67) % 200);
  return isDark() ? `hsl(${hue} 24% 34%)` : `hsl(${hue} 36% 81%)`;
}

/**
 * Stripes of the page's colour, to lay over what is waiting.
 * @param {CanvasRenderingContext2D} context
 */
export function waitingPattern(context) {
  const size = 6;
  const tile = Object.assign(document.createElement('canvas'), { width: size, height: size });
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext('2d'));
  pen.fillStyle = themeValue('page');
  pen.globalAlpha = 0.3;
  pen.fillRect(0, 0, size, size);
  pen.globalAlpha = 0.7;
  for (let y = 0; y < size; y++)
    for (const step of [0, 1]) pen.fillRect((size + step - y) % size, y, 1, 1);
  return /** @type {CanvasPattern} */ (context.createPattern(tile, 'repeat'));
}
