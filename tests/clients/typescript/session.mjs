// One session through the official SDK, which checks every reply against the protocol's schemas.
// Arguments: the SDK's generation, then a command and its arguments, or a URL. It prints the tools' names.
import assert from "node:assert/strict";

const [generation, target, ...args] = process.argv.slice(2);
const modules =
  generation === "1"
    ? ["index", "stdio", "streamableHttp", "sse"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(name)))));

function transport() {
  if (!target.startsWith("http")) return new sdk.StdioClientTransport({ command: target, args, env: process.env });
  const Transport = target.endsWith("/sse") ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
  const headers = { Authorization: `Bearer ${process.env.MEMSTREAM_TOKEN}` };
  return new Transport(new URL(target), { requestInit: { headers } });
}

const options = generation === "1" ? {} : { versionNegotiation: { mode: { pin: "2026-07-28" } } };
const client = new sdk.Client({ name: `typescript-${generation}`, version: "1" }, options);
const faults = [];
client.onerror = (error) => faults.push(error);
await client.connect(transport());

async function call(name, given, { fails = false } = {}) {
  const result = await client.callTool({ name, arguments: given });
  assert.equal(Boolean(result.isError), fails, JSON.stringify(result));
  return JSON.parse(result.content[0].text);
}

const path = `typescript/${crypto.randomUUID()}.md`;
const content = "Tide tables are kept in UTC: 潮汐 🌊\n";
const { sha } = await call("memory_update", { path, content });
assert.equal((await call("memory_get", { path })).content, content);
assert.equal((await call("memory_update", { path, content: "No sha." }, { fails: true })).sha, sha);
assert.match(JSON.stringify(await call("memory_search", { query: "tide tables" })), new RegExp(path));
assert.match((await call("memory_get", { path: 7 }, { fails: true })).error, /path/);
assert.deepEqual((await call("memory_ask", { question: "tide tables" })).sources, [path]);

const { uri } = (await client.listResources()).resources.find((resource) => resource.name === path);
assert.equal((await client.readResource({ uri })).contents[0].text, content);
await call("memory_delete", { path });

console.log(JSON.stringify((await client.listTools()).tools.map((tool) => tool.name)));
assert.deepEqual(faults, []);
await client.close();
