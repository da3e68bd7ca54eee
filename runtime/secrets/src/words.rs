//! A shell's words, with their places in the line.
//!
//! Libraries that split a line neither say where its words were nor accept a stray quote.

use std::ops::Range;

pub(crate) struct Word {
    pub range: Range<usize>,
    /// Without its quotes and escapes.
    pub text: String,
    /// Whether it is one quoted string, perhaps after `name=`. `"a":"b"` is not.
    pub is_quoted: bool,
}

pub(crate) fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,+@%".contains(c))
}

/// A word as it would be typed to a shell.
pub fn quote(word: &str) -> String {
    if is_plain(word) { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// The length of what comes before the quote that closes `rest`.
pub(crate) fn quoted_len(rest: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    rest.find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = quote == '"' && c == '\\' && !is_escaped;
        closes
    })
}

pub(crate) fn split(line: &str) -> Vec<Word> {
    // A semicolon that ends a command is not part of its last word.
    let is_gap = |at: usize| {
        let mut rest = line[at..].strip_prefix(';').unwrap_or(&line[at..]).chars();
        rest.next().is_none_or(char::is_whitespace)
    };
    let (mut words, mut at) = (Vec::new(), 0);
    while let Some(first) = line[at..].chars().next() {
        if is_gap(at) {
            at += first.len_utf8();
            continue;
        }
        let (start, mut text) = (at, String::new());
        let (mut has_quotes, mut is_mixed) = (false, false);
        while let Some(c) = line[at..].chars().next().filter(|_| !is_gap(at)) {
            at += c.len_utf8();
            let rest = &line[at..];
            let len = matches!(c, '\'' | '"').then(|| quoted_len(rest, c)).flatten();
            if let Some(len) = len {
                is_mixed |= !has_quotes && !text.is_empty() && !text.ends_with('=');
                match c {
                    '"' => text += &rest[..len].replace("\\\"", "\""),
                    _ => text += &rest[..len],
                }
                (has_quotes, at) = (true, at + len + 1);
            } else if let Some(escaped) = rest.chars().next().filter(|_| c == '\\') {
                text.push(escaped);
                at += escaped.len_utf8();
            } else {
                text.push(c);
                is_mixed |= has_quotes;
            }
        }
        words.push(Word { range: start..at, text, is_quoted: has_quotes && !is_mixed });
    }
    words
}
