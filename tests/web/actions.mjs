// What a person does on the page, and reads from it. The addresses are on the command line.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { launch, settled } from "./browser.mjs";

export const [chromium, ...urls] = process.argv.slice(2);
export const { browser, page, faults } = await launch(chromium, urls[0]);

export const parameter = (name) => new URL(page.url()).searchParams.get(name);
export const frame = (name) => page.locator(`#flame g.frame[name="${name}"] rect`);
export const frames = () => page.$$eval("#flame g.frame", (all) => all.map((each) => each.textContent).sort());
export const sites = (id = "table") => page.locator(`#${id} td:first-child b`).allTextContents();

// Without its error.
export const total = (title, id = "totals") => page.locator(`#${id} dt:text-is("${title}") + dd`).textContent()
  .then((text) => text.replace(/±.*/, "").trim());

export async function color(name) {
  const [red, green, blue] = (await frame(name).evaluate((rect) => getComputedStyle(rect).fill)).match(/\d+/g).map(Number);
  return { red, green, blue };
}

export async function click(locator) {
  await locator.click();
  await settled(page);
}

export const press = (name, within = "body") => click(page.locator(within).getByRole("button", { name, exact: true }));

export async function type(...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
    await settled(page);
  }
}

export async function choose(id, label) {
  await page.selectOption(`#${id}`, { label });
  await settled(page);
}

export async function search(text) {
  await page.fill("#search", text);
  await settled(page);
}

export async function open(query) {
  await page.goto(`${urls[0]}?${query}`);
  await settled(page);
}

export async function saved(exportName) {
  const [download] = await Promise.all([page.waitForEvent("download"), press(exportName)]);
  return readFile(await download.path(), "latin1");
}

// The last step may leave errors in the console.
export async function run(steps, last = () => {}) {
  try {
    for (const step of steps) {
      await step();
      assert.deepEqual(faults, [], step.name);
    }
    await last();
  } finally {
    await browser.close();
  }
}
