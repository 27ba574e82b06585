// Uses the page as a person would. tests/e2e/test_web.py provides the profiles, and runs it.
import assert from "node:assert/strict";
import { color, choose, frame, frames, open, page, parameter, press, run, saved, search, sites, total, urls } from "./actions.mjs";
import { settled } from "./browser.mjs";

const allocated = () => total("Allocated");

async function pick() {
  await open("");
  await choose("service", "api");
  assert.equal(await allocated(), "88 KiB");
  await choose("label", "version=2");
  assert.deepEqual([parameter("service"), parameter("label"), await allocated()], ["api", "version=2", "48 KiB"]);
  assert.deepEqual(await frames(), ["all", "cache", "leak", "main", "parse", "render", "serve"]);
  const [cold, hot] = [await color("cache"), await color("parse")];
  assert.ok(cold.blue > cold.red && hot.red > hot.blue, "frames are coloured by class");
}

async function sort() {
  assert.deepEqual((await sites()).slice(0, 2), ["parse", "render"]);
  await press("Lifetime", "#table");
  assert.equal((await sites())[0], "cache");
  await press("Site", "#table");
  assert.deepEqual(await sites(), ["cache", "leak", "parse", "render"]);
}

async function zoom() {
  await frame("serve").click();
  await settled(page);
  assert.deepEqual(await frames(), ["all", "main", "parse", "render", "serve"]);
  await page.reload();
  await settled(page);
  assert.equal(await frame("serve").getAttribute("width"), await frame("all").getAttribute("width"));
  await press("Reset zoom");
  assert.equal((await frames()).length, 7);
}

async function find() {
  const before = await color("render");
  await search("REND");
  assert.equal(await page.textContent("#matches"), "33.3% of the graph");
  const found = await color("render");
  assert.ok(found.blue > found.red && before.blue < before.red, "the match stands out");
  await press("Only these stacks");
  assert.deepEqual(await sites(), ["render"]);
  await page.goBack();
  await search("");
}

async function context() {
  await page.locator("#table tr", { hasText: "parse" }).click();
  await settled(page);
  assert.deepEqual(await page.locator(".stack .code").allTextContents(), ["parse", "serve", "main"]);
  assert.match(await page.textContent("#context"), /Size1 KiB1 KiB1 KiB.*MaxSize1,024/);
  assert.deepEqual([await page.locator("#history canvas").count(), await page.locator(".histogram span").count()], [1, 3]);
  await page.keyboard.press("Escape");
  assert.ok(await page.locator("#drawer").isHidden());
  await settled(page);
}

async function diff() {
  await choose("compare", "Against version=1");
  assert.equal(parameter("base-label"), "version=1");
  assert.match(await page.locator("#table tbody tr").first().textContent(), /^render.*\+12 KiB\+300%4 KiB16 KiB$/);
  const [more, less] = [await color("render"), await color("parse")];
  assert.ok(more.red > more.green && less.green > less.red, "frames are coloured by change");
  await choose("compare", "Stop comparing");
}

async function exports() {
  for (const [name, content] of [["Folded", /^main;serve;render 16384$/m], ["SVG", /^<svg/], ["CSV", /^id,allocs/],
    ["pprof", /^.\x8b/]]) {
    assert.match(await saved(name), content);
  }
}

async function growth() {
  await press("Growth");
  assert.deepEqual(await sites(), ["leak"]);
  assert.match(await page.textContent("#table"), /\+30 KiB\/h/);
  await press("Profile");
  await press("Allocated", "#metrics");
}

// The data is eight minutes long; this takes from within the third to within the fourth.
async function drag() {
  const box = await page.locator("#timeline .u-over").boundingBox();
  await page.mouse.move(box.x + box.width * 2.5 / 8, box.y + 30);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 3.5 / 8, box.y + 30, { steps: 4 });
  await page.mouse.up();
  await settled(page);
  assert.ok(Math.abs(Date.parse(parameter("until")) - Date.parse(parameter("since")) - 60_000) < 5000);
  assert.equal(await allocated(), "11 KiB");
  await choose("compare", "Against the period before");
  assert.match(await page.textContent("#totals"), /Change−4 KiB/);
}

async function oddNames() {
  const shown = ["<script>alert(1)</script>", "=1+1", "a;b", "two\\x0alines", "\\x1b[31mred", "q\"uo'te\\"];
  await open("label=odd=*");
  assert.deepEqual(await frames(), [...shown, "all"].sort());
  assert.deepEqual((await sites()).sort(), [...shown].sort());
  for (const name of shown) {
    await choose("service", name);
    await choose("label", `odd=${name}`);
    assert.deepEqual([await sites(), await page.textContent(".chip")], [[name], `odd=${name}`]);
  }
  await choose("service", shown[0]);
  await frame(shown[0]).hover();
  assert.equal(await page.textContent("#tooltip .code"), shown[0]);
  await page.click("#table td.wide");
  await settled(page);
  assert.equal(await page.textContent("#context h2"), shown[0]);
  assert.equal(await page.locator("script:not([src])").count(), 0);
}

async function emptyStates() {
  await open("service=nope");
  assert.match(await page.textContent("#blank"), /No profile matches the service nope.*The choices are .*, api, /);
  await open("label=odd=*&by=accesses");
  assert.match(await page.textContent("#flame"), /memprofctl flags/);
}

// These leave errors in the console, and the other daemon is at another address.
async function errorStates() {
  await open("since=yesterday");
  assert.match(await page.textContent("#blank"), /not valid for since.*RFC 3339/);
  await page.goto(urls[1]);
  await settled(page);
  assert.match(await page.textContent("#blank"), /no profiles yet.*memprofctl run/);
}

await run([pick, sort, zoom, find, context, diff, exports, growth, drag, oddNames, emptyStates], errorStates);
