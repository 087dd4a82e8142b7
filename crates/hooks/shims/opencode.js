import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { Daemon, remember, unchecked } from "./daemon.js";

const PATIENCE_MS = 30_000;

/** The bus also carries every token of every reply. */
const FORWARDED = new Set([
  "session.created",
  "session.compacted",
  "server.instance.disposed",
  "tui.toast.show",
  "file.edited",
]);

/**
 * Both versions of the host send the same frames.
 * @param {() => Promise<Payload>} introduce gives the input of `initialize`
 */
function connect(introduce) {
  const daemon = new Daemon(COMMAND);
  /** @type {Promise<void> | undefined} */
  let introduced;
  /** @type {(hook: string, input: Payload, output?: Payload) => ReturnType<Daemon["ask"]>} */
  const ask = async (hook, input, output) => {
    // Not before the first hook: the host answers no question while it loads its plugins.
    introduced ??= introduce().then((input) => {
      daemon.greeting = { hook: "initialize", input, output: null };
    });
    await introduced;
    return daemon.ask({ hook, input, output: output ?? null }, PATIENCE_MS);
  };
  return {
    /** Throws, which blocks the action, unless the daemon lets it pass. @type {(hook: string, input: Payload, output?: Payload) => Promise<Payload>} */
    async gate(hook, input, output) {
      const reply = await ask(hook, input, output).catch((error) => ({ error: unchecked(error), output: undefined }));
      if (reply.error) throw new Error(reply.error);
      return reply.output ?? {};
    },
    /** Never throws. @type {(hook: string, input: Payload, output?: Payload) => Promise<Payload>} */
    tell: (hook, input, output) =>
      ask(hook, input, output).then(
        (reply) => reply.output ?? {},
        () => ({}),
      ),
    async stop() {
      await introduced;
      await daemon.stop();
    },
  };
}

/**
 * The host keeps its own reference to the arguments and the parts, so they change in place.
 * @param {Payload} output
 * @param {Payload} changes
 */
function apply(output, changes) {
  for (const [key, value] of Object.entries(changes)) {
    const old = output[key];
    if (Array.isArray(old) && Array.isArray(value)) {
      old.splice(0, old.length, ...value);
    } else if (key === "args" && old && typeof old === "object") {
      for (const name of Object.keys(old)) delete old[name];
      Object.assign(old, value);
    } else {
      output[key] = value;
    }
  }
}

/** OpenCode 1. @param {Payload} context */
async function server({ client, serverUrl, directory, worktree }) {
  const { gate, tell, stop } = connect(async () => {
    const input = { serverUrl: String(serverUrl ?? ""), directory, worktree };
    try {
      /** @type {[string, Payload][]} */
      const servers = Object.entries((await client.config.get()).data.mcp ?? {});
      // Headers and variables hold secrets.
      const mcp = servers.map(([name, { type, command, url, enabled }]) => [name, { type, command, url, enabled }]);
      return { ...input, mcp: Object.fromEntries(mcp) };
    } catch {
      return input;
    }
  });
  /** @type {Map<string, true>} */
  const failedCalls = new Map();
  /** @type {Map<string, string>} */
  const parents = new Map();

  /** @param {string} id */
  async function lastAnswer(id) {
    /** @type {Payload[]} */
    const messages = (await client.session.messages({ path: { id } })).data;
    const last = messages.findLast((message) => message.info.role === "assistant");
    /** @type {Payload[]} */
    const parts = last?.parts ?? [];
    const texts = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text);
    return { finalMessage: texts.join("\n"), usage: { cost: last?.info.cost, tokens: last?.info.tokens } };
  }

  /** @type {(send: typeof gate, hook: string) => Payload} */
  const forward = (send, hook) => ({
    /** @type {(input: Payload, output: Payload) => Promise<void>} */
    [hook]: async (input, output) => apply(output, await send(hook, input, output)),
  });

  return {
    ...forward(gate, "tool.execute.before"),
    ...forward(tell, "tool.execute.after"),
    ...forward(tell, "experimental.session.compacting"),
    /** @type {(input: Payload, output: Payload) => Promise<void>} */
    async "chat.message"(input, output) {
      const changes = await gate("chat.message", input, output);
      // The host stores each part, and refuses one without ids.
      const ids = {
        id: `${output.parts?.at(-1)?.id}s`,
        sessionID: output.message?.sessionID,
        messageID: output.message?.id,
      };
      apply(
        output,
        changes.parts ? { parts: changes.parts.map((/** @type {Payload} */ part) => ({ ...ids, ...part })) } : changes,
      );
    },
    /** Its provider's options hold the API key. @param {Payload} input */
    async "chat.params"({ sessionID, agent, model }) {
      await tell("chat.params", { sessionID, agent, model: { id: model?.id, providerID: model?.providerID } });
    },
    /** @param {Payload} argument */
    async event({ event: { type, properties: input } }) {
      if (type === "session.created" && input.info?.parentID) remember(parents, input.info.id, input.info.parentID);
      if (type === "permission.asked") {
        const path = { id: input.sessionID, permissionID: input.id ?? input.permissionID };
        await gate(type, input).catch(() =>
          client.postSessionIdPermissionsPermissionId({ path, body: { response: "reject" } }),
        );
      } else if (type === "session.idle") {
        const answer = await lastAnswer(input.sessionID).catch(() => ({}));
        await tell(type, { parentID: parents.get(input.sessionID), ...input, ...answer });
      } else if (type === "message.part.updated") {
        const { part } = input;
        if (part?.type !== "tool" || part.state?.status !== "error" || failedCalls.has(part.callID)) return;
        remember(failedCalls, part.callID, true);
        await tell(type, input);
      } else if (FORWARDED.has(type)) {
        await tell(type, input);
      }
    },
    dispose: stop,
  };
}

/**
 * Outside a repository, OpenCode 2 takes whatever directory a session has moved to for its project.
 * The project into which this file was installed stays the same.
 * @param {Payload | undefined} location
 * @returns {string | undefined}
 */
function projectRoot(location) {
  const root = location?.project?.directory ?? location?.directory;
  if (!root || existsSync(join(root, ".git"))) return root;
  const installed = resolve(import.meta.dirname, "../..");
  return installed !== homedir() && root.startsWith(`${installed}/`) ? installed : root;
}

/** OpenCode 2. @param {Payload} ctx */
async function setup(ctx) {
  const directory = ctx.location?.directory;
  const { gate, tell, stop } = connect(async () => ({ serverUrl: "", directory, worktree: projectRoot(ctx.location) }));
  await ctx.tool.hook("execute.before", async (/** @type {Payload} */ call) => {
    const { args } = await gate(
      "tool.execute.before",
      { tool: call.tool, sessionID: call.sessionID, callID: call.id },
      { args: call.input },
    );
    if (args) call.input = args;
  });
  await ctx.tool.hook("execute.after", async (/** @type {Payload} */ call) => {
    const input = { tool: call.tool, sessionID: call.sessionID, callID: call.id };
    if (call.status === "error") {
      const state = { status: "error", input: call.input, error: call.error?.message ?? call.error };
      await tell("message.part.updated", { part: { type: "tool", ...input, state } });
    } else {
      const { output } = await tell("tool.execute.after", input, {
        args: call.input,
        output: call.result?.content ?? call.result,
      });
      if (output !== undefined) call.result = { ...call.result, content: output };
    }
  });
  await ctx.session.hook("prompt", async (/** @type {Payload} */ { sessionID, messageID, prompt }) => {
    const { parts } = await gate(
      "chat.message",
      { sessionID, messageID },
      { parts: [{ type: "text", text: prompt.text }] },
    );
    if (parts) prompt.text = parts.map((/** @type {Payload} */ part) => part.text).join("\n");
  });
  await ctx.session.hook(
    "context",
    (/** @type {Payload} */ { sessionID, agent }) => void tell("chat.params", { sessionID, agent }),
  );
  return stop;
}

export default { id: "sandwire", setup, server };
