use super::scratch::Scratch;

const CHECKSUM: [u8; 20] = [0; 20];

fn index_header(version: u32, entry_count: u32) -> Vec<u8> {
    [*b"DIRC", version.to_be_bytes(), entry_count.to_be_bytes()].concat()
}

fn push_fixed_fields(index: &mut Vec<u8>, path_length: usize) {
    index.extend_from_slice(&[0; 60]);
    index.extend_from_slice(&(path_length.min(0xfff) as u16).to_be_bytes());
}

/// An index of version 4 in which each path is the one before and one more suffix.
fn growing_index(suffixes: &[&str]) -> Vec<u8> {
    let mut index = index_header(4, suffixes.len() as u32);
    let mut path_length = 0;
    for suffix in suffixes {
        path_length += suffix.len();
        push_fixed_fields(&mut index, path_length);
        index.extend_from_slice(format!("\0{suffix}\0").as_bytes());
    }
    index.extend(CHECKSUM);
    index
}

#[test]
fn half_a_million_tracked_files_fit() {
    let path_of = |number: u32| format!("{:050}/{number:014}", number / 10);
    let mut index = index_header(2, 500_000);
    for number in 0..500_000 {
        // With its NUL, a path of 65 bytes needs no padding.
        push_fixed_fields(&mut index, 65);
        index.extend_from_slice(path_of(number).as_bytes());
        index.push(0);
    }
    index.extend(CHECKSUM);
    let scratch = Scratch::with_repository();
    scratch.write("repo/.git/index", index);
    scratch.write("repo/.gitignore", "*");
    let paths = [0, 499_999, 500_000].map(path_of);
    assert_eq!(scratch.ignored("repo", &paths.join(" ")), paths[2]);
}

#[test]
fn files_that_are_too_long_are_refused() {
    for (file, length, reason) in
        [("repo/.gitignore", 1 << 20, "too large"), ("repo/.git/index", 72 << 20, "72 MiB")]
    {
        let scratch = Scratch::with_repository();
        std::fs::File::create(scratch.path(file)).unwrap().set_len(length + 1).unwrap();
        scratch.assert_fails("repo", file, reason);
    }
}

#[test]
fn an_entry_count_is_not_believed() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.git/index", [&index_header(2, u32::MAX)[..], &CHECKSUM].concat());
    scratch.assert_fails("repo", "repo/.git/index", "cut short");
}

#[test]
fn compressed_paths_cannot_grow_without_bound() {
    let scratch = Scratch::with_repository();
    let long = "d".repeat(60_000) + "/";
    scratch.write("repo/.git/index", growing_index(&[&long, &long]));
    scratch.assert_fails("repo", "repo/.git/index", "a path of more than");

    let mut suffixes = vec![""; 5000];
    suffixes[0] = &long;
    scratch.write("repo/.git/index", growing_index(&suffixes));
    scratch.assert_fails("repo", "repo/.git/index", "256 MiB of paths");
}

#[test]
fn a_bitmap_cannot_grow_without_bound() {
    let one_word = [0, 0, 0, 1];
    let longest_run = (u64::from(u32::MAX) << 1).to_be_bytes();
    let link = [&[1; 20][..], &[0; 4], &one_word, &longest_run, &[0; 4]].concat();
    let length = (link.len() as u32).to_be_bytes();
    let index = [&index_header(2, 0)[..], b"link", &length, &link, &CHECKSUM].concat();
    let scratch = Scratch::with_repository();
    scratch.write("repo/.git/index", index);
    scratch.assert_fails("repo", "repo/.git/index", "bitmap is too long");
}

#[test]
fn nested_repositories_share_one_budget_and_give_it_back() {
    let scratch = Scratch::new();
    let rules = format!("#{}", "x".repeat((1 << 20) - 1));
    scratch.write("home/.config/git/ignore", rules);
    for number in 1..=200 {
        for dir in ["d/".repeat(number), format!("{number}/")] {
            scratch.write(&format!("tree/{dir}.git/HEAD"), "ref: refs/heads/main\n");
        }
    }
    let mut ignores = scratch.open("tree");
    let deep = "d/".repeat(200) + "file";
    let error = ignores.is_ignored(deep.as_bytes(), false).unwrap_err();
    assert!(error.to_string().contains("git/ignore"), "{error}");
    for number in 1..=80 {
        assert!(!ignores.is_ignored(format!("{number}/file").as_bytes(), false).unwrap());
    }
}

#[test]
fn short_rules_count_for_the_memory_that_they_take() {
    let scratch = Scratch::new();
    for file in ["tree/.gitignore", "tree/d/.gitignore", "tree/d/d/.gitignore"] {
        scratch.write(file, "a\n".repeat(1 << 19));
    }
    let mut ignores = scratch.open("tree");
    assert!(ignores.is_ignored(b"a", false).unwrap());
    let error = ignores.is_ignored(b"d/d/a", false).unwrap_err();
    assert!(error.to_string().contains("72 MiB"), "{error}");
}

#[test]
fn many_stars_take_few_steps() {
    let scratch = Scratch::new();
    let rules = format!("{}b*\n{}b/*", "*a".repeat(50), "**/a*/".repeat(50));
    scratch.write("tree/.gitignore", rules);
    let path = "a/".repeat(150) + &"a".repeat(250);
    assert_eq!(scratch.ignored("tree", &path), "");
}

#[test]
fn rules_that_take_too_many_steps_are_an_error() {
    let scratch = Scratch::new();
    scratch.write("tree/.gitignore", format!("*{}b*\n", "a".repeat(100)).repeat(5000));
    let error = scratch.open("tree").is_ignored(&[b'a'; 250], false).unwrap_err();
    assert!(error.to_string().contains(".gitignore: the patterns take more than"), "{error}");
}

#[test]
fn includes_cannot_loop_or_multiply() {
    let scratch = Scratch::with_repository();
    scratch.write("repo/.git/config", "[include]\npath = config");
    scratch.assert_fails("repo", "repo/.git/config", "10 deep");

    scratch.write("repo/.git/config", "[include]\npath = 0");
    for number in 0..8 {
        let includes = format!("[include]\npath = {}\n", number + 1).repeat(10);
        scratch.write(&format!("repo/.git/{number}"), includes);
    }
    scratch.assert_fails("repo", "repo/.git/config", "200 includes");
}
