// Reviewing an agent's work. `../leak-1` is a file with a token on its second line.

const { assert, doJobs, eventually, hook, lanelog, run, sh } = require("./harness.cjs");

const SOURCE = "int count(int i) {\n    int total = 10;\n    return total;\n}\n";
const leak = `${process.cwd()}/../leak-1`;

async function aLargeChangeIsShownWholeAndTakesComments(person) {
  const { page } = person;
  sh("cat > a.c; printf -- '-- comment\\nselect 1;\\n' > b.sql; printf 'one\\ntwo\\n' > c.txt", SOURCE);
  sh("git add . && git commit -qm sources");
  const script = String.raw`sed -i 's/= 10;/= 20;\n++i;/' a.c; printf '%0900d\n' 0 >> a.c
    sed -i 1d b.sql; sed -i 's/$/\r/' c.txt; cp ${leak} z.py
    mkdir many; for n in $(seq -w 40); do seq 90 > many/$n; done; seq 1200 > many/40; echo Ready.`;
  sh("cat > ../work", script);
  const { session } = run(`sh ${process.cwd()}/../work`, "--worktree --max-rounds 1");
  await person.open(`/ui/sessions/${session}`);
  const top = async (selector) => (await page.locator(selector).boundingBox()).y;
  assert.ok((await top("#attention")) < (await top("#claim")) && (await top("#claim")) < (await top("#diff")));
  await person.sees("github", page.locator("#attention"));
  await person.sees("Ready.", page.locator("#claim"));
  await person.sees("blocked", page.locator("#verified"));

  const file = (path) => page.locator(`.file[data-path="${path}"]`);
  const texts = (path, selector) => file(path).locator(selector).allTextContents();
  assert.equal((await texts("a.c", ".add .code"))[1], "+++i;");
  assert.deepEqual(await texts("a.c", ".add .new"), ["2", "3", "6"]);
  assert.deepEqual(await texts("a.c", "mark"), ["10", "20"]);
  assert.ok((await texts("a.c", ".keyword")).includes("return"));
  assert.deepEqual(await texts("b.sql", ".del .code"), ["--- comment"]);
  assert.deepEqual(await texts("c.txt", ".ending"), ["LF", "LF", "CRLF", "CRLF"]);
  await person.checkPage();

  if (!person.isOnPhone) {
    await person.press(person.button("Side by side"));
    const [removed, added] = await Promise.all([".del", ".add"].map((side) => file("a.c").locator(side).first().boundingBox()));
    assert.ok(removed.y === added.y && removed.x + removed.width <= added.x + 1);
    await person.checkPage();
  }

  await person.press(person.link("Show it in the diff"));
  await person.sees("github", file("z.py").locator(".row", { hasText: "GITHUB =" }).locator(".note"));

  assert.equal(await file("many/40").locator(".row").count(), 0);
  await person.press(page.locator(".tree summary", { hasText: "many/" }));
  await person.sees("+1200", page.locator(".tree"));
  await person.press(person.link("40", page.locator(".tree")));
  await eventually(async () => {
    await (person.hasMouse ? page.mouse.wheel(0, 4000) : page.keyboard.press("PageDown"));
    return (await file("many/40").locator(".row").count()) === 1200;
  });

  const line = person.button("Comment on line 3", file("a.c"));
  if (person.hasMouse) {
    await line.click();
  } else {
    await person.reach(person.button("Comment on line 1", file("a.c")));
    for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  }
  await page.keyboard.type("Why count up?");
  await page.reload();
  assert.equal(await file("a.c").locator("textarea").inputValue(), "Why count up?");
  await person.type(page.getByLabel("Feedback for the agent"), "cat > told");
  await person.press(person.button("Revise"));
  await person.sees("Round 2", page.locator("#timeline"));
  const asked = lanelog(`show ${session}`);
  assert.match(JSON.stringify(asked), /cat > told\\n\\nOn a.c, line 3:\\n> \+\+i;\\nWhy count up\?/);
  lanelog(`cancel ${session}`);
}

const stop = () => hook("Stop", { stop_hook_active: true, last_assistant_message: "Done." });

async function aMendedConversationIsFoundAndOneTurnIsUndone(person) {
  const { page } = person;
  hook("UserPromptSubmit", { prompt: "Add a greeting" });
  sh("echo hello > greeting.txt");
  stop();
  hook("UserPromptSubmit", { prompt: "Now the deploy script" });
  sh("cp ../leak-1 deploy.py");
  assert.match(stop(), /"block"/);
  sh("echo 'print(2)' > deploy.py");
  stop();
  const { approval } = run("echo other > other.txt");
  lanelog(`reject ${approval.id}`);

  await person.open("/ui/sessions");
  const rows = page.locator("li.session");
  assert.equal(await rows.filter({ hasText: "other.txt" }).locator(".badge").innerText(), "rejected");
  await person.checkPage();
  await person.type(page.getByLabel("Search"), "DEPLOY script");
  await person.choose(page.getByLabel("Outcome"), "passed_after_block");
  await person.press(person.button("Search"));
  await page.waitForURL(/outcome=/);
  assert.equal(await rows.locator(".badge").innerText(), "blocked, then passed");

  await person.press(person.link("Add a greeting"));
  await person.sees("+print(2)");
  assert.equal(await page.getByText("+hello").count(), 0);
  await person.press(person.link("Turn 1"));
  await person.sees("+hello");
  await person.checkPage();
  await person.press(person.link("Undo turn 1"));
  await person.sees("greeting.txt");
  await person.checkPage();
  await person.pressTwice(person.button("Undo turn 1"), 300);
  await person.sees("This is undone.");
  assert.equal(sh("git status --porcelain"), "?? deploy.py\n");

  await person.press(person.link("Stats"));
  await person.press(person.link("The team"));
  await person.sees("lanelog share pull");
  const reasons = page.locator("section", { hasText: "Reasons for being sent back" });
  assert.match(await reasons.locator("rect title").textContent(), /github.*: 1$/);
  await person.checkPage();
}

doJobs(aLargeChangeIsShownWholeAndTakesComments, aMendedConversationIsFoundAndOneTurnIsUndone);
