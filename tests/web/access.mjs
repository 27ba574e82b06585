// The page by keyboard alone, and as axe-core judges it in light and dark.
import assert from "node:assert/strict";
import axe from "axe-core";
import { frames, open, page, parameter, run, search, type } from "./actions.mjs";

const isFocused = (selector) => page.evaluate((each) => document.activeElement.matches(each), selector);

async function tabTo(selector) {
  for (let tabs = 0; !await isFocused(selector); tabs++) {
    assert.ok(tabs < 50, selector);
    await page.keyboard.press("Tab");
  }
}

async function panel() {
  await open("service=many");
  await tabTo("#table tbody button");
  await type("ArrowDown", "Enter");
  assert.ok(await isFocused("#drawer"));
  assert.equal(await page.textContent("#context h2"), "site_148");
  await type("Escape");
  assert.ok(await isFocused("#table tbody tr:nth-child(2) button"));
  await type("Tab");
  assert.ok(!await isFocused("#table *"), "the table is one stop");
}

async function focusStays() {
  await open("service=api");
  await tabTo("#table th button");
  await type("Enter");
  assert.ok(parameter("sort") && await isFocused("#table th button"));
  await search("parse");
  await type("Tab", "Enter");
  assert.ok(parameter("containing") && await isFocused("#flame"));
}

async function zoom() {
  await open("service=api");
  await tabTo("#flame");
  await type("ArrowDown", "ArrowDown");
  assert.match(await page.textContent("#tooltip"), /^serve/);
  await type("Enter");
  assert.deepEqual(await frames(), ["all", "main", "parse", "render", "serve"]);
  await type("ArrowUp", "ArrowUp", "Enter");
  assert.equal(parameter("zoom"), null);
}

async function judge() {
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    for (const query of ["", "service=api&view=growth", "view=processes", "service=nope", "service=api&label=version=1.5&base-label=version=1.4&search=parse",
      "service=api&group=function&row=function:parse", "service=names"]) {
      await open(query);
      if (query === "service=names") {
        await tabTo("#table tbody button");
        await type("Enter");
      }
      await page.evaluate(axe.source);
      const { violations, passes } = await page.evaluate(() => globalThis.axe.run());
      assert.ok(passes.length > 10);
      assert.deepEqual(violations.filter(({ impact }) => impact === "serious" || impact === "critical")
        .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), [], `${colorScheme} ${query}`);
    }
  }
}

await run([panel, focusStays, zoom, judge]);
