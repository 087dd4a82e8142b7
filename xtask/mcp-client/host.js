// A host for the tests, on the official SDK. They run as `node FILE ADDRESS REVISION`.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** @import { CallToolRequestOptions, ElicitRequest, ElicitResult } from "@modelcontextprotocol/client" */
/** @import { TestContext } from "node:test" */
/** @typedef {Record<string, any>} Fields */

const [ADDRESS, REVISION] = process.argv.slice(2);

/** Revisions before this one begin with a handshake, which the SDK calls "legacy". */
const FIRST_WITHOUT_HANDSHAKE = "2026-07-28";

/**
 * Starts a server, which ends with the test.
 * @param {TestContext} test
 * @param {{ flags?: string[], user?: (question: ElicitRequest) => ElicitResult }} options
 */
export async function connect(test, { flags = [], user } = {}) {
  const client = new Client(
    { name: "test", version: "1" },
    {
      capabilities: user ? { elicitation: { form: {} } } : {},
      versionNegotiation: { mode: REVISION < FIRST_WITHOUT_HANDSHAKE ? "legacy" : { pin: REVISION } },
    },
  );
  if (user) client.setRequestHandler("elicitation/create", user);
  const args = ["--connect", ADDRESS, "--cwd", "~/app", ...flags];
  const transport = new StdioClientTransport({ command: "sandwire-mcp", args });
  test.after(() => client.close());
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion(), REVISION);
  // From here on the SDK throws at a result that does not fit its tool's schema.
  const { tools } = await client.listTools();
  for (const tool of tools) assert.ok(tool.outputSchema, `${tool.name} has no output schema`);

  /** @type {Set<string>} */
  const used = new Set();
  return {
    client,
    unusedTools: () => tools.map((tool) => tool.name).filter((name) => !used.has(name)),

    /**
     * The structured result of a call that succeeds.
     * @param {string} name
     * @param {Fields} input
     * @param {CallToolRequestOptions} [options]
     */
    async ok(name, input, options) {
      const result = await client.callTool({ name, arguments: input }, options);
      assert.ok(!result.isError, JSON.stringify(result.content));
      used.add(name);
      return /** @type {Fields} */ (result.structuredContent);
    },

    /** @type {(name: string, input: Fields) => Promise<string>} */
    async error(name, input) {
      const { isError, content } = await client.callTool({ name, arguments: input });
      assert.ok(isError && content[0].type === "text", JSON.stringify(content));
      return content[0].text;
    },

    /** Ends the server as a crash would. */
    async killServer() {
      const { promise, resolve } = Promise.withResolvers();
      client.onclose = () => resolve(undefined);
      assert.ok(transport.pid);
      process.kill(transport.pid, "SIGKILL");
      await promise;
    },
  };
}
