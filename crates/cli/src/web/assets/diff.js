// @ts-check
// Loads a diff's lines as they come into sight, and leads to a file, a finding or a line.

import { UNREACHABLE, aimedAt, all, announceContent, onContent, tell } from "./page.js";

/** @type {WeakMap<HTMLElement, Promise<boolean>>} */
const requests = new WeakMap();

/** @param {HTMLElement} button @returns {Promise<boolean>} whether its lines have taken its place */
async function fetchLines(button) {
  const address = document.getElementById("diff")?.dataset.lines;
  const answer = await fetch(`${address}&${button.dataset.query}`).catch(() => undefined);
  const template = document.createElement("template");
  template.innerHTML = (await answer?.text()) ?? "";
  if (!answer?.ok) {
    tell("alert", template.content.getElementById("problem")?.textContent ?? UNREACHABLE);
    requests.delete(button);
    return false;
  }
  const next = document.activeElement === button && (all("[data-line]", template.content)[0] ?? button.closest(".file")?.firstChild);
  button.replaceWith(template.content);
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
  announceContent();
  return true;
}

/** @param {HTMLElement} button @returns {Promise<boolean>} */
function load(button) {
  const request = requests.get(button) ?? fetchLines(button);
  requests.set(button, request);
  return request;
}

const inSight = new IntersectionObserver(
  (sightings) => {
    for (const { target, isIntersecting } of sightings) {
      if (!isIntersecting || !(target instanceof HTMLElement)) continue;
      inSight.unobserve(target);
      void load(target);
    }
  },
  { rootMargin: "400px" },
);

function watchOpenFiles() {
  for (const button of all(".file[open] > .more")) inSight.observe(button);
}

/** @param {HTMLElement} link */
async function reveal(link) {
  const file = document.getElementById(link.getAttribute("href")?.slice(1) ?? "");
  if (!file) return;
  file.toggleAttribute("open", true);
  const finding = () => document.getElementById(`at-${link.dataset.finding}`);
  while (link.dataset.finding && !finding()) {
    const [more] = all(".more", file);
    if (!more || !(await load(more))) break;
  }
  const target = finding() ?? all("summary", file)[0] ?? file;
  (finding() ?? file).scrollIntoView({ block: finding() ? "center" : "start" });
  target.focus({ preventScroll: true });
}

/** @param {boolean} isSplit */
function arrange(isSplit) {
  document.documentElement.classList.toggle("split", isSplit);
  document.getElementById("split")?.setAttribute("aria-pressed", String(isSplit));
  localStorage.setItem("split", String(isSplit));
}

const isSplit = () => localStorage.getItem("split") === "true";

/** @param {MouseEvent} event */
function press(event) {
  const control = aimedAt(event, "#diff button, .tree a, a[data-finding]");
  if (!control) return;
  if (control.matches("a")) {
    event.preventDefault();
    void reveal(control);
  } else if (control.matches(".more")) {
    void load(control);
  } else if (control.id === "split") {
    arrange(!isSplit());
  } else if (control.id === "fold" || control.id === "unfold") {
    for (const file of all("details.file")) file.toggleAttribute("open", control.id === "unfold");
  }
}

/** @param {KeyboardEvent} event */
function stepThroughLines(event) {
  const line = aimedAt(event, "[data-line]");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const file = line?.closest(".file");
  if (!line || !step || !file) return;
  event.preventDefault();
  const lines = all("[data-line]", file);
  lines[lines.indexOf(line) + step]?.focus();
}

export function runDiff() {
  document.addEventListener("click", press);
  document.addEventListener("keydown", stepThroughLines);
  document.addEventListener("toggle", watchOpenFiles, { capture: true });
  onContent(() => {
    arrange(isSplit());
    watchOpenFiles();
  });
}
