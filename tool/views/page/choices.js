// All that the user has chosen, and how it is written in the address. Functions, threads and spans
// go by name or id, not by their place in the data, so a link outlives a new export.
import { ACTIVITIES, CATEGORIES, INCOMPLETE, OTHER } from './recording.js';

/** @import { Recording, Thread } from './recording.js' */
/** @typedef {ReturnType<typeof firstChoices>} Choices */

/**
 * Changes that follow each other with the same `gesture` are one step of the history.
 * @typedef {(changes: Partial<Choices>, gesture?: string) => void} Choose
 */

export const SHORTEST_WINDOW = 100;

/** @param {Recording} recording */
export function firstChoices({ duration, measures, firstMeasure, spans }) {
  return {
    measure: firstMeasure,
    bottomUp: false,
    fold: true,
    ownOnly: false,
    byActivity: false,
    /** Whether threads with nothing to do are counted. */
    idle: false,
    summary: true,
    spanList: measures.every(({ samples }) => samples.time.length === 0) && spans.start.length > 0,
    /** Names of categories, with commas between. */
    hide: '',
    /** "PID" or "PID.TID". */
    thread: '',
    span: '',
    activity: '',
    /** The range that is counted. */
    from: 0,
    to: duration,
    /** The stretch that the timeline shows. */
    left: 0,
    right: duration,
    search: '',
    regex: false,
    /** The function, and perhaps the signature, whose calls are merged. */
    focus: '',
    method: '',
    /** As zoom.js writes it. */
    zoom: '',
  };
}

/** @param {Thread} thread */
export function threadId({ pid, tid }) {
  return `${pid}.${tid}`;
}

/**
 * @param {Thread} thread
 * @param {string} choice
 */
export function isThreadChosen(thread, choice) {
  return !choice || choice === threadId(thread) || choice === String(thread.pid);
}

/**
 * The label of an incomplete stack cannot be hidden, and nor can other markers.
 * @param {Choices} choices
 */
export function hiddenCategories({ hide }) {
  const categories = hide.split(',').map((name) => CATEGORIES.indexOf(name));
  return new Set(categories.filter((category) => category > OTHER && category !== INCOMPLETE));
}

/**
 * @param {Choices} choices
 * @param {Recording} recording
 */
export function formatChoices(choices, recording) {
  const usual = new Map(Object.entries(firstChoices(recording)));
  const unusual = Object.entries(choices).filter(([key, value]) => value !== usual.get(key));
  return String(new URLSearchParams(unusual.map(([key, value]) => [key, String(value)])));
}

/**
 * Anyone may have written the text, so what does not fit this recording is left out.
 * @param {string} text
 * @param {Recording} recording
 */
export function parseChoices(text, recording) {
  const given = new URLSearchParams(text);
  const { duration, threads, spans, strings, names, methods, diff } = recording;
  const entries = Object.entries(firstChoices(recording)).map(([key, usual]) => {
    const value = given.get(key);
    if (value === null || typeof usual === 'string') return [key, value ?? usual];
    if (typeof usual === 'boolean') return [key, value === String(!usual) ? !usual : usual];
    return [key, /^\d+$/.test(value) && !diff ? Math.min(Number(value), duration) : usual];
  });
  const choices = /** @type {Choices} */ (Object.fromEntries(entries));
  const { name, samplesByPart } = recording.measureNamed(choices.measure);
  choices.measure = name;
  if (choices.from >= choices.to) [choices.from, choices.to] = [0, duration];
  if (choices.right - choices.left < SHORTEST_WINDOW) [choices.left, choices.right] = [0, duration];
  if (!threads.some((thread) => isThreadChosen(thread, choices.thread))) choices.thread = '';
  if (!spans.name.includes(strings.indexOf(choices.span))) choices.span = '';
  if (diff || !samplesByPart[ACTIVITIES.indexOf(choices.activity)]) choices.activity = '';
  if (!names.includes(choices.focus)) choices.focus = '';
  if (!methods.get(names.indexOf(choices.focus))?.has(choices.method)) choices.method = '';
  choices.byActivity &&= !diff;
  choices.ownOnly &&= recording.isOwn.includes(1);
  choices.spanList &&= spans.start.length > 0;
  return choices;
}
