use super::scratch::Scratch;

/// With files `rules/NAME` that each ignore `NAME`.
fn with_rules(names: &str) -> Scratch {
    let scratch = Scratch::with_repository();
    for name in names.split(' ') {
        scratch.write(&format!("rules/{name}"), name);
    }
    scratch
}

fn choosing(name: &str) -> String {
    format!("[core]\nexcludesFile = ../rules/{name}\n")
}

#[test]
fn each_configuration_file_overrides_those_before_it() {
    let names = "0 1 2 3";
    let scratch = with_rules(names);
    let files = ["system", "home/.config/git/config", "home/.gitconfig", "repo/.git/config"];
    for (name, file) in names.split(' ').zip(files) {
        scratch.write(file, choosing(name));
        assert_eq!(scratch.ignored("repo", names), name);
    }
}

#[test]
fn variables_move_the_files() {
    let mut scratch = with_rules("system global");
    scratch.write("system", choosing("system"));
    scratch.write("global", choosing("global"));
    scratch.write("xdg/git/ignore", "xdg");
    scratch.disk.variables.insert("GIT_CONFIG_NOSYSTEM", "1".into());
    scratch.disk.variables.insert("XDG_CONFIG_HOME", scratch.path("xdg").into());
    assert_eq!(scratch.ignored("repo", "system global xdg"), "xdg");
    scratch.disk.variables.insert("GIT_CONFIG_GLOBAL", scratch.path("global").into());
    assert_eq!(scratch.ignored("repo", "system global xdg"), "global");
}

#[test]
fn an_empty_setting_turns_the_global_file_off() {
    let scratch = Scratch::with_repository();
    scratch.write("home/.config/git/ignore", "x");
    scratch.write("home/.gitconfig", "[core]\nexcludesFile =\n");
    assert_eq!(scratch.ignored("repo", "x"), "");
}

#[test]
fn values_are_read_as_git_reads_them() {
    let scratch = Scratch::with_repository();
    for text in [
        "[core]excludesfile=~/a b  ; comment",
        "\u{feff}# comment\r\n[CORE]\r\n\tExcludesFile = ~/c\\\r\nd\r\n",
        "[core]\nexcludesFile = \"~/#e \"f\\\\\\\"\\t\nbare\n",
        "[core]\nexcludesFile = ~/g\n[core \"s\\\"]\"]\nexcludesFile = h\n[core.s]\nexcludesFile=i",
    ] {
        scratch.write("home/.gitconfig", text);
        let path = scratch.git("repo", &["config", "-z", "--path", "core.excludesFile"]);
        let path = scratch.path(path.trim_end_matches('\0'));
        assert!(scratch.open("repo").rule_files().contains(&path), "{text:?}");
    }
}

#[test]
fn includes_apply_where_git_applies_them() {
    let scratch = with_rules("x");
    scratch.write("home/extra", choosing("x"));
    let absolute = format!("gitdir:{}/", scratch.path("repo").display());
    for (condition, expected) in [
        (absolute.as_str(), "x"),
        ("gitdir:repo/", "x"),
        ("gitdir:repo/.git", "x"),
        ("gitdir:./repo/", "x"),
        ("gitdir:repo", ""),
        ("gitdir:~/", ""),
        ("gitdir:REPO/", ""),
        ("gitdir/i:REPO/", "x"),
        ("onbranch:ma*", "x"),
        ("onbranch:other", ""),
        ("unknown:x", ""),
    ] {
        scratch.write("system", format!("[includeIf \"{condition}\"]\npath = home/step\n"));
        scratch.write("home/step", "[include]\npath = absent\npath = extra\n");
        assert_eq!(scratch.ignored("repo", "x"), expected, "{condition}");
        let settings = scratch.git("repo", &["config", "--list"]);
        assert_eq!(settings.contains("rules/x"), expected == "x", "{condition}");
    }
}

#[test]
fn ignore_case_applies_to_rules_and_to_the_index() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.gitignore", "*.Log");
    scratch.track("repo", &["Dir/Old.log"]);
    scratch.git("repo", &["config", "core.ignoreCase", "true"]);
    assert_eq!(scratch.ignored("repo", "new.LOG dir/OLD.log .GIT/a.log"), "new.LOG");
}

#[test]
fn damaged_configuration_is_an_error() {
    let scratch = Scratch::with_repository();
    for (text, reason) in [
        ("[core]\n[open", "line 2"),
        ("[core]\nx = \"open\n", "line 2"),
        ("[core]\nignoreCase = maybe", "true or false"),
        ("[core]\nexcludesFile", "no value"),
        ("[core]\nexcludesFile = ~other/rules", "~user"),
        ("[extensions]\nobjectFormat = md5", "object format"),
    ] {
        scratch.write("repo/.git/config", text);
        scratch.assert_fails("repo", "repo/.git/config", reason);
    }
}

#[test]
fn only_an_unreadable_home_is_passed_over() {
    let mut scratch = with_rules("x");
    for file in ["home/.gitconfig", "home/.config/git/ignore"] {
        scratch.write(file, "");
        scratch.disk.denied.push(scratch.path(file));
    }
    assert_eq!(scratch.ignored("repo", "x"), "");
    scratch.write("repo/.git/config", choosing("x"));
    scratch.disk.denied.push(scratch.path("rules/x"));
    scratch.assert_fails("repo", "rules/x", "denied");
}
