use super::scratch::Scratch;

fn ignored(rules: &str, paths: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("tree/.gitignore", rules);
    scratch.ignored("tree", paths)
}

#[test]
fn a_bom_and_carriage_returns_are_no_part_of_a_pattern() {
    assert_eq!(ignored("\u{feff}a\r\nb\r\nc\r", "a b c d"), "a b c");
}

#[test]
fn braces_are_literal() {
    assert_eq!(ignored("{a,b}", "a b {a,b}"), "{a,b}");
}

#[test]
fn wildcards_match_bytes() {
    assert_eq!(ignored("x?\ny??", "xé yé"), "yé");
}

#[test]
fn two_stars_cross_directories_only_as_a_whole_name() {
    assert_eq!(ignored("a/**/z\nb**/z", "a/z a/1/2/z a/1z b1/z b/1/z"), "a/z a/1/2/z b1/z");
}

#[test]
fn nothing_comes_back_from_an_ignored_directory() {
    assert_eq!(ignored("out/\n!out/keep", "out out/ out/keep out/x/y"), "out/ out/keep out/x/y");
}

#[test]
fn a_gitignore_that_is_a_link_is_not_followed() {
    let scratch = Scratch::with_repository();
    scratch.write("rules", "*");
    scratch.link("repo/.gitignore", "rules");
    assert_eq!(scratch.ignored("repo", "a"), "");
}

#[test]
fn an_unreadable_gitignore_is_an_error_each_time() {
    let mut scratch = Scratch::with_repository();
    scratch.write("repo/sub/.gitignore", "secret");
    scratch.disk.denied.push(scratch.path("repo/sub/.gitignore"));
    let mut ignores = scratch.open("repo");
    for _ in 0..2 {
        let error = ignores.is_ignored(b"sub/secret", false).unwrap_err();
        assert!(error.to_string().contains("repo/sub/.gitignore"), "{error}");
        assert!(!ignores.is_ignored(b"other/secret", false).unwrap());
    }
}
