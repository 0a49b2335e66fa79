// JSON-RPC with the host, over postMessage.

const METHOD_NOT_FOUND = -32601;

/** @type {Map<unknown, {resolve: (result: unknown) => void, reject: (error: Error) => void}>} */
const awaitedReplies = new Map();
let lastRequestId = 0;

/** @param {object} message */
function post(message) {
  // A sandboxed document cannot know its parent's origin.
  window.parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

/**
 * @param {string} method
 * @param {object} params
 */
export function notify(method, params = {}) {
  post({ method, params });
}

/**
 * @param {string} method
 * @param {object} params
 * @returns {Promise<unknown>}
 */
export function request(method, params) {
  const id = ++lastRequestId;
  post({ id, method, params });
  return new Promise((resolve, reject) => awaitedReplies.set(id, { resolve, reject }));
}

/**
 * Hands each of the host's messages to its method's handler. A request gets an empty result.
 * @param {Record<string, (params: never) => void>} handlers
 */
export function listen(handlers) {
  window.addEventListener("message", ({ source, data }) => {
    if (source !== window.parent || data?.jsonrpc !== "2.0") return;
    const { id, method, params, result, error } = data;
    if (method === undefined) {
      const awaited = awaitedReplies.get(id);
      awaitedReplies.delete(id);
      if (error) awaited?.reject(new Error(error.message));
      else awaited?.resolve(result);
    } else if (Object.hasOwn(handlers, method)) {
      handlers[method](/** @type {never} */ (params ?? {}));
      if (id !== undefined) post({ id, result: {} });
    } else if (id !== undefined) {
      post({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } });
    }
  });
}

/**
 * @param {string} method
 * @param {object} params
 */
function succeeds(method, params) {
  return request(method, params).then(
    (result) => !(/** @type {{isError?: boolean} | undefined} */ (result)?.isError),
    () => false,
  );
}

/** Whether the host opened it. */
export const openLink = (/** @type {string} */ url) => succeeds("ui/open-link", { url });

/** What the host has said that it does for a view. */
export const host = { callsTools: false, savesFiles: false, hasFullScreen: false };

/**
 * Whether it was saved, or undefined if the host saves no files.
 * @param {string} name
 * @param {string} mimeType
 * @param {string} text
 */
export function saveFile(name, mimeType, text) {
  const contents = [{ type: "resource", resource: { uri: `file:///${encodeURIComponent(name)}`, mimeType, text } }];
  return host.savesFiles ? succeeds("ui/download-file", { contents }) : undefined;
}

/** @param {string} mode */
function showDisplayMode(mode) {
  document.documentElement.dataset.mode = mode;
}

/** The table has the screen to itself only if the person asked for that, and until the host takes it back. */
export function followDisplayMode(/** @type {string} */ mode) {
  if (mode !== "fullscreen") showDisplayMode("inline");
}

/** Where the host has no full screen, the table only grows. */
export async function toggleFullScreen() {
  const { mode = "inline" } = document.documentElement.dataset;
  const wanted = mode === "inline" ? "fullscreen" : "inline";
  const asks = host.hasFullScreen && mode !== "tall";
  const reply = asks && (await request("ui/request-display-mode", { mode: wanted }).catch(() => undefined));
  const isGranted = !!reply && /** @type {{mode?: string}} */ (reply).mode === wanted;
  showDisplayMode(isGranted || wanted === "inline" ? wanted : "tall");
}
