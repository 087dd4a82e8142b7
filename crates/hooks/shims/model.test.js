// Runs a real host against a scripted model on loopback: `node model.test.js PROGRAM ARGUMENTS...`.
// The model speaks Anthropic's streaming API, calls the shell twice, and saves what it is told.
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const COMMANDS = ["denied", "allowed"].map((name) => `touch ${process.cwd()}/${name}`);

/** @type {(request: Payload) => Payload[]} */
function events({ model, tools = [], messages = [] }) {
  const shell = tools.find((/** @type {Payload} */ tool) => /^(bash|exec)$/i.test(tool.name));
  /** @type {Payload[]} */
  const blocks = messages.flatMap((/** @type {Payload} */ message) => message.content);
  const results = blocks.filter((block) => block.type === "tool_result");
  if (shell) writeFileSync("told", JSON.stringify(results));
  const command = shell && COMMANDS[results.length];
  const [content_block, delta] = command
    ? [
        { type: "tool_use", id: `toolu_${results.length}`, name: shell.name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify({ command, description: "A step" }) },
      ]
    : [
        { type: "text", text: "" },
        { type: "text_delta", text: "Done." },
      ];
  const usage = { input_tokens: 1, output_tokens: 1 };
  return [
    {
      type: "message_start",
      message: { id: `msg_${results.length}`, type: "message", role: "assistant", model, content: [], usage },
    },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: command ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

createServer(async (request, response) => {
  const body = /** @type {Payload} */ (await json(request).catch(() => ({})));
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(
    events(body)
      .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
      .join(""),
  );
}).listen(8099, "127.0.0.1", () => {
  const [program, ...args] = process.argv.slice(2);
  spawn(program, args, { stdio: ["ignore", "inherit", "inherit"], timeout: 150_000 }).on("exit", (code) =>
    process.exit(code ?? 1),
  );
});
