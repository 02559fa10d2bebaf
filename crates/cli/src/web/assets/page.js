// @ts-check
// What the other scripts share.

export const token = new URLSearchParams(location.search).get("token") ?? "";
export const UNREACHABLE = "lanelog cannot be reached. Is `lanelog serve web` still running?";
const NOTICE_MS = 6000;

/** One that every page has. @param {string} id @returns {HTMLElement} */
export function element(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
export function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/** What the event is about. @param {Event} event @param {string} selector @returns {HTMLElement | null} */
export function aimedAt(event, selector) {
  return event.target instanceof Element ? event.target.closest(selector) : null;
}

/** An empty message hides it. @param {"alert" | "done" | "offline"} id @param {string} message */
export function show(id, message) {
  element(id).textContent = message;
  element(id).hidden = !message;
}

let noticeTimer = 0;

/** A complaint stays until the next action. @param {"alert" | "done"} kind @param {string} message */
export function tell(kind, message) {
  show("alert", "");
  show("done", "");
  show(kind, message);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => show("done", ""), NOTICE_MS);
}

/** Calls it now, and whenever the page has new content. @param {() => void} listener */
export function onContent(listener) {
  document.addEventListener("content", listener);
  listener();
}

export function announceContent() {
  document.dispatchEvent(new Event("content"));
}
