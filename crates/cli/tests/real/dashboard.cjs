// Usage: dashboard.cjs PLAN_URL CHROMIUM. Watches the lane `a` of a plan that is not yet conducted.

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { chromium } = require("playwright-core");

async function main([url, executablePath]) {
  const browser = await chromium.launch({ executablePath });
  const context = await browser.newContext();
  const troubles = [];
  context.on("weberror", (error) => troubles.push(String(error.error())));
  context.on("dialog", (dialog) => troubles.push(dialog.message()));
  context.on("console", (message) => {
    if (message.type() === "error") troubles.push(message.text());
  });
  context.on("request", (request) => {
    if (!request.url().startsWith(new URL(url).origin)) troubles.push(request.url());
  });

  const page = await context.newPage();
  await page.goto(url);
  await page.locator("#live[data-state=live]").waitFor();
  await page.evaluate("window.isSamePage = true");
  const lane = page.locator("#lane-a");
  const state = (word) => lane.locator(".badge", { hasText: word }).waitFor();
  await state("pending");
  spawn("lanelog", ["conduct"], { stdio: "ignore" });
  await state("waiting approval");

  const [log] = await Promise.all([
    context.waitForEvent("page"),
    lane.locator("a.log").first().click({ button: "middle" }),
  ]);
  assert.match(await log.locator("pre").innerText(), /error: <b>red<\/b>/);
  await log.getByRole("link", { name: "Findings" }).click();
  await log.getByText("<img src=x onerror=alert(1)>").waitFor();
  assert.equal(await log.locator("main img").count(), 0);
  await log.setViewportSize({ width: 360, height: 700 });
  assert.ok(await log.evaluate("document.documentElement.scrollWidth <= innerWidth"));
  await log.close();

  await lane.getByRole("button", { name: "Approve anyway" }).press("Enter");
  await state("completed");
  assert.ok(await page.evaluate("window.isSamePage"));
  assert.deepEqual(troubles, []);
  await browser.close();
  console.log("completed");
}

main(process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exit(1);
});
