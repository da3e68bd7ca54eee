//! Names from a run pass through here, and stay text.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Longer lines of prose are hard to read, however wide the terminal.
const WIDEST_PROSE: usize = 120;

fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out whatever could steer a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// The same for JSON, whose own rules escape only the controls below a space.
pub fn printable_json(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut out, c| {
        match c > ' ' && steers(c) {
            true => out += &format!("\\u{:04x}", u32::from(c)),
            false => out.push(c),
        }
        out
    })
}

/// A name as one field of CSV, which neither a terminal nor a spreadsheet will act on.
pub fn csv_field(name: &str) -> String {
    let name = printable(name);
    let name = if name.starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name };
    if name.contains([',', '"']) { format!("\"{}\"", name.replace('"', "\"\"")) } else { name }
}

/// As many of the characters as fit in so many columns.
fn fitting(characters: impl Iterator<Item = char>, mut columns: usize) -> Vec<char> {
    let fits =
        |c: &char| columns.checked_sub(c.width().unwrap_or(0)).map(|it| columns = it).is_some();
    characters.take_while(fits).collect()
}

/// The end of a text that fits in so many columns.
fn end_of(text: &str, columns: usize) -> String {
    fitting(text.chars().rev(), columns).into_iter().rev().collect()
}

/// Printable text of at most `width` columns, cut in the middle. For a name from the source there is
/// [`abridge`](crate::abridge).
pub fn shorten(text: &str, width: usize) -> String {
    let text = printable(text);
    // Characters of no width must not make it endless.
    if text.width() <= width && text.len() / 16 <= width {
        return text;
    }
    let (head, most) = ((width - 2) / 2, 4 * width);
    let start = String::from_iter(fitting(text.chars().take(most), head));
    let end = fitting(text.chars().rev().take(most), width - 2 - head).into_iter().rev();
    format!("{start}..{}", String::from_iter(end))
}

/// The words of a text. An amount with its unit is one, and so is a template's name unless it is very long.
fn unbroken(text: &str) -> Vec<String> {
    const LONGEST_WORD: usize = 50;
    const UNITS: [&str; 9] = ["ns", "us", "ms", "s", "B", "KiB", "MiB", "GiB", "TiB"];
    let mut words: Vec<String> = Vec::new();
    for word in text.split(' ') {
        let is_unit =
            word.split([',', ';', '.', '/', ')']).next().is_some_and(|it| UNITS.contains(&it));
        let is_amount = |last: &str| is_unit && last.ends_with(|c: char| c.is_ascii_digit());
        let is_open = |last: &str| {
            last.len() + word.len() < LONGEST_WORD
                && last.len() > 1
                && last.matches('<').count() > last.matches('>').count()
        };
        match words.last_mut().filter(|last| is_amount(last) || is_open(last)) {
            Some(last) => *last += &format!(" {word}"),
            None => words.push(word.into()),
        }
    }
    words
}

/// A paragraph of printable lines, with `lead` before the first and as much space before the rest.
pub fn wrap(lead: &str, text: &str) -> String {
    let (mut out, mut column) = (lead.to_owned(), lead.width());
    for (at, word) in unbroken(&printable(text)).into_iter().enumerate() {
        let len = word.width();
        if at > 0 && column + 1 + len > crate::width().min(WIDEST_PROSE) {
            out += &format!("\n{:1$}", "", lead.width());
            column = lead.width();
        } else if at > 0 {
            out.push(' ');
            column += 1;
        }
        out += &word;
        column += len;
    }
    out + "\n"
}

/// The end of a path, which tells most.
pub fn tail(path: &str, width: usize) -> String {
    let path = printable(path);
    if path.width() <= width { path } else { format!("...{}", end_of(&path, width - 3)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templates_name_is_not_wrapped() {
        assert_eq!(
            unbroken("in Graph<int, true>::size for 3 ms, a < b"),
            ["in", "Graph<int, true>::size", "for", "3 ms,", "a", "<", "b"]
        );
    }

    #[test]
    fn escapes_are_shown_and_not_obeyed() {
        assert_eq!(printable("a\u{1b}[2J\n\u{9b}é"), "a\\u{1b}[2J\\n\\u{9b}é");
        assert_eq!(shorten("a_long_function file.c:12", 16), "a_long_..le.c:12");
    }
}
