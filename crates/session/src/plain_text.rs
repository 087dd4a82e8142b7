//! Output as text for a reader who has no terminal.

use crate::escapes::Escapes;

const BACKSPACE: char = '\x08';

/// The text that `output` leaves on a screen, without escape sequences and control characters. Of
/// a line that is redrawn after a carriage return, as by a progress bar, only the last form is kept.
/// Bytes that are not UTF-8 become U+FFFD.
pub fn plain_text(output: &[u8]) -> String {
    let mut stripped = Vec::with_capacity(output.len());
    Escapes::default().strip(output, &mut stripped);
    let mut text = String::with_capacity(stripped.len());
    for line in String::from_utf8_lossy(&stripped).split_inclusive('\n') {
        let mut forms = line.trim_end_matches('\n').rsplit('\r');
        let last_form = forms.find(|form| !form.is_empty()).unwrap_or_default();
        let line_start = text.len();
        for letter in last_form.chars() {
            match letter {
                BACKSPACE if text.len() > line_start => _ = text.pop(),
                // It separates the names that `find -print0` prints.
                '\0' => text.push('␀'),
                _ if letter.is_control() && letter != '\t' => {}
                _ => text.push(letter),
            }
        }
        if line.ends_with('\n') {
            text.push('\n');
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_person_would_see_is_left() {
        let cases: [(&[u8], &str); 7] = [
            (b"\x1b[1;31mred\x1b[0m\tx\x07\n", "red\tx\n"),
            (b"10%\r50%\r\x1b[K100%\r\ndone", "100%\ndone"),
            (b"a\r\r\n\r\nb\r", "a\n\nb"),
            (b"\n\x08N\x08Name", "\nName"),
            (b"\x1b]0;title without an end\nnext\n", "\nnext\n"),
            (b"caf\xe9\n", "caf\u{fffd}\n"),
            (b"a\0b", "a␀b"),
        ];
        for (output, text) in cases {
            assert_eq!(plain_text(output), text);
        }
    }
}
