//! The shell's ways of making text from text.

/// The words that `{a,b}` stands for, or `None` if making them would take over `budget` bytes. A
/// range such as `{1..9}` gives its two ends.
pub(crate) fn expand_braces(text: &str, mut budget: usize) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut waiting = vec![text.to_owned()];
    while let Some(word) = waiting.pop() {
        let Some((before, choices, after)) = innermost_braces(&word) else {
            words.push(word);
            continue;
        };
        for choice in choices.iter().rev() {
            budget = budget.checked_sub(word.len())?;
            waiting.push([before, choice, after].concat());
        }
    }
    Some(words)
}

fn innermost_braces(word: &str) -> Option<(&str, Vec<&str>, &str)> {
    let mut open = None;
    let mut is_escaped = false;
    for (at, letter) in word.char_indices() {
        match letter {
            '{' if !is_escaped => open = Some(at),
            '}' if !is_escaped && let Some(start) = open.take() => {
                let inside = &word[start + 1..at];
                let choices: Vec<_> = if inside.contains(',') {
                    inside.split(',').collect()
                } else {
                    inside.split("..").take(2).collect()
                };
                if choices.len() > 1 {
                    return Some((&word[..start], choices, &word[at + 1..]));
                }
            }
            _ => {}
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    None
}

/// Reads backslashes as `$'…'` and `printf` do.
pub(super) fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, escaped)) = rest.split_once('\\') {
        plain += before;
        let mut letters = escaped.chars();
        let (letter, after) = match letters.next() {
            Some('x') => code(letters.as_str(), 16, 2),
            Some('u') => code(letters.as_str(), 16, 4),
            Some('U') => code(letters.as_str(), 16, 8),
            Some('0'..='7') => code(escaped, 8, 3),
            Some('n') => ('\n', letters.as_str()),
            Some('t') => ('\t', letters.as_str()),
            Some('r') => ('\r', letters.as_str()),
            Some(letter @ ('\\' | '\'' | '"')) => (letter, letters.as_str()),
            _ => ('\\', escaped),
        };
        plain.push(letter);
        rest = after;
    }
    plain + rest
}

/// The character whose number starts `text`, and what follows it.
fn code(text: &str, radix: u32, most_digits: usize) -> (char, &str) {
    let count = text.chars().take(most_digits).take_while(|digit| digit.is_digit(radix)).count();
    let letter = u32::from_str_radix(&text[..count], radix).ok().and_then(char::from_u32);
    (letter.unwrap_or(char::REPLACEMENT_CHARACTER), &text[count..])
}

/// One pass of `printf` over its format, which takes the arguments that it needs.
pub(super) fn printf<'a>(format: &str, arguments: &mut impl Iterator<Item = &'a str>) -> String {
    let mut printed = String::new();
    let mut rest = format;
    while let Some((before, directive)) = rest.split_once('%') {
        printed += &unescape(before);
        let is_width = |letter: char| letter.is_ascii_digit() || "-+ #.".contains(letter);
        let mut letters = directive.trim_start_matches(is_width).chars();
        match letters.next() {
            Some('%') => printed.push('%'),
            Some('b') => printed += &unescape(arguments.next().unwrap_or_default()),
            Some('q') => printed += &quote(arguments.next().unwrap_or_default()),
            _ => printed += arguments.next().unwrap_or_default(),
        }
        rest = letters.as_str();
    }
    printed + &unescape(rest)
}

/// `text` as one word of a script.
pub(super) fn quote(text: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(text).unwrap_or_default().into_owned()
}

/// The name and the value of `NAME=value`.
pub(super) fn assignment(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_name.then_some((name, value))
}
