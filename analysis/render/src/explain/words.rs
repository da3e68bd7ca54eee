//! The outcome in words and tables.

use laggard_studies::explain::{Driver, Group, Outcome};
use laggard_units::{duration, percent};
use laggard_words::{Grid, plural, shorten, wrap};
use serde_json::json;

use crate::document::{self, Block, Layout, Row, Table, Unit};

const DRIVERS: Grid = Grid { names: 50, figures: &[10, 6, 9] };
const LEVELS: Grid = Grid { names: 61, figures: &[6, 9] };

/// The text of `laggard explain`.
pub fn render(outcome: &Outcome) -> String {
    document::text(&blocks(outcome))
}

pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let mut blocks = vec![Block::note(&spread(outcome)), Block::note(&verdict(outcome))];
    if !outcome.drivers.is_empty() {
        let columns = [
            ("Driver", Unit::Text),
            ("importance", Unit::Number),
            ("cannot be told from", Unit::Text),
        ];
        let heading = DRIVERS.heading("Driver", &["importance", "runs", "median"]);
        let table = Table::new("Ranking", &columns, outcome.drivers.iter().map(row));
        blocks.push(table.laid_out(Layout::headed(Grid { figures: &[10], ..DRIVERS }, heading)));
    }
    blocks.extend(Block::warnings(&outcome.warnings));
    blocks.push(Block::note(&coverage(outcome)));
    blocks
}

fn row(driver: &Driver) -> Row {
    let name = format!("{} ({})", shorten(&driver.name, 34), driver.group.name());
    let levels = driver.levels.iter().map(|level| {
        let (value, time) = (shorten(&level.value, 56), duration(level.median_ns as u64));
        LEVELS.row(&format!("    {value}"), &[level.runs.to_string(), time])
    });
    let alike = list(&driver.moves_with);
    let doubt =
        (!alike.is_empty()).then(|| wrap("      ", &format!("cannot be told from {alike}")));
    let importance = format!("{:.2}", driver.importance);
    Row::new(json!([name, importance, alike])).above(levels.chain(doubt).collect())
}

fn list(names: &[String]) -> String {
    const MOST: usize = 8;
    let shown: Vec<String> = names.iter().take(MOST).map(|it| shorten(it, 40)).collect();
    let more = names.len().checked_sub(MOST).filter(|it| *it > 0);
    shown.join(", ") + &more.map_or(String::new(), |more| format!(" and {more} more"))
}

fn spread(outcome: &Outcome) -> String {
    let times = || outcome.runs.iter().map(|it| it.time_ns);
    let [least, most] = [times().min(), times().max()].map(|it| duration(it.unwrap_or(0)));
    let (usual, variation) = (duration(outcome.median_ns as u64), percent(outcome.variation));
    format!("{} runs took from {least} to {most}: {usual} +-{variation}.", outcome.runs.len())
}

fn verdict(outcome: &Outcome) -> String {
    let [explained, needed] = [outcome.explained.max(0.0), outcome.needed].map(percent);
    match outcome.drivers.is_empty() {
        false => {
            format!("A forest predicts {explained} of the variance in runs that it has not seen.")
        }
        true if outcome.explained >= outcome.needed => format!(
            "A forest predicts {explained} of the variance in runs that it has not seen, but no one fact stands out from chance. More runs may tell."
        ),
        true => format!(
            "Nothing that was recorded predicts the time. A forest predicts {explained} of the variance in runs that it has not seen, and with this many, under {needed} may be chance."
        ),
    }
}

/// What else was looked at, and what could not be.
fn coverage(outcome: &Outcome) -> String {
    let is_driver = |name: &String| {
        outcome.drivers.iter().any(|it| it.name == *name || it.moves_with.contains(name))
    };
    let others: Vec<String> =
        outcome.facts.iter().map(|it| it.name.clone()).filter(|it| !is_driver(it)).collect();
    let mut out = match others.len() {
        0 if outcome.unjudged.is_empty() => "No other fact differs between the runs.".into(),
        0 => String::new(),
        count => format!(
            "No effect was found of {} that differed: {}.",
            plural(count as u64, "fact"),
            list(&others)
        ),
    };
    if !outcome.unjudged.is_empty() {
        out += &format!(
            " Not judged, since too few runs share a value or it may only follow from the time: {}.",
            list(&outcome.unjudged)
        );
    }
    let remedy = |group: &Group| match group {
        Group::Locality => "locality, which needs `run --memory`".to_owned(),
        other => other.name().into(),
    };
    if !outcome.unrecorded.is_empty() {
        out += &format!(
            " Not recorded: {}.",
            outcome.unrecorded.iter().map(remedy).collect::<Vec<_>>().join("; ")
        );
    }
    out.trim_start().into()
}
