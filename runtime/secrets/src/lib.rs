//! Masks the passwords, tokens and keys in a command line.
//!
//! ```
//! let line = "./app --keys 100 --password hunter2 postgres://bob:s3cr3t@db/x";
//! let masked = "./app --keys 100 --password *** postgres://bob:***@db/x";
//! assert_eq!(laggard_secrets::mask(line), masked);
//! ```
//!
//! A line is quoted for a shell, as a run has it, or is only joined by spaces, as Darshan has it.
//! Three rules apply to it. `options` finds the words that are secrets, `text` finds secrets inside
//! and across words, and a quoted word is masked again as a line of its own, since it may be a script.
#![forbid(unsafe_code)]

mod names;
mod options;
mod text;
mod words;

use std::ops::Range;

pub use words::quote;

/// What stands for a secret.
const MASK: &str = "***";
/// A script that is quoted more often than this is masked whole.
const MOST_DEPTH: usize = 8;

/// A line with each secret replaced by `***`, and all else as it was.
pub fn mask(line: &str) -> String {
    mask_nested(line, 0)
}

/// A line from a run or a log as it may be shown or stored again: masked or, if the environment has
/// `LAGGARD_ARGUMENTS=off`, only its program.
pub fn presentable(line: &str) -> String {
    let setting = std::env::var("LAGGARD_ARGUMENTS").unwrap_or_default();
    let is_off =
        ["off", "0", "false", "no"].iter().any(|it| it.eq_ignore_ascii_case(setting.trim()));
    let program = || words::split(line).first().map_or("", |word| &line[word.range.clone()]);
    mask(if is_off { program() } else { line })
}

fn mask_nested(line: &str, depth: usize) -> String {
    if depth > MOST_DEPTH {
        return MASK.into();
    }
    let words = words::split(line);
    let word_at = |at: usize| words.partition_point(|word| word.range.end <= at);
    let mut masked = options::mask(&words);
    let is_apart = |at| {
        let index = word_at(at);
        words.get(index).is_some_and(|word| word.is_quoted || masked[index].is_some())
    };
    let found = text::secrets(line, is_apart);
    let mut has_secret = vec![false; words.len() + 1];
    for range in &found {
        has_secret[word_at(range.start)..=word_at(range.end - 1)].fill(true);
    }
    for ((word, masked), has_secret) in words.iter().zip(&mut masked).zip(has_secret) {
        if word.is_quoted && masked.is_none() && !has_secret {
            *masked = Some(mask_nested(&word.text, depth + 1));
        }
    }
    let changed = words.iter().zip(masked).filter_map(|(word, masked)| {
        let masked = masked.filter(|masked| *masked != word.text)?;
        let is_plain = words::is_plain(&masked.replace(MASK, "x"));
        Some((word.range.clone(), if is_plain { masked } else { quote(&masked) }))
    });
    replace(line, changed.chain(found.into_iter().map(|range| (range, MASK.into()))).collect())
}

/// Where ranges overlap, the first one's text stands for them all.
fn replace(line: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut out, mut done) = (String::new(), 0);
    for (range, text) in edits {
        if range.start >= done {
            out.extend([&line[done..range.start], &text]);
        }
        done = done.max(range.end);
    }
    out + &line[done..]
}
