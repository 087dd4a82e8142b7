//! Sessions that the old release started, and that still run after the upgrade.

use sandwire_testkit::Run;

use super::Releases;
use super::sandbox::Sandbox;

pub(super) fn go_on(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    let guardian = |arguments: &[&str]| sandbox.home.guardian(arguments).run();
    guardian(&["run", "s", "NAME=kept; cd /usr"]).ok();
    let background = "echo serving; until [ -e ~/go ]; do sleep 0.01; done; echo served";
    let job = guardian(&["run", "--background", "s", background]).ok();
    let busy = "echo ran >>~/count; echo before; touch ~/begun; until [ -e ~/go ]; do sleep 0.01; done; echo after; (exit 3)";

    std::thread::scope(|scope| {
        let old_client = scope.spawn(|| guardian(&["run", "--key", "busy", "s", busy]));
        sandbox.await_file("begun");
        let upgraded = std::panic::catch_unwind(|| {
            sandbox.upgrade(&releases.new);
            assert!(guardian(&["jobs", "s"]).ok().contains(job.trim()));
            guardian(&["run", "s", "touch ~/intruded"]).fails(125);
        });
        // The scope waits for the old client, so its command must end even after a failure.
        sandbox.sh("touch go").ok();
        upgraded.unwrap();
        let repeat = guardian(&["run", "--key", "busy", "s", busy]);
        for ran in [old_client.join().unwrap(), repeat] {
            assert_eq!((ran.code, &ran.stdout[..]), (3, &b"before\nafter\n"[..]), "{}", ran.stderr);
        }
    });
    assert_eq!(sandbox.read("count"), "ran\n");
    assert!(!sandbox.path("intruded").exists());
    assert_eq!(guardian(&["wait", "s", job.trim()]).ok(), "serving\nserved\n");
    assert_eq!(guardian(&["run", "s", "echo $NAME $PWD"]).ok(), "kept /usr\n");
}

pub(super) fn name_the_remedy(releases: &Releases) {
    let sandbox = Sandbox::with(&releases.old);
    let job = sandbox.sh("sandwire-guardian run --background s 'echo ready; sleep 600'").ok();
    sandbox.upgrade(&releases.new);
    let job = job.trim();
    let piped = "echo fed | sandwire-guardian run --no-tty s cat";
    for script in [
        piped,
        &format!("sandwire-guardian wait --for ready s {job}"),
        &format!("sandwire-guardian kill --signal HUP s {job}"),
    ] {
        let complaint = sandbox.sh(script).fails(125);
        assert!(complaint.contains("new session"), "{script}: {complaint}");
    }
    sandbox.sh("sandwire-guardian kill s").ok();
    assert_eq!(sandbox.sh(piped).ok(), "fed\n");
    assert_eq!(
        sandbox.sh(&format!("sandwire-guardian logs --lf --job {job} s")).ok().lines().next(),
        Some("ready")
    );
}
