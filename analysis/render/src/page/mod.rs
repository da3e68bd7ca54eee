//! `laggard report --html`: the report as one page. `analysis/render/page` has the code that draws it,
//! and `types.d.ts` there describes the data that this module gives it.

mod file;
mod findings;
mod memory;
mod metrics;
mod names;

mod profile;
mod sections;
mod timeline;

use std::path::Path;

use anyhow::Result;
use laggard_dump::Run;
use laggard_progress::Progress;
use laggard_report::{Overview, Report};
use laggard_run::survey::Survey;
use laggard_words::shorten;
use serde::Serialize;

use crate::document::bounded as text;

pub use crate::document::Section;
pub use file::BEGINNING;

/// The page stays under this. Only the timelines could exceed it, so they make do with less.
const MOST_BYTES: usize = 9_900_000;
/// The events that the timelines keep one by one, if they fit.
const EVENTS: usize = 160_000;

#[derive(Serialize)]
struct Data<'a> {
    version: &'static str,
    run: &'a Overview,
    complete: bool,
    warnings: Vec<String>,
    #[serde(flatten)]
    findings: &'a findings::Findings,
    timelines: &'a timeline::Timelines,
    memory: &'a Option<memory::Samples>,
    profile: &'a profile::Profile,
    metrics: &'a metrics::Hosts,
    sections: &'a [Section],
}

/// A run's page.
pub struct Page {
    /// The whole file.
    pub html: String,
    /// The views that damaged tables cost it, as sentences. The page has them too.
    pub lacks: Vec<String>,
}

/// `monitor` is that of the report's options. `store` has jobs among which to show the run's I/O.
pub fn of_run(
    run: &Run,
    report: &Report,
    monitor: Option<&Path>,
    store: Option<&Path>,
) -> Result<Page> {
    let _progress = Progress::start("making the page", None);
    let mut survey = Survey::new(run)?;
    let (findings, anchors) = findings::gather(report);
    let mut lacks = Vec::new();
    let memory = or_note(memory::gather(&mut survey, report), "the memory views", &mut lacks);
    let metrics = or_note(metrics::gather(&survey, monitor), "the hosts' load", &mut lacks);
    let (profile, sections) =
        (profile::gather(report), sections::all(&survey, report, store, &mut lacks)?);
    let command = report.run.command.as_deref().map(text);
    let host = report.run.host.as_deref().map(text);
    let overview = Overview { command, host, ..report.run.clone() };

    let mut events = EVENTS;
    loop {
        let mut lacks = lacks.clone();
        let timelines = timeline::gather(&mut survey, report, &anchors, events, &mut lacks);
        let warnings = lacks.iter().chain(report.warnings.iter().take(100));
        let html = file::html(&Data {
            version: env!("CARGO_PKG_VERSION"),
            run: &overview,
            complete: report.complete,
            warnings: warnings.map(|warning| shorten(warning, 1000)).collect(),
            findings: &findings,
            timelines: &timelines,
            memory: &memory,
            profile: &profile,
            metrics: &metrics,
            sections: &sections,
        })?;
        if html.len() <= MOST_BYTES || events < EVENTS / 64 {
            return Ok(Page { html, lacks });
        }
        events /= 2;
    }
}

/// A page that has only these sections, for a command other than `report`.
pub fn of_sections(title: &str, sections: &[Section]) -> Result<String> {
    let (version, title) = (env!("CARGO_PKG_VERSION"), text(title));
    file::html(&serde_json::json!({ "version": version, "title": title, "sections": sections }))
}

/// A damaged table costs the page only the view that reads it.
fn or_note<T: Default>(view: Result<T>, what: &str, lacks: &mut Vec<String>) -> T {
    view.unwrap_or_else(|error| {
        lacks.push(format!("the page lacks {what}, because {error:#}"));
        T::default()
    })
}

/// Three significant digits, which is all that the page shows, and compresses well.
fn rounded(value: u64) -> u64 {
    let unit = 10u64.pow(value.checked_ilog10().unwrap_or(0).saturating_sub(2));
    value.saturating_add(unit / 2) / unit * unit
}
