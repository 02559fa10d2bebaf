// Runs jobs in Chromium as a person would, in the repository that it is started in.
// Its arguments are the browser's path, and optionally a way of working as JSON.

const assert = require("node:assert/strict");
const { execSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const [executablePath, way] = process.argv.slice(2);
const { theme, width, input } = JSON.parse(way);
/** Long enough for a button that has just moved to take clicks again. */
const REST_MS = 900;
/** Of a page on which a job has failed. Its notices and its question come last. */
const PAGE_TEXT_KEPT = 4000;

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const quoted = (words) => `'${words.replaceAll("'", "'\\''")}'`;
const sh = (script, stdin = "") => execSync(script, { encoding: "utf8", input: stdin, stdio: "pipe" });
/** A command's JSON, whatever its exit code. */
const lanelog = (command) => JSON.parse(sh(`lanelog -o json ${command} || true`));
/** The repository's agent runs the first line that it is told as a script. */
const run = (script, options = "--worktree") => lanelog(`run ${quoted(script)} ${options}`);
const events = (type) => lanelog(`log --type ${type}`).map((event) => event.data);

/** What lanelog answers to one of Claude Code's hooks. */
function hook(event, fields) {
  const payload = { session_id: "one", cwd: process.cwd(), hook_event_name: event, ...fields };
  return sh("lanelog hook claude", JSON.stringify(payload));
}

async function eventually(check) {
  for (let tries = 0; !(await check()); tries++) {
    assert.ok(tries < 300, `it never happened: ${check}`);
    await pause(100);
  }
}

const servers = [];

async function serve(options = [], env = {}) {
  const server = spawn("lanelog", ["serve", "web", ...options], { env: { ...process.env, ...env } });
  servers.push(server);
  const address = new URL(String(await once(server.stdout, "data")).trim());
  return {
    port: address.port,
    url: (path) => `${address.origin}${path}${path.includes("?") ? "&" : "?"}${address.search.slice(1)}`,
    stop: () => server.kill() && once(server, "exit"),
  };
}

/** With a keyboard it has nothing else: it reaches each control by Tab, or fails. */
class Person {
  constructor(page, site) {
    Object.assign(this, { page, site, hasMouse: input === "mouse", isOnPhone: width < 760 });
  }

  async open(path, site = this.site) {
    await this.page.goto(site.url(path));
    await this.page.locator("#live[data-state=live]").waitFor();
  }

  async reach(control) {
    await control.waitFor();
    const place = (element) =>
      element === document.activeElement ? 0 : element.compareDocumentPosition(document.activeElement);
    for (let stops = 0, where; (where = await control.evaluate(place)); stops++) {
      assert.ok(stops < 400, `Tab does not lead to ${control}`);
      const isBehind = where & 4;
      await this.page.keyboard.press(isBehind ? "Shift+Tab" : "Tab");
    }
  }

  /** Returns what presses it, at the place where it is now. */
  async aim(control) {
    await control.waitFor();
    await eventually(async () => (await control.getAttribute("aria-disabled")) === null);
    if (!this.hasMouse) {
      await this.reach(control);
      return (held = 0) => this.page.keyboard.press("Enter", { delay: held });
    }
    await control.scrollIntoViewIfNeeded();
    const box = await control.boundingBox();
    return (held = 0) => this.page.mouse.click(box.x + box.width / 2, box.y + box.height / 2, { delay: held });
  }

  async press(control) {
    if (this.hasMouse) return control.click();
    await (await this.aim(control))();
  }

  /** Both presses come within half a second. */
  async pressTwice(control, gap) {
    const press = await this.aim(control);
    await press();
    await pause(gap);
    await press();
    await pause(REST_MS);
  }

  async type(field, words) {
    await (this.hasMouse ? field.click() : this.reach(field));
    await this.page.keyboard.type(words);
  }

  async choose(list, value) {
    if (this.hasMouse) return list.selectOption(value);
    await this.reach(list);
    await eventually(async () => (await list.inputValue()) === value || this.page.keyboard.press("ArrowDown"));
  }

  button(name, within = this.page) {
    return within.getByRole("button", { name, exact: true });
  }

  link(name, within = this.page) {
    return within.getByRole("link", { name, exact: true }).first();
  }

  sees(words, within = this.page) {
    return within.getByText(words).filter({ visible: true }).first().waitFor();
  }

  /** Nothing is wider than the window, and axe finds nothing serious. */
  async checkPage() {
    await pause(REST_MS * (await this.page.locator("[aria-disabled]").count() > 0));
    assert.ok(await this.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), this.page.url());
    await this.page.evaluate(axe.source);
    const { violations } = await this.page.evaluate("axe.run({ resultTypes: ['violations'] })");
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const told = serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    assert.deepEqual(told, [], this.page.url());
  }
}

async function work(jobs) {
  const browser = await chromium.launch({ executablePath });
  const context = await browser.newContext({ colorScheme: theme, viewport: { width, height: 800 } });
  const troubles = [];
  context.on("weberror", (error) => troubles.push(String(error.error())));
  context.on("dialog", (dialog) => troubles.push(dialog.message()));
  context.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load")) troubles.push(message.text());
  });
  context.on("request", (request) => {
    if (!request.url().startsWith("http://127.0.0.1:")) troubles.push(request.url());
  });
  const site = await serve();
  for (const job of jobs) {
    console.log(job.name);
    const page = await context.newPage();
    await job(new Person(page, site)).catch(async (error) => {
      console.error(`The page showed:\n${(await page.locator("body").innerText()).slice(-PAGE_TEXT_KEPT)}`);
      throw error;
    });
    await page.close();
    assert.deepEqual(troubles, []);
  }
  await browser.close();
}

function doJobs(...jobs) {
  work(jobs)
    .then(() => 0)
    .catch((error) => console.error(error) ?? 1)
    .then((code) => {
      for (const server of servers) server.kill();
      process.exit(code);
    });
}

module.exports = { assert, doJobs, events, eventually, hook, lanelog, pause, quoted, run, serve, sh };
