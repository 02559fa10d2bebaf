// @ts-check
// What is typed is kept under its field's id, which names the very question that it answers.
// It is never dropped in silence.

import { commentsOnPage } from "./comments.js";
import { all, element, onContent } from "./page.js";

/** @typedef {{ form: HTMLFormElement, words: string[] }} Draft */

/** The forms that this page is sending, or has sent. @type {WeakSet<HTMLFormElement>} */
export const answered = new WeakSet();

const fields = () => all("[data-draft]").filter((field) => field instanceof HTMLTextAreaElement);

/** @returns {Draft[]} */
export function drafts() {
  const comments = commentsOnPage().map(({ path, line, text }) => `${path}, line ${line}: ${text}`);
  return fields().flatMap(({ form, value }) => {
    const words = [value, ...comments].filter((text) => text.trim());
    return form && words.length > 0 ? [{ form, words }] : [];
  });
}

/** @param {HTMLFormElement} form */
export function forgetDraft(form) {
  form.reset();
  for (const field of all("[data-draft]", form)) sessionStorage.removeItem(field.id);
}

/** Shows what had been typed for a question that this change has taken away. @param {() => void} change */
export function rescuing(change) {
  const before = drafts();
  change();
  const lost = before.filter(({ form }) => !form.isConnected && !answered.has(form));
  if (lost.length === 0) return;
  element("unsent-words").append(lost.flatMap(({ words }) => words).join("\n\n"), "\n\n");
  element("unsent").hidden = false;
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
