// What the server does when its `ssh` dies. `~/cut-link` kills that, and returns at the next login.
import assert from "node:assert/strict";
import { test } from "node:test";
import { connect } from "./host.js";

test("a command runs once across a cut, and loses no output", async (t) => {
  const host = await connect(t);
  const ran = await host.ok("run", { command: "echo ran >>runs; echo before; ~/cut-link && echo after" });
  assert.deepEqual([ran.stdout, ran.exit_code], ["before\nafter\n", 0]);
  assert.equal((await host.ok("read", { path: "runs" })).content, "1\tran\n");
  assert.equal((await host.ok("read", { path: "~/cuts" })).total_lines, 1);
  assert.equal((await host.ok("read", { path: "~/logins" })).total_lines, 2);
});

test("the shell, a job and a wait for it outlive a cut", async (t) => {
  const host = await connect(t);
  await host.ok("run", { command: "unexported=kept" });
  const { job } = await host.ok("run", { command: "cat", background: true });
  const waiting = host.ok("job_wait", { job, pattern: "typed" });
  assert.equal((await host.ok("run", { command: "~/cut-link && echo $unexported" })).stdout, "kept\n");
  await host.ok("job_input", { job, text: "typed", eof: true, wait_seconds: 0 });
  assert.equal((await waiting).matched, "typed");
});
