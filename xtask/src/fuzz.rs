//! Runs every fuzz target side by side, from the frozen samples.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// The coverage that libFuzzer steers by. Stable Rust has it.
const FLAGS: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

pub(crate) fn run(sh: &Shell, seconds: u32, targets: &[String]) -> Result<()> {
    let (folder, platform) = (
        crate::tools::target_dir().join("fuzz"),
        format!("{}-unknown-linux-gnu", std::env::consts::ARCH),
    );
    cmd!(sh, "cargo build --quiet --locked --manifest-path fuzz/Cargo.toml --target-dir {folder} --target {platform}").env("RUSTFLAGS", FLAGS).run()?;
    let mut running = Vec::new();
    for source in sh.read_dir("fuzz/src/bin")? {
        let name = source.file_stem().unwrap_or_default().to_owned();
        if !targets.is_empty() && !targets.iter().any(|target| name == **target) {
            continue;
        }
        let (place, samples) = (
            sh.create_dir(folder.join("runs").join(&name))?,
            crate::root().join("fixtures").join(&name),
        );
        let mut fuzzer = Command::new(folder.join(&platform).join("debug").join(&name));
        fuzzer.arg(sh.create_dir(place.join("corpus"))?).args(samples.exists().then_some(samples));
        let dictionary = crate::root().join("fuzz").join(&name).with_extension("dict");
        if dictionary.exists() {
            fuzzer.arg(format!("-dict={}", dictionary.display()));
        }
        fuzzer
            .args([
                &format!("-max_total_time={seconds}"),
                "-timeout=20",
                "-report_slow_units=1",
                "-max_len=2048",
            ])
            .current_dir(&place);
        running.push((
            fuzzer
                .stdout(Stdio::null())
                .stderr(std::fs::File::create(place.join("log"))?)
                .spawn()?,
            place,
        ));
    }
    ensure!(running.len() >= targets.len(), "the targets are the files of fuzz/src/bin");
    let mut failed = 0;
    for (mut fuzzer, place) in running {
        failed += usize::from(!fuzzer.wait()?.success());
        let log = std::fs::read(place.join("log"))?;
        println!(
            "{}: {}",
            place.display(),
            String::from_utf8_lossy(&log).lines().last().unwrap_or_default()
        );
    }
    ensure!(failed == 0, "{failed} found a fault; its input and its log are in that folder");
    Ok(())
}
