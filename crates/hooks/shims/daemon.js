import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/** @typedef {{ seq?: number, output?: Record<string, unknown>, error?: string }} Reply */
/** @typedef {{ hook: string } & Record<string, unknown>} Frame */
/** @typedef {{ send(line: string): void, waiting: Map<number, (reply: Reply | Error) => void>, stop(): Promise<void> }} Link */

/** How long observed events may drain at shutdown. */
const DRAIN_MS = 10_000;

/** A daemon that starts with the first frame, and again after it has died. */
export class Daemon {
  /** @type {Link | undefined} */
  #link;
  #seq = 0;
  #command;

  /** The first frame of each new daemon. @type {Frame | undefined} */
  greeting;

  /** @param {string[]} command */
  constructor(command) {
    this.#command = command;
  }

  /**
   * Rejects unless the daemon replies in time.
   * @param {Frame} frame
   * @param {number} patience in milliseconds
   * @returns {Promise<Reply>}
   */
  ask(frame, patience) {
    return new Promise((resolve, reject) => {
      const link = this.#link ?? this.#start();
      const seq = ++this.#seq;
      // `seq` and `hook` come first, so that even a frame that is too large can be answered.
      const { hook, ...rest } = frame;
      const line = JSON.stringify({ seq, hook, ...rest });
      /** @param {Reply | Error} reply */
      const settle = (reply) => {
        clearTimeout(timer);
        link.waiting.delete(seq);
        if (reply instanceof Error) reject(reply);
        else resolve(reply);
      };
      const timer = setTimeout(() => {
        settle(new Error("the daemon did not answer in time"));
        // It answers every frame before this, so it is stuck.
        if (this.#link === link) void this.stop();
      }, patience);
      link.waiting.set(seq, settle);
      link.send(line);
    });
  }

  /** Lets the daemon finish what it has been sent. */
  async stop() {
    const link = this.#link;
    this.#link = undefined;
    await link?.stop();
  }

  /** @returns {Link} */
  #start() {
    const [program = "", ...args] = this.#command;
    const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
    /** @type {Promise<void>} */
    const ended = new Promise((resolve) => {
      /** @param {string} how */
      const end = (how) => {
        if (this.#link === link) this.#link = undefined;
        for (const settle of link.waiting.values()) settle(new Error(`the daemon ${how}`));
        resolve();
      };
      child.on("error", (error) => end(`cannot start: ${error.message}`));
      child.on("close", (code, signal) => end(`ended with ${signal ?? `status ${code}`}`));
    });
    /** @type {Link} */
    const link = {
      waiting: new Map(),
      send: (line) => void child.stdin.write(`${line}\n`),
      async stop() {
        child.stdin.end();
        const timer = setTimeout(() => child.kill("SIGKILL"), DRAIN_MS);
        child.ref();
        await ended;
        clearTimeout(timer);
      },
    };
    // A broken pipe is reported when the process closes.
    child.stdin.on("error", () => {});
    createInterface({ input: child.stdout }).on("line", (line) => {
      try {
        const reply = JSON.parse(line);
        link.waiting.get(reply.seq)?.(reply);
      } catch {
        // Not a reply. Whoever waits for one is denied when the time is up.
      }
    });
    // An idle daemon must not keep its host alive. It drains and ends when its stdin closes.
    for (const handle of [child, child.stdin, child.stdout]) {
      /** @type {{ unref?(): void }} */ (handle).unref?.();
    }
    this.#link = link;
    if (this.greeting) link.send(JSON.stringify({ seq: ++this.#seq, ...this.greeting }));
    return link;
  }
}

/** @param {unknown} error */
export function unchecked(error) {
  return `sandwire could not check this: ${error instanceof Error ? error.message : error}`;
}

/**
 * Sets an entry, and forgets the oldest of too many.
 * @template T
 * @param {Map<string, T>} map
 * @param {string} key
 * @param {T} value
 */
export function remember(map, key, value) {
  map.set(key, value);
  const [oldest = ""] = map.keys();
  if (map.size > 1024) map.delete(oldest);
}
