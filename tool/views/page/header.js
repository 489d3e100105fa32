// What is said of the whole recording, and the buttons that change nothing in the address.
import { describeSamples } from './describe.js';
import { byId } from './look.js';
import { isDark } from './palette.js';
import { openInPerfetto } from './perfetto.js';
import { INCOMPLETE } from './recording.js';

/** @import { Recording } from './recording.js' */

/** @param {Recording} recording */
function summarize(recording) {
  const { nodes, frames, samples, diff } = recording;
  const { summary, isBytes, weightByPart } = recording.measure;
  if (diff) {
    const [amount, own] = isBytes ? ['bytes', 'bytes'] : ['time', 'samples'];
    const basis = diff.isAbsolute ? `the old run\u2019s ${amount}` : `each run\u2019s own ${own}`;
    const amounts = describeSamples(recording, [...weightByPart]);
    return `${amounts}; percentages are of ${basis}`;
  }
  const isIncomplete = new Uint8Array(nodes.frame.length);
  for (let node = 1; node < isIncomplete.length; node++) {
    isIncomplete[node] =
      isIncomplete[nodes.parent[node]] || Number(frames.category[nodes.frame[node]] === INCOMPLETE);
  }
  const { node: leaf, weight, released } = samples;
  let [all, whole] = [0, 0];
  for (let i = 0; i < leaf.length; i++) {
    if (released && released[i] < Infinity) continue;
    const amount = weight ? weight[i] : 1;
    all += amount;
    if (!isIncomplete[leaf[i]]) whole += amount;
  }
  return all ? `${summary}, ${(Math.floor((1000 * whole) / all) / 10).toFixed(1)}% whole` : summary;
}

/** @param {Recording} recording */
export function showSummary(recording) {
  const summary = summarize(recording);
  Object.assign(byId('summary'), { textContent: summary, title: summary });
}

/** @param {string[]} notes */
function showNotes(notes) {
  Object.assign(byId('notes'), { textContent: notes.join(' · '), hidden: notes.length === 0 });
}

/**
 * @param {Recording} recording
 * @param {() => void} onTheme
 */
export function setUpHeader(recording, onTheme) {
  const { title, command, notes, url, diff } = recording;
  document.title = `${title} · unspool${diff ? ' diff' : ''}`;
  Object.assign(byId('title'), { textContent: title, title: command });
  document.body.classList.toggle('bytes', recording.hasBytes);
  showNotes(notes);
  byId('perfetto').hidden = !url;
  byId('perfetto').addEventListener('click', () =>
    openInPerfetto(url ?? '', title).then(
      () => showNotes(notes),
      (error) => showNotes([...notes, `Cannot open Perfetto: ${error.message}`]),
    ),
  );
  byId('show-help').addEventListener('click', () =>
    /** @type {HTMLDialogElement} */ (byId('help')).showModal(),
  );

  const setDark = (/** @type {boolean} */ wanted) => {
    document.documentElement.classList.toggle('dark', wanted);
    onTheme();
  };
  const prefersDark = matchMedia('(prefers-color-scheme: dark)');
  prefersDark.addEventListener('change', () => setDark(prefersDark.matches));
  byId('theme').addEventListener('click', () => setDark(!isDark()));
  document.documentElement.classList.toggle('dark', prefersDark.matches);
}
