// @ts-check
// Sends a form to the API, once. `pages/forms.rs` writes the attributes that this reads.

import { commentsFor } from "./comments.js";
import { answering, drafts } from "./drafts.js";
import { isResting, rest } from "./guard.js";
import { refresh } from "./live.js";
import { UNREACHABLE, aimedAt, all, element, tell, token } from "./page.js";

/** @typedef {{ ok?: true, warning?: string, message?: string, hint?: string }} Answer */

/** @param {string} question @param {string} yes @returns {Promise<boolean>} */
function ask(question, yes) {
  const dialog = /** @type {HTMLDialogElement} */ (element("ask"));
  element("question").textContent = question;
  element("yes").textContent = yes;
  dialog.returnValue = "";
  dialog.showModal();
  // The second half of a double click must answer nothing.
  void rest(element("yes"));
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** @param {HTMLFormElement} form @param {HTMLElement} button @param {object} body
 * @returns {Promise<string | undefined>} what to say of it, or nothing if it was refused */
async function post(form, button, body) {
  const request = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
  /** @type {Answer} */
  const answer = await fetch(form.dataset.post ?? "", request)
    .then((response) => response.json())
    .catch(() => ({ message: UNREACHABLE }));
  if (!answer.ok) {
    tell("alert", `That did not work: ${[answer.message, answer.hint].filter(Boolean).join("; ")}`);
    return undefined;
  }
  const outcome = answer.warning ?? button.dataset.done ?? "";
  tell(answer.warning ? "alert" : "done", outcome);
  form.reset();
  // Not all that a command changes is in the log, such as the files after an undo.
  void refresh();
  return outcome;
}

/** The forms whose drafts this button would leave unsent.
 * @param {HTMLFormElement} form @param {HTMLElement} button @returns {HTMLFormElement[]} */
function droppedBy(form, button) {
  const typedIn = drafts().map((draft) => draft.form);
  if (button.dataset.drops === "page") return typedIn;
  return button.dataset.drops === "form" ? typedIn.filter((other) => other === form) : [];
}

/** @param {HTMLFormElement} form @param {HTMLElement} button */
async function send(form, button) {
  const body = { ...Object.fromEntries(new FormData(form)), ...JSON.parse(button.dataset.fields ?? "{}") };
  if (body.decision === "revise") body.comments = commentsFor(form);
  const dropped = droppedBy(form, button);
  const questions = button.dataset.question ? [button.dataset.question] : [];
  if (dropped.length > 0) questions.unshift("What you have typed for the agent will not be sent.");
  if (questions.length > 0 && !(await ask(questions.join(" "), button.textContent ?? ""))) return;

  const card = form.closest("[data-queue] > *");
  // The card may be settled before the answer is here.
  card?.setAttribute("data-outcome", "Your answer was sent.");
  const sending = post(form, button, body);
  void answering([form, ...dropped], sending.then((outcome) => outcome !== undefined));
  for (const other of all("button", form)) void rest(other, sending);
  const outcome = await sending;
  if (outcome) card?.setAttribute("data-outcome", outcome);
  else card?.removeAttribute("data-outcome");
}

export function sendForms() {
  document.addEventListener("click", (event) => {
    const button = aimedAt(event, "form button");
    if (button && (isResting(button) || event.detail > 1)) event.preventDefault();
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement && form.dataset.post)) return;
    event.preventDefault();
    if (event.submitter) void send(form, event.submitter);
  });
}
