// Opens each view, and prints what the page shows as JSON. Its exports go into a directory.
import { launch, settled } from "./browser.mjs";

const [chromium, url, directory, ...queries] = process.argv.slice(2);
const { browser, page, faults } = await launch(chromium, url);

const readPage = () => page.evaluate(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  return {
    isBlank: all("#blank, #flame .message").length > 0,
    totals: Object.fromEntries(all("#totals > div").map(({ children: [title, value] }) => [title.textContent, value.textContent])),
    titles: all("#table th").map((each) => each.textContent),
    rows: all("#table tbody tr").map((row) => all("td", row).map((each) => each.textContent)),
    frames: all("#flame g.frame").map(({ __data__: node }) => ({
      path: node.ancestors().reverse().slice(1).map(({ data }) => data.name), ...node.data.row,
    })),
  };
});

async function save(name, path) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name, exact: true }).click()]);
  await download.saveAs(path);
}

const views = [];
for (const [index, query] of queries.entries()) {
  const [response] = await Promise.all([page.waitForResponse(/v1\/view/), page.goto(`${url}?${query}`)]);
  await settled(page);
  const view = { ...await readPage(), timeline: (await response.json()).timeline.rows };
  for (const title of view.isBlank ? [] : ["pprof", "SVG", "Folded", "CSV"]) await save(title, `${directory}/${index}.${title}`);
  views.push(view);
}
console.log(JSON.stringify(views));
await browser.close();
if (faults.length) throw new Error(faults.join("\n"));
