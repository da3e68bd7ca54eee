//! Tables, and how a terminal lays them out.

use laggard_words::Grid;
use serde::Serialize;
use serde_json::Value;

use super::{Block, Unit, bounded, cell};

pub const MOST_ROWS: usize = 1000;

#[derive(Serialize)]
pub struct Table {
    /// A terminal has only the columns' titles.
    title: String,
    pub(super) columns: Vec<(String, Unit)>,
    pub(super) rows: Vec<Row>,
    pub(super) omitted: usize,
    /// Without one, it is for a page alone.
    #[serde(skip)]
    pub(super) layout: Option<Layout>,
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Row {
    pub(super) cells: Vec<Value>,
    /// Lines that a terminal shows where a page has plots.
    #[serde(skip)]
    pub(super) beneath: String,
}

pub struct Layout {
    /// Columns beyond its own are for a page. A last one of no width holds words, which wrap.
    pub grid: Grid<'static>,
    /// Lines in place of the columns' titles.
    pub heading: Option<String>,
    pub most_rows: usize,
    /// The row that has a star before it.
    pub marked: Option<usize>,
    /// Lines after the rows.
    pub footer: String,
}

impl Table {
    pub fn new(title: &str, columns: &[(&str, Unit)], rows: impl IntoIterator<Item = Row>) -> Self {
        let mut all = rows.into_iter();
        let rows = all.by_ref().take(MOST_ROWS).collect();
        let columns = columns.iter().map(|&(title, unit)| (bounded(title), unit)).collect();
        Self { title: bounded(title), columns, rows, omitted: all.count(), layout: None }
    }

    /// A block that a terminal shows too.
    pub fn laid_out(self, layout: impl Into<Layout>) -> Block {
        Block::Table(Self { layout: Some(layout.into()), ..self })
    }
}

impl Row {
    /// From a JSON array.
    pub fn new(cells: Value) -> Self {
        let cells = cells.as_array().into_iter().flatten().cloned().map(cell).collect();
        Self { cells, beneath: String::new() }
    }

    pub fn above(self, beneath: String) -> Self {
        Self { beneath, ..self }
    }
}

impl From<Grid<'static>> for Layout {
    fn from(grid: Grid<'static>) -> Self {
        Self { grid, heading: None, most_rows: MOST_ROWS, marked: None, footer: String::new() }
    }
}

impl Layout {
    pub fn headed(grid: Grid<'static>, heading: String) -> Self {
        Self { heading: Some(heading), ..grid.into() }
    }
}
