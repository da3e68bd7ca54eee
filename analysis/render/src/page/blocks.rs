//! The parts from which an analysis makes a section of a page, with no JavaScript of its own.

use serde::Serialize;
use serde_json::Value;

use super::text;

pub const MOST_ROWS: usize = 1000;

/// A titled part of a page.
#[derive(Serialize)]
pub struct Section {
    /// Its place in an address, after the `#`.
    pub(crate) id: &'static str,
    pub(crate) title: &'static str,
    pub(crate) blocks: Vec<Block>,
}

/// How a value is written.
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
    /// Headline figures, each with its title and what it means.
    Figures { figures: Vec<(&'static str, Value, Unit, &'static str)> },
    /// Sortable by any column.
    Table { title: String, columns: Vec<(String, Unit)>, rows: Vec<Vec<Value>>, omitted: usize },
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
    /// A paragraph.
    Note { text: String },
    /// Why there is nothing, and the command that would give something.
    Empty { why: &'static str, command: &'static str },
}

/// One whose unit is [`Unit::Text`] has categories, in the order of their first use.
#[derive(Clone, Serialize)]
pub struct Axis {
    title: String,
    unit: Unit,
    is_log: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Points,
    Line,
    /// A line through marked points.
    Path,
    /// Stacked on those of earlier series. They lie flat if the vertical axis has categories.
    Bars,
    /// Level strokes, each of two points and a gap.
    Spans,
}

#[derive(Serialize)]
pub struct Series {
    name: String,
    mark: Mark,
    /// Which colour and symbol it has. `None` is grey.
    look: Option<usize>,
    x: Vec<Value>,
    y: Vec<Value>,
}

/// Text becomes printable and short, and a fraction loses the digits that no screen shows.
fn cell(value: Value) -> Value {
    match &value {
        Value::String(words) => text(words).into(),
        Value::Number(number) if number.is_f64() => {
            let short = number.as_f64().and_then(|it| format!("{it:.4e}").parse::<f64>().ok());
            short.map_or(value, Value::from)
        }
        _ => value,
    }
}

impl Axis {
    pub fn new(title: &str, unit: Unit) -> Self {
        Self { title: text(title), unit, is_log: false }
    }

    pub fn log_if(self, is_log: bool) -> Self {
        Self { is_log, ..self }
    }
}

impl Series {
    /// A coordinate that is not a number leaves a gap.
    pub fn new(
        name: &str,
        mark: Mark,
        look: Option<usize>,
        points: impl IntoIterator<Item = (impl Into<Value>, impl Into<Value>)>,
    ) -> Self {
        let (x, y) = points.into_iter().map(|(x, y)| (cell(x.into()), cell(y.into()))).unzip();
        Self { name: text(name), mark, look, x, y }
    }
}

impl Block {
    /// Each row is a JSON array.
    pub fn table(
        title: &str,
        columns: &[(&str, Unit)],
        rows: impl IntoIterator<Item = Value>,
    ) -> Self {
        let row = |row: Value| row.as_array().into_iter().flatten().cloned().map(cell).collect();
        let mut all = rows.into_iter();
        let rows = all.by_ref().take(MOST_ROWS).map(row).collect();
        let columns = columns.iter().map(|&(title, unit)| (text(title), unit)).collect();
        Self::Table { title: text(title), columns, rows, omitted: all.count() }
    }

    pub fn plot(title: &str, x: Axis, y: Axis, series: impl IntoIterator<Item = Series>) -> Self {
        Self::Plot { title: text(title), x, y, series: series.into_iter().collect() }
    }

    pub fn parallel(
        title: &str,
        axes: Vec<Axis>,
        lines: impl Iterator<Item = (String, Vec<Option<f64>>)>,
    ) -> Self {
        let cells =
            |values: Vec<Option<f64>>| values.into_iter().map(|it| cell(it.into())).collect();
        let lines = lines.map(|(name, values)| (text(&name), cells(values))).collect();
        Self::Parallel { title: text(title), axes, lines }
    }

    pub fn note(words: &str) -> Self {
        Self::Note { text: laggard_words::shorten(words, 1000) }
    }
}
