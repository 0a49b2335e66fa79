// Opens the host page in headless Chromium, and notes all that the view must never do.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { type Frame, chromium } from "playwright-core";

import type { ToolCall } from "./examples.ts";
import { serveHostPage } from "./serve.ts";

const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) =>
  ["chromium", "google-chrome", "chromium-browser"].map((name) => join(folder, name)),
);
const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
assert(executablePath, "Put Chromium on PATH, or name it in CHROMIUM.");

export const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
export const page = await browser.newPage({ viewport: { width: 900, height: 1300 } });
page.setDefaultTimeout(20_000);

/** Console errors, which include CSP violations; uncaught exceptions; and the view's requests. */
export const faults: string[] = [];
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("pageerror", (error) => faults.push(String(error.stack)));
page.on("request", (request) => request.frame() !== page.mainFrame() && faults.push(`A request for ${request.url()}`));
await page.goto(await serveHostPage(process.argv[2]));

/** Makes the call through the host page's form, and returns the view once it shows the result. */
export async function show(call: ToolCall, key = "open-key"): Promise<Frame> {
  const values = { key, tool: call.name, arguments: JSON.stringify(call.arguments) };
  await page.evaluate((given) => {
    for (const [id, value] of Object.entries(given)) (document.getElementById(id) as HTMLInputElement).value = value;
    document.forms[0].requestSubmit();
  }, values);
  assert.equal(await page.locator("output", { hasNotText: "Calling" }).textContent(), "Done");
  const [view] = page.mainFrame().childFrames();
  await settled(view);
  return view;
}

/** Waits until the server has answered, the frame is as high as the view, and the chart as wide as the frame. */
export async function settled(view: Frame): Promise<void> {
  const width = await page.locator("iframe").evaluate((frame) => frame.clientWidth);
  await view.waitForFunction((wanted) => {
    const plots = [...document.querySelectorAll(".plot")];
    const isDrawn = !document.querySelector("[aria-busy]") && plots.every((it) => it.firstElementChild?.getAttribute("width") === String(it.clientWidth));
    return innerWidth === wanted && isDrawn && innerHeight === Math.ceil(document.body.getBoundingClientRect().height);
  }, width);
}

/** Sends the view a result that no call would give. */
export async function sendText(text: string, isError = false): Promise<void> {
  await page.evaluate(async (given) => {
    await window.bridge!.sendToolResult({ content: [{ type: "text", text: given.text }], isError: given.isError });
    await window.bridge!.request({ method: "ping" });
  }, { text, isError });
}

export const texts = (view: Frame, selector: string): Promise<string[]> => view.locator(selector).allTextContents();
export const column = (view: Frame, place: number): Promise<string[]> => texts(view, `tbody td:nth-child(${place})`);

export async function press(view: Frame, name: string | RegExp): Promise<void> {
  await view.getByRole("button", { name, exact: true }).first().press("Enter");
  await view.locator("[aria-busy]").waitFor({ state: "detached" });
}
