// A page never says more than is true.

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { assert, doJobs, eventually, lanelog, run, serve, sh } = require("./harness.cjs");

const beside = (name) => `${process.cwd()}/../${name}`;

async function aDeadRunSaysSoAndIsResumed(person) {
  const script = `[ -e ${beside("go")} ] || sleep 600; echo 1 > late`;
  const carrier = spawn("lanelog", ["run", script, "--worktree"], { stdio: "ignore" });
  await eventually(() => lanelog("status").stage === "working");
  await person.open(`/ui/sessions/${lanelog("status").session}`);
  await person.sees("working", person.page.locator("#about"));
  carrier.kill("SIGKILL");
  await once(carrier, "exit");
  await person.sees("interrupted", person.page.locator("#about"));
  await person.checkPage();
  sh("touch ../go");
  await person.press(person.button("Resume"));
  await person.sees("Accept 1 changed file?");

  await person.type(person.page.getByLabel("Feedback for the agent"), "echo 2 > late; sleep 600");
  await person.press(person.button("Revise"));
  await eventually(() => sh(`cat ${lanelog("status").worktree}/late`) === "2\n");
  await person.press(person.button("Cancel"));
  await person.sees("cancelled", person.page.locator("#about"));
  await person.sees("No gate has judged this work.");
  assert.deepEqual(await person.page.locator(".add .code").allTextContents(), ["+2"]);

  await person.press(person.link("Replay it"));
  await person.press(person.link("Next verdict"));
  await person.sees("No agent was told anything at this step.");
  await person.checkPage();
}

async function homeWarnsOfLostWorkBeforeApprove(person) {
  sh("echo mine >> README.md");
  const { approval } = run("git checkout README.md; echo 1 > theirs", "");
  await person.open("/");
  await person.sees("Your uncommitted changes to README.md are gone.");
  await person.press(person.page.getByRole("button", { name: "Approve" }));
  await person.sees("are gone. Approve it?");
  await person.press(person.button("Go back"));
  assert.equal(lanelog("approvals").length, 1);
  lanelog(`reject ${approval.id} --undo`);
  sh("git checkout README.md");
}

async function aPartialCandidateSaysWhatItLacks(person) {
  lanelog("lane add done --owns done --brief 'echo 1 > done'");
  lanelog("lane add asks --owns asks --brief 'echo Why?; exit 10'");
  lanelog("conduct --partial");
  await person.open("/ui/plans");
  assert.equal(await person.page.locator("main .badge").innerText(), "partial");
  await person.checkPage();
  await person.press(person.link("default"));
  await person.sees("It lacks asks. It has only done.");
}

/** Each place where an edge passes through a box, and each name that is wider than its box. */
function faultsInGraph() {
  const boxes = [...document.querySelectorAll(".graph rect")].map((box) => box.getBBox());
  const isIn = ({ x, y }) => (box) => x > box.x + 1 && x < box.x + box.width - 1 && y > box.y && y < box.y + box.height;
  const crossing = [...document.querySelectorAll(".graph .edge")].filter((edge) => {
    const points = Array.from({ length: 21 }, (_, step) => edge.getPointAtLength((edge.getTotalLength() * step) / 20));
    return points.some((point) => boxes.some(isIn(point)));
  });
  const names = [...document.querySelectorAll(".graph .name")];
  const overflowing = names.filter((name, place) => name.getBBox().width > boxes[place].width - 12);
  return [...crossing, ...overflowing].map((fault) => fault.outerHTML);
}

async function theGraphOfManyLanesHasOnlyTheirDependencies(person) {
  const ids = Array.from({ length: 55 }, (_, lane) => `lane-${lane}${lane % 7 ? "" : "-with-a-name-that-goes-on-and-on"}`);
  const after = (lane) => [...new Set([lane - 5, Math.floor(lane / 3) - 1])].filter((other) => other >= 0);
  const table = (id, lane) =>
    `[[lanes]]\nid = "${id}"\nowns = ["${id}"]\nbrief = "true"\nafter = ${JSON.stringify(after(lane).map((other) => ids[other]))}\n`;
  sh("cat > ../plan.toml; lanelog plan add ../plan.toml", `id = "wide"\n${ids.map(table).join("")}`);
  await person.open("/ui/plans/wide");
  assert.deepEqual(await person.page.locator(".graph .name").allTextContents(), ids);
  assert.equal(await person.page.locator("[marker-end]").count(), ids.flatMap((_, lane) => after(lane)).length);
  assert.deepEqual(await person.page.evaluate(faultsInGraph), []);
  await person.checkPage();
}

async function aTabOutlivesItsServerAndErrorsArePages(person) {
  const { page } = person;
  const site = await serve();
  await person.open("/ui/sessions/none", site);
  await person.sees("No session has the id");
  await person.checkPage();
  await person.press(person.link("Go to the home page"));
  await page.waitForURL(site.url("/"));
  await site.stop();
  await person.sees("lanelog has stopped");
  await serve(["--port", site.port]);
  await person.sees("started again, with a new address");
  await page.reload();
  await person.sees("open the address that it printed last");
  await person.checkPage();
}

doJobs(
  aDeadRunSaysSoAndIsResumed,
  homeWarnsOfLostWorkBeforeApprove,
  aPartialCandidateSaysWhatItLacks,
  theGraphOfManyLanesHasOnlyTheirDependencies,
  aTabOutlivesItsServerAndErrorsArePages,
);
