import { Daemon, remember, unchecked } from "./daemon.js";

const PATIENCE_MS = 10_000;

const OBSERVED = [
  "after_tool_call",
  "session_start",
  "session_end",
  "subagent_spawned",
  "subagent_ended",
  "before_compaction",
  "after_compaction",
  "llm_input",
];

/**
 * Where an agent works, which the host tells no tool hook.
 * @param {Payload} api
 * @param {string | undefined} agent
 * @returns {{ agentWorkspaceDir?: string, cwd?: string }}
 */
function directories(api, agent) {
  const workspaceOf = api.runtime?.agent?.resolveAgentWorkspaceDir;
  const config = api.runtime?.config?.current?.() ?? api.config;
  if (!agent || !workspaceOf || !config) return {};
  const cwd = config.agents?.entries?.[agent]?.cwd ?? config.agents?.defaults?.cwd;
  return {
    agentWorkspaceDir: workspaceOf(config, agent),
    // The host expands `~` and relative paths in both settings alike, but offers only this function.
    cwd: cwd && workspaceOf({ agents: { entries: { [agent]: { workspace: cwd } } } }, agent),
  };
}

export default {
  id: "sandwire",
  name: "sandwire",
  description: "Gates tool calls and prompts by a sandwire policy",

  /** @param {Payload & { on(hook: string, handler: (event: Payload, ctx: Payload) => unknown): void }} api */
  register(api) {
    const daemon = new Daemon(COMMAND);
    /** Each turn's last output. @type {Map<string, Payload>} */
    const outputs = new Map();

    /** @type {(hook: string, event: Payload, ctx?: Payload) => Promise<{ output?: unknown, error?: string }>} */
    const ask = async (hook, event, ctx) => {
      // The whole conversation would come with every turn.
      const { messages: _messages, historyMessages: _history, ...rest } = event ?? {};
      const located = { ...ctx, ...directories(api, ctx?.agentId) };
      return daemon.ask({ hook, event: rest, ctx: located, timeoutMs: PATIENCE_MS }, PATIENCE_MS);
    };
    /** @type {(hook: string, event: Payload, ctx?: Payload) => void} */
    const tell = (hook, event, ctx) => void ask(hook, event, ctx).catch(() => {});
    /** @type {(hook: string, block: (reason: string, event: Payload) => Payload) => void} */
    const gate = (hook, block) =>
      api.on(hook, async (event, ctx) => {
        const reply = await ask(hook, event, ctx).catch((error) => ({ error: unchecked(error), output: undefined }));
        return reply.error ? block(reply.error, event) : reply.output;
      });
    /** @type {(event: Payload, ctx: Payload) => string} */
    const turn = (event, ctx) => event?.runId ?? ctx?.runId ?? event?.sessionId ?? ctx?.sessionId;
    /** The Gateway's context holds its whole configuration, with the secrets. @type {(ctx: Payload) => Payload} */
    const harmless = (ctx) => ({ port: ctx?.port, workspaceDir: ctx?.workspaceDir });

    gate("before_tool_call", (reason, event) => {
      tell("gate_timeout", { toolCallId: event?.toolCallId, reason });
      return { block: true, blockReason: reason };
    });
    gate("before_agent_run", (reason) => ({ outcome: "block", reason, message: reason }));
    for (const hook of OBSERVED) api.on(hook, (event, ctx) => tell(hook, event, ctx));
    api.on("llm_output", (event, ctx) => {
      remember(outputs, turn(event, ctx), { finalMessage: event?.assistantTexts?.join("\n"), usage: event?.usage });
      tell("llm_output", event, ctx);
    });
    api.on("agent_end", (event, ctx) => {
      tell("agent_end", { ...event, ...outputs.get(turn(event, ctx)) }, ctx);
      outputs.delete(turn(event, ctx));
    });
    api.on("gateway_start", (event, ctx) => tell("gateway_start", event, harmless(ctx)));
    api.on("gateway_stop", (event, ctx) => {
      tell("gateway_stop", event, harmless(ctx));
      return daemon.stop();
    });
  },
};
