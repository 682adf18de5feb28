// node screenshot.mjs PAGE.html PICTURE.png
import { pathToFileURL } from "node:url";
import { launch } from "./browser.mjs";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 956, height: 100 } });
await page.goto(pathToFileURL(process.argv[2]).href);
await page.screenshot({ path: process.argv[3], fullPage: true });
await browser.close();
