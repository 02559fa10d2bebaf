// Answers the one run, whose agent has written `first` into a.txt and writes `second` when it is sent back.

const { doJobs } = require("./harness.cjs");

async function aCommentIsSentAndTheNewWorkApproved(person) {
  await person.open("/");
  await person.press(person.link("Review the change"));
  await person.sees("+first");
  await person.sees("I wrote it.", person.page.locator("#claim"));
  await person.press(person.button("Comment on line 1"));
  await person.page.keyboard.type("Make this the second.");
  await person.press(person.button("Revise"));
  await person.sees("+second");
  await person.press(person.button("Approve"));
  await person.sees("success", person.page.locator("#about"));
}

doJobs(aCommentIsSentAndTheNewWorkApproved);
