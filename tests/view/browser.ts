// The view in a browser, against the demo at the URL given. tests/it/tools/view.rs runs it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { after, afterEach, test } from "node:test";

import type { Frame } from "playwright-core";

import { browser, column, faults, page, press, sendText, settled, show, texts } from "./driver.ts";
import { EXAMPLES, query } from "./examples.ts";

afterEach(() => assert.deepEqual(faults.splice(0), []));
after(() => browser.close());

const values = (structure: string, rows: string, more = {}) => query(`SELECT * FROM values('${structure}', ${rows})`, more);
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
  await press(view, "Line");
  assert.deepEqual([await count(view, "path.line"), await count(view, ".dot")], [1, 2]);
  assert.deepEqual((await texts(view, "svg text")).slice(-5), ["1 Mar", "2 Mar", "3 Mar", "2026", "day"]);
  await view.locator(".plot").hover();
  assert.deepEqual(await tip(view), ["2026-03-02", "a NULL", "b 7"]);
  await page.mouse.move(0, 0);
  await view.locator(".plot").press("Home");
  assert.deepEqual(await tip(view), ["2026-03-01", "a 12,345,678,901,234,567.89", "b -5.5"]);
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

void test("a funnel has its rates, and a single number is large", async () => {
  let view = await show(query("SELECT 90 AS viewed, 30 AS carted, 9 AS bought"));
  assert.deepEqual(await texts(view, "text.value"), ["90", "30  (33.3% of previous)", "9  (30% of previous)"]);
  view = await show(query("SELECT count() FROM users"));
  assert.deepEqual([await texts(view, "h1"), await texts(view, ".figure")], [["Count"], ["50,000"]]);
});

void test("the person chooses x, the series and the measures", async () => {
  const rows = "values('k String, s String, n UInt8', ('x', 'a', 1), ('x', 'b', 2), ('y', 'a', 4))";
  const view = await show(query(`SELECT k, s, sum(n) AS total, max(n) AS most FROM ${rows} GROUP BY ALL`));
  for (const [label, option] of [["X", "s"], ["Series", "None"]]) {
    await view.getByRole("combobox", { name: label, exact: true }).selectOption(option);
    await settled(view);
  }
  await view.getByRole("checkbox", { name: "total" }).check();
  await settled(view);
  await view.getByRole("checkbox", { name: "most" }).uncheck();
  await settled(view);
  assert.deepEqual([await texts(view, "h1"), await texts(view, "text.value")], [["Total by s"], ["total", "5", "2"]]);
});

void test("the table sorts exactly, filters and turns pages", async () => {
  let view = await show(values(
    "id Nullable(Int128), d Decimal(38, 20), f Float64",
    `('9007199254740993', '0.10000000000000000002', inf), (NULL, '-0.5', nan), ('9007199254740992', '0.10000000000000000001', 1e-9),
     ('-9007199254740993', '-0.25', -inf), ('10', '2', 5)`,
  ));
  const ascending = ["-9007199254740993", "10", "9007199254740992", "9007199254740993"];
  const exact = (place: number) => view.locator(`tbody td:nth-child(${place})`).evaluateAll((all) => all.map((it) => it.dataset.exact));
  await press(view, /^id/);
  assert.deepEqual(await column(view, 1), [...ascending, "NULL"]);
  await press(view, /^id/);
  assert.deepEqual(await column(view, 1), [...ascending.toReversed(), "NULL"]);
  await view.locator("th button").nth(1).click();
  assert.deepEqual(await exact(2), ["-0.5", "-0.25", "0.10000000000000000001", "0.10000000000000000002", "2"]);
  await view.locator("th button").nth(2).click();
  assert.deepEqual(await exact(3), ["-inf", "1e-9", "5", "inf", "nan"]);
  assert.deepEqual(await texts(view, "[aria-sort=ascending] span"), ["f"]);

  const digits = Array.from({ length: 18 }, (_, index) => `number % ${index + 2} % 10 AS c${index}`);
  view = await show(query(`SELECT number AS id, ${digits} FROM numbers(2000)`));
  assert.match((await texts(view, ".warning"))[0], /more than the table shows/);
  await press(view, "Next page");
  assert.deepEqual([(await column(view, 1))[0], await texts(view, ".pager > span")], ["100", ["101–200 of 1,000 rows"]]);
  await view.getByLabel("Filter rows").fill("987");
  assert.deepEqual(await column(view, 1), ["987"]);
});

void test("amounts are grouped and aligned, but exact on hover, on copy and in a saved file", async () => {
  const view = await show(values("k String, n Float64, d Decimal(12, 2)", "('=a', 1234.56789, '1000000.5'), ('b', 2, '0.25')"));
  assert.deepEqual([await column(view, 2), await column(view, 3)], [["1,234.57", "2.00"], ["1,000,000.50", "0.25"]]);
  assert.equal(await view.locator("tbody td").nth(1).getAttribute("title"), "1234.56789");
  const copied = await view.evaluate(() => {
    getSelection()!.selectAllChildren(document.querySelector("tbody")!);
    const event = new ClipboardEvent("copy", { clipboardData: new DataTransfer() });
    dispatchEvent(event);
    return event.clipboardData!.getData("text/plain");
  });
  assert.equal(copied, "'=a\t1234.56789\t1000000.5\nb\t2\t0.25");
  const [file] = await Promise.all([page.waitForEvent("download"), press(view, "Save rows")]);
  assert.deepEqual([file.suggestedFilename(), readFileSync(await file.path(), "utf8")], ["n-and-d-by-k.csv", "k,n,d\n'=a,1234.56789,1000000.5\nb,2,0.25\n"]);
  await view.getByText("SQL", { exact: true }).click();
  await press(view, "Copy SQL");
  assert.equal(await view.getByText("Copied.").count(), 1);
});

void test("a wide result has all its rows, a long cell is clamped, and the table fills the screen", async () => {
  let view = await show(EXAMPLES.records);
  assert.deepEqual([await texts(view, ".pager > span"), await count(view, ".plot, .warning")], [["1–100 of 1,000 rows"], 0]);
  await press(view, "Full screen");
  await page.locator("iframe.full").waitFor();
  await view.waitForFunction(() => document.querySelector(".scroll")!.clientHeight > 1000);
  await press(view, "Back");

  view = await show(query("SELECT repeat('line\\n', 60) AS long, 'x' AS short"));
  assert((await view.locator("tbody tr").boundingBox())!.height < 80);
  await press(view, "Open row");
  assert.deepEqual(await texts(view, ".whole dd"), ["line\n".repeat(60), "x"]);
});

void test("where the host passes no call on, the view has the model's table and says so", async () => {
  await page.getByLabel("Pass on").uncheck();
  const view = await show(query("SELECT device, count() FROM events GROUP BY 1 ORDER BY 1"));
  await page.getByLabel("Pass on").check();
  assert.deepEqual([await column(view, 1), await count(view, ".plot")], [["desktop", "mobile", "tablet"], 0]);
  assert.equal(await view.getByText("does not let the view ask").count(), 1);
});

void test("cells, names and SQL stay text", async () => {
  const markup = "</script><img src=x onerror=alert(1)><b>&amp;";
  const sql = `SELECT '${markup}' AS "<i>", 1 AS "<u>", [1, NULL] AS a, map('hex', 'ff') AS m, unhex('c328') AS b`;
  const view = await show(query(sql, { chart: "bar" }));
  await view.locator(".plot").focus();
  assert.deepEqual(await texts(view, "td div"), [markup, "1", "[1,null]", '{"hex":"ff"}', "0xc328"]);
  assert((await tip(view))[0].startsWith(markup));
  assert.deepEqual([await texts(view, "details pre"), await count(view, "img, b, i, u")], [[sql], 0]);
  for (const isError of [false, true]) {
    await sendText(markup, isError);
    assert.equal(await view.getByText(markup, { exact: true }).count(), 1);
    assert.equal(await count(view, "img, b, i, u"), 0);
  }
});

void test("totals follow the filter, and an empty result is told", async () => {
  let view = await show(query("SELECT toString(number % 3) AS k, sum(number) AS n, avg(number) FROM numbers(6) GROUP BY k WITH TOTALS"));
  assert.deepEqual(await texts(view, "tfoot td"), ["Totals", "15", "2.5", ""]);
  await view.getByLabel("Filter n", { exact: true }).fill(">= 5");
  assert.deepEqual(await texts(view, "tfoot td"), ["Sum of 2 rows", "12", "", ""]);
  view = await show(query("SELECT kind, amount FROM events WHERE kind = 'VIEW'"));
  assert.deepEqual([await texts(view, ".pager > span"), await count(view, ".plot")], [["0 rows"], 0]);
});

void test("aggregate has its groups, metrics, partial buckets and SQL, and no notes for the model", async () => {
  const view = await show({ name: "aggregate", arguments: { ...EXAMPLES.revenue.arguments, top: 2 } });
  assert.deepEqual(await texts(view, ".legend button"), ["web", "app", "(other)"]);
  assert.deepEqual(await texts(view, "header > *"), ["Sum of total and count by day and channel", "orders · last 45d · time zone UTC"]);
  assert.deepEqual([await count(view, ".line.partial") > 0, await view.getByText("These buckets").count()], [true, 0]);
  assert.match((await texts(view, "details pre"))[0], /FROM .*orders.* FINAL/);
  await view.locator(".plot").press("Home");
  await view.locator(".plot").press("ArrowRight");
  const [day, ...entries] = await tip(view);
  await view.getByLabel("Filter rows").fill(`${day} app`);
  assert(entries.includes(`app, count ${await column(view, 4)}`), String(entries));
});

void test("explain_change leads with its cause and a timeline, and find_anomalies marks its finding", async () => {
  let view = await show(EXAMPLES.incident);
  assert.match((await texts(view, "h1"))[0], /^Error rate rose from .*, mostly where ServiceName = payment and cloud.region = eu-west-1\.$/);
  assert.deepEqual([await texts(view, ".finding"), await count(view, ".bar")], [["current period"], 6]);
  assert.match((await column(view, 1))[0], /ServiceName = payment/);
  view = await show(EXAMPLES.anomalies);
  assert.match((await texts(view, "h1"))[0], /ServiceName = payment/);
  assert.match((await texts(view, ".finding"))[0], /shift|spike/);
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
  const file = { rows: 1, bytes: 2, truncated: true, expires: "2999-01-01T00:00:00Z", path: "/exports/a.csv" };
  await sendText(JSON.stringify({ columns: ["a"], types: ["UInt8"], rows: [[1]], export: file }));
  assert.deepEqual([await texts(view, "code"), await texts(view, ".card button, .warning")], [[file.path], [" · cut short"]]);
  await sendText(JSON.stringify({ columns: ["a"], types: ["UInt8"], rows: [[1]], export: { ...file, url: link, expires: "2020-01-01T00:00:00Z" } }));
  assert.deepEqual([await view.getByText("has expired").count(), await count(view, ".card button")], [1, 0]);
});

void test("Tab reaches every control, with a visible ring", async () => {
  const view = await show(values("k String, a UInt8, b UInt8", "('x', 1, 2), ('y', 3, 4)"));
  await view.getByRole("button", { name: "a", exact: true }).first().focus();
  const reached = [];
  for (let presses = 0; presses < 23; presses++) {
    await page.keyboard.press("Tab");
    reached.push(await view.locator(":focus").evaluate((it) => getComputedStyle(it).outlineStyle === "solid" && (it.ariaLabel ?? (it.textContent || it.parentElement!.textContent))));
  }
  assert.deepEqual(reached, [
    "b", "A and b by k. The arrow keys read its values.", "Line", "Bar", "Stacked", "Scatter", "Heat map", "X", "Series", "a", "b",
    "Filter rows", "Save rows", "Full screenBack", "Rows", "k", "Filter k", "a", "Filter a", "b", "Filter b", "Open row", "SQL",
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
    points: values("t DateTime, n Float64", "('2026-03-01 10:00:00', 0.00000012), ('2026-03-01 10:00:01', 0)"),
    extremes: values("x UInt64, n Float64", "(18446744073709551614, 1.7e308), (18446744073709551615, -1.7e308), (3, nan)"),
    nulls: values("t Nullable(Date), n Nullable(UInt8)", "(NULL, 1), ('1999-01-01', NULL), ('2026-01-01', NULL)"),
  };
  for (const [name, call] of Object.entries(awkward)) {
    const view = await show(call);
    const types = await texts(view, ".switch button");
    assert(types.length >= 3, name);
    for (const type of types) {
      await press(view, type);
      await settled(view);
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
        if (name === "revenue" && look === "wide") await view.locator(".plot").hover();
        await screenshot(`${name}-${look}`);
      }
      await page.evaluate(() => ["narrow", "dark"].forEach((id) => document.getElementById(id)?.click()));
    }
  }
});
