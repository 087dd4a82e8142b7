//! Our workers on a real Temporal server, on loopback in a network namespace of their own.

use std::path::PathBuf;
use std::process::Command;

use sandwire_adapter_proto::Request;
use sandwire_testkit::process::{Signal, is_running};
use sandwire_testkit::{Daemon, Run, eventually, execution, write_script};
use xshell::{Shell, cmd};

use super::Home;

const JOB: &str = "echo ran >>$SANDWIRE_BEAD_ID.runs; echo phase waiting >$SANDWIRE_REPORT; echo $$ >$SANDWIRE_BEAD_ID.pid
    until [ -e $SANDWIRE_BEAD_ID.go ]; do sleep 0.1; done; . ./$SANDWIRE_BEAD_ID.go";

/// Each worker notes that it holds the job. The file `outage` has one cancel fail.
const BEFORE_ADAPTER: &str = "[ $1 != execute ] || echo $PPID >holder
    if [ $1 = cancel ] && [ -e outage ]; then rm outage; exit 1; fi";

struct Cluster {
    home: Home,
    server: Daemon,
    cli: PathBuf,
    worker: PathBuf,
}

pub(super) fn run(sh: &Shell, home: Home) -> anyhow::Result<()> {
    let cli = crate::tools::cached("temporalio-cli", |prefix| {
        Ok(cmd!(
            sh,
            "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge temporalio-cli"
        )
        .run()?)
    })?;
    let target = crate::tools::cached("temporal-target", |_| Ok(()))?;
    cmd!(
        sh,
        "cargo build --quiet --locked --manifest-path temporal/Cargo.toml --target-dir {target}"
    )
    .run()?;
    write_script(
        &home.path("adapter"),
        &format!("{BEFORE_ADAPTER}\nexec sandwire-guardian adapter --run '{JOB}' \"$1\""),
    );
    let cli = cli.join("bin/temporal");
    let server = Daemon::spawn(
        home.offline(&cli)
            .args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"])
            .stdout(std::process::Stdio::null()),
    );
    let cluster = Cluster { home, server, cli, worker: target.join("debug/sandwire-temporal") };
    eventually("Temporal is up", || {
        cluster.temporal("operator namespace describe --namespace default").run().code == 0
    });
    let checks: [crate::checks::Check<Cluster>; 6] = [
        ("the worker that holds a job is killed", killed_worker),
        ("a cancellation reaches the job", cancellation),
        ("a cancellation while the job's worker is dead", cancellation_without_worker),
        ("a cancellation between attempts, of a superseded job", cancellation_between_attempts),
        ("the fifth death of a worker ends the job", five_deaths),
        ("a failed job is not retried", fatal),
    ];
    crate::checks::run("temporal", &cluster, &checks)
}

impl Cluster {
    fn beside_server(&self, program: &PathBuf) -> Command {
        let mut command = self.home.command("nsenter");
        command
            .args(["--net", "--target", &self.server.id().to_string()])
            .arg(program)
            .env("TEMPORAL_ADDRESS", "127.0.0.1:7233");
        command
    }

    fn temporal(&self, words: &str) -> Command {
        let mut command = self.beside_server(&self.cli);
        command.args(words.split(' '));
        command
    }

    fn worker(&self) -> Daemon {
        Daemon::listening(self.beside_server(&self.worker).arg("adapter"))
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.home.path(name)).unwrap_or_default()
    }

    /// Starts a workflow, and waits until its job runs.
    fn start(&self, bead: &str) {
        let input = serde_json::to_string(&execution(bead, 1)).unwrap();
        self.temporal(&format!(
            "workflow start --task-queue sandwire --type JobWorkflow --workflow-id {bead} --input"
        ))
        .arg(input)
        .run()
        .ok();
        eventually("the job runs", || self.read(&format!("{bead}.pid")).ends_with('\n'));
    }

    fn holder(&self) -> Option<u32> {
        self.read("holder").trim().parse().ok()
    }

    fn is_running(&self, bead: &str) -> bool {
        is_running(self.read(&format!("{bead}.pid")).trim().parse().unwrap())
    }

    fn result(&self, bead: &str) -> String {
        String::from_utf8(
            self.temporal(&format!("workflow result --output json --workflow-id {bead}"))
                .run()
                .stdout,
        )
        .unwrap()
    }
}

fn killed_worker(cluster: &Cluster) {
    let mut workers = [cluster.worker(), cluster.worker()];
    cluster.start("moved");
    let first = workers.iter().position(|worker| Some(worker.id()) == cluster.holder()).unwrap();
    workers[first].stop(Signal::KILL);
    eventually("the other attaches", || cluster.holder() == Some(workers[1 - first].id()));
    std::fs::write(cluster.home.path("moved.go"), "").unwrap();
    let result = cluster.result("moved");
    assert!(result.contains("COMPLETED") && result.contains("job_moved_"), "{result}");
    assert_eq!(cluster.read("moved.runs"), "ran\n");
}

fn cancellation(cluster: &Cluster) {
    let _worker = cluster.worker();
    cluster.start("unwanted");
    cluster.temporal("workflow cancel --workflow-id unwanted").run().ok();
    sandwire_testkit::process::await_end(cluster.read("unwanted.pid").trim().parse().unwrap());
    assert!(cluster.result("unwanted").contains("CANCELED"));
}

fn cancellation_without_worker(cluster: &Cluster) {
    let mut worker = cluster.worker();
    cluster.start("unheld");
    worker.stop(Signal::KILL);
    cluster.temporal("workflow cancel --workflow-id unheld").run().ok();
    assert!(cluster.is_running("unheld"));
    std::fs::write(cluster.home.path("outage"), "").unwrap();

    let _next = cluster.worker();
    let result = cluster.result("unheld");
    assert!(!cluster.is_running("unheld"));
    assert!(result.contains("CANCELED"), "{result}");
    assert!(!cluster.home.path("outage").exists());
}

/// No worker can hold this job again, nor resolve it.
fn cancellation_between_attempts(cluster: &Cluster) {
    let mut worker = cluster.worker();
    cluster.start("older");
    worker.stop(Signal::KILL);
    let newer = Request::Resolve(execution("older", 2));
    let mut resolve = cluster.home.command(cluster.home.path("adapter"));
    resolve.arg("resolve").feed(&newer.to_line().unwrap()).ok();
    eventually("the attempt times out", || {
        let described =
            cluster.temporal("workflow describe --output json --workflow-id older").run();
        described.ok().contains("PENDING_ACTIVITY_STATE_SCHEDULED")
    });
    cluster.temporal("workflow cancel --workflow-id older").run().ok();
    assert!(cluster.is_running("older"));

    let _next = cluster.worker();
    let result = cluster.result("older");
    assert!(!cluster.is_running("older"));
    assert!(result.contains("CANCELED"), "{result}");
}

fn five_deaths(cluster: &Cluster) {
    let mut worker = cluster.worker();
    cluster.start("unlucky");
    for _ in 0..5 {
        eventually("the worker attaches", || cluster.holder() == Some(worker.id()));
        assert!(cluster.is_running("unlucky"));
        worker.stop(Signal::KILL);
        worker = cluster.worker();
    }
    let result = cluster.result("unlucky");
    assert!(!cluster.is_running("unlucky"));
    assert!(result.contains("FAILED") && result.contains("TIMEOUT_TYPE_HEARTBEAT"), "{result}");
    assert_eq!(cluster.read("unlucky.runs"), "ran\n");
}

fn fatal(cluster: &Cluster) {
    let _worker = cluster.worker();
    std::fs::write(cluster.home.path("broken.go"), "exit 1").unwrap();
    cluster.start("broken");
    let result = cluster.result("broken");
    assert!(
        result.contains("NON_RETRYABLE_FAILURE") && result.contains("the outcome is"),
        "{result}"
    );
}
