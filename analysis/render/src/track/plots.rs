//! Tracks on a page.

use laggard_studies::track::{Track, Tracking};

use super::words;
use crate::bursts::plots::axis_of;
use crate::document::{Axis, Block, Mark, Section, Series, Unit};

const MOST_SERIES: usize = 12;

/// The tracks, listed and plotted.
pub fn section(tracking: &Tracking) -> Section {
    let mut blocks = words::blocks(tracking);
    let (tracks, axes) = (|| tracking.tracks.iter().take(MOST_SERIES), &tracking.space.0);
    let name = |track: &Track| format!("track {}", track.track);
    if let [y, x, ..] = &axes[..] {
        let series = tracks().map(|track| {
            let points = track.stages.iter().flatten().map(|it| (it.position[1], it.position[0]));
            Series::new(&name(track), Mark::Path, Some(track.track), points)
        });
        blocks.push(Block::plot(
            "The way of each track",
            axis_of(x, tracking.is_in_ns),
            axis_of(y, tracking.is_in_ns),
            series,
        ));
    }
    for (at, axis) in axes.iter().enumerate() {
        let series = tracks().map(|track| {
            // The number keeps two inputs of one name apart.
            let points =
                (1..).zip(&tracking.inputs).zip(&track.stages).map(|((number, input), stage)| {
                    (format!("{number}. {}", input.name), stage.as_ref().map(|it| it.position[at]))
                });
            Series::new(&name(track), Mark::Path, Some(track.track), points)
        });
        let title = format!("Mean {}", axis.dimension.name);
        blocks.push(Block::plot(
            &title,
            Axis::new("", Unit::Text),
            axis_of(axis, tracking.is_in_ns),
            series,
        ));
    }
    Section { id: "tracking", title: "Tracking", blocks }
}
