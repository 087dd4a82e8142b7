//! `read`.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::TryStreamExt;
use rmcp::model::ContentBlock;
use sandwire::fs::proto::{self, ErrorKind, WholeFile};
use sandwire::fs::{self, Excerpt, ExcerptOptions, Range};
use sandwire::transport::Printable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ANSWER_BYTES, Answer, Call, Effect, Tool, with_notes};
use crate::error::Error;
use crate::place::Place;

const DEFAULT_LINES: u64 = 2000;

/// Longer lines are data or minified code, and would crowd out the others.
const MAX_LINE_BYTES: usize = 2000;

/// More than an answer holds, since long lines are cut.
const FETCHED_BYTES: u32 = 64 << 10;

/// In base64 that is 5 MB, the most that some model providers take.
const MAX_IMAGE_BYTES: u32 = 3_750_000;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A model that is not told would drop these when it writes the whole file.
const NOT_SHOWN: &str =
    "not shown here; `edit` keeps that, and `write` adds nothing to its content";

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Read {
    /// The file or directory.
    path: String,
    /// The line to begin at, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    first_line: Option<u64>,
    /// The most lines to show. Default 2000.
    #[serde(skip_serializing_if = "Option::is_none")]
    line_count: Option<u64>,
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Reading {
    path: String,
    kind: Kind,
    /// The lines, each after its number and a tab; or a directory's names.
    content: String,
    /// The `first_line` that reads on, if there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_lines: Option<u64>,
    /// Of the whole file, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    /// Of the whole file, for `if_hash`.
    #[serde(skip_serializing_if = "Option::is_none")]
    hash: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip)]
    image: Option<ContentBlock>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Text,
    Image,
    Binary,
    Directory,
}

impl Tool for Read {
    const NAME: &str = "read";
    const TITLE: &str = "Read a file";
    const DESCRIPTION: &str = "Reads a file in the sandbox. Each line comes after its number and a \
        tab, which are not part of the file. A long file comes in pages. PNG, JPEG, GIF and WebP \
        files come as images, and a directory as a list of its names.";
    const EFFECT: Effect = Effect::None;
    type Answer = Reading;

    fn normalize(&mut self, place: &Place) {
        self.path = place.resolve(&self.path);
    }

    async fn call(self, call: Call) -> Result<Reading, Error> {
        let reading = match self.read_file(&call).await {
            Err(Error::Files(error)) if error.kind() == Some(ErrorKind::IsADirectory) => {
                self.list(&call).await?
            }
            reading => reading?,
        };
        Ok(Reading { path: self.path, ..reading })
    }
}

impl Read {
    fn first_line(&self) -> u64 {
        self.first_line.unwrap_or(1).max(1)
    }

    fn line_count(&self) -> u64 {
        self.line_count.filter(|count| *count > 0).unwrap_or(DEFAULT_LINES)
    }

    /// The name tells what to ask for, and the content what it is. Where they agree, that takes
    /// one round trip.
    async fn read_file(&self, call: &Call) -> Result<Reading, Error> {
        let extension = Path::new(&self.path).extension().unwrap_or_default();
        let is_named_as_image =
            IMAGE_EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it));
        if is_named_as_image && let Some(image) = self.read_image(call).await? {
            return Ok(image);
        }
        let first = self.first_line();
        let lines = Range::lines(first..first.saturating_add(self.line_count()));
        let (excerpt, file) = self.fetch(call, lines, FETCHED_BYTES).await?;
        if excerpt.offset == 0
            && image_type(&excerpt.data).is_some()
            && let Some(image) = self.read_image(call).await?
        {
            return Ok(image);
        }
        if excerpt.data.contains(&0) {
            let note = format!(
                "a binary file of {} bytes; look at it with a command such as `file`, `od` or `iconv`",
                file.size
            );
            return Ok(Reading { notes: vec![note], ..Reading::of(Kind::Binary, &file) });
        }
        Ok(self.number_lines(&excerpt, &file))
    }

    async fn fetch(
        &self,
        call: &Call,
        range: Range,
        max_bytes: u32,
    ) -> Result<(Excerpt, WholeFile), Error> {
        let mut options = ExcerptOptions::new(range);
        options.max_bytes(max_bytes);
        let excerpt =
            call.workspace.with_files(|files| files.excerpt(&self.path, &options)).await?;
        let file = excerpt.file.clone().unwrap_or_default();
        *call.workspace.memory.seen_hash(&self.path).await = Some(file.hash);
        Ok((excerpt, file))
    }

    async fn read_image(&self, call: &Call) -> Result<Option<Reading>, Error> {
        let (excerpt, file) = self.fetch(call, Range::ALL, MAX_IMAGE_BYTES).await?;
        let Some(media_type) = image_type(&excerpt.data) else { return Ok(None) };
        let mut reading = Reading::of(Kind::Image, &file);
        let mut note = format!("{media_type}, {} bytes", file.size);
        if excerpt.is_cut {
            note +=
                &format!("; only images of up to {MAX_IMAGE_BYTES} are shown, so scale it down");
        } else {
            let data = BASE64_STANDARD.encode(&excerpt.data);
            reading.image = Some(ContentBlock::image(data, media_type));
        }
        reading.notes.push(note);
        Ok(Some(reading))
    }

    fn number_lines(&self, excerpt: &Excerpt, file: &WholeFile) -> Reading {
        let mut reading =
            Reading { total_lines: Some(file.lines), ..Reading::of(Kind::Text, file) };
        let first = self.first_line();
        let max_line_bytes = if self.line_count() == 1 { ANSWER_BYTES } else { MAX_LINE_BYTES };
        let mut number = first;
        let mut has_cut_line = false;
        let mut data = &excerpt.data[..];
        if excerpt.offset == 0
            && let Some(rest) = data.strip_prefix(BYTE_ORDER_MARK)
        {
            data = rest;
            reading.notes.push(format!("the file begins with a byte order mark, {NOT_SHOWN}"));
        }
        if data.windows(2).any(|pair| pair == b"\r\n") {
            reading.notes.push(format!("lines end in CRLF, {NOT_SHOWN}"));
        }
        for line in String::from_utf8_lossy(data).split_inclusive('\n') {
            let text = line.lines().next().unwrap_or_default();
            let shown = &text[..text.floor_char_boundary(max_line_bytes)];
            let is_cut = shown.len() < text.len();
            let is_fragment = excerpt.is_cut && !line.ends_with('\n') && !is_cut;
            let is_full = reading.content.len() + shown.len() > ANSWER_BYTES;
            if is_fragment || is_full {
                break;
            }
            reading.content +=
                &format!("{number}\t{shown}{}\n", if is_cut { " [cut]" } else { "" });
            has_cut_line |= is_cut;
            number = number.saturating_add(1);
        }
        if has_cut_line {
            reading.notes.push(format!(
                "lines are cut at {max_line_bytes} bytes; line_count 1 shows up to {ANSWER_BYTES} of \
                 one, and `grep` the stretch around a match"
            ));
        }
        if str::from_utf8(&excerpt.data).is_err_and(|error| error.error_len().is_some()) {
            let note = "bytes that are not UTF-8 are shown as \u{fffd}; `edit` keeps them";
            reading.notes.push(note.into());
        }
        let total = file.lines;
        if total == 0 {
            reading.notes.push("the file is empty".into());
        } else if first > total {
            reading.notes.push(format!("the file ends at line {total}"));
        } else if number <= total {
            reading.next_line = Some(number);
            let last = number - 1;
            reading
                .notes
                .push(format!("lines {first} to {last} of {total}; first_line {number} reads on"));
        }
        reading
    }

    /// Its names are paged like lines.
    async fn list(&self, call: &Call) -> Result<Reading, Error> {
        call.workspace.with_files(|files| self.list_once(files)).await
    }

    async fn list_once(&self, files: &fs::Client) -> Result<Reading, fs::Error> {
        let mut reading = Reading { kind: Kind::Directory, ..Reading::default() };
        let wanted = self.first_line()..self.first_line().saturating_add(self.line_count());
        let mut pages = std::pin::pin!(files.list_pages(&self.path));
        let mut number = 0;
        while let Some(page) = pages.try_next().await? {
            for entry in page {
                number += 1;
                if number >= wanted.end || reading.content.len() > ANSWER_BYTES {
                    reading.next_line = Some(number);
                    reading.notes.push(format!("a directory; first_line {number} lists on"));
                    return Ok(reading);
                }
                if number >= wanted.start {
                    let name = Printable(proto::name::display(&entry.name));
                    let slash = if entry.kind == proto::Kind::Dir { "/" } else { "" };
                    reading.content += &format!("{name}{slash}\n");
                }
            }
        }
        reading.notes.push(format!("a directory with {number} entries"));
        Ok(reading)
    }
}

/// A provider refuses the whole conversation over an image that is not of the type that it claims.
fn image_type(content: &[u8]) -> Option<&'static str> {
    match content {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

impl Reading {
    fn of(kind: Kind, file: &WholeFile) -> Self {
        Self { kind, size: Some(file.size), hash: Some(file.hash.to_string()), ..Self::default() }
    }
}

impl Answer for Reading {
    fn text(&self) -> String {
        let hash = self.hash.as_ref().map(|hash| format!("hash {hash}"));
        with_notes(&self.content, self.notes.iter().chain(&hash))
    }

    fn content(&self) -> Vec<ContentBlock> {
        self.image.iter().cloned().chain([ContentBlock::text(self.text())]).collect()
    }
}
