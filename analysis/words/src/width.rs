//! The width that text keeps to. A process has one screen, so the command sets it once for all.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// That of a file or a pipe, for which the tables are laid out.
pub const USUAL_WIDTH: usize = 80;
/// Below this no table is left, and above that no name needs more.
const WIDTHS: (usize, usize) = (40, 240);

static WIDTH: AtomicUsize = AtomicUsize::new(USUAL_WIDTH);

/// In columns.
pub fn width() -> usize {
    WIDTH.load(Relaxed)
}

/// Has all text from now on keep to a terminal of so many columns.
pub fn set_width(columns: usize) {
    WIDTH.store(columns.clamp(WIDTHS.0, WIDTHS.1), Relaxed);
}
