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
 * Whether the host opened it.
 * @param {string} url
 */
export function openLink(url) {
  return request("ui/open-link", { url }).then(
    (result) => !(/** @type {{isError?: boolean} | undefined} */ (result)?.isError),
    () => false,
  );
}
