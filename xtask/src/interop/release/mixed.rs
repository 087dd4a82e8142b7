//! One release's clients with the other's servers.

use std::path::Path;

use sandwire_testkit::{Daemon, Run, eventually, tree};

use super::Releases;
use super::sandbox::Sandbox;

/// Scripts that use only what both releases have, and what they print.
const BASICS: &[(&str, &str)] = &[
    ("echo in | sandwire-agent exec -- cat", "in\n"),
    (
        "sandwire-agent exec --cwd /usr --env A=b -- sh -c 'echo $A $PWD; exit 3' || echo $?",
        "b /usr\n3\n",
    ),
    ("sandwire-agent exec --timeout 10ms -- sleep 600 || echo $?", "124\n"),
    ("sandwire-guardian run s 'A=kept; (exit 3)' || sandwire-guardian run s 'echo $A'", "kept\n"),
    ("sandwire-guardian run --cwd /usr --env B=c s 'echo $B $PWD'", "c /usr\n"),
    ("sandwire-guardian wait s $(sandwire-guardian run --background s 'echo job')", "job\n"),
    ("for _ in 1 2; do sandwire-guardian run --key k s 'echo x >>~/count'; done; cat count", "x\n"),
    ("sandwire-guardian logs --lf s | grep -m1 -x job", "job\n"),
    ("sandwire-guardian kill s >&2; sandwire-guardian list --json", "[]\n"),
    ("sandwire-remote put -r tree far; sandwire-remote get -r far back; cat back/in/a", "text\n"),
    (
        "sandwire-remote mv far moved; sandwire-remote cat moved/in/a; sandwire-remote rm -r moved",
        "text\n",
    ),
];

/// Scripts that need today's servers, and what they print with them.
const NEW_FEATURES: &[(&str, &str)] = &[
    ("echo fed | sandwire-guardian run --no-tty s cat", "fed\n"),
    ("sandwire-guardian jobs --json s | grep -c -m1 '\"state\"'", "1\n"),
    (
        "sandwire-guardian wait --for up s $(sandwire-guardian run --background s 'echo up; sleep 600')",
        "up\n",
    ),
    ("sandwire-agent ports >/dev/null", ""),
    ("sandwire-remote grep -l text tree", "tree/in/a\n"),
    ("sandwire-remote find tree", "tree/in/a\n"),
    ("mkdir -p links; ln -sf a links/b; sandwire-remote put -r links far; readlink far/b", "a\n"),
    ("sandwire-remote edit tree/in/a --old text --new edited >&2; cat tree/in/a", "edited\n"),
];

pub(super) fn basics(clients: &Path, servers: &Path) {
    for through_agent in [false, true] {
        let sandbox = Sandbox::with(servers);
        tree::make(&sandbox.path("tree"), &[("in/a", "text\n")]);
        let mut serve = sandbox.home.command("sandwire-agent");
        let _agent = Daemon::listening(serve.args(["serve", "--listen", "unix:agent.sock"]));
        for (script, expected) in BASICS {
            let mut client = sandbox.client(clients, script);
            if through_agent {
                client.env("SANDWIRE_CONNECT", "agent:unix:agent.sock");
            }
            let ran = client.run();
            let stdout = String::from_utf8_lossy(&ran.stdout);
            assert_eq!((ran.code, &*stdout), (0, *expected), "{script}: {}", ran.stderr);
        }
    }
}

/// Each names the remedy, and works once that is followed.
pub(super) fn new_features(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    tree::make(&sandbox.path("tree"), &[("in/a", "text\n")]);
    let client = |script| sandbox.client(&releases.new, script).run();
    let endless = ["sandwire-remote watch tree", "sandwire-remote get -r --watch tree copy"];
    for script in NEW_FEATURES.iter().map(|(script, _)| *script).chain(endless) {
        let ran = client(script);
        assert_ne!(ran.code, 0, "{script}");
        assert!(ran.stderr.contains("sandwire-remote install"), "{script}: {}", ran.stderr);
    }
    assert_eq!(sandbox.read("tree/in/a"), "text\n");

    sandbox.upgrade(&releases.new);
    client("sandwire-guardian kill s").ok();
    for (script, expected) in NEW_FEATURES {
        assert_eq!(client(script).ok(), *expected, "{script}");
    }
}

/// The watcher of a `put` runs on this side, so any server will do.
pub(super) fn watched_put(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    tree::make(&sandbox.path("tree"), &[("a", "text")]);
    let script = "exec sandwire-remote put -r --watch tree far";
    let put = Daemon::spawn(&mut sandbox.client(&releases.new, script));
    put.await_log("watching for changes");
    tree::make(&sandbox.path("tree"), &[("b", "later")]);
    let arrived = || std::fs::read(sandbox.path("far/b")).is_ok_and(|bytes| bytes == b"later");
    eventually("the new file arrives", arrived);
    assert_eq!(sandbox.read("far/a"), "text");
}
