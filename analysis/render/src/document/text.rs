//! A document as text for a terminal.

use laggard_units::{duration, number, percent};
use laggard_words::wrap;
use serde_json::Value;

use super::{Block, Fact, Layout, Row, Table, Unit};

/// Tables, and paragraphs with facts, have empty lines around them.
pub fn text(blocks: &[Block]) -> String {
    let (mut out, mut was_apart) = (String::new(), false);
    for block in blocks {
        let (lines, is_apart) = match block {
            Block::Note { lead, text, facts } => (note(lead, text, facts), !facts.is_empty()),
            Block::Table(it @ Table { layout: Some(layout), .. }) => (table(it, layout), true),
            _ => continue,
        };
        if !out.is_empty() && (is_apart || was_apart) {
            out.push('\n');
        }
        out += &lines;
        was_apart = is_apart;
    }
    out
}

fn note(lead: &str, text: &str, facts: &[Fact]) -> String {
    let indent = " ".repeat(lead.len());
    let facts = facts.iter().map(|Fact(label, text)| wrap(&format!("{indent}{label:7}"), text));
    wrap(lead, text) + &facts.collect::<String>()
}

fn table(Table { columns, rows, omitted, .. }: &Table, layout: &Layout) -> String {
    let names = rows.iter().take(layout.most_rows).filter_map(|row| row.cells.first()?.as_str());
    // A heading of its own is laid out already, and words need the rest of the line.
    let is_fixed = layout.heading.is_some() || layout.grid.figures.last() == Some(&0);
    let grid = if is_fixed { layout.grid } else { layout.grid.holding(names) };
    let mut out = layout.heading.clone().unwrap_or_else(|| {
        let titles: Vec<&str> = columns.iter().map(|(title, _)| &**title).collect();
        line(layout, &titles, |name, figures| grid.heading(name, figures))
    });
    for (at, Row { cells, beneath }) in rows.iter().enumerate().take(layout.most_rows) {
        let cells: Vec<String> = cells.iter().zip(columns).map(|(it, of)| cell(it, of.1)).collect();
        let cells: Vec<&str> = cells.iter().map(String::as_str).collect();
        let line = line(layout, &cells, |name, figures| grid.row(name, figures));
        out += &if layout.marked == Some(at) { line.replacen(' ', "*", 1) } else { line };
        out += beneath;
    }
    if let more @ 1.. = rows.len().saturating_sub(layout.most_rows) + omitted {
        out += &format!("  and {more} more, which --json lists\n");
    }
    out + &layout.footer
}

fn line(layout: &Layout, cells: &[&str], start: impl Fn(&str, &[&str]) -> String) -> String {
    let figures = layout.grid.figures;
    match (figures, &cells[..cells.len().min(1 + figures.len())]) {
        ([.., 0], [name, figures @ .., words]) if !words.is_empty() => {
            layout.grid.with_words(&start(name, figures), words)
        }
        (_, [name, figures @ ..]) => start(name, figures),
        (_, []) => String::new(),
    }
}

fn cell(value: &Value, unit: Unit) -> String {
    match (value.as_f64(), unit) {
        (None, _) => value.as_str().unwrap_or("-").into(),
        (Some(it), Unit::Ns) => duration(it as u64),
        (Some(it), Unit::Share) => percent(it),
        (Some(it), Unit::Ratio) => format!("{it:.1}"),
        (Some(it), Unit::Number) => number(it),
        (Some(it), Unit::Count | Unit::Text) => format!("{it:.0}"),
    }
}

#[cfg(test)]
mod tests {
    use laggard_words::Grid;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_terminal_and_a_page_get_the_same_words_and_figures() {
        let columns = [("Site", Unit::Text), ("time", Unit::Ns), ("why", Unit::Text)];
        let rows = [json!(["a\u{1b}b", 1500, "work"]), json!(["c", null, ""]), json!(["d", 1, ""])];
        let layout = Layout { most_rows: 2, ..Grid { names: 8, figures: &[8, 0] }.into() };
        let blocks = [
            Block::note("Three sites."),
            Table::new("Sites", &columns, rows.map(Row::new)).laid_out(layout),
            Block::table("For a page alone", &columns, [json!(["e", 2, ""])]),
            Block::led_by("Warning: ", "late"),
        ];
        let lines = [
            "Three sites.",
            "",
            "Site           time  why",
            "  a\\u{1b}b  1.50 us  work",
            "  c               -",
            "  and 1 more, which --json lists",
            "",
            "Warning: late",
        ];
        assert_eq!(text(&blocks).lines().collect::<Vec<_>>(), lines);
        let page = json!(blocks);
        assert_eq!(page[1]["rows"][0], json!(["a\\u{1b}b", 1500, "work"]));
        assert_eq!(page[1]["rows"].as_array().map(Vec::len), Some(3));
        assert_eq!(page[3]["text"], "late");
    }
}
