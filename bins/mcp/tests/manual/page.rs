//! As much Markdown as the manual uses.

use std::path::{Path, PathBuf};

const FENCE: &str = "```";
const PROMPT: &str = "$ ";

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub(crate) struct Page {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

/// A fenced code block.
pub(crate) struct Block {
    pub(crate) line: usize,
    pub(crate) language: String,
    pub(crate) text: String,
}

impl Page {
    pub(crate) fn read(path: PathBuf) -> Self {
        Self { text: std::fs::read_to_string(&path).unwrap(), path }
    }

    /// The README, and the pages under `docs/`.
    pub(crate) fn all() -> Vec<Self> {
        let docs = std::fs::read_dir(root().join("docs")).unwrap();
        let mut paths: Vec<_> = docs.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        paths.push(root().join("README.md"));
        paths.sort();
        paths.into_iter().map(Self::read).collect()
    }

    pub(crate) fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut lines = self.text.lines().zip(1..);
        while let Some((opening, line)) = lines.next() {
            let Some(language) = opening.trim_start().strip_prefix(FENCE) else { continue };
            let body = lines.by_ref().take_while(|(text, _)| text.trim() != FENCE);
            let text = body.flat_map(|(text, _)| [text, "\n"]).collect();
            blocks.push(Block { line, language: language.into(), text });
        }
        blocks
    }

    /// The text between the code blocks.
    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split(FENCE).step_by(2)
    }

    /// The targets of its links within the repository.
    pub(crate) fn links(&self) -> Vec<String> {
        let starts = self.prose().flat_map(|prose| prose.split("](").skip(1));
        let targets = starts.filter_map(|rest| Some(rest.split_once(')')?.0));
        targets.filter(|target| !target.contains("://")).map(String::from).collect()
    }

    /// The anchors that GitHub gives its headings.
    pub(crate) fn anchors(&self) -> Vec<String> {
        let headings = self.prose().flat_map(str::lines).filter(|line| line.starts_with('#'));
        headings.map(anchor).collect()
    }
}

fn anchor(heading: &str) -> String {
    let mut title = heading.trim_start_matches('#').trim().to_lowercase();
    title.retain(|letter| letter.is_alphanumeric() || " -_".contains(letter));
    title.replace(' ', "-")
}

impl Block {
    /// The commands of a `console` block.
    pub(crate) fn typed_commands(&self) -> String {
        self.text.split_inclusive('\n').filter_map(|line| line.strip_prefix(PROMPT)).collect()
    }

    /// The output in a `console` block.
    pub(crate) fn shown_output(&self) -> String {
        self.text.split_inclusive('\n').filter(|line| !line.starts_with(PROMPT)).collect()
    }
}
