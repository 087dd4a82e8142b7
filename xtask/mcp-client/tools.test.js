// What the server does at any address. The project is that of `far_project.rs`.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { connect } from "./host.js";

/** It does not flush, as most servers do not. */
const SERVER = `import sys, calc
print("ready")
for line in sys.stdin:
    print("sum", calc.add(*map(int, line.split())))
`;

const POLICY = `[[rule]]
runs = "touch"
decision = "ask"
reason = "is that wise"
`;

test("every tool has its part in fixing a bug", async (t) => {
  const host = await connect(t);
  const unittest = { command: "python3 -B -m unittest" };
  assert.equal((await host.ok("run", unittest)).exit_code, 1);
  assert.deepEqual((await host.ok("find", { glob: "*.py" })).files, ["calc.py", "test_calc.py"]);
  const { matches } = await host.ok("grep", { pattern: "a - b" });
  assert.deepEqual(matches, [{ path: "calc.py", line: 2, text: "    return a - b" }]);
  const { content, hash } = await host.ok("read", { path: "calc.py" });
  assert.equal(content, "1\tdef add(a, b):\n2\t    return a - b\n");
  const edit = { path: "calc.py", old: "a - b", new: "a + b" };
  await host.ok("edit", { ...edit, if_hash: hash });
  assert.match(await host.error("edit", edit), /not in the file/);
  assert.equal((await host.ok("run", unittest)).exit_code, 0);

  await host.ok("write", { path: "my server.py", content: SERVER });
  const { job } = await host.ok("run", { command: "python3 -B 'my server.py'", background: true });
  assert.equal((await host.ok("job_wait", { job, pattern: "ready" })).matched, "ready");
  await host.ok("job_input", { job, text: "2 3", wait_seconds: 0 });
  assert.equal((await host.ok("job_wait", { job, pattern: "sum" })).matched, "sum 5");
  assert.equal((await host.ok("job_output", { job, offset: 0 })).stdout, "ready\nsum 5\n");
  assert.ok(JSON.stringify(await host.ok("jobs", {})).includes(job));
  assert.equal((await host.ok("job_kill", { job })).running, false);
  assert.deepEqual(host.unusedTools(), []);
});

test("the rarer forms of a result fit the schemas too", async (t) => {
  const host = await connect(t);
  const { content } = await host.client.callTool({ name: "read", arguments: { path: "logo.png" } });
  const { stdout: data } = await host.ok("run", { command: "base64 -w 0 logo.png" });
  assert.deepEqual(content[0], { type: "image", mimeType: "image/png", data });
  assert.equal((await host.ok("read", { path: "." })).kind, "directory");
  assert.equal((await host.ok("read", { path: "/bin/sh" })).kind, "binary");
  assert.equal((await host.ok("read", { path: "calc.py", line_count: 1 })).next_line, 2);
  assert.equal((await host.ok("grep", { pattern: "def add", context: 1 })).matches[1].context, true);
  assert.equal((await host.ok("grep", { pattern: "def add", files_only: true })).matches[0].count, 1);
  const long = await host.ok("run", { command: "seq 100000" });
  assert.ok(long.omitted.bytes > 0 && long.stdout.startsWith("1\n") && long.stdout.endsWith("\n100000\n"));
});

test("parallel commands and edits all take effect", async (t) => {
  const host = await connect(t);
  const lines = Array.from({ length: 20 }, (_, number) => `<${number}>\n`);
  const runs = await Promise.all(lines.map((stdin) => host.ok("run", { command: "cat", stdin })));
  const outputs = runs.map((run) => run.stdout);
  assert.deepEqual(outputs, lines);
  await host.ok("write", { path: "lines", content: lines.join("") });
  await Promise.all(lines.map((old) => host.ok("edit", { path: "lines", old, new: "x" })));
  assert.equal((await host.ok("run", { command: "cat lines" })).stdout, "x".repeat(lines.length));
});

test("a call that waits reports progress", async (t) => {
  const host = await connect(t);
  await host.ok("run", { command: "mkfifo gate" });
  const { promise: progress, resolve: onprogress } = Promise.withResolvers();
  const waiting = host.ok("run", { command: "cat gate" }, { onprogress });
  await Promise.race([progress, waiting.then(() => assert.fail("no progress came"))]);
  await host.ok("run", { command: "echo open >gate" });
  assert.equal((await waiting).stdout, "open\n");
});

test("cancelling a run ends its command", async (t) => {
  const host = await connect(t);
  await host.ok("run", { command: "mkfifo started" });
  const command = "echo >started; sleep 600";
  const controller = new AbortController();
  const cancelled = assert.rejects(host.ok("run", { command }, { signal: controller.signal }));
  await host.ok("run", { command: "cat started" });
  controller.abort();
  await cancelled;
  const { jobs } = await host.ok("jobs", {});
  const { job } = jobs.find((/** @type {{ command: string }} */ entry) => entry.command === command);
  assert.ok((await host.ok("job_wait", { job })).notes.includes("it was killed"));
});

test("the user decides what the policy asks about, and a host that cannot ask denies", async (t) => {
  writeFileSync("policy.toml", POLICY);
  const flags = ["--policy", "policy.toml"];
  /** @type {string[]} */
  const questions = [];
  const host = await connect(t, {
    flags,
    user({ params: { message } }) {
      questions.push(message);
      return message.includes("made-approved") ? { action: "accept", content: {} } : { action: "decline" };
    },
  });
  await host.ok("run", { command: "touch made-approved" });
  assert.match(await host.error("run", { command: "touch made-declined" }), /declined/);
  assert.equal(questions.length, 2);
  assert.match(questions[0], /is that wise/);
  const mute = await connect(t, { flags });
  assert.match(await mute.error("run", { command: "touch made-unasked" }), /cannot ask/);
  assert.deepEqual((await host.ok("find", { glob: "made-*" })).files, ["made-approved"]);
});

test("a server that is killed and started again finds its shell and its job", async (t) => {
  const first = await connect(t);
  await first.ok("run", { command: "mkdir sub; cd sub; unexported=kept" });
  const { job } = await first.ok("run", { command: "cat", background: true });
  await first.killServer();
  const second = await connect(t);
  assert.equal((await second.ok("run", { command: "echo $unexported $(basename $PWD)" })).stdout, "kept sub\n");
  const ended = await second.ok("job_input", { job, text: "still here", eof: true, wait_seconds: 30 });
  assert.deepEqual([ended.stdout, ended.exit_code], ["still here\n", 0]);
});
