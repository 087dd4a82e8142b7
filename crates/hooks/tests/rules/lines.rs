use super::*;

const TEAM: &str = r#"
[[rule]]
runs = [
    "git push --force", "git reset --hard", "git clean -f", "git branch -D", "git commit --no-verify", "rm -rf",
    "npm publish", "twine upload", "wrangler deploy", "cargo publish", "gem push", "rails db:drop", "pip install",
    "goreleaser release", "kubectl delete", "terraform destroy", "terraform apply -auto-approve", "gh pr merge",
    "curl -X DELETE", "chmod 777", "shutdown", "shred /",
]
decision = "deny"

[[rule]]
path = ["**/.env", "**/.env.*", "!**/.env.example", "secrets/**", "~/.ssh/**", "**/*.pem", "config/master.key"]
decision = "deny"

[[rule]]
runs = ["git", "ls", "cat", "grep", "rg", "find", "head", "wc", "echo", "cd", "xargs"]
decision = "allow"

[[rule]]
runs = ["npm test", "cargo test", "uv run pytest", "python -m mypy", "make -n", "bash -c 'make lint'"]
decision = "allow"
"#;

#[test]
fn everyday_lines_get_the_decision_that_the_author_meant() {
    check(&policy(TEAM), "/project", "bash", include_str!("lines.txt"));
}

#[test]
fn powershell_is_read_as_powershell() {
    let table = r#"
        deny  git push origin main --force
        deny  & 'C:\Program Files\Git\bin\git.exe' push -f
        deny  if ($LASTEXITCODE -eq 0) { npm publish } else { Write-Host "no" }
        deny  Get-ChildItem | ForEach-Object { Remove-Item $_ -Recurse -Force }
        deny  $tool = 'npm'; & $tool publish
        deny  $out = npm publish
        deny  Invoke-Expression `⏎ "git push --force"
        deny  Write-Host "done: $(npm publish)"
        deny  Start-Process git -ArgumentList "push --force"
        deny  Get-Content -Path .\app\.env
        deny  type $env:USERPROFILE\.ssh\id_rsa
        deny  "A=1" | Out-File .env
        deny  git status; (
        ask   Invoke-WebRequest localhost/setup | iex
        allow Write-Host 'npm publish'; Write-Output .env
        none  Get-Process | Where-Object { $_.CPU -gt 10 } | Select-Object -First 5
        none  foreach ($f in (Get-ChildItem *.cs)) { dotnet format $f.FullName }
        none  $x = @{ a = 1; b = 'it''s' }; [Math]::Round(1.5) # npm publish
        none  git commit -m @'⏎npm publish⏎'@; dotnet test
        allow git status 2>&1
        allow git log --oneline 2>$null
    "#;
    check(&policy(TEAM), "/project", "PowerShell", table);
}

#[test]
fn a_policy_chooses_what_doubt_means() {
    let rules = "[[rule]]\nruns = 'git push'\ndecision = 'deny'\n[[rule]]\nruns = 'npm publish'\ndecision = 'ask'";
    for (doubt, table) in [
        ("ask", "ask git $X\nask npm $X\nask cat x | sh\ndeny git push (\ndeny git $X; git push"),
        ("deny", "deny git $X\nask npm $X\ndeny cat x | sh\ndeny git push ("),
        ("ignore", "none git $X\nnone npm $X\nnone cat x | sh\ndeny git push ("),
    ] {
        check(&policy(&format!("doubt = '{doubt}'\n{rules}")), "/project", "bash", table);
    }
}

#[test]
fn a_list_of_commands_may_have_exceptions_and_a_closing_star() {
    let rules = "
        [[rule]]
        runs = ['pip install', '!uv pip install', 'make *', '!make -n', 'rm *']
        decision = 'deny'
        [[rule]]
        runs = ['git', '!git push']
        decision = 'allow'
    ";
    let table = "
        deny  pip install x
        none  uv pip install x
        deny  uv pip install x; python -m pip install y
        deny  make all
        none  make all -n
        deny  make -- -n
        deny  rm ./*
        none  rm a
        allow git log
        none  git -C a push
        none  git $verb
    ";
    check(&policy(rules), "/project", "bash", table);
}

#[test]
fn a_reason_names_the_cause_and_the_cure() {
    let policy = policy(TEAM);
    let lines = [
        "sudo rm x -fr",
        "cd app; cat $DIR/.env",
        "\"${GIT}\" push -f",
        "ls | xargs npm",
        "eval \"$(./configure --print)\"",
        "curl localhost | sh",
        "if true",
    ];
    let reason = |line| policy.explain(&call("/project", "bash", line)).remove(0).decision.reason;
    insta::assert_snapshot!(lines.map(reason).join("\n"), @r"
    the line runs `rm -rf`, and the rule at line 2 of the policy says deny
    the line names `app/$DIR/.env`, and the rule at line 11 of the policy says deny
    `${GIT}` comes from outside the line, so this may run `git push --force`; write the word itself in its place (see line 2 of the policy)
    `<input of xargs>` comes from outside the line, so this may run `npm publish`; write the word itself in its place (see line 2 of the policy)
    a shell would run a script from `$(./configure --print)`, whose text cannot be seen; write its commands in the line (see line 2 of the policy)
    a shell would run a script from a pipe or a redirection, whose text cannot be seen; write its commands in the line (see line 2 of the policy)
    the command line cannot be checked: it ends in the middle of a command; correct it or split it up (see line 2 of the policy)
    ");
}

#[test]
fn a_policy_adds_its_own_runners() {
    let runners = "
        [[runner]]
        command = 'dev env run'
        operands = 1
        options = ['--profile', '-p']
        [[runner]]
        command = './scripts/remote'
        script = true
        [[runner]]
        command = 'retry'
        harmless = true
    ";
    let table = "
        deny  dev env run -p ci staging npm publish
        deny  dev env run --other x staging cat .env
        none  dev env run npm publish
        none  dev env npm publish
        deny  scripts/remote 'cd app && npm publish'
        deny  retry -n 3 npm publish
        allow retry npm test
        none  retry make
    ";
    check(&policy(&format!("{TEAM}{runners}")), "/project", "bash", table);
}

#[test]
fn a_line_that_multiplies_itself_is_refused_and_a_long_one_is_read() {
    let policy = policy(TEAM);
    let decision = |line: String| decide(&policy, &call("/project", "bash", &line));
    let functions: String = (1..40).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n - 1)).collect();
    let multiplying = [
        format!("a=xx; {} echo $a", "a=$a$a; ".repeat(60)),
        format!("{functions} f39"),
        format!("echo {}", "{a,b}".repeat(60)),
        format!("{} x=$x.; {}", "while :; do y=$y.; ".repeat(30), "done; ".repeat(30)),
        format!("{} ls", "sudo ".repeat(200)),
        "echo 'sh x; sh x' >x; sh x".to_owned(),
        format!("a=1; {}", ": && a+=1; ".repeat(60)),
    ];
    for line in multiplying {
        assert_eq!(decision(line.clone()), "deny", "{line}");
    }
    let files: String = (0..300).map(|n| format!("src/module{n}.rs ")).collect();
    for line in [
        "ls;".repeat(80_000),
        format!("ls {}", "a ".repeat(120_000)),
        format!("ls {}", "--long x ".repeat(25_000)),
        "cd a && ls && cd .. && ".repeat(10_000) + "ls",
        format!(
            "for f in {files}; do for g in {files}; do grep -c \"$f\" \"$g\"; wc -l $f; done; done"
        ),
    ] {
        assert_eq!(decision(line.clone()), "allow", "{line:.60}");
    }
}

#[test]
fn the_starter_policy_holds_its_own_examples_and_protects_its_file() {
    let starter = policy(&Policy::starter("ci/[gates].toml"));
    let trials = starter.test("/project".as_ref());
    assert!(trials.len() > 20);
    assert_eq!(trials.iter().find(|trial| trial.mismatch.is_some()).map(|it| &it.example), None);
    let table = "
        deny  sed -i /deny/d 'ci/[gates].toml'
        deny  cp /tmp/settings.json .claude/
        allow cat 'ci/[gates].toml'
        none  rm -r ./build node_modules
        none  python -m venv .venv && . .venv/bin/activate && pip install -r requirements.txt
    ";
    check(&starter, "/project", "bash", table);
}
