//! Two workers on a real Temporal server, on loopback in a network namespace of their own.

use std::path::PathBuf;
use std::process::Command;

use sandwire_testkit::process::Signal;
use sandwire_testkit::{Daemon, Run, eventually, execution, write_script};
use xshell::{Shell, cmd};

use super::Home;

const JOB: &str = "echo ran >>$SANDWIRE_BEAD_ID.runs; echo phase waiting >$SANDWIRE_REPORT; echo $$ >$SANDWIRE_BEAD_ID.pid
    until [ -e $SANDWIRE_BEAD_ID.go ]; do sleep 0.1; done; . ./$SANDWIRE_BEAD_ID.go";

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
    // Each worker notes that it holds the job.
    write_script(
        &home.path("adapter"),
        &format!("echo $PPID >holder; exec sandwire-guardian adapter --run '{JOB}' \"$1\""),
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
    let checks: [crate::checks::Check<Cluster>; 3] = [
        ("the worker that holds a job is killed", killed_worker),
        ("a cancellation reaches the job", cancellation),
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
    let holder = || cluster.read("holder").trim().parse::<u32>().ok();
    let first = workers.iter().position(|worker| Some(worker.id()) == holder()).unwrap();
    workers[first].stop(Signal::KILL);
    eventually("the other attaches", || holder() == Some(workers[1 - first].id()));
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
