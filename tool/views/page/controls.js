// The buttons, menus and keys. They only ask for changes, and are then told what to show, so that
// they cannot disagree with the graph.
import { threadId } from './choices.js';
import { sumUp } from './counts.js';
import { byId, element, formatShare, formatTime } from './look.js';

/** @import { Choices, Choose } from './choices.js' */
/** @import { Recording } from './recording.js' */

const MOST_SPAN_NAMES = 500;

/** @type {Record<string, string[]>} */
const MEASURE_LABELS = {
  time: ['Time', 'Where the time went'],
  allocated: ['Allocated', 'Bytes that were allocated'],
  live: ['Live', 'Native memory that was allocated in the range, and not freed by its end'],
};

const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const threadMenu = /** @type {HTMLSelectElement} */ (byId('thread'));
const spanMenu = /** @type {HTMLSelectElement} */ (byId('span'));

/**
 * A button, its choice, and unless it toggles, the value that it gives.
 * @type {[string, keyof Choices, boolean?][]}
 */
const SWITCHES = [
  ['top-down', 'bottomUp', false],
  ['bottom-up', 'bottomUp', true],
  ['by-kind', 'byActivity', false],
  ['by-activity', 'byActivity', true],
  ['show-functions', 'spanList', false],
  ['show-spans', 'spanList', true],
  ['fold', 'fold'],
  ['own-only', 'ownOnly'],
  ['idle', 'idle'],
  ['show-own', 'summary'],
  ['regex', 'regex'],
];

/** @param {Recording} recording */
function fillThreadMenu({ threads, measure: { weightByThread, threadOrder } }) {
  const all = sumUp([...weightByThread]);
  threadMenu.length = 1;
  const processes = new Map(threads.map(({ pid, process }) => [pid, process]));
  for (const [pid, name] of processes.size > 1 ? processes : []) {
    threadMenu.add(new Option(`Process ${name} (${pid})`, String(pid)));
  }
  for (const thread of threadOrder) {
    const share = formatShare(weightByThread[thread], all);
    threadMenu.add(new Option(`${threads[thread].label}, ${share}`, threadId(threads[thread])));
  }
  threadMenu.hidden = threads.length === 0;
}

/** @param {Recording} recording */
function fillSpanMenu({ spans, strings }) {
  /** @type {Map<number, number>} */
  const times = new Map();
  spans.name.forEach((name, i) =>
    times.set(name, (times.get(name) ?? 0) + spans.end[i] - spans.start[i]),
  );
  const longest = [...times].sort((a, b) => b[1] - a[1]).slice(0, MOST_SPAN_NAMES);
  for (const [name] of longest) spanMenu.add(new Option(`In ${strings[name]}`, strings[name]));
  spanMenu.hidden = byId('tabs').hidden = times.size === 0;
}

/**
 * An address may ask for something true of the recording that the menu does not offer.
 * @param {HTMLSelectElement} menu
 * @param {string} value
 * @param {string} label
 */
function select(menu, value, label) {
  menu.value = value;
  if (menu.selectedIndex < 0) menu.add(new Option(label, value, false, true));
}

export class Controls {
  /**
   * @param {Recording} recording
   * @param {Choices} choices
   * @param {Choose} choose
   * @param {(direction: number) => void} onStep to another match
   */
  constructor(recording, choices, choose, onStep) {
    this.recording = recording;
    this.choices = choices;
    this.choose = choose;
    fillThreadMenu(recording);
    this.measureButtons = recording.measures.map(({ name }) => {
      const [label, title] = MEASURE_LABELS[name];
      const button = Object.assign(element('button', label), { id: `measure-${name}`, title });
      button.addEventListener('click', () => this.chooseMeasure(name));
      return button;
    });
    byId('measures').append(...this.measureButtons);
    byId('measures').hidden = recording.measures.length < 2;
    fillSpanMenu(recording);
    byId('own-only').hidden = byId('show-own').hidden = !recording.isOwn.includes(1);
    const { idleThreads } = recording.waits;
    byId('idle').hidden = idleThreads === 0;
    byId('idle').textContent = `${idleThreads} idle ${idleThreads === 1 ? 'thread' : 'threads'}`;
    byId('colors').hidden = byId('timeline').hidden = recording.diff !== null;

    for (const [id, key, value] of SWITCHES) {
      byId(id).addEventListener('click', () => {
        const turns = key === 'bottomUp' && value !== this.choices.bottomUp;
        choose({ [key]: value ?? !this.choices[key], ...(turns && { zoom: '' }) });
      });
    }
    byId('clear-range').addEventListener('click', () => this.clearRange());
    byId('clear-focus').addEventListener('click', () => this.clearFocus());
    byId('next-match').addEventListener('click', () => onStep(1));
    byId('previous-match').addEventListener('click', () => onStep(-1));
    threadMenu.addEventListener('change', () => choose({ thread: threadMenu.value }));
    spanMenu.addEventListener('change', () => choose({ span: spanMenu.value }));
    searchBox.addEventListener('input', () => choose({ search: searchBox.value }, 'typing'));
    searchBox.addEventListener(
      'keydown',
      ({ key, shiftKey }) => key === 'Enter' && onStep(shiftKey ? -1 : 1),
    );
    addEventListener('keydown', (event) => this.press(event));
  }

  /** @param {Choices} choices */
  show(choices) {
    if (choices.measure !== this.choices.measure) fillThreadMenu(this.recording);
    const { from, to, focus, method, bottomUp, spanList } = (this.choices = choices);
    for (const button of this.measureButtons)
      button.ariaPressed = String(button.id === `measure-${choices.measure}`);
    for (const [id, key, value] of SWITCHES)
      byId(id).ariaPressed = String(choices[key] === (value ?? true));
    select(threadMenu, choices.thread, `Process ${choices.thread}`);
    select(spanMenu, choices.span, `In ${choices.span}`);
    if (searchBox.value !== choices.search) searchBox.value = choices.search;
    byId('functions').hidden = spanList;
    byId('spans').hidden = !spanList;

    const precision = (to - from) / 50;
    byId('clear-range').hidden = to - from >= this.recording.duration;
    byId('clear-range').textContent =
      `${formatTime(from, precision)} to ${formatTime(to, precision)}`;
    byId('clear-focus').hidden = !focus;
    const name = method.includes(focus) ? method : `${focus} ${method}`.trim();
    byId('clear-focus').textContent = `${bottomUp ? 'Callers' : 'Callees'} of ${name}`;
  }

  /** @param {string} measure */
  chooseMeasure(measure) {
    if (measure !== this.choices.measure) this.choose({ measure, activity: '', zoom: '' });
  }

  nextMeasure() {
    const { measures, measure } = this.recording;
    return measures[(measures.indexOf(measure) + 1) % measures.length].name;
  }

  clearRange() {
    const { duration } = this.recording;
    this.choose({ from: 0, to: duration, left: 0, right: duration });
  }

  clearFocus() {
    this.choose({ focus: '', method: '', zoom: '' });
  }

  undo() {
    const { search, zoom, focus } = this.choices;
    if (search) this.choose({ search: '' });
    else if (zoom) this.choose({ zoom: '' });
    else if (focus) this.clearFocus();
    else this.clearRange();
    if (document.activeElement === searchBox) byId('flame').focus();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { key, target } = event;
    const isInMenu = target instanceof Element && target.closest('select');
    if (isInMenu || document.querySelector('dialog[open]') || event.altKey) return;
    const isCommand = event.ctrlKey || event.metaKey;
    const shortcut = isCommand ? key === 'f' && '/' : target !== searchBox && key;
    /** @type {Record<string, string>} */
    const buttons = {
      t: 'top-down',
      b: 'bottom-up',
      o: 'own-only',
      m: `measure-${this.nextMeasure()}`,
      n: 'next-match',
      N: 'previous-match',
      0: 'reset-timeline',
      '?': 'show-help',
    };
    const button = shortcut && shortcut in buttons && byId(buttons[shortcut]);
    if (key === 'Escape') this.undo();
    else if (shortcut === '/') searchBox.select();
    else if (button && !button.hidden) button.click();
    else return;
    event.preventDefault();
  }
}
