// The view in a browser, against the demo at the URL given. tests/it/tools/view.rs runs it.

import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { after, afterEach, test } from "node:test";

import type { Frame } from "playwright-core";

import { browser, column, faults, page, press, sendText, settled, show, texts } from "./driver.ts";
import { EXAMPLES, query } from "./examples.ts";

afterEach(() => assert.deepEqual(faults.splice(0), []));
after(() => browser.close());

const values = (structure: string, rows: string, more = {}) => query(`SELECT * FROM values('${structure}', ${rows})`, more);
const chosenType = (view: Frame) => texts(view, ".switch [aria-pressed=true]");
const tip = (view: Frame) => texts(view, ".tip p");
const count = (view: Frame, selector: string) => view.locator(selector).count();
const background = (view: Frame) => view.evaluate(() => getComputedStyle(document.body).backgroundColor);
const screenshot = (name: string) =>
  page.locator("iframe").screenshot({ path: fileURLToPath(new URL(`../screenshots/${name}.png`, import.meta.url)) });

/** The page does not scroll sideways, and the chart's labels are whole, apart and in place. */
async function assertFits(view: Frame, what: string): Promise<void> {
  const misfits = await view.evaluate(() => {
    const labels = [...document.querySelectorAll("svg text")].map((it) => ({ text: it.textContent, box: it.getBoundingClientRect() }));
    const touches = (a: DOMRect, b: DOMRect) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const plot = document.querySelector("svg")?.getBoundingClientRect() ?? new DOMRect();
    const isOutside = (box: DOMRect) => box.left < plot.left - 1 || box.right > plot.right + 1;
    const bad = labels.filter(({ box }) => isOutside(box) || labels.some((other) => touches(box, other.box)));
    return [...bad.map((it) => it.text), ...(document.documentElement.scrollWidth > innerWidth ? ["the page"] : [])];
  });
  assert.deepEqual(misfits, [], what);
}

void test("a line has exact values by pointer and keyboard, gaps, and series that toggle", async () => {
  const view = await show(values(
    "day Date, shop String, sum Nullable(Decimal(30, 2))",
    `('2026-03-01', 'a', '12345678901234567.89'), ('2026-03-01', 'b', '-5.5'), ('2026-03-02', 'a', NULL),
     ('2026-03-02', 'b', '7'), ('2026-03-03', 'a', '3'), ('2026-03-03', 'b', '8')`,
  ));
  assert.deepEqual(await chosenType(view), ["Line"]);
  assert.deepEqual([await count(view, "path.line"), await count(view, ".dot")], [1, 2]);
  assert.deepEqual((await texts(view, "svg text")).slice(0, 3), ["Mar 1", "Mar 2", "Mar 3"]);
  await view.locator(".plot").hover();
  assert.deepEqual(await tip(view), ["2026-03-02", "a NULL", "b 7"]);
  await page.mouse.move(0, 0);
  await view.locator(".plot").press("Home");
  assert.deepEqual(await tip(view), ["2026-03-01", "a 12345678901234567.89", "b -5.5"]);
  await press(view, "a");
  await view.locator(".plot").press("End");
  assert.deepEqual(await tip(view), ["2026-03-03", "b 8"]);
  await press(view, "a");
  for (const [type, mark, marks] of [["Bar", ".bar", 5], ["Stacked", ".bar", 5], ["Scatter", ".dot", 5], ["Heat map", ".cell", 6]] as const) {
    await press(view, type);
    assert.equal(await count(view, mark), marks, type);
  }
  await view.locator(".plot").press("ArrowRight");
  await view.locator(".plot").press("ArrowDown");
  assert.deepEqual(await tip(view), ["2026-03-02", "b 7"]);
});

void test("bars are in proportion, and negatives stack apart", async () => {
  const view = await show(values("k String, a Int8, b Int8, c Int8", "('x', 10, -5, 20), ('y', 1, 1, 1)", { chart: "stacked" }));
  const [a, b, c] = await view.locator(".bar").evaluateAll((bars) => bars.map((it) => it.getBoundingClientRect().toJSON() as DOMRect));
  const errors = [c.width - 2 * a.width, a.width - 2 * b.width, c.left - a.right, b.right - a.left];
  assert(errors.every((error) => Math.abs(error) < 0.1), String(errors));
});

void test("one row of numbers has a bar for each", async () => {
  const view = await show(query("SELECT 90 AS viewed, 30 AS carted, 9 AS bought", { chart: "bar" }));
  await view.locator(".plot").press("Home");
  assert.deepEqual([await count(view, ".bar"), await tip(view)], [3, ["viewed", "value 90"]]);
});

void test("the table sorts exactly, filters and turns pages", async () => {
  let view = await show(values(
    "id Nullable(Int128), d Decimal(38, 20), f Float64",
    `('9007199254740993', '0.10000000000000000002', inf), (NULL, '-0.5', nan), ('9007199254740992', '0.10000000000000000001', 1e-9),
     ('-9007199254740993', '-0.25', -inf), ('10', '2', 5)`,
  ));
  const ascending = ["-9007199254740993", "10", "9007199254740992", "9007199254740993"];
  await press(view, /^id/);
  assert.deepEqual(await column(view, 1), [...ascending, "NULL"]);
  await press(view, /^id/);
  assert.deepEqual(await column(view, 1), [...ascending.toReversed(), "NULL"]);
  await press(view, /^d/);
  assert.deepEqual(await column(view, 2), ["-0.5", "-0.25", "0.10000000000000000001", "0.10000000000000000002", "2"]);
  await press(view, /^f/);
  assert.deepEqual(await column(view, 3), ["-inf", "1e-9", "5", "inf", "nan"]);
  assert.deepEqual(await texts(view, "[aria-sort=ascending] span"), ["f"]);

  const digits = Array.from({ length: 18 }, (_, index) => `number % ${index + 2} % 10 AS c${index}`);
  view = await show(query(`SELECT number AS id, ${digits} FROM numbers(2000)`));
  assert.deepEqual([await chosenType(view), await texts(view, ".warning")], [[], ["Incomplete result · "]]);
  await press(view, "Next page");
  assert.deepEqual([(await column(view, 1))[0], await texts(view, ".pager span")], ["100", ["101–200 of 1,000 rows"]]);
  await view.getByRole("searchbox").fill("987");
  assert.deepEqual(await column(view, 1), ["987"]);
});

void test("cells, names and SQL stay text", async () => {
  const markup = "</script><img src=x onerror=alert(1)><b>&amp;";
  const sql = `SELECT '${markup}' AS "<i>", 1 AS "<u>", [1, NULL] AS a, map('hex', 'ff') AS m, unhex('c328') AS b`;
  const view = await show(query(sql));
  await press(view, "Bar");
  await view.locator(".plot").focus();
  assert.deepEqual(await texts(view, "td"), [markup, "1", "[1,null]", '{"hex":"ff"}', "0xc328"]);
  assert.deepEqual([await tip(view), await texts(view, "details pre")], [[markup, "<u> 1"], [sql]]);
  for (const isError of [false, true]) {
    await sendText(markup, isError);
    assert.equal(await view.getByText(markup, { exact: true }).count(), 1);
    assert.equal(await count(view, "img, b, i, u"), 0);
  }
});

void test("totals, empty results and too many series are told", async () => {
  let view = await show(query("SELECT toString(number % 2) AS k, count() AS n FROM numbers(5) GROUP BY k WITH TOTALS"));
  assert.deepEqual(await texts(view, "tfoot td"), ["Totals", "5"]);
  view = await show(query("SELECT kind, amount FROM events WHERE kind = 'VIEW'"));
  assert.deepEqual([await texts(view, ".pager span"), await count(view, ".plot")], [["0 rows"], 0]);
  view = await show(query("SELECT number % 2 AS x, concat('s', toString(intDiv(number, 2))) AS s, number FROM numbers(24)"));
  assert.deepEqual(await texts(view, ".legend button"), Array.from({ length: 10 }, (_, index) => `s${index + 2}`));
  assert.equal(await view.getByText("the 10 largest of 12 series").count(), 1);
});

void test("aggregate has its groups, metrics, partial buckets, notes and SQL", async () => {
  const view = await show({ name: "aggregate", arguments: { ...EXAMPLES.revenue.arguments, top: 2 } });
  assert.deepEqual(await texts(view, ".legend button"), ["app", "web", "(other)"]);
  assert.equal(await count(view, ".line.partial") > 0, true);
  assert.match((await texts(view, ".notes")).join(), /These buckets are partial/);
  assert.match((await texts(view, "details pre"))[0], /FROM .*orders.* FINAL/);
  await view.getByLabel("Measure").selectOption("count");
  await view.locator(".plot").press("Home");
  await view.locator(".plot").press("ArrowRight");
  const [day, app] = await tip(view);
  await view.getByRole("searchbox").fill(`${day} app`);
  assert.deepEqual([app], (await column(view, 4)).map((cell) => `app ${cell}`));
});

void test("explain_change has its drivers, and baseline against current", async () => {
  const view = await show(EXAMPLES.incident);
  assert.match((await column(view, 1))[0], /ServiceName = payment/);
  assert.deepEqual([await texts(view, ".legend button"), await count(view, ".bar")], [["baseline", "current"], 6]);
});

void test("a restricted key gets its rows, and a refusal with its hint", async () => {
  let view = await show(query("SELECT device, count() FROM events GROUP BY 1 ORDER BY 1"), "narrow-key");
  assert.deepEqual([await column(view, 1), await count(view, ".bar")], [["desktop", "mobile", "tablet"], 3]);
  view = await show(query("SELECT * FROM billing"), "narrow-key");
  const [message, hint] = await texts(view, "[role=alert] p");
  assert(message.includes("outside your scope") && hint, message);
  assert.equal(await count(view, "table"), 0);
});

void test("an export's link opens through the host, and a path is text", async () => {
  const view = await show(EXAMPLES.export);
  assert.equal(await view.getByText("Exported 50,000 rows").count(), 1);
  await page.evaluate(() => (window.bridge!.onopenlink = async () => ({ isError: true })));
  await press(view, "Download");
  const link = await view.locator("code", { hasText: "http" }).innerText();
  assert.equal(new URL(link).host, new URL(process.argv[2]).host);
  assert.match(await (await fetch(link)).text(), /customer50000@example.com/);
  const file = { rows: 1, bytes: 2, truncated: true, expires: "soon", path: "/exports/a.csv" };
  await sendText(JSON.stringify({ columns: ["a"], types: ["UInt8"], rows: [[1]], export: file }));
  assert.deepEqual([await texts(view, "code"), await texts(view, ".card button, .warning")], [[file.path], [" · cut short"]]);
});

void test("Tab reaches every control, with a visible ring", async () => {
  const view = await show(values("k String, a UInt8, b UInt8", "('x', 1, 2), ('y', 3, 4)"));
  await view.getByLabel("Measure").focus();
  const reached = [];
  for (let presses = 0; presses < 14; presses++) {
    await page.keyboard.press("Tab");
    reached.push(await view.locator(":focus").evaluate((it) => getComputedStyle(it).outlineStyle === "solid" && (it.ariaLabel ?? it.textContent)));
  }
  assert.deepEqual(reached, [
    "Line", "Bar", "Stacked", "Scatter", "Heat map", "Bar chart of a, b by k. The arrow keys read its values.",
    "a", "b", "Filter rows", "Rows", "kString", "aUInt8", "bUInt8", "SQL",
  ]);
});

void test("the view follows the host, and no one else", async () => {
  const view = await show(query("SELECT 1"));
  const ping = () => page.evaluate(() => window.bridge!.request({ method: "ping" }));
  assert.equal(await background(view), "rgb(255, 255, 255)");
  await page.getByLabel("Dark").check();
  await ping();
  assert.equal(await background(view), "rgb(27, 28, 31)");
  const styles = { variables: { "--color-background-primary": "light-dark(rgb(1, 2, 3), rgb(4, 5, 6))" } };
  await page.evaluate((given) => window.bridge!.sendHostContextChange({ styles: given as never }), styles);
  await page.getByLabel("Dark").uncheck();
  await ping();
  assert.equal(await background(view), "rgb(1, 2, 3)");

  await view.evaluate(() => new Promise((resolve) => {
    addEventListener("message", resolve, { once: true });
    postMessage({ jsonrpc: "2.0", method: "ui/notifications/tool-cancelled" }, "*");
  }));
  assert.deepEqual(await column(view, 1), ["1"]);
  await page.evaluate(() => window.bridge!.sendToolCancelled({ reason: "by the user" }));
  await view.getByText("Cancelled: by the user").waitFor();
  await assert.rejects(page.evaluate(() => window.bridge!.listTools({})), /not found/);
});

void test("a CSP violation would be noticed", async () => {
  const view = await show(query("SELECT 1"));
  const noticed = page.waitForEvent("console", (message) => message.text().includes("Content Security Policy"));
  await view.evaluate((url) => fetch(url).catch(() => {}), page.url());
  await noticed;
  await show(query("SELECT 1"));
  assert.notDeepEqual(faults.splice(0), []);
});

void test("awkward values fit 360 px in every type", async () => {
  await page.getByLabel("360 px").check();
  const awkward = {
    labels: values("k String, s String, n Int32", `('${"/a/very/long/path".repeat(9)}', '東京都の売上高', -40), ('Москва', 'مرحبا', 25), ('Москва', '', 9)`),
    point: values("t DateTime, n Float64", "('2026-03-01 10:00:00', 0.00000012)"),
    extremes: values("x UInt64, n Float64", "(18446744073709551614, 1.7e308), (18446744073709551615, -1.7e308), (3, nan)"),
    nulls: values("t Nullable(Date), n Nullable(UInt8)", "(NULL, 1), ('1999-01-01', NULL), ('2026-01-01', NULL)"),
  };
  for (const [name, call] of Object.entries(awkward)) {
    const view = await show(call);
    const types = await texts(view, ".switch button");
    assert(types.length >= 3, name);
    for (const type of types) {
      await press(view, type);
      await assertFits(view, `${name} as ${type}`);
    }
  }
  await page.getByLabel("360 px").uncheck();
});

void test("each example fits, wide and light, and narrow and dark", async () => {
  for (const [name, call] of Object.entries(EXAMPLES)) {
    const view = await show(call);
    assert.equal(await count(view, "[role=alert]"), Number(name === "error"), name);
    for (const look of ["wide", "narrow"]) {
      await settled(view);
      await assertFits(view, `${name}, ${look}`);
      if (process.env.SCREENSHOTS) {
        if (name === "revenue") await view.locator(".plot").hover();
        await screenshot(`${name}-${look}`);
      }
      await page.evaluate(() => ["narrow", "dark"].forEach((id) => document.getElementById(id)?.click()));
    }
  }
});
