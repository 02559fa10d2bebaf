// @ts-check
// What is typed is kept under its field's id, which names the very question that it answers.
// It is never dropped in silence.

import { commentsFor, forgetComments } from "./comments.js";
import { all, element, onContent } from "./page.js";

/** @typedef {{ form: HTMLFormElement, words: string[] }} Draft */

/** The forms for which a command is on its way. @type {WeakSet<HTMLFormElement>} */
const underWay = new WeakSet();

const fields = () => all("[data-draft]").filter((field) => field instanceof HTMLTextAreaElement);

/** What has been typed, and is not being sent. @returns {Draft[]} */
export function drafts() {
  return fields().flatMap(({ form, value }) => {
    if (!form || underWay.has(form)) return [];
    const comments = commentsFor(form).map(({ path, line, text }) => `${path}, line ${line}: ${text}`);
    const words = [value, ...comments].filter((text) => text.trim());
    return words.length > 0 ? [{ form, words }] : [];
  });
}

/** @param {Draft} draft */
function forget({ form }) {
  form.reset();
  for (const field of all("[data-draft]", form)) sessionStorage.removeItem(field.id);
  forgetComments(form);
}

/** Shows those whose forms have left the page. @param {Draft[]} typed */
function showLost(typed) {
  const lost = typed.filter(({ form }) => !form.isConnected);
  if (lost.length === 0) return;
  element("unsent-words").append(lost.flatMap(({ words }) => words).join("\n\n"), "\n\n");
  element("unsent").hidden = false;
}

/** A command ends these forms' drafts, unless it is refused.
 * @param {HTMLFormElement[]} forms @param {Promise<boolean>} isAccepted */
export async function answering(forms, isAccepted) {
  const typed = drafts().filter(({ form }) => forms.includes(form));
  for (const { form } of typed) underWay.add(form);
  if (await isAccepted) typed.forEach(forget);
  else showLost(typed);
  for (const { form } of typed) underWay.delete(form);
}

/** Shows what had been typed for a question that this change has taken away. @param {() => void} change */
export function rescuing(change) {
  const before = drafts();
  change();
  showLost(before);
}

export function keepDrafts() {
  document.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLTextAreaElement && target.matches("[data-draft]")) {
      sessionStorage.setItem(target.id, target.value);
    }
  });
  onContent(() => {
    for (const field of fields()) field.value ||= sessionStorage.getItem(field.id) ?? "";
  });
  element("unsent-close").addEventListener("click", () => {
    element("unsent-words").replaceChildren();
    element("unsent").hidden = true;
  });
}
