//! Timing on a noisy machine, and the table of results.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

/// Something to time.
pub(crate) type Contender<'a> = &'a mut dyn FnMut() -> Result<()>;

/// The median seconds of each contender. They take turns, so that noise hits all alike, and the
/// first round only warms up.
pub(crate) fn race<const N: usize>(rounds: usize, contenders: [Contender; N]) -> Result<[f64; N]> {
    race_after(rounds, &mut || Ok(()), contenders)
}

/// The same, with `prepare` before every turn and after the last, outside the time.
pub(crate) fn race_after<const N: usize>(
    rounds: usize,
    prepare: Contender,
    mut contenders: [Contender; N],
) -> Result<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..=rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            prepare()?;
            let began = Instant::now();
            contender()?;
            times.push(began.elapsed().as_secs_f64());
        }
    }
    prepare()?;
    Ok(times.map(|mut times| quantile(&mut times[1..], 0.5)))
}

pub(crate) fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * fraction) as usize]
}

/// Runs a program that must succeed.
pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    let status = command.status()?;
    ensure!(status.success(), "{command:?}: {status}");
    Ok(())
}

/// The floor of every latency: starting `true` and waiting for it.
pub(crate) fn bare_spawn() -> Result<()> {
    succeed(Command::new("/usr/bin/true").stdin(Stdio::null()))
}

pub(crate) enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

/// Prints one line of the table.
pub(crate) fn row(
    measure: &str,
    result: &str,
    floor: &str,
    figure: f64,
    unit: &str,
    target: Target,
) {
    let verdict = |met| if met { "met" } else { "**missed**" };
    let target = match target {
        Target::AtLeast(least) => format!("≥ {least}: {}", verdict(figure >= least)),
        Target::AtMost(most) => format!("≤ {most}: {}", verdict(figure <= most)),
        Target::None => String::new(),
    };
    println!("| {measure} | {result} | {floor} | {figure:.2} {unit} | {target} |");
}

/// A row whose figure is how many times as fast as `floor` we are.
pub(crate) fn speed_row(
    measure: &str,
    bytes: usize,
    ours: f64,
    floor: (&str, f64),
    target: Target,
) {
    let rate = |seconds: f64| format!("{:.0} MB/s", bytes as f64 / 1e6 / seconds);
    row(
        measure,
        &rate(ours),
        &format!("{}: {}", floor.0, rate(floor.1)),
        floor.1 / ours,
        "× the speed",
        target,
    );
}

/// A row whose figure is how many times as long as `floor` we take.
pub(crate) fn time_row(measure: &str, ours: f64, floor: (&str, f64), target: Target) {
    row(
        measure,
        &millis(ours),
        &format!("{}: {}", floor.0, millis(floor.1)),
        ours / floor.1,
        "× the time",
        target,
    );
}

pub(crate) fn millis(seconds: f64) -> String {
    format!("{:.*} ms", if seconds < 0.01 { 3 } else { 0 }, seconds * 1e3)
}

pub(crate) fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}
