//! `grep` and `find` beside ripgrep, and `edit` and ranges beside `sed`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sandwire::fs::{Grep, Search};
use sandwire::{Connector, Sandbox};

use crate::link::Bench;
use crate::measure::{Target, millis, race, row, runtime, succeed, time_row};

const TREE_BYTES: u64 = 300_000_000;

const LITERAL: &str = "Utf8Error";
const REGEX: &str = r"impl<\w+: \w+> \w+ for \w+";

pub(crate) fn run() -> Result<()> {
    let ripgrep = std::env::var("RIPGREP").context("RIPGREP names no program")?;
    let bench = Bench::start()?;
    let files = copy_sources(&bench.dir.path().join("tree"))?;
    let searches = Searches { bench: &bench, ripgrep };
    for (name, words) in [
        (format!("`grep` of a literal, {files} files"), ["grep", LITERAL]),
        ("`grep` of a regex".into(), ["grep", REGEX]),
    ] {
        searches.local(&name, &words, Target::AtMost(1.15))?;
        searches.on_link(&words, Target::AtLeast(1.25))?;
    }
    for (name, words) in [("`grep` of a common word", &["grep", "self"][..]), ("`find`", &["find"])]
    {
        searches.local(name, words, Target::None)?;
        searches.on_link(words, Target::None)?;
    }
    searches.library()?;
    large_file(&bench)
}

/// Copies the sources of the crates that cargo has unpacked, as often as it takes. Returns how many.
fn copy_sources(tree: &Path) -> Result<usize> {
    let registry = PathBuf::from(std::env::var("CARGO_HOME")?).join("registry/src");
    let listing =
        Command::new("find").arg(&registry).args(["-name", "*.rs", "-type", "f"]).output()?;
    let listing = String::from_utf8(listing.stdout)?;
    let mut sources: Vec<_> = listing.lines().map(Path::new).collect();
    ensure!(!sources.is_empty(), "{} has no sources", registry.display());
    fastrand::Rng::with_seed(1).shuffle(&mut sources);
    let mut bytes = 0;
    let mut count = 0;
    while bytes < TREE_BYTES {
        let source = sources[count % sources.len()];
        let copy =
            tree.join((count / sources.len()).to_string()).join(source.strip_prefix(&registry)?);
        std::fs::create_dir_all(copy.parent().context("no parent")?)?;
        bytes += std::fs::copy(source, copy)?;
        count += 1;
    }
    succeed(&mut Command::new("sync"))?;
    Ok(count)
}

struct Searches<'a> {
    bench: &'a Bench,
    ripgrep: String,
}

/// Reads a program's output, as a caller would. Returns its length.
fn output_len(command: &mut Command) -> Result<u64> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let len = std::io::copy(child.stdout.as_mut().context("no stdout")?, &mut std::io::sink())?;
    ensure!(child.wait()?.success(), "{command:?} has failed");
    Ok(len)
}

/// The seconds of each, which must print equally much.
fn compare(ours: &mut Command, theirs: &mut Command) -> Result<[f64; 2]> {
    ensure!(output_len(ours)? == output_len(theirs)?, "{ours:?} prints something else");
    race(15, [&mut || output_len(ours).map(drop), &mut || output_len(theirs).map(drop)])
}

fn ripgrep_words<'a>(ours: &[&'a str]) -> Vec<&'a str> {
    match ours {
        ["grep", pattern] => vec!["-n", pattern, "tree"],
        _ => vec!["--files", "tree"],
    }
}

fn local(bench: &Bench, words: &[&str]) -> Command {
    let mut ours = bench.ours("sandwire-remote", "", words);
    ours.env("SANDWIRE_CONNECT", "local").env("HOME", bench.dir.path());
    ours
}

fn link_row(measure: &str, [ours, theirs]: [f64; 2], peer: &str, target: Target) {
    let floor = format!("{peer}, warm master: {}", millis(theirs));
    row(measure, &millis(ours), &floor, theirs / ours, "× the speed", target);
}

impl Searches<'_> {
    fn local(&self, name: &str, words: &[&str], target: Target) -> Result<()> {
        let mut theirs = self.bench.sshd.client(&self.ripgrep);
        let [ours, theirs] =
            compare(local(self.bench, words).arg("tree"), theirs.args(ripgrep_words(words)))?;
        time_row(&format!("{name}, `local`"), ours, ("ripgrep", theirs), target);
        Ok(())
    }

    fn on_link(&self, words: &[&str], target: Target) -> Result<()> {
        let script = format!("cd; {} '{}'", self.ripgrep, ripgrep_words(words).join("' '"));
        let times = compare(
            self.bench.ours("sandwire-remote", "distant", words).arg("tree"),
            self.bench.ssh("distant").args(["distant", &script]),
        )?;
        link_row("The same on the link", times, "ripgrep", target);
        Ok(())
    }

    fn library(&self) -> Result<()> {
        let runtime = runtime()?;
        let files = runtime.block_on(Sandbox::new(Connector::new("local".parse()?)).files())?;
        let mut search = Search::new();
        search.path(self.bench.dir.path().join("tree"));
        let mut ours = || {
            let found = runtime.block_on(files.grep(&Grep::new(LITERAL), &search).collect_all())?;
            ensure!(!found.lines.is_empty());
            Ok(())
        };
        let mut theirs = self.bench.sshd.client(&self.ripgrep);
        theirs.args(["-n", LITERAL, "tree"]);
        let [ours, theirs] = race(15, [&mut ours, &mut || output_len(&mut theirs).map(drop)])?;
        time_row(
            "`fs::Client::grep` of the literal, `local`",
            ours,
            ("ripgrep", theirs),
            Target::None,
        );
        Ok(())
    }
}

fn large_file(bench: &Bench) -> Result<()> {
    let lines: String = (0..1_000_000).map(|number| format!("let value_{number} = 1;\n")).collect();
    std::fs::write(bench.dir.path().join("large"), lines)?;
    let range = ["cat", "--lines", "900001:900100", "large"];
    let script = "cd; sed -n '900001,900100p;900100q' large";
    let times = compare(
        &mut bench.ours("sandwire-remote", "distant", &range),
        bench.ssh("distant").args(["distant", script]),
    )?;
    link_row("`cat --lines` near the end of 22 MB, on the link", times, "`sed`", Target::None);

    let edit = ["edit", "large", "--old", "value_900000 ", "--new", "value_900000 "];
    let mut ours = bench.ours("sandwire-remote", "distant", &edit);
    let mut theirs = bench.ssh("distant");
    theirs.args(["distant", "cd; sed -i 's/value_900000 /&/' large && sync large ."]);
    let times = race(10, [&mut || succeed(&mut ours), &mut || succeed(&mut theirs)])?;
    link_row("`edit` of that file", times, "`sed -i` and `sync`", Target::None);
    Ok(())
}
