// Plays each host against its installed shim. `cargo xtask interop node` runs it in a scratch project.
import assert from "node:assert/strict";
import { copyFileSync, readFileSync, renameSync } from "node:fs";
import { resolve } from "node:path";

/** @type {(path: string) => Promise<Payload>} */
const load = (path) => import(resolve(path));

/** @type {() => Payload[]} */
const seen = () =>
  readFileSync("seen", "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

/**
 * What every host must do. The policy's handler rewrites `old` to `new`. On `crash` it moves the policy away and kills
 * the daemon.
 * @param {(command: string) => Promise<string>} call gives the command that would run, or rejects
 */
async function gates(call) {
  assert.equal(await call("ls \ud83d"), "ls \ud83d");
  assert.equal(await call("old"), "new");
  await assert.rejects(call("rm -rf x"), /no recursive delete/);
  await assert.rejects(call("x".repeat(33 << 20)), /larger than 32 MiB/);
  await assert.rejects(call("crash"), /ended with SIGKILL/);
  await assert.rejects(call("ls"), /ended with status 125/);
  renameSync("gone", "policy.toml");
  // OpenClaw's report of the blocked call may have started one more daemon that found no policy.
  await call("ls").catch(() => {});
  assert.equal(await call("ls"), "ls");
}

async function opencodePlugin() {
  copyFileSync(".opencode/plugin/sandwire.ts", "plugin.mjs");
  const module = await load("plugin.mjs");
  assert.deepEqual(Object.keys(module), ["default"]);
  return module.default;
}

/** @type {Record<string, () => Promise<void>>} */
const hosts = {
  async opencode() {
    /** @type {Payload[]} */
    const answers = [];
    const client = {
      config: { get: async () => ({ data: { mcp: { db: { url: "u", headers: { key: "SECRET" } } } } }) },
      session: {
        messages: async () => ({ data: [{ info: { role: "assistant" }, parts: [{ type: "text", text: "bye" }] }] }),
      },
      postSessionIdPermissionsPermissionId: (/** @type {Payload} */ answer) => answers.push(answer),
    };
    const hooks = await (await opencodePlugin()).server({ client, directory: "/p" });
    await gates(async (command) => {
      const args = { command };
      await hooks["tool.execute.before"]({ tool: "bash", sessionID: "s" }, { args });
      return args.command;
    });
    // The restarted daemon knows the project too.
    await hooks["tool.execute.after"]({ tool: "db_query", sessionID: "s" }, { output: "" });
    await hooks["chat.params"]({ sessionID: "s", provider: { options: { apiKey: "SECRET" } } }, {});
    const asked = { id: "p", sessionID: "s", permission: "bash", metadata: { command: "rm -rf x" } };
    await hooks.event({ event: { type: "permission.asked", properties: asked } });
    assert.deepEqual(answers, [{ path: { id: "s", permissionID: "p" }, body: { response: "reject" } }]);
    await hooks.event({ event: { type: "session.idle", properties: { sessionID: "s" } } });
    await hooks.dispose();
    const [after, , stop] = seen();
    assert.deepEqual([after.tool.mcp.server, after.session.cwd, stop.final_message], ["db", "/p", "bye"]);
  },

  async opencode2() {
    /** @type {Payload} */
    const hooks = {};
    /** @type {(name: string, handler: unknown) => unknown} */
    const hook = (name, handler) => Object.assign(hooks, { [name]: handler });
    const stop = await (await opencodePlugin()).setup({ tool: { hook }, session: { hook } });
    await gates(async (command) => {
      const call = { tool: "shell", sessionID: "s", id: "c", input: { command } };
      await hooks["execute.before"](call);
      return call.input.command;
    });
    await assert.rejects(hooks.prompt({ sessionID: "s", prompt: { text: "rm -rf" } }), /no recursive delete/);
    await hooks["execute.after"]({ tool: "read", sessionID: "s", status: "error", error: { message: "no file" } });
    await stop();
    assert.equal(seen()[0].tool.error, "no file");
  },

  async openclaw() {
    /** @type {Payload} */
    const hooks = {};
    /** @type {(name: string, handler: unknown) => unknown} */
    const on = (name, handler) => Object.assign(hooks, { [name]: handler });
    /** @type {(config: Payload, agent: string) => string} */
    const resolveAgentWorkspaceDir = (config, agent) => config.agents.entries[agent].workspace;
    const config = {
      key: "SECRET",
      agents: { entries: { a: { workspace: "/a" }, b: { workspace: "/b", cwd: "/c" } } },
    };
    const runtime = { agent: { resolveAgentWorkspaceDir }, config: { current: () => config } };
    (await load("sandwire-openclaw/index.js")).default.register({ on, runtime });
    await gates(async (command) => {
      const answer = await hooks.before_tool_call({ toolName: "exec", params: { command } }, {});
      if (answer?.block) throw new Error(answer.blockReason);
      return answer?.params.command ?? command;
    });
    assert.equal((await hooks.before_agent_run({ prompt: "rm -rf" }, {})).outcome, "block");
    for (const agentId of ["a", "b"]) hooks.after_tool_call({ toolName: "read" }, { agentId });
    hooks.llm_output({ runId: "r", assistantTexts: ["a", "b"] }, {});
    hooks.agent_end({ runId: "r", messages: ["SECRET"] }, {});
    await hooks.gateway_stop({}, { port: 1, config: { key: "SECRET" } });
    assert.deepEqual(
      seen().map((event) => event.final_message ?? event.project ?? event.hook),
      ["/a", "/c", "a\nb", "gateway_stop"],
    );
  },
};

await hosts[process.argv[2]]();
assert.doesNotMatch(readFileSync("seen", "utf8"), /SECRET/);
