use super::*;

#[test]
fn runs_finds_a_command_however_it_is_written() {
    let hidden = [
        "git push",
        "'git' p\\u\"sh\" origin",
        "make && git push",
        "ls | git push",
        "echo $(git push)",
        "echo `git push`",
        "ls\ngit push",
        "A=1 /usr/bin/git push",
        "env -i A=1 B='x y' git push",
        "env -S 'git push'",
        "env -S'git push'",
        "sudo -u root -- git push",
        "sudo env nice -n 5 git push",
        "bash -c 'git push'",
        "sh -ec \"bash -lc 'A=1 git push'\"",
        "bash -c 'A=1\ngit\tpush'",
        "bash -o pipefail -c -- 'ls; git push'",
        "bash <<E\ngit push\nE",
        "echo git push | sh",
        "bash <(echo git push)",
        "eval 'git' push",
        "timeout -s KILL 5 git push",
        "xargs -n1 git push",
        "find . -exec git push \\;",
        "trap 'git push' EXIT",
        "git -C dir --no-pager push",
        "$G push",
        "git $P",
        "{git,push}",
        "/usr/bin/gi? push",
        "gi[t] push",
        "git pus[[:lower:]]",
        "git @(push)",
        "*{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}{,}'{,}'x push",
        r"$'\x67it' push",
        "( (git push))",
        "echo $(<&- ! git push)",
        "cat <(<&- coproc git push)",
        "cat <<E >\"$(git push)\"\nE",
        "$'git' $'\\x70ush'",
        "f() { git push; }",
        "if (git push",
        "time git push",
        "command git push",
        "cat <(git push)",
    ];
    let harmless = [
        "git status",
        "echo git push",
        "echo 'git push'",
        "git commit -m push",
        "git log $X",
        "sudo echo git push",
        "bash build.sh",
        "bash -c 'git pull'",
        "$HOME/bin/tool push",
        "git -C $D status",
        "cat <<'E'\ngit push\nE",
        "[ -f x ] && ls *",
        "git pushy",
        "ls # git push",
        "",
    ];
    let frames: Vec<_> =
        hidden.iter().chain(&harmless).enumerate().map(|(seq, line)| bash(seq, line)).collect();
    let replies =
        serve(&project("[[rule]]\nruns = ['git push']\ndecision = 'deny'"), "opencode", &frames);
    let wrong = hidden
        .iter()
        .chain(&harmless)
        .zip(&replies)
        .filter(|(line, reply)| reply["error"].is_string() != hidden.contains(line));
    assert_eq!((replies.len(), wrong.collect::<Vec<_>>()), (frames.len(), vec![]));
}

#[test]
fn to_allow_all_of_a_line_must_be_listed() {
    let home = project("[[rule]]\nruns = ['git status', 'ls']\ndecision = 'allow'");
    let lines = [
        "git status -s | ls",
        "ls; rm x",
        "ls $(rm x)",
        "ls >f",
        "PATH=. ls",
        "./ls",
        "sudo ls",
        "$X",
        "ls (",
    ];
    let allowed = lines
        .into_iter()
        .filter(|line| hooks(&home, "explain", "claude").arg(line).run().ok().starts_with("allow"));
    assert_eq!(allowed.collect::<Vec<_>>(), lines[..1]);
}

#[test]
fn paths_are_normalised() {
    let home = project("[[rule]]\npath = ['**/.env', 'keys/*', '~/.ssh/**']\ndecision = 'deny'");
    let own = home.path(".ssh/id").display().to_string();
    let (secret, plain) = (
        [".env", "/.env", "a/../.hidden//.env/", "/p/keys/k", "../p/./keys/k", "~/.ssh/id", &own],
        ["env", "/keys/k", ".env/../a", "keys/a/b"],
    );
    let frames: Vec<_> = secret
        .iter()
        .chain(&plain)
        .enumerate()
        .map(|(seq, path)| gate(seq, "read", json!({ "filePath": path })))
        .collect();
    let denied = secret
        .iter()
        .chain(&plain)
        .zip(serve(&home, "opencode", &frames))
        .filter(|(_, reply)| reply["error"].is_string());
    assert_eq!(denied.map(|(path, _)| *path).collect::<Vec<_>>(), secret);
}

#[test]
fn a_mistake_stops_start_up_with_its_line() {
    let rules = [
        "mathces = 'x'",
        "on = 'tool.before'",
        "matches = '(x'",
        "path = '[a'",
        "runs = ''",
        "runs = []",
        "runs = 'a'\npath = 'b'",
    ];
    let policies = rules.map(|rule| format!("\n[[rule]]\ndecision = 'deny'\n{rule}"));
    let others = [
        "",
        "\u{feff}# Nothing yet\n",
        "[[rule]]\ndecision = 'deny'\nruns = 'git push –force'",
        "[[runner]]\ncommand = 'dev --run'",
        "version = 2",
        "fail = 'ajar'",
        "[[rule]]\nruns = 'a'",
        "[[handler]]\ncommand = ['a']\ntimeout = 'soon'",
    ];
    let messages = policies
        .iter()
        .map(String::as_str)
        .chain(others)
        .map(|policy| hooks(&project(policy), "serve", "opencode").run().fails(125));
    insta::assert_snapshot!(messages.collect::<String>(), @r#"
    sandwire-guardian: policy.toml:4: unknown field `mathces`, expected one of `on`, `tool`, `matches`, `runs`, `path`, `decision`, `reason`, `examples`, `counterexamples`
    sandwire-guardian: policy.toml:4: unknown variant `tool.before`, expected one of `session.start`, `session.end`, `prompt.submitted`, `tool.pre`, `tool.post`, `tool.error`, `permission.request`, `agent.stop`, `subagent.start`, `subagent.stop`, `compact.pre`, `compact.post`, `model.request`, `model.response`, `notification`, `file.edited`, `mcp.inventory`, `other`
    sandwire-guardian: policy.toml:4: bad regular expression: unclosed group
    sandwire-guardian: policy.toml:4: bad glob: unclosed character class at byte 0; missing ']' (to match a literal '[', escape it as '\[' or '[[]')
    sandwire-guardian: policy.toml:4: expected the first words of a command
    sandwire-guardian: policy.toml:4: invalid length 0, expected a string, or a list of at least one
    sandwire-guardian: policy.toml:2: a rule takes `runs` or `path`, not both; write two rules
    sandwire-guardian: policy.toml is empty; for a policy with no rules, write `version = 1`
    sandwire-guardian: policy.toml is empty; for a policy with no rules, write `version = 1`
    sandwire-guardian: policy.toml:3: `–force` starts with a typographic dash or quote, which no command has; retype it
    sandwire-guardian: policy.toml:2: expected a program, perhaps with subcommands, and no options
    sandwire-guardian: policy.toml:1: version 2 is unknown; this sandwire reads version 1
    sandwire-guardian: policy.toml:1: unknown variant `ajar`, expected `closed` or `open`
    sandwire-guardian: policy.toml:1: missing field `decision`
    sandwire-guardian: policy.toml:3: expected a duration such as "5s"
    "#);
}

#[test]
fn the_manual_s_policy_is_explained_however_it_was_saved() {
    let manual = include_str!("../../../../../docs/hooks.md");
    let policy = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let explain = |policy: &str| {
        hooks(&project(policy), "explain", "opencode").arg("rm a -fr; sudo git push").run().ok()
    };
    insta::assert_snapshot!(explain(policy), @r"
    deny, by line 5: the line runs `rm -rf`
      the reason given: That cannot be undone.
      also ask, by line 12: the line runs `git push`
    ");
    assert_eq!(explain(&format!("\u{feff}{}", policy.replace('\n', "\r\n"))), explain(policy));
    assert_eq!(explain(&policy.replace("git push", "git\u{a0}push\u{200b}")), explain(policy));
    project(policy).cli(&["hooks", "test", "--policy", "policy.toml"]).run().ok();
}
