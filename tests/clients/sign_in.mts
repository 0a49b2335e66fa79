// A real issuer, and the official client signing in to it, for tests/it/serving/sign_in.rs.
// The client signs in twice: by dynamic registration, and by client ID metadata document.
// Prints the issuer's URL, reads the MCP server's, and prints what happened as JSON.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

import { type OAuthClientProvider, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import Provider from "oidc-provider";

const listener = createServer().listen(0, "127.0.0.1");
await once(listener, "listening");
const issuer = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
// Never fetched: the code is read from the redirect.
const callback = `${issuer}/callback`;
console.log(issuer);
const serverUrl = (await text(process.stdin)).trim();

const clientMetadata = { client_name: "sign-in", redirect_uris: [callback], token_endpoint_auth_method: "none" };
// It has to be https, so the issuer's `fetch` below stands in for its host.
const documentUrl = "https://client.invalid/metadata.json";

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const provider = new Provider(issuer, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  scopes: ["openid", "admin", "analyst"],
  pkce: { required: () => true },
  fetch: async (url) => {
    assert.equal(url, documentUrl);
    return Response.json({ ...clientMetadata, client_id: documentUrl });
  },
  routes: { registration: "/register" },
  features: {
    clientIdMetadataDocument: { enabled: true, ack: "draft-03" },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_context, resource) => {
        assert.equal(resource, serverUrl);
        return { scope: "admin analyst", audience: "clickhouse-mcp", accessTokenFormat: "jwt" };
      },
    },
  },
});
let registrations = 0;
listener.on("request", (request) => {
  if (request.url?.startsWith("/register")) registrations += 1;
});
listener.on("request", provider.callback());

/** Does what a user's browser would, and returns the code and the forms that it submitted. */
async function browse(start: URL): Promise<{ code: string; forms: string[] }> {
  const cookies = new Map<string, string>();
  const forms: string[] = [];
  let url = start;
  let body: URLSearchParams | undefined;
  while (!url.href.startsWith(callback)) {
    assert.equal(url.origin, issuer);
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: body ? "POST" : "GET", body, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) {
      cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    }
    const [location, page] = [response.headers.get("location"), await response.text()];
    if (location) {
      [url, body] = [new URL(location, url), undefined];
      continue;
    }
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    assert(prompt && !forms.includes(prompt), page);
    forms.push(prompt);
    body = new URLSearchParams({ prompt, login: "ada", password: "any" });
  }
  const code = url.searchParams.get("code");
  assert(code, url.href);
  return { code, forms };
}

interface Report {
  asked: Record<string, string>;
  forms: string[];
  granted?: string;
  events: { result: Record<string, unknown> };
  users: { result: Record<string, unknown> };
}

/** Signs a new client in, and has it count the rows of two tables. */
async function signIn(clientMetadataUrl?: string): Promise<Report> {
  const kept: { client?: OAuthClientInformationMixed; tokens?: OAuthTokens; verifier?: string; url?: URL } = {};
  const authProvider: OAuthClientProvider = {
    redirectUrl: callback,
    clientMetadata,
    clientMetadataUrl,
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier ?? "",
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    redirectToAuthorization: (url) => void (kept.url = url),
  };
  const transport = (): StreamableHTTPClientTransport =>
    new StreamableHTTPClientTransport(new URL(serverUrl), { authProvider });

  const [client, first] = [new Client({ name: "sign-in", version: "0" }), transport()];
  await assert.rejects(client.connect(first), UnauthorizedError);
  assert(kept.url);
  const { code, forms } = await browse(kept.url);
  await first.finishAuth(code);
  await client.connect(transport());
  const count = (table: string): Promise<Record<string, unknown>> =>
    client.callTool({ name: "run_query", arguments: { query: `SELECT count() FROM ${table}` } });
  const report = {
    asked: Object.fromEntries(kept.url.searchParams),
    forms,
    granted: kept.tokens?.scope,
    events: { result: await count("events") },
    users: { result: await count("users") },
  };
  await client.close();
  return report;
}

// The issuer offers both ways, and a client that has a document must prefer it.
const byDocument = await signIn(documentUrl);
assert.equal(byDocument.asked.client_id, documentUrl);
assert.equal(registrations, 0);

const byRegistration = await signIn();
assert.equal(registrations, 1);

// The way in makes no difference to what the caller gets.
const outcome = ({ asked, forms, granted, events, users }: Report): unknown[] => [
  asked.scope,
  asked.code_challenge_method,
  forms,
  granted,
  events.result.isError,
  users.result.isError,
];
assert.deepEqual(outcome(byDocument), outcome(byRegistration));

console.log(JSON.stringify(byRegistration));
listener.close().closeAllConnections();
