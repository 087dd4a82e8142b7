// Plays the operator of a real OpenClaw Gateway: `node gateway.test.js PACKAGE_FOLDER`.
// It starts one turn, approves the questions that begin with "say yes", refuses the others, and saves
// them all in `questions`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { join } from "node:path";

const PORT = "18789";

const folder = process.argv[2];
const gateway = spawn(process.execPath, [join(folder, "openclaw.mjs"), "gateway", "run", "--port", PORT], {
  stdio: ["ignore", "inherit", "inherit"],
});
const ended = once(gateway, "exit");
process.on("SIGTERM", () => gateway.kill());

const { GatewayClient } = await import(join(folder, "dist/plugin-sdk/gateway-runtime.js"));
const connected = Promise.withResolvers();
// It redials until the Gateway listens.
const client = new GatewayClient({
  url: `ws://127.0.0.1:${PORT}`,
  token: "test",
  caps: ["approvals"],
  scopes: ["operator.admin"],
  onHelloOk: connected.resolve,
  /** @param {Payload} frame */
  onEvent({ event, payload }) {
    if (event !== "plugin.approval.requested") return;
    appendFileSync("questions", `${JSON.stringify(payload.request)}\n`);
    const decision = payload.request.title.startsWith("say yes") ? "allow-once" : "deny";
    void client.request("plugin.approval.resolve", { id: payload.id, decision });
  },
});

try {
  client.start();
  await Promise.race([connected.promise, ended.then(() => Promise.reject(new Error("the Gateway ended")))]);
  // The host asks no question in a turn that came from no chat.
  const turn = { message: "go", agentId: "main", channel: "webchat", idempotencyKey: "turn" };
  await client.request("agent", turn, { expectFinal: true, timeoutMs: null });
} finally {
  client.stop();
  gateway.kill();
  await ended;
}
