/** The daemon's command line, which `hooks install` writes into each shim. */
declare const COMMAND: string[];

/** What a host passes. Its shape differs between versions, and the daemon checks it. */
// biome-ignore lint/suspicious/noExplicitAny: the hosts publish no stable types
type Payload = Record<string, any>;
