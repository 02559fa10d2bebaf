// An action does what was meant, once. `../leak-N` are files that differ only in their token.

const { spawn } = require("node:child_process");
const { assert, doJobs, events, eventually, lanelog, pause, run, serve, sh } = require("./harness.cjs");

const leak = (number) => `${process.cwd()}/../leak-${number}`;
const isOpen = ({ approval }) => lanelog("approvals").some(({ id }) => id === approval.id);
const gate = () => lanelog("gate --no-checks");
const asAgent = (command) => sh(`LANELOG_ACTOR=agent lanelog ${command}`);

async function oneApprovalIsAnsweredAtATime(person) {
  const { page } = person;
  const [first, second] = ["one", "two"].map((name) => run(`echo 1 > ${name}`));
  await person.open("/");
  const card = ({ approval }) => page.locator(`#approval-${approval.id}`);
  const place = async (which) => (await card(which).boundingBox()).y + (await page.evaluate("scrollY"));
  const before = await place(second);
  const blocked = run(`cp ${leak(1)} three`, "--worktree --max-rounds 1");
  assert.ok((await place(blocked)) > before);
  await person.checkPage();

  await person.pressTwice(person.button("Approve", card(first)), 400);
  await person.sees("Approved.", page.locator("#waiting"));
  assert.deepEqual([isOpen(first), isOpen(second), await place(second)], [false, true, before]);

  await person.pressTwice(person.button("Approve anyway"), 100);
  assert.ok(isOpen(blocked));
  if (!(await page.getByRole("dialog").isVisible())) await person.press(person.button("Approve anyway"));
  await person.sees("This work is blocked");
  await person.checkPage();
  await person.press(person.button("Approve anyway", page.getByRole("dialog")));
  await eventually(() => !isOpen(blocked));
  lanelog(`reject ${second.approval.id}`);
}

async function aProposalIsConfirmedOnceAndOnlyForItsOwnToken(person) {
  const { page } = person;
  sh(`cp ${leak(1)} a.py; cp ${leak(2)} b.py`);
  const ids = gate().findings.map(({ id }) => id);
  for (const id of ids) asAgent(`mark ${id} false-positive`);

  const agents = await serve([], { LANELOG_ACTOR: "agent" });
  await person.open("/ui/findings", agents);
  await person.sees("An agent started this dashboard");
  assert.equal(await person.button("Confirm").count(), 0);
  await agents.stop();

  await person.open("/ui/findings");
  await person.checkPage();
  await person.pressTwice(person.button("Confirm").first(), 400);
  assert.deepEqual(gate().findings.map(({ path }) => path), ["b.py"]);

  // The page is kept from hearing of it, as in the moment before an update.
  await page.route("**/ui/findings?*", (request) => request.abort());
  sh(`cp ${leak(3)} b.py`);
  gate();
  asAgent(`mark ${ids[1]} false-positive`);
  await person.press(person.button("Confirm"));
  await person.sees("no longer waits", page.getByRole("alert"));
  assert.equal(gate().verdict, "blocked");
  await page.unrouteAll();
  sh(`rm b.py`);
  gate();

  await person.open(`/ui/findings/${ids[0]}`);
  await person.sees("marked false-positive", page.locator(".card .line"));
  assert.doesNotMatch(await page.locator("select").innerText(), /suppress|defer|known/);
  await person.checkPage();
  await person.choose(page.locator("select"), "clear");
  await person.pressTwice(person.button("Mark"), 100);
  assert.deepEqual(lanelog("view marks"), []);
  assert.doesNotMatch(await page.locator(".card .line").innerText(), /marked/);

  lanelog(`mark ${ids[0]} false-positive --share`);
  await person.press(person.link("Marks"));
  await person.sees("Shared with the team");
  await person.checkPage();
  await person.press(person.button("Remove from lanelog.toml"));
  await person.press(person.button("Remove from lanelog.toml", page.getByRole("dialog")));
  await person.sees("No mark is in force.");
  assert.equal(gate().verdict, "blocked");
  sh("rm a.py; git checkout lanelog.toml");
}

async function cancelWorksWhileThePageIsUpdated(person) {
  const { page } = person;
  const { session } = run("Be busy", "--worktree --agent busy --detach");
  await person.open(`/ui/sessions/${session}`);
  const newest = async () => Number((await page.getByText("call-").last().innerText()).split("call-")[1]);
  await person.sees("call-30");
  await (person.hasMouse ? page.mouse.wheel(0, 30) : page.keyboard.press("ArrowDown"));
  await pause(400);
  const [scrolled, earlier] = [await page.evaluate("scrollY"), await newest()];
  await eventually(async () => (await newest()) > earlier + 3);
  assert.ok(scrolled > 0 && scrolled === (await page.evaluate("scrollY")));
  await (await person.aim(person.button("Cancel")))(700);
  await person.sees("cancelled", page.locator("#about"));
}

async function anAnswerStaysWithItsOwnRun(person) {
  const { page } = person;
  const [first, second] = ["Red", "Blue"].map((colour) => run(`echo ${colour}?; exit 10`).session);
  await person.open("/");
  const box = (session) => page.locator(`#question-${session} textarea`);
  await person.type(box(first), "for the first");
  await person.press(person.link("Plans"));
  await page.waitForURL(/plans/);
  lanelog(`cancel ${first}`);
  await page.goBack();
  await box(first).waitFor({ state: "detached" });
  assert.equal(await box(second).inputValue(), "");
  await person.type(box(second), "for the second");
  await person.press(person.link("Plans"));
  await page.waitForURL(/plans/);
  await page.goBack();
  await eventually(async () => (await box(second).inputValue()) === "for the second");

  await person.open(`/ui/sessions/${second}`);
  await person.press(person.button("Cancel"));
  await person.sees("will not be sent");
  await person.press(person.button("Go back"));
  lanelog(`cancel ${second}`);
  await person.sees("for the second", page.locator("#unsent"));
  await person.checkPage();
}

/** Lets the next command through, and keeps its answer from the page until the result is called. */
async function holdAnswer(page) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const hold = async (route) => {
    const response = await route.fetch();
    await released;
    await route.fulfill({ response });
  };
  await page.route("**/approvals/*", hold, { times: 1 });
  return release;
}

async function wordsOnTheirWayAreSentOrShown(person) {
  const { page } = person;
  const feedback = page.getByLabel("Feedback for the agent");
  // With its updates held back, a page is as it is in the moment after a press.
  const holdUpdates = () => page.route("**/ui/sessions/*", (request) => request.abort());

  await person.open(`/ui/sessions/${run("echo 1 > sent").session}`);
  await person.type(feedback, "sleep 600");
  await holdUpdates();
  const answerRevise = await holdAnswer(page);
  await person.press(person.button("Revise"));
  await eventually(() => lanelog("status").stage === "working");
  await person.press(person.button("Cancel"));
  await person.sees("Cancelled.");
  answerRevise();
  await person.sees("Sent back to the agent.");
  await page.unrouteAll();

  const { session, approval } = run("echo 1 > late");
  await person.open(`/ui/sessions/${session}`);
  await person.type(feedback, "too late");
  const answerElsewhereFirst = async (route) => {
    lanelog(`reject ${approval.id}`);
    await feedback.waitFor({ state: "detached" });
    await route.continue();
  };
  await page.route("**/approvals/*", answerElsewhereFirst);
  await person.press(person.button("Revise"));
  await person.sees("too late", page.locator("#unsent"));
}

async function aLaneIsWatchedAndItsBlockerMarked(person) {
  const { page } = person;
  lanelog(`lane add a --owns a --brief 'cp ${leak(4)} a'`);
  await person.open("/ui/plans/default");
  await page.evaluate("window.isSamePage = true");
  const lane = page.locator("#lane-a");
  await person.sees("pending", lane);
  spawn("lanelog", ["conduct"], { stdio: "ignore" });
  await person.sees("waiting for you", lane);
  assert.ok(await page.evaluate("window.isSamePage"));
  await person.press(person.link("log of a: test", lane));
  await person.sees("<img src=x onerror=alert(1)>");
  await person.checkPage();
  await page.goBack();

  await person.press(person.link("Review the change"));
  await person.press(page.getByText("Mark this finding"));
  await person.choose(page.locator("select"), "false-positive");
  await person.press(person.button("Mark"));
  await person.sees("marked false-positive", page.locator("#attention"));
  assert.equal(events("mark_set").at(-1).finding.path, "a");
}

doJobs(
  oneApprovalIsAnsweredAtATime,
  aProposalIsConfirmedOnceAndOnlyForItsOwnToken,
  cancelWorksWhileThePageIsUpdated,
  anAnswerStaysWithItsOwnRun,
  wordsOnTheirWayAreSentOrShown,
  aLaneIsWatchedAndItsBlockerMarked,
);
