// Holds what the user has chosen, and brings the views up to date with it.
import { Box } from './box.js';
import { Flame } from './flame.js';
import { byId, element, formatSamples, formatShare, formatTime, swatch } from './look.js';
import { openInPerfetto } from './perfetto.js';
import { CATEGORIES, INCOMPLETE, OTHER, Recording } from './recording.js';
import { FunctionTable } from './table.js';
import { Timeline } from './timeline.js';
import { Tree } from './tree.js';

const MOST_SPAN_NAMES = 500;

const searchBox = /** @type {HTMLInputElement} */ (byId('search'));
const threadMenu = /** @type {HTMLSelectElement} */ (byId('thread'));
const spanMenu = /** @type {HTMLSelectElement} */ (byId('span'));

/**
 * Text matches itself, so that `operator[]` needs no escapes, and as a regular expression too.
 * Case matters only if it has a capital.
 * @param {string[]} names
 * @param {string} text
 */
function matchNames(names, text) {
  const flags = text === text.toLowerCase() ? 'i' : '';
  const literal = text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  let pattern;
  try {
    pattern = new RegExp(`${literal}|${text}`, flags);
  } catch {
    pattern = new RegExp(literal, flags);
  }
  return Uint8Array.from(names, (name) => Number(pattern.test(name)));
}

class App {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    /** @type {import('./tree.js').SampleFilter} */
    this.filter = {
      from: 0,
      to: recording.duration,
      threads: recording.threads.map(() => true),
      inside: null,
    };
    /** @type {Set<number>} */ this.hidden = new Set();
    this.isBottomUp = false;
    this.focused = -1;
    this.isRecountDue = false;

    this.tree = new Tree(recording, this.hidden);
    const focus = (/** @type {number} */ func) => this.focus(func);
    this.flame = new Flame(Box.root(this.tree, false, -1), focus);
    this.table = new FunctionTable(this.tree, (func) => this.flame.outline(func), focus);
    this.timeline = new Timeline(
      recording,
      this.filter,
      (from, to) => this.chooseRange(from, to),
      (thread) => {
        threadMenu.value = threadMenu.value === `thread ${thread}` ? '' : `thread ${thread}`;
        this.chooseThreads();
      },
    );
    this.fillThreadMenu();
    this.fillSpanMenu();
    this.listen();
    this.recount();
    this.fillHeader();
  }

  fillHeader() {
    const { title, command, summary, notes, nodes, frames, samples, url } = this.recording;
    let incomplete = 0;
    for (let root = this.tree.firstChild[0]; root; root = this.tree.nextSibling[root]) {
      if (frames.category[nodes.frame[root]] === INCOMPLETE) incomplete += this.tree.total[root];
    }
    const all = samples.time.length;
    const whole = Math.floor((1000 * (all - incomplete)) / all) / 10;
    document.title = `${title} · unspool`;
    Object.assign(byId('title'), { textContent: title, title: command });
    byId('summary').textContent = all ? `${summary}, ${whole.toFixed(1)}% whole` : summary;
    byId('notes').textContent = notes.join(' · ');
    byId('notes').hidden = notes.length === 0;
    byId('perfetto').hidden = !url;
  }

  fillThreadMenu() {
    const { threads, samples, samplesByThread, threadOrder } = this.recording;
    const processes = new Map(threads.map(({ pid, process }) => [pid, process]));
    for (const [pid, name] of processes.size > 1 ? processes : []) {
      threadMenu.add(new Option(`Process ${name} (${pid})`, `process ${pid}`));
    }
    for (const thread of threadOrder) {
      const share = formatShare(samplesByThread[thread], samples.time.length);
      threadMenu.add(new Option(`${threads[thread].label}, ${share}`, `thread ${thread}`));
    }
  }

  fillSpanMenu() {
    const { spans, strings } = this.recording;
    /** @type {Map<number, number>} */
    const times = new Map();
    spans.name.forEach((name, i) =>
      times.set(name, (times.get(name) ?? 0) + spans.end[i] - spans.start[i]),
    );
    const longest = [...times].sort((a, b) => b[1] - a[1]).slice(0, MOST_SPAN_NAMES);
    for (const [name] of longest) spanMenu.add(new Option(`In ${strings[name]}`, String(name)));
    spanMenu.hidden = times.size === 0;
  }

  /** The label of an incomplete stack cannot be hidden. */
  fillLegend() {
    const present = new Set(this.recording.frames.category);
    const shown = [...CATEGORIES.keys()].filter(
      (category) => category !== OTHER && present.has(category),
    );
    byId('legend').replaceChildren(
      ...shown.map((category) => {
        const button = element('button', swatch(category), CATEGORIES[category]);
        if (category === INCOMPLETE) return Object.assign(button, { disabled: true });
        button.title = `Hide or show ${CATEGORIES[category]} frames`;
        button.ariaPressed = String(!this.hidden.has(category));
        button.addEventListener('click', () => {
          if (!this.hidden.delete(category)) this.hidden.add(category);
          button.ariaPressed = String(!this.hidden.has(category));
          this.tree = new Tree(this.recording, this.hidden);
          this.recount();
        });
        return button;
      }),
    );
  }

  listen() {
    const { recording } = this;
    /** @type {Record<string, () => void>} */
    const buttons = {
      'top-down': () => this.turn(false),
      'bottom-up': () => this.turn(true),
      'clear-range': () => this.clearRange(),
      'clear-focus': () => this.focus(-1),
      'show-help': () => /** @type {HTMLDialogElement} */ (byId('help')).showModal(),
      theme: () => this.setDark(!document.documentElement.classList.contains('dark')),
      perfetto: () =>
        openInPerfetto(recording.url ?? '', recording.title).catch((error) => {
          Object.assign(byId('notes'), {
            hidden: false,
            textContent: `Cannot open Perfetto: ${error.message}`,
          });
        }),
    };
    for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener('click', action);
    threadMenu.addEventListener('change', () => this.chooseThreads());
    spanMenu.addEventListener('change', () => {
      this.filter.inside = spanMenu.value ? recording.samplesInside(Number(spanMenu.value)) : null;
      this.timeline.refresh();
      this.recount();
    });
    searchBox.addEventListener('input', () => this.search());
    searchBox.addEventListener(
      'keydown',
      ({ key }) => key === 'Enter' && this.flame.goToNextMatch(),
    );
    addEventListener('keydown', (event) => this.press(event));
    const prefersDark = matchMedia('(prefers-color-scheme: dark)');
    prefersDark.addEventListener('change', () => this.setDark(prefersDark.matches));
    this.setDark(prefersDark.matches);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (document.querySelector('dialog[open]') || event.altKey) return;
    const isTyping = event.target === searchBox || event.target instanceof HTMLSelectElement;
    const key = event.ctrlKey || event.metaKey ? event.key === 'f' && '/' : !isTyping && event.key;
    if (event.key === 'Escape') this.goBack();
    else if (key === '/') searchBox.select();
    else if (key === 't' || key === 'b') this.turn(key === 'b');
    else if (key === '?') byId('show-help').click();
    else return;
    event.preventDefault();
  }

  goBack() {
    if (searchBox.value) {
      searchBox.value = '';
      this.search();
    } else if (this.flame.zoomed !== this.flame.root) {
      this.flame.zoomTo(this.flame.root);
    } else if (this.focused >= 0) {
      this.focus(-1);
    } else {
      this.clearRange();
    }
    if (document.activeElement === searchBox) byId('flame').focus();
  }

  /** @param {boolean} isDark */
  setDark(isDark) {
    document.documentElement.classList.toggle('dark', isDark);
    this.fillLegend();
    this.table.sort();
    this.timeline.refresh();
    this.flame.surface.redraw();
  }

  chooseThreads() {
    this.filter.threads = this.recording.threads.map(({ pid }, thread) =>
      ['', `thread ${thread}`, `process ${pid}`].includes(threadMenu.value),
    );
    this.timeline.refresh();
    this.recount();
  }

  /**
   * A drag calls this faster than the screen changes, so the counting waits for the next frame.
   * @param {number} from
   * @param {number} to
   */
  chooseRange(from, to) {
    Object.assign(this.filter, { from, to });
    this.timeline.showRange();
    const precision = (to - from) / 50;
    byId('clear-range').hidden = !this.timeline.hasRange;
    byId('clear-range').textContent =
      `${formatTime(from, precision)} to ${formatTime(to, precision)}`;
    if (this.isRecountDue) return;
    this.isRecountDue = true;
    requestAnimationFrame(() => this.recount());
  }

  clearRange() {
    this.chooseRange(0, this.recording.duration);
    this.timeline.zoomToRange();
  }

  /** @param {boolean} isBottomUp */
  turn(isBottomUp) {
    this.isBottomUp = isBottomUp;
    this.showGraph();
  }

  /** @param {number} func */
  focus(func) {
    this.focused = func;
    this.table.markFocused(func);
    this.showGraph();
  }

  search() {
    this.flame.matches = searchBox.value ? matchNames(this.recording.names, searchBox.value) : null;
    this.flame.surface.redraw();
    this.showMatches();
  }

  recount() {
    this.isRecountDue = false;
    this.tree.count(this.filter);
    this.showGraph();
    this.showMatches();
  }

  showGraph() {
    const { isBottomUp, focused, recording } = this;
    const root = Box.root(this.tree, isBottomUp, focused);
    this.flame.show(root);
    byId('top-down').ariaPressed = String(!isBottomUp);
    byId('bottom-up').ariaPressed = String(isBottomUp);
    byId('clear-focus').hidden = focused < 0;
    byId('clear-focus').textContent = `${isBottomUp ? 'Callers' : 'Callees'} of ${root.name}`;
    byId('empty').hidden = root.samples > 0;
    byId('empty').textContent =
      `${recording.samples.time.length ? 'No samples match' : recording.summary}.`;
  }

  showMatches() {
    const {
      tree,
      flame: { matches },
    } = this;
    const samples = matches ? tree.countMatching(matches) : 0;
    byId('matched').hidden = !matches;
    byId('matched').textContent = samples
      ? `${formatShare(samples, tree.total[0])} matched`
      : 'No match';
    byId('matched').title = formatSamples(samples);
    this.table.show(tree, matches);
  }
}

new App(new Recording(byId('data').textContent ?? ''));
