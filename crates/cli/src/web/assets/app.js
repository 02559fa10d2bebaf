// @ts-check
// The server renders everything. These scripts keep a page current, and send its forms to the API.

import { sendForms } from "./actions.js";
import { takeComments } from "./comments.js";
import { runDiff } from "./diff.js";
import { keepDrafts } from "./drafts.js";
import { follow } from "./live.js";
import { element } from "./page.js";

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.metaKey || event.ctrlKey) return;
  if (event.key === "ArrowLeft") document.getElementById("previous")?.click();
  if (event.key === "ArrowRight") document.getElementById("next")?.click();
});

const root = document.documentElement.dataset;
root.theme = localStorage.getItem("theme") ?? "";
element("theme").addEventListener("click", () => {
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.theme);
});

sendForms();
keepDrafts();
runDiff();
takeComments();
follow();
