//! Names from a run pass through here, and stay text.

/// The width that reports keep to.
pub const WIDTH: usize = 80;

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

/// Printable text of at most `width` characters, cut in the middle: a site's two ends say most.
pub fn shorten(text: &str, width: usize) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    if characters.len() <= width {
        return characters.into_iter().collect();
    }
    let head = (width - 2) / 2;
    let (head, tail) = (&characters[..head], &characters[characters.len() - (width - 2 - head)..]);
    head.iter().chain(&['.'; 2]).chain(tail).collect()
}

/// A paragraph of printable lines, with `lead` before the first and as much space before the rest.
pub fn wrap(lead: &str, text: &str) -> String {
    let (mut out, mut column) = (lead.to_owned(), lead.len());
    for (at, word) in printable(text).split(' ').enumerate() {
        let len = word.chars().count();
        if at > 0 && column + 1 + len > WIDTH {
            out += &format!("\n{:1$}", "", lead.len());
            column = lead.len();
        } else if at > 0 {
            out.push(' ');
            column += 1;
        }
        out += word;
        column += len;
    }
    out + "\n"
}

/// The end of a path, which tells most.
pub fn tail(path: &str, width: usize) -> String {
    let path = printable(path);
    match path.chars().count().saturating_sub(width) {
        0 => path,
        excess => "...".chars().chain(path.chars().skip(excess + 3)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_shown_and_not_obeyed() {
        assert_eq!(printable("a\u{1b}[2J\n\u{9b}é"), "a\\u{1b}[2J\\n\\u{9b}é");
        assert_eq!(shorten("a_long_function file.c:12", 16), "a_long_..le.c:12");
    }
}
