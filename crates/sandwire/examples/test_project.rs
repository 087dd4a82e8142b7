//! Uploads a project, runs its tests and fetches the results:
//! `cargo run --example test_project -- ADDRESS PROJECT 'make test >results/log'`.

use sandwire::Sandbox;
use sandwire::exec::Command;
use sandwire::fs::CopyOptions;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, address, project, tests] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("expected an address, a directory and a shell command".into());
    };
    let sandbox = Sandbox::connect(address).await?;
    let files = sandbox.files().await?;
    let scratch = sandbox.output(Command::new("mktemp").arg("-d")).await?;
    let work = format!("{}/project", String::from_utf8(scratch.stdout)?.trim_end());

    files.put(project, &work, CopyOptions::tree().gitignore().exclude(".git")).await?;
    files.mkdir_all(format!("{work}/results")).await?;
    let tested = sandbox.output(Command::new("sh").args(["-c", tests]).cwd(&work)).await?;
    files.get(format!("{work}/results"), "results", &CopyOptions::tree()).await?;
    files.delete_all(work.trim_end_matches("/project")).await?;

    println!(
        "{}; the results are in ./results",
        if tested.status.success() { "passed" } else { "failed" }
    );
    std::process::exit(tested.status.process_code().into())
}
