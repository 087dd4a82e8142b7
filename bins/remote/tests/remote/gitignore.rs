//! `--gitignore` means what git means.

use sandwire_testkit::tree;

use crate::support::{Place, WAYS};

const COMMIT: &str = "git -c user.name=t -c user.email=t@example.invalid commit -qm first";

#[test]
fn a_copy_holds_what_git_lists() {
    const NAMES: [&str; 6] = ["a", "b.log", "build", "src", "{a,b}", "c.o"];
    const RULES: [&str; 10] = [
        "*.log", "!b.log", "build/", "/a", "src/**", "!src/a", "**/c.?", "{a,b}", "src/*/", "[ab]*",
    ];
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (word, from, to) = WAYS[seed as usize % 2];
        let place = Place::with(&[(&format!("{from}/src/"), ""), ("far/.config/git/", "")]);
        place.sh(&format!("git init -q {from}"));
        let mut rules = || [(); 2].map(|()| RULES[random.usize(..RULES.len())]).join("\n");
        for file in [".gitignore", "src/.gitignore", ".git/info/exclude"] {
            tree::make(&place.path(from), &[(file, &rules())]);
        }
        tree::make(&place.path("far/.config"), &[("git/ignore", &rules())]);
        for _ in 0..30 {
            let parts = (0..random.usize(1..4)).map(|_| NAMES[random.usize(..NAMES.len())]);
            let path = place.path(from).join(Vec::from_iter(parts).join("/"));
            // A name that is taken by the other kind stays as it is.
            _ = std::fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| std::fs::write(path, ""));
        }
        place.sh(&format!(
            "cd {from}; find . -name .git -prune -o -type f -print | sort | awk 'NR % 5 == 0' | xargs git add -f"
        ));
        for (run, flags) in
            [(Place::run as fn(&Place, &str) -> _, ""), (Place::plainly, " --delete")]
        {
            run(&place, &format!("{word} -r --gitignore --exclude .git{flags} src dst")).ok();
            let copied = place.output(&format!("cd {to}; find . -type f | cut -c3- | sort"));
            let listed =
                place.output(&format!("cd {from}; git ls-files -co --exclude-standard | sort"));
            assert_eq!(copied, listed, "seed {seed}");
        }
    }
}

#[test]
fn the_copy_of_a_repository_is_a_clean_checkout_with_its_branches() {
    for (word, from, to) in WAYS {
        let place = Place::with(&[]);
        place.sh(&format!(
            "git init -q {from}; cd {from}; printf 'release/\\n*.log\\n' >.gitignore; touch golden.log noise.log
            git add -f .gitignore golden.log; {COMMIT}; git switch -qc release/1"
        ));
        place.run(&format!("{word} -r --gitignore src dst")).ok();
        let state = place
            .output(&format!("cd {to}; git status --porcelain --ignored; git log --format=%D"));
        assert!(state.starts_with("HEAD -> release/1"), "{state}");

        place.sh(&format!("touch {to}/built.log; cd {from}; git rm -q golden.log"));
        place.run(&format!("{word} -r --gitignore --delete src dst")).ok();
        assert_eq!(place.output(&format!("ls {to}")), "built.log\n");
    }
}

#[test]
fn a_mirror_keeps_what_either_end_ignores_and_follows_tracked_files() {
    for (word, from, to) in WAYS {
        let place = Place::with(&[
            (&format!("{from}/.gitignore"), "vendor/\n.venv/"),
            (&format!("{from}/vendor/kept"), ""),
            (&format!("{from}/vendor/dropped"), ""),
            (&format!("{to}/.venv/python"), ""),
            (&format!("{to}/data/.gitignore"), "*"),
            (&format!("{to}/data/results"), ""),
            (&format!("{to}/stale"), ""),
        ]);
        place.sh(&format!("cd {from}; git init -q; git add -f ."));
        let mirror =
            || place.run(&format!("{word} -rv --gitignore --exclude .git --delete src dst")).ok();
        mirror();
        assert_eq!(mirror(), "");
        place.sh(&format!("rm {from}/vendor/dropped; touch {to}/vendor/built"));
        assert_eq!(mirror(), "delete dst/vendor/dropped\n");
        assert_eq!(
            place.names(to),
            ".gitignore .venv .venv/python data data/.gitignore data/results vendor vendor/built vendor/kept"
        );
    }
}
