// Lists past a page's length, and the pages that show a record. `../notes.sarif` has 50 findings in `notes.txt`.

const { assert, doJobs, hook, lanelog, run, sh } = require("./harness.cjs");

async function homeCountsEveryApproval(person) {
  const runs = Array.from({ length: 21 }, (_, number) => run(`echo 1 > file-${number}`));
  await person.open("/");
  assert.match(await person.page.title(), /^\(21\) Home/);
  assert.equal(await person.button("Approve").count(), 21);
  await person.press(person.button("Reject", person.page.locator(`#approval-${runs[20].approval.id}`)));
  await person.page.waitForFunction(() => document.title.startsWith("(20) Home"));
}

async function aTimelineFollowsPastItsFirstPage(person) {
  const timeline = person.page.locator("#timeline");
  const { session } = run("Be long", "--worktree --agent long --detach");
  await person.open(`/ui/sessions/${session}`);
  await person.sees("call-300", timeline);
  sh("touch ../go-on");
  await person.sees("call-301", timeline);
  await person.press(person.link("Earlier events"));
  await person.sees("Be long", timeline);
  await person.sees("Later events");
  lanelog(`cancel ${session}`);
}

async function aFullPageOfFindingsHasNoNext(person) {
  sh("seq 50 > notes.txt; lanelog ingest - < ../notes.sarif; lanelog gate");
  await person.open("/ui/findings");
  assert.equal(await person.page.getByText("Tidy this up").count(), 50);
  assert.equal(await person.link("Next").count(), 0);
  await person.open("/ui/findings?limit=49");
  await person.press(person.link("Next"));
  await person.sees("notes.txt:50");
  sh("rm notes.txt");
}

async function replayShowsWhatTheHookPrinted(person) {
  hook("UserPromptSubmit", { prompt: "Add the key" });
  sh("cp ../leak-1 key.py");
  const { reason } = JSON.parse(hook("Stop", {}));
  await person.open("/ui/sessions/last");
  await person.press(person.page.locator("#events a[href*=deliveries]"));
  await person.page.waitForURL(/deliveries/);
  await person.checkPage();
  await person.page.goBack();
  await person.press(person.link("Replay it"));
  await person.press(person.link("Next verdict"));
  assert.equal(await person.page.locator("pre.told").textContent(), reason);
}

async function aTeammatesRecordSaysWhoseItIs(person) {
  await person.open("/ui/team");
  await person.checkPage();
  await person.press(person.page.locator("h2 a"));
  await person.sees("This is the record of colleague");
  await person.checkPage();
}

doJobs(
  homeCountsEveryApproval,
  aTimelineFollowsPastItsFirstPage,
  aFullPageOfFindingsHasNoNext,
  replayShowsWhatTheHookPrinted,
  aTeammatesRecordSaysWhoseItIs,
);
