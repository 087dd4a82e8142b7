// Runs a real host against a scripted model on loopback: `node model.test.js PROGRAM ARGUMENTS...`.
// The model speaks Anthropic's and OpenAI's streaming APIs. It makes the calls in the file `calls`, one a turn,
// and saves their results in `told` and the names of its tools in `offered`.
import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * A call is made again for as long as its result holds the text `repeatOn`.
 * @type {{ name: string, namespace?: string, input: Payload, repeatOn?: string }[]}
 */
const CALLS = JSON.parse(readFileSync("calls", "utf8"));

/** OpenClaw invents a name for each background process. A call stands for the first with this word. */
const PROCESS_PLACEHOLDER = "PROCESS_ID";

/** @type {(request: Payload) => Payload[]} */
function anthropicEvents({ model, tools = [], messages = [] }) {
  /** @type {Payload[][]} */
  const turns = messages.map((/** @type {Payload} */ message) => [message.content].flat());
  const attempts = turns.filter((blocks) => blocks.some((block) => block.type === "tool_result"));
  /** @type {string[]} */
  const results = [];
  for (const blocks of attempts) {
    // A skill's text comes in a block beside its result.
    const result = JSON.stringify(blocks.map((it) => it.content ?? it.text));
    const repeatOn = CALLS[results.length]?.repeatOn;
    if (!repeatOn || !result.includes(repeatOn)) results.push(result);
  }
  const told = JSON.stringify(results);
  // Hosts also ask for titles and summaries, without tools.
  const isAgent = tools.length > 0;
  if (isAgent) {
    writeFileSync("told", told);
    writeFileSync("offered", JSON.stringify(tools.map((/** @type {Payload} */ tool) => tool.name)));
  }
  const call = isAgent ? CALLS[results.length] : undefined;
  const processId = told.match(/session ([\w-]+), pid/)?.[1] ?? "";
  const [content_block, delta] = call
    ? [
        { type: "tool_use", id: `toolu_${attempts.length}`, name: call.name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(call.input).replace(PROCESS_PLACEHOLDER, processId) },
      ]
    : [
        { type: "text", text: "" },
        { type: "text_delta", text: "Done." },
      ];
  const usage = { input_tokens: 1, output_tokens: 1 };
  return [
    {
      type: "message_start",
      message: { id: `msg_${attempts.length}`, type: "message", role: "assistant", model, content: [], usage },
    },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

/** @type {(request: Payload) => Payload[]} */
function openaiEvents({ tools = [], input = [] }) {
  /** @type {Payload[]} */
  const results = input.filter((/** @type {Payload} */ item) => item.type === "function_call_output");
  writeFileSync("told", JSON.stringify(results.map((result) => JSON.stringify(result.output))));
  writeFileSync("offered", JSON.stringify(tools.map((/** @type {Payload} */ tool) => tool.name ?? tool.type)));
  const call = CALLS[results.length];
  const item = call
    ? {
        type: "function_call",
        call_id: `call_${results.length}`,
        namespace: call.namespace,
        name: call.name,
        arguments: JSON.stringify(call.input),
      }
    : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
  return [
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: `resp_${results.length}` } },
  ];
}

createServer(async (request, response) => {
  const body = /** @type {Payload} */ (await json(request).catch(() => ({})));
  const events = request.url === "/v1/responses" ? openaiEvents : anthropicEvents;
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(
    events(body)
      .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
      .join(""),
  );
}).listen(8099, "127.0.0.1", () => {
  const [program, ...args] = process.argv.slice(2);
  spawn(program, args, { stdio: ["ignore", "inherit", "inherit"], timeout: 300_000 }).on("exit", (code) =>
    process.exit(code ?? 1),
  );
});
