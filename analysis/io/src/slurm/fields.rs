//! From the cells of one line to a row.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{Row, hosts};
use crate::Zone;
use crate::text::quoted;

/// The columns that are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Id,
    RawId,
    State,
    Start,
    End,
    Elapsed,
    ElapsedRaw,
    Nodes,
    NodeList,
    Name,
    User,
    Account,
    Partition,
}

/// A cell for each field, which is empty if there is no such column.
#[derive(Default)]
pub struct Cells<'a> {
    texts: [&'a str; Field::Partition as usize + 1],
}

const STATES: [(&str, &str); 15] = [
    ("BF", "BOOT_FAIL"),
    ("CA", "CANCELLED"),
    ("CD", "COMPLETED"),
    ("DL", "DEADLINE"),
    ("F", "FAILED"),
    ("NF", "NODE_FAIL"),
    ("OOM", "OUT_OF_MEMORY"),
    ("PD", "PENDING"),
    ("PR", "PREEMPTED"),
    ("R", "RUNNING"),
    ("RQ", "REQUEUED"),
    ("RS", "RESIZING"),
    ("RV", "REVOKED"),
    ("S", "SUSPENDED"),
    ("TO", "TIMEOUT"),
];

impl Field {
    /// A title may have any case and punctuation, and a width: `jobid%20`.
    pub fn named(title: &str) -> Option<Self> {
        let letters = title.chars().take_while(|c| *c != '%').filter(|c| c.is_alphanumeric());
        Some(match letters.collect::<String>().to_lowercase().as_str() {
            "jobid" => Self::Id,
            "jobidraw" => Self::RawId,
            "state" => Self::State,
            "start" => Self::Start,
            "end" => Self::End,
            "elapsed" => Self::Elapsed,
            "elapsedraw" => Self::ElapsedRaw,
            "nnodes" | "allocnodes" => Self::Nodes,
            "nodelist" => Self::NodeList,
            "jobname" => Self::Name,
            "user" => Self::User,
            "account" => Self::Account,
            "partition" => Self::Partition,
            _ => return None,
        })
    }
}

impl<'a> Cells<'a> {
    pub fn set(&mut self, field: Field, text: &'a str) {
        self.texts[field as usize] = text.trim();
    }

    fn get(&self, field: Field) -> Option<&'a str> {
        let text = self.texts[field as usize];
        let nothing = ["", "Unknown", "None", "None assigned", "INVALID", "N/A"];
        (!nothing.iter().any(|it| it.eq_ignore_ascii_case(text))).then_some(text)
    }

    /// In aligned output, a plus ends a value that did not fit.
    fn whole(&self, field: Field) -> Option<&'a str> {
        self.get(field).filter(|it| !it.ends_with('+'))
    }

    pub fn row(&self, zone: &Zone) -> Result<Row> {
        let id = self.whole(Field::Id).or(self.get(Field::RawId)).or(self.get(Field::Id));
        let id = id.context("it has no job id")?;
        ensure!(is_id(id), "{} is not a job id", quoted(id));
        let (job, step) = id.split_once('.').map_or((id, None), |(job, step)| (job, Some(step)));
        let raw = self.get(Field::RawId).and_then(|it| it.split('.').next());

        let time = |field| {
            let time = self.get(field).map(|it| zone.seconds(it)).transpose();
            let remedy = "run sacct with -P, and without SLURM_TIME_FORMAT";
            let time = time.map_err(|why| anyhow!("{why}; {remedy}"))?;
            anyhow::Ok(time.filter(|it| it[0] != 0))
        };
        let elapsed = self.whole(Field::ElapsedRaw).or(self.whole(Field::Elapsed));
        let elapsed_s = elapsed.map(seconds).transpose()?;
        let state = self.get(Field::State).map(state);
        let (start, end) = period(time(Field::Start)?, time(Field::End)?, elapsed_s);
        let is_over = !matches!(state.as_deref(), Some("RUNNING" | "SUSPENDED" | "PENDING"))
            && self.texts[Field::End as usize].is_empty();
        let length = elapsed_s.map(|it| it as i64);

        let node_list = self.whole(Field::NodeList);
        let nodes = self.whole(Field::Nodes).map(count).transpose()?;
        let owned = |field| self.get(field).map(str::to_owned);
        Ok(Row {
            raw_id: raw.unwrap_or(job).parse().ok(),
            job: job.into(),
            step: step.map(|it| whole_step(it).into()),
            state,
            start: start.or(end.zip(length).map(|(end, length)| end - length)),
            end: end.or(start.zip(length).filter(|_| is_over).map(|(at, length)| at + length)),
            elapsed_s: elapsed_s.or(start.zip(end).and_then(|(a, b)| u64::try_from(b - a).ok())),
            nodes: node_list.and_then(hosts::count).filter(|_| nodes.is_none()).or(nodes),
            node_list: node_list.map(str::to_owned),
            name: owned(Field::Name).as_deref().map(laggard_secrets::mask),
            user: owned(Field::User),
            account: owned(Field::Account),
            partition: owned(Field::Partition),
        })
    }
}

/// A spreadsheet takes `123.4` for a number, and may save it as `123,4` or `1.234E+02`.
fn is_id(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let goes_on = rest.is_empty() || rest.starts_with(['.', '_', '+']);
    rest.len() < text.len() && goes_on && !rest.contains("E+")
}

/// Where a local time can mean two moments, the pair that fits the elapsed time best.
fn period(
    start: Option<[i64; 2]>,
    end: Option<[i64; 2]>,
    elapsed: Option<u64>,
) -> (Option<i64>, Option<i64>) {
    let (Some(starts), Some(ends)) = (start, end) else {
        return (start.map(|it| it[0]), end.map(|it| it[0]));
    };
    let pairs = starts.into_iter().flat_map(|start| ends.map(|end| (start, end)));
    let misfit = |&(a, b): &(i64, i64)| (b < a, (b - a).abs_diff(elapsed.unwrap_or(0) as i64));
    pairs.min_by_key(misfit).unzip()
}

fn completed(text: &str, mut words: impl Iterator<Item = &'static str>) -> &str {
    let begun = text.strip_suffix('+').filter(|it| !it.is_empty());
    begun.and_then(|begun| words.find(|word| word.starts_with(begun))).unwrap_or(text)
}

fn whole_step(step: &str) -> &str {
    completed(step, ["batch", "extern", "interactive"].into_iter())
}

/// A state in full, if Slurm has one of this name or abbreviation.
pub fn known_state(text: &str) -> Option<&'static str> {
    let state = state(text.trim());
    STATES.iter().map(|(_, long)| *long).find(|it| *it == state)
}

fn state(text: &str) -> String {
    let word = text.split(' ').next().unwrap_or(text).to_uppercase();
    let long = STATES.iter().find(|(short, _)| *short == word).map(|(_, long)| *long);
    long.unwrap_or(completed(&word, STATES.iter().map(|(_, long)| *long))).into()
}

/// `[DAYS-][HOURS:]MINUTES:SECONDS[.FRACTION]`, or seconds alone.
pub fn seconds(text: &str) -> Result<u64> {
    let read = || {
        let (days, clock) = text.split_once('-').unwrap_or(("0", text));
        let mut parts = clock.split('.').next()?.rsplit(':');
        let mut sum = u64::from(days.parse::<u32>().ok()?) * 86_400;
        for (unit, part) in [1, 60, 3600].into_iter().zip(&mut parts) {
            sum += unit * u64::from(part.parse::<u32>().ok()?);
        }
        parts.next().is_none().then_some(sum)
    };
    read().with_context(|| format!("{} is not an elapsed time like 1-02:03:04", quoted(text)))
}

/// Slurm writes 2048 as `2K`, and 1536 as `1.50K`.
fn count(text: &str) -> Result<u32> {
    let (digits, unit) = text.strip_suffix(['K', 'k']).map_or((text, 1.0), |it| (it, 1024.0));
    match digits.parse::<f64>().map(|it| it * unit) {
        Ok(count) if (0.0..1e9).contains(&count) && (unit > 1.0 || count.fract() == 0.0) => {
            Ok(count.round() as u32)
        }
        _ => bail!("{} is not a number of nodes", quoted(text)),
    }
}
