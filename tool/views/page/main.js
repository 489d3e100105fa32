// Holds what the user has chosen, and brings the address and the views up to date with it.
import { Address } from './address.js';
import { Box } from './box.js';
import { largestChange } from './change.js';
import { formatChoices, hiddenCategories, isThreadChosen, parseChoices } from './choices.js';
import { Controls } from './controls.js';
import { sumUp } from './counts.js';
import { describeSamples, describeShare } from './describe.js';
import { Flame } from './flame.js';
import { FunctionTable } from './functions.js';
import { setUpHeader, showSummary } from './header.js';
import { Legends } from './legends.js';
import { byId } from './look.js';
import { OwnCode } from './own_code.js';
import { ACTIVITIES, Recording } from './recording.js';
import { MatchList, matchNames } from './search.js';
import { SpanList } from './span_list.js';
import { Timeline } from './timeline.js';
import { Tree } from './tree.js';
import { withoutIdle } from './waits.js';
import { carryZoom, findZoom, formatZoom } from './zoom.js';

/** @import { Choices, Choose } from './choices.js' */
/** @import { SampleFilter } from './tree.js' */

/** @type {(keyof Choices)[]} */
const FILTERS = ['measure', 'from', 'to', 'thread', 'span', 'activity', 'idle'];

class App {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.address = new Address(() => this.show(parseChoices(this.address.text, recording)));
    const choices = (this.choices = parseChoices(this.address.text, recording));
    recording.measure = recording.measureNamed(choices.measure);
    /** @type {SampleFilter} */
    this.filter = { from: 0, to: 0, threads: [], inside: null, activity: -1 };
    this.tree = new Tree(recording, hiddenCategories(choices), choices.ownOnly);
    this.root = Box.ofAll(this.tree, false);
    /** @type {MatchList | null} */ this.matchList = null;

    /** @type {Choose} */
    const choose = (changes, gesture) => this.choose(changes, gesture);
    const outline = (/** @type {number} */ func) => this.flame.outline(func);
    setUpHeader(recording, () => this.show(this.choices, true));
    this.controls = new Controls(recording, choices, choose, (step) => this.stepToMatch(step));
    this.legends = new Legends(recording, choices, choose);
    this.flame = new Flame(this.root, choose);
    this.functions = new FunctionTable(this.tree, choices, choose, outline);
    this.spans = new SpanList(recording, choices, choose);
    const hasOwn = !recording.diff && recording.isOwn.includes(1);
    this.own = hasOwn ? new OwnCode(recording, choices, choose, outline) : null;
    this.timeline = recording.diff ? null : new Timeline(recording, this.filter, choices, choose);
    this.show(choices, true);
  }

  /**
   * @param {Partial<Choices>} changes
   * @param {string} gesture
   */
  choose(changes, gesture = '') {
    const { zoomed } = this.flame;
    this.show({ ...this.choices, ...changes });
    if (zoomed.parent && zoomed.graph.tree !== this.tree)
      this.show({ ...this.choices, zoom: formatZoom(carryZoom(zoomed, this.root)) });
    this.address.write(formatChoices(this.choices, this.recording), gesture);
  }

  /**
   * Does only the work that the difference calls for.
   * @param {Choices} choices
   * @param {boolean} isAfresh
   */
  show(choices, isAfresh = false) {
    const { recording, flame, choices: before } = this;
    const differs = (/** @type {(keyof Choices)[]} */ ...keys) =>
      keys.some((key) => choices[key] !== before[key]);
    const changed = (/** @type {(keyof Choices)[]} */ ...keys) => isAfresh || differs(...keys);
    this.choices = choices;
    recording.measure = recording.measureNamed(choices.measure);
    if (changed('measure')) showSummary(recording);
    this.controls.show(choices);
    byId('own').hidden = !this.own || !choices.summary;

    if (changed(...FILTERS)) this.setFilter(changed('measure', 'span', 'idle', 'thread'));
    if (differs('hide', 'ownOnly'))
      this.tree = new Tree(recording, hiddenCategories(choices), choices.ownOnly);
    const isRecounted = changed(...FILTERS, 'hide', 'ownOnly');
    if (isRecounted) this.tree.count(this.filter);
    if (isRecounted && recording.diff) flame.changeScale = largestChange(this.tree);
    const isRerooted = isRecounted || changed('bottomUp', 'focus', 'method');
    if (isRerooted) this.makeRoot();
    const isSearched = changed('search', 'regex');
    if (isSearched) {
      const { search, regex } = choices;
      flame.matches = search ? matchNames(recording.names, search, regex) : null;
    }
    if (isRerooted || isSearched) this.showMatches();
    if (isRerooted || isSearched || changed('byActivity'))
      this.functions.show(this.tree, flame.matches, choices);

    if (choices.summary && changed(...FILTERS, 'summary')) this.own?.count(this.filter);
    if (choices.summary && changed(...FILTERS, 'summary', 'focus', 'method'))
      this.own?.show(choices);
    if (choices.spanList) this.spans.show(choices);
    this.legends.show(this.tree, choices, flame.changeScale);
    const isRedrawn = changed('measure', 'thread', 'span', 'activity', 'idle', 'left', 'right');
    this.timeline?.show(choices, isRedrawn);
    flame.show(this.root, findZoom(this.root, choices.zoom), choices);
  }

  /** @param {boolean} isInsideStale */
  setFilter(isInsideStale) {
    const { recording, filter } = this;
    const { from, to, thread, span, activity } = this.choices;
    Object.assign(filter, { from, to, activity: ACTIVITIES.indexOf(activity) });
    filter.threads = recording.threads.map((each) => isThreadChosen(each, thread));
    if (!isInsideStale) return;
    const inSpan = span ? recording.samplesInside(span) : null;
    filter.inside = withoutIdle(recording, this.choices, inSpan);
  }

  makeRoot() {
    const { names, methods, samples, measure } = this.recording;
    const { bottomUp, focus, method } = this.choices;
    const func = names.indexOf(focus);
    this.root = focus
      ? Box.ofCalls(this.tree, bottomUp, func, methods.get(func)?.get(method) ?? 0)
      : Box.ofAll(this.tree, bottomUp);
    byId('empty').hidden = this.root.samples > 0;
    const why = samples.released ? 'No live blocks match' : 'No samples match';
    byId('empty').textContent = `${samples.time.length ? why : measure.summary}.`;
  }

  showMatches() {
    const { tree, choices } = this;
    const { matches } = this.flame;
    const parts = matches ? tree.countMatching(matches) : [];
    const isFound = sumUp(parts) > 0;
    const failure = matches ? 'No match' : choices.search && 'Bad expression';
    this.matchList = null;
    byId('matched').textContent = isFound ? `${describeShare(tree, parts)} matched` : failure;
    byId('matched').title = isFound ? describeSamples(this.recording, parts) : '';
    byId('match-place').textContent = '';
    byId('next-match').hidden = byId('previous-match').hidden = !isFound;
  }

  /** @param {number} direction */
  stepToMatch(direction) {
    if (!this.flame.matches) return;
    const list = (this.matchList ??= new MatchList(this.root, this.flame.matches));
    const box = list.step(direction);
    if (box) this.flame.goTo(box);
    byId('match-place').textContent = box ? list.progress : 'none in this graph';
  }
}

new App(new Recording(byId('data').textContent ?? ''));
