use std::fmt::{self, Display, Write};
use std::io;

/// Shows text from the far end with its control characters escaped, so that it cannot steer a
/// terminal or forge a log line.
#[derive(Debug, Clone, Copy)]
pub struct Printable<T>(pub T);

impl<T: Display> Display for Printable<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let most = formatter.precision().unwrap_or(usize::MAX);
        self.0.to_string().chars().take(most).try_for_each(|character| {
            let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || reorders {
                write!(formatter, "{}", character.escape_default())
            } else {
                formatter.write_char(character)
            }
        })
    }
}

/// An error as the middle of a sentence: `permission denied`, without the number.
pub fn os_reason(error: &io::Error) -> String {
    let text = error.to_string();
    match text.rsplit_once(" (os error ") {
        Some((reason, _)) if error.raw_os_error().is_some() => reason.to_lowercase(),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        let shown = Printable("é\x1b[2J\n\u{9b}\u{202e}\\").to_string();
        assert_eq!(shown, r"é\u{1b}[2J\n\u{9b}\u{202e}\");
    }
}
