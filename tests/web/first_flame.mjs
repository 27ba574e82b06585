// Prints the best of five times from navigation to a painted flame graph, and its number of frames.
import { launch, settled } from "./browser.mjs";

const [chromium, url] = process.argv.slice(2);
const { browser, page, faults } = await launch(chromium, url);

await page.addInitScript(() => {
  function look() {
    const isDrawn = document.querySelector("#flame g.frame:last-of-type rect[width]");
    // The next callback comes after this frame has been painted.
    requestAnimationFrame(isDrawn ? () => { window.drawnAt = performance.now(); } : look);
  }
  look();
});

const times = [];
while (times.length < 5) {
  await page.goto("about:blank");
  await page.goto(url);
  times.push(await (await page.waitForFunction(() => window.drawnAt, null, { polling: 200 })).jsonValue());
  await settled(page);
}
console.log(Math.min(...times), await page.locator("#flame g.frame").count());
await browser.close();
if (faults.length) throw new Error(faults.join("\n"));
