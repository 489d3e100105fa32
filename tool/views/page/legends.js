// The split by activity and the kinds of frame. Each explains its colours, and is a filter too.
import { hiddenCategories } from './choices.js';
import { sumUp } from './counts.js';
import { byId, element, formatShare, swatch } from './look.js';
import { activityColor, categoryColor, changeColor } from './palette.js';
import { ACTIVITIES, CATEGORIES, INCOMPLETE, OTHER } from './recording.js';

/** @import { Choices, Choose } from './choices.js' */
/** @import { Recording } from './recording.js' */
/** @import { Tree } from './tree.js' */

export class Legends {
  /**
   * @param {Recording} recording
   * @param {Choices} choices
   * @param {Choose} choose
   */
  constructor(recording, choices, choose) {
    this.choices = choices;
    const present = new Set(recording.frames.category);
    this.kinds = [...CATEGORIES.keys()]
      .filter((category) => category !== OTHER && present.has(category))
      .map((category) => {
        const mark = swatch('');
        const button = element('button', mark, CATEGORIES[category]);
        if (category === INCOMPLETE) button.toggleAttribute('disabled');
        else button.title = `Hide or show ${CATEGORIES[category]} frames`;
        button.addEventListener('click', () => {
          const hidden = hiddenCategories(this.choices);
          if (!hidden.delete(category)) hidden.add(category);
          choose({ hide: CATEGORIES.filter((_, each) => hidden.has(each)).join() });
        });
        return { category, mark, button };
      });
    byId('legend').append(...this.kinds.map(({ button }) => button));

    const measures = recording.diff ? [] : recording.measures;
    this.activities = [...ACTIVITIES.entries()]
      .filter(([activity]) => measures.some(({ samplesByPart }) => samplesByPart[activity] > 0))
      .map(([activity, name]) => {
        const [mark, share, part] = [swatch(''), element('b'), element('span')];
        const button = element('button', mark, `${name} `, share);
        button.title = `Keep only ${name}, or everything again`;
        for (const target of [button, part]) {
          target.addEventListener('click', () =>
            choose({ activity: this.choices.activity === name ? '' : name }),
          );
        }
        return { activity, mark, share, part, button };
      });
    byId('activities').append(...this.activities.map(({ button }) => button));
    byId('split').append(...this.activities.map(({ part }) => part));
    byId('activity-bar').hidden = this.activities.length === 0;
    byId('change-legend').hidden = !recording.diff;
  }

  /**
   * @param {Tree} tree
   * @param {Choices} choices
   * @param {number} changeScale
   */
  show({ byPart, recording, hidden }, choices, changeScale) {
    this.choices = choices;
    for (const { category, mark, button } of this.kinds) {
      mark.style.background = categoryColor(category);
      button.ariaPressed = String(!hidden.has(category));
    }
    byId('legend').classList.toggle('plain', choices.byActivity || recording.diff !== null);
    byId('waiting-legend').hidden = !recording.hasWaiting || choices.byActivity;
    for (const { activity, mark, share, part, button } of this.activities) {
      const isChosen = choices.activity === ACTIVITIES[activity];
      button.hidden = part.hidden = recording.measure.samplesByPart[activity] === 0;
      mark.style.background = part.style.background = activityColor(activity);
      share.textContent = formatShare(byPart[activity], sumUp(byPart));
      part.style.flexGrow = String(byPart[activity]);
      part.style.opacity = isChosen || !choices.activity ? '' : '0.25';
      button.ariaPressed = String(isChosen);
    }
    const colors = [-1, -0.5, -0.1, 0, 0.1, 0.5, 1].map(changeColor);
    byId('change-legend').replaceChildren(
      `${recording.measure.words.shrank} \u2212${changeScale}`,
      element('span', ...colors.map(swatch)),
      `+${changeScale} ${recording.measure.words.grew}`,
    );
  }
}
