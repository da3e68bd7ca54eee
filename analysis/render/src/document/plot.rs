//! The axes and series of a plot.

use serde::Serialize;
use serde_json::Value;

use super::{Unit, bounded, cell};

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

impl Axis {
    pub fn new(title: &str, unit: Unit) -> Self {
        Self { title: bounded(title), unit, is_log: false }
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
        Self { name: bounded(name), mark, look, x, y }
    }
}
