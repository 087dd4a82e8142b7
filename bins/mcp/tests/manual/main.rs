//! Holds the manual to the real binaries. It lives with the one binary that needs all the others.
//!
//! The code blocks of a page run in order, in one shell. A block's language says how it is checked:
//!
//! | Block | Check |
//! |---|---|
//! | `sh` | Every command succeeds. |
//! | `json`, right after `sh` | That block's stdout has the same fields and types. `"…"` is any value. |
//! | `console` | The `$ ` lines print the other lines, on stdout and stderr together. `…` is any text. |
//! | `text` and others | None. These are for what cannot run in a test. |

#![cfg(target_os = "linux")]

mod matching;
mod page;
mod stage;

use page::Page;
use serde_json::Value;
use stage::Stage;

#[test]
fn the_commands_work_and_print_what_is_shown() {
    for page in Page::all() {
        let blocks = page.blocks();
        let printed = Stage::for_page(&page).run(&blocks);
        for (index, block) in blocks.iter().enumerate() {
            let place = format!("{}:{}", page.path.display(), block.line);
            match block.language.as_str() {
                "console" => {
                    let shown = block.shown_output();
                    let printed = &printed[index];
                    assert!(
                        matching::same_text(&shown, printed),
                        "{place} shows\n{shown}but the commands print\n{printed}"
                    );
                }
                "json" if index > 0 && blocks[index - 1].language == "sh" => {
                    let printed = &printed[index - 1];
                    let shown = values(&block.text);
                    let real = values(printed);
                    assert!(
                        shown.len() == real.len()
                            && shown.iter().zip(&real).all(|(a, b)| matching::same_shape(a, b)),
                        "{place} shows\n{}but the commands print\n{printed}",
                        block.text
                    );
                }
                _ => {}
            }
        }
    }
}

fn values(text: &str) -> Vec<Value> {
    let values = serde_json::Deserializer::from_str(text).into_iter();
    values.collect::<Result<_, _>>().unwrap_or_else(|error| panic!("{error} in {text}"))
}

#[test]
fn links_lead_to_files_and_headings() {
    let mut broken = Vec::new();
    for page in Page::all().into_iter().chain([Page::read(page::root().join("CHANGELOG.md"))]) {
        for link in page.links() {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name(file),
            };
            let is_sound = target.exists()
                && (anchor.is_empty()
                    || Page::read(target).anchors().iter().any(|heading| heading == anchor));
            if !is_sound {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let links = Page::read(page::root().join("README.md")).links();
    for page in Page::all() {
        let name = page.path.strip_prefix(page::root()).unwrap().to_str().unwrap();
        assert!(name == "README.md" || links.iter().any(|link| link == name), "{name}");
    }
}

#[test]
fn ci_runs_the_readme_s_test_command() {
    for file in ["README.md", ".ci/run"] {
        let text = std::fs::read_to_string(page::root().join(file)).unwrap();
        assert!(text.contains("cargo test --workspace\n"), "{file}");
    }
}
