//! The files that a tool's input names.

use crate::json::Json;

/// The paths in the members that file tools commonly have, and in their patches.
pub(super) fn in_usual_members(input: Json) -> Vec<String> {
    let [many, patches @ .., a, b, c, d] = input.members([
        "paths",
        "patchText",
        "patch",
        "input",
        "file_path",
        "filePath",
        "path",
        "notebook_path",
    ]);
    let mut paths: Vec<String> =
        [a, b, c, d].into_iter().chain(many.items()).filter_map(Json::parse).collect();
    for patch in patches.into_iter().filter_map(Json::parse::<String>) {
        paths.extend(patch.lines().filter_map(patched));
    }
    paths
}

fn patched(line: &str) -> Option<String> {
    let (verb, path) = line.trim().strip_prefix("*** ")?.split_once(':')?;
    matches!(verb, "Add File" | "Update File" | "Delete File" | "Move to")
        .then(|| path.trim().to_owned())
}

/// The files that a host may take `written` for.
pub(super) fn readings(written: &str) -> Vec<String> {
    let written = without_stray_tag(written);
    let bare = written.strip_prefix('@').unwrap_or(written);
    if let Some(path) = of_file_url(bare) {
        return vec![path];
    }
    // OpenClaw keeps the `@` of a relative path if there is such a file, which only it can tell.
    if bare != written && !bare.starts_with(['/', '~']) {
        return vec![bare.to_owned(), written.to_owned()];
    }
    vec![bare.to_owned()]
}

/// Some models end an argument with a piece of their own markup, which OpenClaw takes off.
fn without_stray_tag(written: &str) -> &str {
    match written.trim_end_matches('>').strip_suffix("</arg_value") {
        Some(path) if written.ends_with(">>") => path,
        _ => written,
    }
}

pub(super) fn is_web_url(text: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| after_scheme(text, scheme).is_some())
}

fn after_scheme<'a>(text: &'a str, scheme: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(scheme.len())?;
    start.eq_ignore_ascii_case(scheme).then_some(rest)
}

fn of_file_url(text: &str) -> Option<String> {
    // A URL parser reads a backslash as a slash, and skips tabs and line ends.
    let url = after_scheme(text, "file://")?.replace('\\', "/").replace(['\t', '\n', '\r'], "");
    let after_host = &url[url.find('/')?..];
    let path = after_host.split(['?', '#']).next()?;
    Some(percent_decoded(path.trim_end_matches(' ')))
}

fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| hex::decode(digits).ok()) {
            Some(byte) => {
                bytes.extend(byte);
                bytes.extend(piece[2..].bytes());
            }
            None => {
                bytes.push(b'%');
                bytes.extend(piece.bytes());
            }
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The globs of a list that spaces, and commas outside braces, divide.
pub(super) fn split_globs(list: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let divides = |letter: char| {
        match letter {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter.is_whitespace() || letter == ',' && depth == 0
    };
    list.split(divides).map(str::to_owned).collect()
}
