//! What an analysis has to say, as blocks. There are two back ends: [`text`] for a terminal, and
//! `page/src/blocks.js`, which takes them as JSON. A terminal shows the words, and the tables that have a layout.

mod plot;
mod table;
mod text;

use laggard_words::shorten;
use serde::{Serialize, Serializer};
use serde_json::Value;

pub use plot::{Axis, Mark, Series};
pub use table::{Layout, MOST_ROWS, Row, Table};
pub use text::text;

/// A titled part of a page.
#[derive(Serialize)]
pub struct Section {
    /// Its place in an address, after the `#`.
    pub(crate) id: &'static str,
    pub(crate) title: &'static str,
    pub(crate) blocks: Vec<Block>,
}

/// How a value is written. One that is already text stands as it is.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Text,
    Count,
    Ns,
    Share,
    /// With one decimal.
    Ratio,
    /// With three significant digits.
    Number,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Block {
    /// A paragraph. `lead` hangs before it, and each of `facts` has a line beneath.
    Note {
        lead: String,
        #[serde(serialize_with = "paragraph")]
        text: String,
        facts: Vec<Fact>,
    },
    /// On a page, it sorts by any column.
    Table(Table),
    /// Headline figures, each with its title and what it means.
    Figures { figures: Vec<(&'static str, Value, Unit, &'static str)> },
    /// Times, stacked, against whole numbers such as ranks.
    Bars {
        title: &'static str,
        axis: &'static str,
        at: Vec<u32>,
        series: Vec<(&'static str, Vec<u64>)>,
    },
    /// Points, lines and bars on two axes.
    Plot { title: String, x: Axis, y: Axis, series: Vec<Series> },
    /// Parallel coordinates: a named line for each row, of which the first stands out.
    Parallel { title: String, axes: Vec<Axis>, lines: Vec<(String, Vec<Value>)> },
    /// Why there is nothing, and the command that would give something.
    Empty { why: &'static str, command: &'static str },
}

/// A label of a word, and what it says.
#[derive(Serialize)]
pub struct Fact(pub &'static str, #[serde(serialize_with = "paragraph")] pub String);

impl Block {
    pub fn note(text: &str) -> Self {
        Self::led_by("", text)
    }

    /// `lead` is Laggard's own, such as `Warning: `.
    pub fn led_by(lead: &str, text: &str) -> Self {
        Self::Note { lead: lead.into(), text: text.into(), facts: Vec::new() }
    }

    pub fn notes(notes: &[String]) -> impl Iterator<Item = Self> {
        notes.iter().map(|it| Self::led_by("Note: ", it))
    }

    pub fn warnings(warnings: &[String]) -> impl Iterator<Item = Self> {
        warnings.iter().map(|it| Self::led_by("Warning: ", it))
    }

    /// One for a page alone. Each row is a JSON array.
    pub fn table(
        title: &str,
        columns: &[(&str, Unit)],
        rows: impl IntoIterator<Item = Value>,
    ) -> Self {
        Self::Table(Table::new(title, columns, rows.into_iter().map(Row::new)))
    }

    pub fn plot(title: &str, x: Axis, y: Axis, series: impl IntoIterator<Item = Series>) -> Self {
        Self::Plot { title: bounded(title), x, y, series: series.into_iter().collect() }
    }

    pub fn parallel(
        title: &str,
        axes: Vec<Axis>,
        lines: impl Iterator<Item = (String, Vec<Option<f64>>)>,
    ) -> Self {
        let cells =
            |values: Vec<Option<f64>>| values.into_iter().map(|it| cell(it.into())).collect();
        let lines = lines.map(|(name, values)| (bounded(&name), cells(values))).collect();
        Self::Parallel { title: bounded(title), axes, lines }
    }
}

/// Text from the run, of bounded length, that cannot reorder the line that it is in.
pub fn bounded(from_run: &str) -> String {
    shorten(from_run, 240)
}

fn paragraph<S: Serializer>(text: &str, page: S) -> Result<S::Ok, S::Error> {
    page.serialize_str(&shorten(text, 1000))
}

/// Text becomes printable and short, and a fraction loses the digits that no screen shows.
fn cell(value: Value) -> Value {
    match &value {
        Value::String(words) => bounded(words).into(),
        Value::Number(number) if number.is_f64() => {
            let short = number.as_f64().and_then(|it| format!("{it:.4e}").parse::<f64>().ok());
            short.map_or(value, Value::from)
        }
        _ => value,
    }
}
