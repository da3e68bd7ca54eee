//! The one way to lay a table out as text.

use std::fmt::Write;

use unicode_width::UnicodeWidthStr;

use crate::{USUAL_WIDTH, abridge, printable, shorten, width, wrap};

/// The least room for names in a narrow terminal.
const NARROWEST: usize = 12;

/// A column of names on the left, and figures to its right. Widths are for [`USUAL_WIDTH`], so that a table keeps to
/// a screen. They count a terminal's columns, of which a character may take two.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    /// Names are indented under the title, which has two more.
    pub names: usize,
    /// Each has a space before it.
    pub figures: &'a [usize],
}

impl Grid<'_> {
    /// The same table for this terminal: narrower if it must be, or wider as far as these names need.
    pub fn holding(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let longest = names.into_iter().map(|name| printable(name.as_ref()).width()).max();
        self.within(width(), longest.unwrap_or(0))
    }

    fn within(self, width: usize, longest: usize) -> Self {
        let most = (self.names + width).saturating_sub(USUAL_WIDTH).max(NARROWEST.min(self.names));
        Self { names: longest.max(self.names).min(most), ..self }
    }

    /// The first line.
    pub fn heading(self, title: &str, columns: &[&str]) -> String {
        self.line(title, columns)
    }

    /// A line whose name is abridged to fit.
    pub fn row(self, name: &str, figures: &[impl AsRef<str>]) -> String {
        self.row_in_full(&abridge(name, self.names), figures)
    }

    /// The same with the name as it is.
    pub fn row_in_full(self, name: &str, figures: &[impl AsRef<str>]) -> String {
        self.line(&format!("  {}", printable(name)), figures)
    }

    /// A whole table, from each row's name and figures. With `in_full`, no name is abridged.
    pub fn table(
        self,
        title: &str,
        columns: &[&str],
        rows: &[(String, Vec<String>)],
        in_full: bool,
    ) -> String {
        let grid = self.holding(rows.iter().map(|(name, _)| name));
        let line = |(name, figures): &(String, Vec<String>)| match in_full {
            true => grid.row_in_full(name, figures),
            false => grid.row(name, figures),
        };
        grid.heading(title, columns) + &rows.iter().map(line).collect::<String>()
    }

    /// A line of all but the last column, which has no width; and then that column's words, wrapped.
    pub fn with_words(self, line: &str, words: &str) -> String {
        let width = self.names + 3 + self.figures.iter().map(|it| it + 1).sum::<usize>();
        let line = line.trim_end();
        wrap(&format!("{line} {}", " ".repeat(width.saturating_sub(line.width() + 1))), words)
    }

    /// A start that leaves the figures no room has a line to itself.
    fn line(self, start: &str, figures: &[impl AsRef<str>]) -> String {
        let padding = |text: &str, width: usize| " ".repeat(width.saturating_sub(text.width()));
        let mut rest = " ".repeat(self.names + 2);
        for (figure, &width) in figures.iter().map(AsRef::as_ref).zip(self.figures) {
            let _ = write!(rest, " {}{figure}", padding(figure, width));
        }
        let rest = rest.trim_end();
        match rest.len() - rest.trim_start_matches(' ').len() {
            _ if rest.is_empty() => format!("{}\n", start.trim_end()),
            free if start.width() < free => format!("{start}{}\n", &rest[start.width()..]),
            _ => format!("{start}\n{rest}\n"),
        }
    }
}

/// Two texts as one, of which the first is cut or padded to a width.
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
        assert_eq!(grid.row("求解偏微分方程", &["12"]), "  求解偏微分方程\n              12\n");
    }

    #[test]
    fn names_get_what_the_terminal_has_and_they_need() {
        let grid = Grid { names: 40, figures: &[37] };
        let names = |width, longest| grid.within(width, longest).names;
        assert_eq!(
            [names(80, 90), names(120, 90), names(120, 50), names(120, 9)],
            [40, 80, 50, 40]
        );
        assert_eq!([names(60, 90), names(40, 90)], [20, NARROWEST]);
    }
}
