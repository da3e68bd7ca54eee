//! What bursts are compared by, as `--columns` and `--keep` name it.

use std::borrow::Cow;

use anyhow::{Result, anyhow};

use super::from_sheet::meaning;
use super::table::{Bursts, DURATION, RATIOS};
use crate::sheet::key;

/// `[log:|linear:]NAME[/NAME][*WEIGHT]`
#[derive(Clone, Debug)]
pub struct Dimension {
    /// A metric, or the ratio of two.
    pub name: String,
    /// `None` leaves the scale to be chosen.
    pub is_log: Option<bool>,
    /// What distances along it are multiplied by.
    pub weight: f64,
    /// Whether Laggard chose it, and so may choose its scale too.
    pub is_default: bool,
}

/// Whether a key is a perf event's.
pub fn is_event(name: &str) -> bool {
    static KEYS: std::sync::LazyLock<Vec<String>> =
        std::sync::LazyLock::new(|| laggard_counters::names().iter().map(|it| key(it)).collect());
    KEYS.iter().any(|it| it == name)
}

fn key_of(name: &str) -> String {
    meaning(&key(name)).0.to_owned()
}

impl Dimension {
    /// Reads the form above.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (is_log, text) = match text.trim().split_once(':') {
            Some(("log", rest)) => (Some(true), rest),
            Some(("linear", rest)) => (Some(false), rest),
            _ => (None, text),
        };
        let (name, weight) = text.rsplit_once('*').unwrap_or((text, "1"));
        let weight = weight.trim().parse().ok().filter(|it| (1e-6..=1e6).contains(it));
        let weight = weight.ok_or("a weight is a positive number, as in ipc*0.5")?;
        match key(name).is_empty() {
            true => Err("a name is missing".into()),
            false => Ok(Self { name: name.trim().into(), is_log, weight, is_default: false }),
        }
    }

    /// Its name without case or punctuation, and under the usual one of its synonyms.
    pub fn key(&self) -> String {
        key_of(&self.name)
    }

    /// The keys of the one metric that it is, or of the two whose ratio it is, if `has` has them.
    pub fn sources(&self, has: impl Fn(&str) -> bool) -> Option<Vec<String>> {
        let own = self.key();
        let written = self.name.split_once('/').map(|(over, under)| [over, under].map(key_of));
        let known = RATIOS.iter().find(|it| it.0 == own).map(|it| it.1.map(String::from));
        let mut ways =
            [Some(vec![own.clone()]), written.or(known).map(Vec::from)].into_iter().flatten();
        ways.find(|keys| keys.iter().all(|key| has(key)))
    }

    /// Its value for each burst.
    pub fn values<'a>(&self, bursts: &'a Bursts) -> Result<Cow<'a, [f64]>> {
        let found = match self.sources(|key| bursts.metric(key).is_some()).as_deref() {
            Some([own]) => bursts.metric(own),
            Some([over, under]) => bursts.ratio(over, under).map(Cow::Owned),
            _ => None,
        };
        found.ok_or_else(|| {
            let known = bursts.metrics.iter().filter(|it| bursts.metric(&key(&it.0)).is_some());
            let names: Vec<&str> = known.map(|it| &*it.0).collect();
            anyhow!("no burst has a value of {}; they have {}", self.name, names.join(", "))
        })
    }

    /// Those that suit all of `inputs`, and what to say about that choice.
    pub fn defaults(inputs: &[&Bursts]) -> (Vec<Self>, Option<String>) {
        let has = |name: &&str| {
            inputs.iter().all(|bursts| {
                let known = |values: Cow<[f64]>| values.iter().filter(|it| it.is_finite()).count();
                2 * bursts.metric(&key(name)).map_or(0, known) > bursts.len
            })
        };
        let named =
            |name: &str| Self { name: name.into(), is_log: None, weight: 1.0, is_default: true };
        let hardware = ["instructions", "ipc"];
        if hardware.iter().all(has) {
            return (hardware.map(named).into(), None);
        }
        let software: Vec<&str> = ["on_cpu", "page-faults"].into_iter().filter(has).collect();
        let note = format!(
            "Without the hardware counters instructions and cycles, bursts are told apart by duration{}",
            if software.is_empty() {
                " alone. `laggard run --counters` adds those, or task-clock and page-faults."
            } else {
                " and software counters."
            }
        );
        ([DURATION].into_iter().chain(software).map(named).collect(), Some(note))
    }
}

/// `NAME=LEAST..MOST`, of which either limit may be left out.
#[derive(Clone, Debug)]
pub struct Keep(pub Dimension, pub std::ops::RangeInclusive<f64>);

impl Keep {
    /// Reads the form above.
    pub fn parse(text: &str) -> Result<Self, String> {
        let parts = text.split_once('=').and_then(|(name, range)| {
            let limit =
                |text: &str, none| if text.is_empty() { Some(none) } else { text.parse().ok() };
            let (least, most) = range.trim().split_once("..")?;
            let range = limit(least, f64::MIN)?..=limit(most, f64::MAX)?;
            (!range.is_empty()).then_some((name, range))
        });
        let (name, range) = parts.ok_or("give a name and a range, as in ipc=0.1..4")?;
        // Durations are held in nanoseconds.
        let unit = meaning(&key(name)).1.unwrap_or(1.0);
        Ok(Self(Dimension::parse(name)?, range.start() * unit..=range.end() * unit))
    }
}
