// Plays the user of a real Claude Code: `node user.test.js PROGRAM ARGUMENTS...`.
// It approves the questions that begin with "say yes", refuses the others, and saves them all in `questions`.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const STREAMING = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];

const [program, ...args] = process.argv.slice(2);
const host = spawn(program, [...args, "--print", ...STREAMING, "--permission-prompt-tool", "stdio"], {
  stdio: ["pipe", "pipe", "inherit"],
});
host.on("exit", (code) => process.exit(code ?? 1));

/** @param {Payload} message */
function send(message) {
  host.stdin.write(`${JSON.stringify(message)}\n`);
}

send({ type: "user", message: { role: "user", content: "go" } });
for await (const line of createInterface({ input: host.stdout })) {
  const { type, request, request_id } = JSON.parse(line);
  if (type === "result") host.stdin.end();
  if (type !== "control_request" || request.subtype !== "can_use_tool") continue;
  appendFileSync("questions", `${JSON.stringify(request)}\n`);
  const response = request.decision_reason?.startsWith("say yes")
    ? { behavior: "allow", updatedInput: request.input }
    : { behavior: "deny", message: "the user said no" };
  send({ type: "control_response", response: { subtype: "success", request_id, response } });
}
