// Usage: first_screen.cjs CHROMIUM ROUNDS URL... Prints, for each round, each page's milliseconds from
// the start of its navigation until the first lines of its diff have been painted.

const { chromium } = require("playwright-core");

/** It runs in the page, before the page's own scripts. */
function watch() {
  window.painted = new Promise((resolve) => {
    const look = () => {
      const isThere = document.readyState === "complete" && document.querySelector(".row");
      // A task that is queued in a frame runs after that frame's paint.
      if (isThere) setTimeout(() => resolve(performance.now()));
      else requestAnimationFrame(look);
    };
    requestAnimationFrame(look);
  });
}

async function main([executablePath, rounds, ...urls]) {
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.addInitScript(watch);
  for (let round = 0; round < Number(rounds); round++) {
    const times = [];
    for (const url of urls) {
      await page.goto("about:blank");
      await page.goto(url);
      times.push(await page.evaluate("window.painted"));
    }
    console.log(JSON.stringify(times));
  }
  await browser.close();
}

void main(process.argv.slice(2));
