//! Our `grep` and `find` beside ripgrep, on the same files with the same flags.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use sandwire_testkit::{Ran, Run, tree};
use serde_json::Value;
use xshell::Shell;

use super::Home;

const FILES: &[(&str, &str)] = &[
    (".config/git/ignore", "*.global\n"),
    ("p/.git/info/exclude", "excluded.txt\n"),
    ("p/.gitignore", "/target\n*.log\n!keep.log\n.venv/\n"),
    ("p/.ignore", "dot-ignored.txt\n!also.log\n"),
    ("p/.rgignore", "rg-ignored.txt\n"),
    ("p/.hidden", "foo hidden\n"),
    ("p/.venv/lib/x.py", "foo in the venv\n"),
    ("p/target/out.rs", "foo built\n"),
    ("p/a.global", "foo\n"),
    ("p/a.log", "foo\n"),
    ("p/also.log", "foo\n"),
    ("p/keep.log", "foo\n"),
    ("p/excluded.txt", "foo\n"),
    ("p/dot-ignored.txt", "foo\n"),
    ("p/rg-ignored.txt", "foo\n"),
    ("p/empty", ""),
    ("p/README.MD", "Foo and FOO\n\nfoobar foo_bar foo-bar\na.c abc\n-dash\n"),
    ("p/with space/ünï.txt", "Straße föö foo\nSTRASSE\n"),
    ("p/crlf.txt", "foo\r\nbar foo\r\n\r\nbar\r\n"),
    ("p/bom.txt", "\u{feff}foo first\n"),
    ("p/src/.gitignore", "generated.rs\r\n"),
    ("p/src/generated.rs", "foo\n"),
    ("p/src/main.rs", "fn foo() {\n    bar(foo, foo);\n}\n\n1\n2\n3\n4\nfn bar() {}\nlast foo"),
    ("p/src/target/deep/x.py", "def foo():\n    return bar\n"),
    ("p/link.rs", "-> src/main.rs"),
    ("p/linked", "-> src"),
    ("no-repository/.gitignore", "*\n"),
    ("no-repository/seen.txt", "foo\n"),
    ("broken/dangling", "-> nowhere"),
    ("broken/loop", "-> ."),
    ("broken/fine", "foo\n"),
];

const PATTERNS: &[&str] = &[
    "foo",
    "Foo",
    "bar$",
    "^",
    "^$",
    "",
    "o*",
    r"\bfoo\b",
    r"fn \w+\(",
    "a.c",
    "föö|straße",
    "absent",
    r"(?-u:\xff)",
    "(",
    r"\d{5}0",
];

const FLAGS: &[&str] = &[
    "",
    "-i",
    "-S",
    "-F",
    "-w",
    "-x",
    "-v",
    "-l",
    "-c",
    "-o",
    "-q",
    "-a",
    "-u",
    "-uu",
    "-uuu",
    "-N",
    "-H",
    "-I",
    "-0",
    "-L",
    "-m1",
    "-m0",
    "-C1",
    "-A2",
    "-B1",
    "-M12",
    "-d2",
    "-trust",
    "-Tpy",
    "-g*.rs",
    "-g!src",
    "-gp/src/**",
    "-g*.log",
    "--iglob=*.md",
    "--hidden",
    "--crlf",
    "--binary",
    "--column",
    "--count-matches",
    "--files-without-match",
    "--max-filesize=1K",
    "--json",
];

const PATHS: &[&str] =
    &["", "p", ".", "./p/src/", "p/src/main.rs", "p/a.log p/src p/link.rs", "p/src/../target"];

/// Each is a whole command line.
const OTHERS: &[&str] = &[
    r"-U foo\(\).\{\n.*bar p",
    r"-U -o bar\n*\w p",
    r"-U -c \n\n p",
    "-U -c foo p",
    r"-U -c foo\s? p",
    "--color=never --no-config foo p",
    r"-U -C1 \}\n\n1 p",
    r"-U --multiline-dotall foo.*?bar p",
    r"-U --json foo\r?\nbar p",
    r"foo\nbar p",
    r"foo\x00 p",
    r"-a foo\x00 p",
    "-e foo -e -dash p",
    "-i -s foo p",
    "-c -l foo p",
    "-C2 -A0 foo p",
    "foo missing p",
    "-q foo missing p",
    "-L foo broken",
    "-g*.absent foo",
    "-g*.absent foo p",
    "-g[ foo p",
    "-tabsent foo p",
    "foo no-repository",
    "--no-mmap foo p/early.bin",
    "--no-mmap foo p/late.bin",
    "--no-mmap -c foo p/early.bin p/late.bin",
];

struct Peers {
    home: Home,
    ripgrep: PathBuf,
}

pub(super) fn run(sh: &Shell, home: Home) -> Result<()> {
    tree::make(home.dir.path(), FILES);
    let numbers: String = (0..15_000).map(|number| format!("{number}\n")).collect();
    let utf16 = "\u{feff}foo wide\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let others: [(&[u8], Vec<u8>); 5] = [
        (b"early.bin", b"foo\0bar\nfoo\n".into()),
        (b"late.bin", format!("foo\n{numbers}\0foo\n").into()),
        (b"latin\xff.txt", b"caf\xe9 foo \xff\n".into()),
        (b"long.js", format!("{}foo\n", "x".repeat(300_000)).into()),
        (b"utf16.txt", utf16),
    ];
    for (name, content) in others {
        std::fs::write(home.path("p").join(OsStr::from_bytes(name)), content)?;
    }
    let peers = Peers { home, ripgrep: crate::tools::ripgrep(sh)? };
    crate::checks::run(
        "ripgrep",
        &peers,
        &[
            ("each flag, pattern and path", each_alone),
            ("flags at random", at_random),
            ("whole command lines", whole_lines),
            ("find", find),
            ("this repository, on all cores", repository),
        ],
    )
}

fn each_alone(peers: &Peers) {
    let flags = FLAGS.iter().map(|flag| peers.grep(flag, "foo", "p"));
    let patterns = PATTERNS.iter().map(|pattern| peers.grep("", pattern, "p"));
    let paths = PATHS.iter().map(|paths| peers.grep("", "foo", paths));
    assert_none(flags.chain(patterns).chain(paths));
}

fn at_random(peers: &Peers) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut pick = |from: &[&'static str]| from[random.usize(..from.len())];
    let cases = (0..400).map(|_| ([(); 3].map(|()| pick(FLAGS)), pick(PATTERNS), pick(PATHS)));
    let comparable = cases.filter(|(flags, ..)| is_comparable(flags));
    assert_none(
        comparable.map(|(flags, pattern, paths)| peers.grep(&flags.join(" "), pattern, paths)),
    );
}

/// Leaves out what the manual lists as different.
fn is_comparable(flags: &[&str]) -> bool {
    let has = |any: &[&str]| any.iter().any(|flag| flags.contains(flag));
    let summaries = ["-l", "-c", "-q", "--count-matches", "--files-without-match"];
    let json_differs = has(&["--json"]) && (has(&summaries) || has(&["-N", "--binary", "-uuu"]));
    let omission_differs = has(&["-M12"]) && has(&["--column", "-o"]);
    // ripgrep refuses a fourth `u`.
    let repeats_u = flags.iter().filter(|flag| flag.starts_with("-u")).count() > 1;
    !json_differs && !omission_differs && !repeats_u
}

fn whole_lines(peers: &Peers) {
    assert_none(OTHERS.iter().map(|line| {
        let words: Vec<_> = line.split(' ').collect();
        let ours: Vec<_> = words.iter().copied().filter(|word| *word != "--no-mmap").collect();
        peers.compare(&[&["grep"], &ours[..]].concat(), &[&["-n"], &words[..]].concat())
    }));
}

fn find(peers: &Peers) {
    let flags = [
        "",
        "-u",
        "-uu",
        "-L",
        "-0",
        "-d1",
        "-trust",
        "-g*.rs",
        "-g!src",
        "-g*.absent",
        "--hidden",
    ];
    let paths = PATHS.iter().chain(&["missing p", "broken"]);
    assert_none(paths.flat_map(|paths| flags.map(|flag| (flag, paths))).map(|(flag, paths)| {
        let words: Vec<_> = flag.split_whitespace().chain(paths.split_whitespace()).collect();
        peers.compare(&[&["find"], &words[..]].concat(), &[&["--files"], &words[..]].concat())
    }));
}

/// Without sorting, files come in any order, but each one's lines must stay together.
fn repository(peers: &Peers) {
    let by_file = |ran: Ran| {
        let text = String::from_utf8_lossy(&ran.stdout).into_owned();
        let lines: Vec<_> = text.lines().collect();
        let same_file = |a: &&str, b: &&str| a.split('\0').next() == b.split('\0').next();
        let mut files: Vec<_> = lines.chunk_by(same_file).map(|lines| lines.join("\n")).collect();
        files.sort();
        files
    };
    for pattern in ["Result", r"fn \w+<", "."] {
        let run = |command: &mut Command| {
            by_file(command.args(["-n0", pattern]).arg(crate::root()).run())
        };
        let ours = run(peers.home.command("sandwire-remote").arg("grep"));
        assert!(ours.len() > 20, "{pattern}: {ours:?}");
        assert!(ours == run(&mut peers.home.command(&peers.ripgrep)), "{pattern}");
    }
}

fn assert_none(differences: impl Iterator<Item = Option<String>>) {
    let differences: Vec<_> = differences.flatten().collect();
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}

impl Peers {
    fn grep(&self, flags: &str, pattern: &str, paths: &str) -> Option<String> {
        let words = flags.split_whitespace().chain([pattern]).chain(paths.split_whitespace());
        let words: Vec<_> = words.collect();
        self.compare(&[&["grep"], &words[..]].concat(), &[&["-n"], &words[..]].concat())
    }

    /// Describes the first difference in the exit code or in stdout.
    fn compare(&self, ours: &[&str], theirs: &[&str]) -> Option<String> {
        let run = |mut command: Command, words: &[&str]| {
            // ripgrep would search a piped stdin.
            let output = command.args(words).arg("--sort=path").output().unwrap();
            let lines = output.stdout.split(|&byte| byte == b'\n');
            let mut lines: Vec<_> = lines.map(|line| normalised(line, words)).collect();
            lines.push(format!("exit code {:?}", output.status.code()));
            lines
        };
        let our_lines = run(self.home.command("sandwire-remote"), ours);
        let their_lines = run(self.home.command(&self.ripgrep), theirs);
        let (our_line, their_line) = our_lines.iter().zip(&their_lines).find(|(a, b)| a != b)?;
        Some(format!("{ours:?}\n  ours:   {our_line:.300}\n  theirs: {their_line:.300}"))
    }
}

/// Without what differs from run to run, or is ours alone.
fn normalised(line: &[u8], words: &[&str]) -> String {
    if !words.contains(&"--json") || line.is_empty() {
        return line.escape_ascii().to_string();
    }
    let mut message: Value = serde_json::from_slice(line).unwrap();
    let data = message["data"].as_object_mut().unwrap();
    data.remove("elapsed_total");
    data.remove("capped");
    if let Some(Value::Object(stats)) = data.get_mut("stats") {
        stats.remove("elapsed");
    }
    message.sort_all_objects();
    message.to_string()
}
