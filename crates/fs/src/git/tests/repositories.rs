use super::scratch::{Scratch, ignored_by};
use crate::git::Reach;

#[test]
fn no_rule_applies_to_dot_git() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.gitignore", "*");
    assert_eq!(scratch.ignored("repo", ".git/ .git/HEAD .git/refs/x a"), "a");
    assert_eq!(scratch.ignored("repo/.git", "HEAD refs/x"), "");
}

#[test]
fn an_ignored_directory_keeps_only_its_tracked_files() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.gitignore", "out/");
    scratch.write("repo/out/.gitignore", "!new");
    scratch.track("repo", &["out/a/old"]);
    assert_eq!(scratch.ignored("repo", "out/ out/a/ out/a/old out/b/ out/new"), "out/b/ out/new");
    assert_eq!(scratch.ignored("repo/out", "a/old new"), "new");
}

#[test]
fn outside_a_repository_the_tree_and_the_global_file_count() {
    let scratch = Scratch::new();
    scratch.write("home/.config/git/ignore", "global");
    scratch.write(".gitignore", "parent");
    scratch.write("tree/sub/.gitignore", "own");
    assert_eq!(scratch.ignored("tree", "global parent own sub/own"), "global sub/own");
}

#[test]
fn an_ignored_root_counts_as_outside_any_repository() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.gitignore", "*");
    scratch.write("repo/build/deep/.gitignore", "own");
    scratch.track_submodule("repo", "absent");
    assert_eq!(scratch.ignored("repo/build", "a deep/own"), "deep/own");
    assert_eq!(scratch.ignored("repo/build/deep", "a own"), "own");
    assert_eq!(scratch.ignored("repo/absent", "a"), "");
}

#[test]
fn outer_rules_decide_only_about_the_directory_of_a_nested_repository() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.gitignore", "*.o\nhidden");
    scratch.init("repo/inner");
    scratch.init("repo/hidden");
    scratch.write("repo/inner/.git/info/exclude", "/own");
    let paths = "inner/a.o inner/own own hidden/ hidden/.git/";
    assert_eq!(scratch.ignored("repo", paths), "inner/own hidden/ hidden/.git/");
}

#[test]
fn a_submodule_is_tracked_and_has_its_own_index() {
    let scratch = Scratch::with_repository();
    scratch.init("library");
    scratch.track("library", &["old.o"]);
    scratch.git("library", &["commit", "-m", "m"]);
    let add = ["-c", "protocol.file.allow=always", "submodule", "add", "../library", "vendor/lib"];
    scratch.git("repo", &add);
    scratch.write("repo/.gitignore", "vendor/");
    scratch.write("repo/vendor/lib/.gitignore", "*.o");
    let paths = "vendor/lib/ vendor/lib/a vendor/lib/old.o vendor/lib/new.o vendor/b";
    for reach in [Reach::Everywhere, Reach::InsideTree] {
        let mut ignores = scratch.try_open("repo", reach).unwrap();
        assert_eq!(ignored_by(&mut ignores, paths), "vendor/lib/new.o vendor/b");
        assert!(ignores.rule_files().contains(&scratch.path("repo/.git/modules/vendor/lib/index")));
    }
}

#[test]
fn a_worktree_has_its_own_index_and_shares_the_rest() {
    let scratch = Scratch::with_repository();
    scratch.git("repo", &["commit", "--allow-empty", "-m", "m"]);
    scratch.git("repo", &["worktree", "add", "../linked"]);
    scratch.write("repo/.git/info/exclude", "*.o");
    scratch.track("repo", &["main.o"]);
    scratch.track("linked", &["linked.o"]);
    assert_eq!(scratch.ignored("linked", ".git main.o linked.o"), "main.o");

    scratch.git("repo", &["config", "extensions.worktreeConfig", "true"]);
    scratch.git("linked", &["config", "--worktree", "core.ignoreCase", "true"]);
    assert_eq!(scratch.ignored("linked", "A.O"), "A.O");
}

#[test]
fn dot_git_may_be_a_link() {
    let scratch = Scratch::with_repository();
    scratch.track("repo", &["old"]);
    scratch.write("tree/.gitignore", "*");
    scratch.link("tree/.git", "repo/.git");
    assert_eq!(scratch.ignored("tree", "old new"), "new");
}

#[test]
fn a_dot_git_that_leads_nowhere_makes_no_repository() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.gitignore", "x");
    scratch.write("repo/dangling/.git", "gitdir: ../gone\n");
    scratch.write("repo/headless/.git/config", "");
    scratch.write("repo/malformed/.git", "nonsense");
    let paths = "dangling/x headless/x malformed/x";
    assert_eq!(scratch.ignored("repo", paths), paths);
    assert_eq!(scratch.ignored("repo/dangling", "x"), "x");
    scratch.assert_fails("repo/malformed", "repo/malformed/.git", "gitdir");
}

#[test]
fn inside_the_tree_nothing_outside_is_read() {
    let scratch = Scratch::with_repository();
    for file in ["home/.config/git/ignore", "repo/.gitignore", "out/.gitignore", "out/exclude"] {
        scratch.write(file, "x");
    }
    scratch.write("repo/root/.gitignore", "own");
    scratch.write("repo/root/worktree/.git", "gitdir: ../../.git");
    scratch.link("repo/root/link", "out");
    scratch.init("repo/root/inner");
    scratch.git("repo/root/inner", &["config", "core.excludesFile", "../../.gitignore"]);
    scratch.link("repo/root/inner/.git/info", "out");

    let mut ignores = scratch.try_open("repo/root", Reach::InsideTree).unwrap();
    assert_eq!(ignored_by(&mut ignores, "x own worktree/x link/x inner/x"), "own");
    for path in scratch.disk.calls.lock().unwrap().iter().chain(&ignores.rule_files()) {
        assert!(path.starts_with(scratch.path("repo/root")), "{path:?}");
    }
}

#[test]
fn rule_files_are_listed_whether_or_not_they_exist() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/a/b/.gitignore", "x");
    let expected = [
        "home/.config/git/config",
        "home/.config/git/ignore",
        "home/.gitconfig",
        "repo/.git/commondir",
        "repo/.git/config",
        "repo/.git/index",
        "repo/.git/info/exclude",
        "repo/.gitignore",
        "repo/a/.gitignore",
        "system",
    ];
    assert_eq!(scratch.open("repo/a/b").rule_files(), expected.map(|path| scratch.path(path)));
}

#[test]
fn a_directory_costs_two_calls_and_an_ignored_one_none() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.gitignore", "out");
    let mut ignores = scratch.open("repo");
    scratch.disk.calls.lock().unwrap().clear();
    ignored_by(&mut ignores, "a/ a/1 a/2 a/out/ a/out/b/c a/3 z");
    assert_eq!(scratch.disk.calls.lock().unwrap().len(), 2);
}
