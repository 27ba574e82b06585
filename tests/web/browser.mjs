// Opens the page in headless Chromium, and notes whatever goes wrong in it.
import { chromium } from "playwright-core";

export async function launch(executablePath, url, options = {}) {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, ...options });
  const faults = [];
  page.setDefaultTimeout(120_000);
  page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
  page.on("request", (request) => {
    if (!request.url().startsWith(url.split("?")[0]) && !/^(data|blob):/.test(request.url())) {
      faults.push(`a request to ${request.url()}`);
    }
  });
  return { browser, page, faults };
}

// Every part has its answer.
export async function settled(page) {
  await page.waitForFunction(() => document.querySelector("[aria-busy]") && !document.querySelector("[aria-busy='true']"));
}
