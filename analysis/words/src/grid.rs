//! The one way to lay a table out as text.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::{printable, shorten, wrap};

/// A column of names on the left, and figures to its right. Widths are fixed, so that a table keeps to
/// a screen and a live one stands still. They count a terminal's columns, of which a character may take two.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    /// Names are indented under the title, which has two more.
    pub names: usize,
    /// Each has a space before it.
    pub figures: &'a [usize],
}

impl Grid<'_> {
    /// The first line.
    pub fn heading(self, title: &str, columns: &[&str]) -> String {
        self.line(title, columns)
    }

    /// A line whose name is cut to fit.
    pub fn row(self, name: &str, figures: &[impl AsRef<str>]) -> String {
        self.row_in_full(&shorten(name, self.names), figures)
    }

    /// A line whose name may push its figures aside.
    pub fn row_in_full(self, name: &str, figures: &[impl AsRef<str>]) -> String {
        self.line(&format!("  {}", printable(name)), figures)
    }

    /// A line of all but the last column, which has no width; and then that column's words, wrapped.
    pub fn with_words(self, line: &str, words: &str) -> String {
        let width = self.names + 3 + self.figures.iter().map(|it| it + 1).sum::<usize>();
        let line = line.trim_end();
        wrap(&format!("{line} {}", " ".repeat(width.saturating_sub(line.width() + 1))), words)
    }

    fn line(self, start: &str, figures: &[impl AsRef<str>]) -> String {
        let padding = |text: &str, width: usize| " ".repeat(width.saturating_sub(text.width()));
        let mut line = format!("{start}{}", padding(start, self.names + 2));
        for (figure, &width) in figures.iter().map(AsRef::as_ref).zip(self.figures) {
            let _ = write!(line, " {}{figure}", padding(figure, width));
        }
        format!("{}\n", line.trim_end())
    }
}

/// Two names as one, of which the first is cut or padded to a width.
pub fn beside(first: &str, width: usize, second: &str) -> String {
    let first = shorten(first, width);
    format!("{first}{} {second}", " ".repeat(width.saturating_sub(first.width())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_keep_to_their_columns() {
        let grid = Grid { names: 8, figures: &[5, 4] };
        assert_eq!(grid.heading("Time", &["count", "p99"]), "Time       count  p99\n");
        assert_eq!(grid.row("solve", &["12", "3 ms"]), "  solve       12 3 ms\n");
        assert_eq!(grid.row("求解", &["12", ""]), "  求解        12\n");
        assert_eq!(grid.row("求解偏微分方程", &["12"]), "  求..程      12\n");
    }
}
