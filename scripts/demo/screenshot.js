/** Retakes docs/demo.png from the built package. */

import { statSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { announce, fail, root } from "../shell.js";
import { needChromium } from "../tools.js";
import { serveDemo } from "./server.js";

const MAX_BYTES = 200_000;
const path = join(root, "docs/demo.png");

const server = await serveDemo({ pace: async () => {} });
const browser = await chromium.launch({ executablePath: needChromium() });
const page = await browser.newPage({ viewport: { width: 1280, height: 664 }, deviceScaleFactor: 1.125 });
await page.goto(server.url);
await page.getByRole("button", { name: "The stop word is only mentioned" }).click();
await page.getByRole("region", { name: "The stop" }).waitFor();
await page.screenshot({ path });
await browser.close();
server.close();

const { size } = statSync(path);
if (size > MAX_BYTES) fail(`${path} is ${size} bytes, over the limit of ${MAX_BYTES}.`);
announce(`Wrote ${path}, ${size} bytes`);
