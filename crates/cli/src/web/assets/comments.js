// @ts-check
// Comments on a diff's lines. They are kept in the tab, under their approval's id, until Revise sends them.

import { aimedAt, all, onContent } from "./page.js";

/** @typedef {{ path: string, line: number, removed: boolean, quote: string, text: string }} Comment */

const approval = () => document.getElementById("diff")?.dataset.approval;

/** @param {string | undefined} id @returns {Record<string, Comment>} */
const kept = (id) => JSON.parse(sessionStorage.getItem(`comments-${id}`) ?? "{}");

/** @param {HTMLFormElement} form @returns {string | undefined} */
const approvalOf = (form) => form.dataset.post?.match(/^\/approvals\/(.+)/)?.[1];

/** @param {HTMLFormElement} form @returns {Comment[]} */
export const commentsFor = (form) => Object.values(kept(approvalOf(form)));

/** @param {HTMLFormElement} form */
export function forgetComments(form) {
  sessionStorage.removeItem(`comments-${approvalOf(form)}`);
}

/** @param {HTMLElement} number a line's button @returns {Comment} */
function commentOn(number) {
  const code = /** @type {HTMLElement} */ (number.nextElementSibling?.cloneNode(true));
  for (const ending of all(".ending", code)) ending.remove();
  return {
    path: number.closest(".file")?.getAttribute("data-path") ?? "",
    line: Number(number.dataset.line),
    removed: number.matches(".old"),
    quote: code.textContent.slice(1),
    text: "",
  };
}

/** @param {Comment} comment */
const keyOf = ({ path, line, removed }) => JSON.stringify([path, line, removed]);

function count() {
  const total = Object.keys(kept(approval())).length;
  const label = document.getElementById("comment-count");
  const words = total === 1 ? "1 comment goes" : `${total} comments go`;
  if (label) label.textContent = total ? `${words} to the agent with Revise.` : "";
}

/** @param {Comment} comment An empty one is removed. */
function keep(comment) {
  const comments = { ...kept(approval()), [keyOf(comment)]: comment };
  if (!comment.text.trim()) delete comments[keyOf(comment)];
  sessionStorage.setItem(`comments-${approval()}`, JSON.stringify(comments));
  count();
}

/** @param {HTMLElement} number @returns {HTMLTextAreaElement} */
function editorAt(number) {
  const present = number.parentElement?.querySelector("textarea");
  if (present) return present;
  const comment = commentOn(number);
  const editor = document.createElement("textarea");
  editor.value = kept(approval())[keyOf(comment)]?.text ?? "";
  editor.ariaLabel = `Your comment on line ${comment.line} of ${comment.path}`;
  editor.placeholder = "Your comment goes to the agent with Revise";
  editor.addEventListener("input", () => keep({ ...comment, text: editor.value }));
  editor.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    number.focus();
    if (!editor.value.trim()) editor.remove();
  });
  number.parentElement?.append(editor);
  return editor;
}

function showKept() {
  for (const { path, line, removed } of Object.values(kept(approval()))) {
    const file = `details.file[data-path="${CSS.escape(path)}"]`;
    for (const number of all(`${file} .${removed ? "old" : "new"}[data-line="${line}"]`)) editorAt(number);
  }
  count();
}

export function takeComments() {
  document.addEventListener("click", (event) => {
    const number = aimedAt(event, "[data-line]");
    if (number) editorAt(number).focus();
  });
  onContent(showKept);
  // A comment that will be sent is never out of sight in a folded file.
  for (const { path } of Object.values(kept(approval()))) {
    for (const file of all(`details.file[data-path="${CSS.escape(path)}"]`)) file.toggleAttribute("open", true);
  }
}
