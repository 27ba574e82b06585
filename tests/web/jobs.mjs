// Carries out the jobs that people come to the page for, on the shop of tests/e2e/test_web.py.
import assert from "node:assert/strict";
import { choose, click, frame, frames, open, page, parameter, press, run, saved, search, sites, total, urls } from "./actions.mjs";
import { settled } from "./browser.mjs";

const row = (text) => page.locator("#table tbody tr", { hasText: text }).first();
const text = (selector) => page.textContent(selector);
const COMPARED = "service=api&label=version=1.5&base-label=version=1.4";

async function fromOverviewToStacks() {
  await open("");
  assert.deepEqual((await sites()).slice(0, 3), ["worker", "api", "many"]);
  assert.match(await row("worker").textContent(), /^worker01–.*300 MiB$/);
  await click(row("worker").locator("td").first());
  assert.deepEqual([await total("Peak").then((shown) => shown.slice(0, 7)), await sites()], ["300 MiB", ["cache"]]);
  await open("");
  await click(row("api").getByRole("button", { name: /\/h/ }));
  assert.deepEqual([parameter("view"), await sites()], ["growth", ["leak", "leak"]]);
  assert.equal(await saved("Folded"), "main;leak 5242880\n");
}

async function processes() {
  await open("view=processes&service=api");
  assert.deepEqual([await total("Live"), await total("RSS"), await text("#timeline .caption").then((all) => all.slice(0, 7))], ["5 MiB", "90 MiB", "HeapRSS"]);
  await click(row("version=1.5"));
  assert.equal(await page.locator("#metrics [aria-pressed='true']").textContent(), "Live");
  await open(`service=api&pid=${parameter("pid")}&by=alloc-bytes`);
  assert.equal(await page.locator("#metrics [aria-pressed='true']").textContent(), "Live");
}

async function compareBuilds() {
  await open("service=api&label=version=1.5");
  const target = await total("Allocated"), folded = await saved("Folded");
  await open("service=api");
  const old = (await page.locator("#compare optgroup[label=Build] option").allTextContents())[1];
  assert.match(old, /^Against \w{3} \d+, \d\d:\d\d · [0-9a-f]{8}$/);
  assert.match((await page.locator("#build option").allTextContents())[1], / · version=1.5 · /);
  await choose("compare", old);
  assert.deepEqual([await total("Allocated"), await saved("Folded")], [target, folded]);
  await page.check("#normalize");
  await settled(page);
  assert.match(await total("Change per process"), /B\/s/);
  await open("service=api&base-service=nope");
  assert.match(await text("#flame"), /On the base side/);
  assert.equal(await page.locator("#content .more:visible").count(), 0);
}

async function comparePeriods() {
  await open("service=steady&since=5m");
  await choose("compare", "Against the period before");
  assert.equal(await total("Change"), "0 B");
  await choose("range", "Last 15 minutes");
  assert.deepEqual([await total("Change"), await total("Base")], ["0 B", "90 KiB"]);
  const start = Math.floor(Date.now() / 60_000) * 60 - 600;
  await open(`service=steady&since=${start + 54}&until=${start + 66}`);
  assert.equal(await total("Allocated"), "12 KiB");
  for (const selector of ["#covered", "#range option:checked"]) assert.match(await text(selector), /:00 – .*\d\d:00$/);
}

async function openRows() {
  await open(COMPARED);
  await click(row("gone"));
  assert.match(await text("#context"), /Change−.*gone.*Contexts of the base \(1\)/);
  await click(page.locator("#context tbody tr"));
  assert.match(await text("#context"), /of the base.*Allocated/);
  await click(row(/^parse.*serve/));
  assert.match(await text("#context"), /Contexts of the target \(2\).*Contexts of the base \(2\)/);
  await open("service=api&group=function");
  const shown = await row("parse").locator("td").nth(2).textContent();
  await click(row("parse"));
  assert.ok(shown.startsWith(await total("Allocated", "context")));
  assert.equal((await sites("context")).length, 5);
  await press("Hosts");
  await click(page.locator("#table tbody tr"));
  assert.ok(parameter("host") && (await sites()).includes("parse"));
}

async function zoomAndExport() {
  await open("service=api");
  const all = await total("Allocated");
  await click(frame("serve"));
  await frame("main").hover();
  assert.ok((await text("#tooltip b")).startsWith(all) && await total("Allocated") !== all);
  assert.deepEqual((await saved("Folded")).match(/^\S+/gm), ["main;serve;parse", "main;serve;render"]);
  await page.check("#wrappers");
  await settled(page);
  assert.match(await saved("Folded"), /render;xmalloc/);
  await page.check("#inverted");
  await settled(page);
  await click(frame("xmalloc"));
  assert.deepEqual(await frames(), ["all", "main", "render", "serve", "xmalloc"]);
  await choose("service", "worker");
  assert.deepEqual(await sites(), ["cache"]);
}

async function cppNames() {
  for (const [name, kept] of [["Doc::parse()", "977 KiB"], ["Doc::serialize() const", "3.81 MiB"], ["Doc::operator[]()", "200 KiB"], [null, "100 KiB"]]) {
    await open("service=names");
    await search(name ?? (await page.locator("#flame g.frame[name*='operator()']").getAttribute("name")));
    await press("Only these stacks");
    assert.equal(await total("Allocated"), kept, name);
  }
  await open("service=names&containing=Doc::parse()&skip=churn");
  await search("Pool::take() const");
  await press("Charge to callers");
  assert.deepEqual(await sites(), ["Doc::parse()"]);
}

async function sourceLines() {
  await page.setViewportSize({ width: 800, height: 900 });
  await open("service=names&group=line");
  const place = row("names.cpp").locator(".place");
  assert.match(await place.textContent(), /^names\.cpp:\d+$/);
  assert.ok(await place.evaluate((each) => each.scrollWidth <= each.clientWidth));
  await click(row("names.cpp"));
  await click(page.locator("#context tbody tr").first());
  assert.match(await text("#source .site"), /^4.77 MiB9.83 MiB\d+ +sink = malloc/);
  await page.setViewportSize({ width: 1400, height: 900 });
}

async function beyondWhatIsFetched() {
  await open("service=many");
  await search("site_0");
  assert.equal(await text("#matches"), "0.0% of the graph");
  await press("Allocated", "#table");
  assert.equal((await sites())[0], "site_0");
  await press("Growth");
  assert.equal(await text("#row-count"), "The first 100 of 150");
  await press("Show more");
  assert.equal((await sites()).length, 150);
}

async function failures() {
  await open("view=profile");
  await saved("For clang");
  await page.getByText(/^For clang: Histogram builds stop/).waitFor();
  assert.match(await text("#notices"), /For clang: Left out \d+ of the contexts: no access counts/);
  for (const query of ["service=nope", "service=worker&by=live-bytes", "service=api&by=idle-bytes", "service=api&by=unfreed-bytes",
    "service=api&kind=mmap", "service=api&since=1s", "service=api&focus=nope", "service=api&pid=1", "service=api&by=peak-bytes&containing=leak"]) {
    await open(query);
    const words = (await page.innerText("main")).replace(/memprofctl run( --[a-z]+)?/g, "");
    assert.doesNotMatch(words, /--\w|\w-bytes/, query);
  }
  await open("service=api&containing=nope");
  await press("Remove this filter");
  assert.ok((await sites()).length);
}

// The test lets this script stop the daemon, whose pid follows the address.
async function lostDaemon() {
  await page.goto(urls[0].replace(/\/[0-9a-f]{32}\//, "/wrong/"));
  assert.match(await text("h1"), /not the page's address/);
  await open("service=api");
  process.kill(Number(urls[1]), "SIGSTOP");
  await page.click("#refresh");
  await page.getByText("has not answered yet").waitFor();
  process.kill(Number(urls[1]), "SIGCONT");
  await settled(page);
  assert.equal(await text("#notices"), "");
  process.kill(Number(urls[1]), "SIGKILL");
  await press("Refresh");
  assert.match(await text("#blank"), /Try again/);
  await page.reload();
  assert.match(await text("main"), /memprofd &/);
}

await run([comparePeriods, fromOverviewToStacks, processes, compareBuilds, openRows, zoomAndExport, cppNames, sourceLines,
  beyondWhatIsFetched, failures], lostDaemon);
