//! The text that a call types into a running program.

use crate::json::Json;

const BACKSPACE: char = '\x08';
const DELETE: char = '\x7f';
const ESCAPE: char = '\x1b';
const CTRL_C: char = '\x03';
const CTRL_D: char = '\x04';
const CTRL_U: char = '\x15';
const CTRL_W: char = '\x17';

/// Keys that move the cursor or recall history. Any other unknown name is typed as it stands.
#[rustfmt::skip]
const SILENT_KEYS: &[&str] = &[
    "btab", "dc", "del", "delete", "down", "end", "esc", "escape", "f1", "f2", "f3", "f4", "f5", "f6",
    "f7", "f8", "f9", "f10", "f11", "f12", "home", "ic", "insert", "left", "npage", "pagedown",
    "pageup", "pgdn", "pgup", "ppage", "right", "up",
];

/// What the call sends, control characters included. Empty if it types nothing.
pub(super) fn keystrokes(input: Json) -> String {
    let [action, data, text, literal, hex, keys] =
        input.members(["action", "data", "text", "literal", "hex", "keys"]);
    let bytes: Vec<u8> = hex.items().filter_map(|byte| hex_byte(&byte.text())).collect();
    let bytes = String::from_utf8_lossy(&bytes).into_owned();
    let keys: String = keys.items().map(|name| key(name.text().trim())).collect();
    let sequence = literal.text() + &bytes + &keys;
    match action.text().trim() {
        "write" | "input" => data.text(),
        "paste" => text.text(),
        "send-keys" => sequence,
        "submit" => "\r".to_owned(),
        // Any member might count under an action that is new, so each is a line.
        _ => {
            let mut lines = vec![data.text(), text.text(), sequence];
            lines.retain(|line| !line.is_empty());
            lines.join("\n")
        }
    }
}

fn hex_byte(digits: &str) -> Option<u8> {
    u8::from_str_radix(digits.trim().to_ascii_lowercase().trim_start_matches("0x"), 16).ok()
}

/// What a key sends. Its name is as in tmux: `Enter`, `C-c`, `^C`, `S-a`, or plain text.
fn key(name: &str) -> String {
    if let [b'^', letter] = name.as_bytes() {
        return control(*letter);
    }
    let mut base = name;
    while let [b'c' | b'C' | b'm' | b'M' | b's' | b'S', b'-', _, ..] = base.as_bytes() {
        base = &base[2..];
    }
    let modifiers = name[..name.len() - base.len()].to_ascii_lowercase();
    match (&*base.to_ascii_lowercase(), base.as_bytes()) {
        ("enter" | "return" | "kpenter", _) => "\r".to_owned(),
        ("space", _) => " ".to_owned(),
        ("tab", _) => "\t".to_owned(),
        ("bspace" | "backspace", _) => DELETE.to_string(),
        (lower, _) if SILENT_KEYS.contains(&lower) => String::new(),
        (_, [letter]) if modifiers.contains('c') => control(*letter),
        (_, [_]) if modifiers.contains('m') => String::new(),
        (_, [_]) if modifiers.contains('s') => base.to_ascii_uppercase(),
        _ => base.to_owned(),
    }
}

fn control(letter: u8) -> String {
    if letter == b'?' { DELETE } else { char::from(letter & 0x1f) }.to_string()
}

/// The lines that a terminal makes of `keystrokes`.
pub(super) fn lines(keystrokes: &str) -> String {
    let mut text = String::new();
    let mut letters = keystrokes.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\r' if letters.peek() == Some(&'\n') => {}
            // A line that is given up is kept, since on a pipe these keys discard nothing.
            '\r' | '\n' | CTRL_C | CTRL_D | CTRL_U => text.push('\n'),
            BACKSPACE | DELETE if !text.ends_with('\n') => _ = text.pop(),
            CTRL_W => {
                let word = text.trim_end_matches(' ');
                text.truncate(word.trim_end_matches(|letter: char| !letter.is_whitespace()).len());
            }
            // A control sequence, such as an arrow key or the bracket of a paste.
            ESCAPE if letters.next_if_eq(&'[').is_some() => {
                while letters.next_if(|letter| (' '..='?').contains(letter)).is_some() {}
                letters.next_if(|letter| ('@'..='~').contains(letter));
            }
            _ if letter.is_control() && letter != '\t' => {}
            _ => text.push(letter),
        }
    }
    text
}
