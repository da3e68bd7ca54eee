//! The facts of all runs side by side, and as the numbers that a forest takes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use laggard_learn::drivers::Fact;
use laggard_learn::statistics::{correlation, ranks};
use laggard_units::{bytes, duration, in_full, percent};

use super::facts::{Facts, Group, Key, Unit, Value};

const MOST_FACTS: usize = 256;
/// The commonest values of a text that are told apart.
const MOST_VALUES: usize = 16;
/// A value that fewer runs share cannot be both learnt from and tested.
const FEWEST_SHARING: usize = 3;

/// A fact that differs between runs.
pub struct Column {
    pub key: Key,
    /// Whether the values are per second of the run.
    pub is_rate: bool,
    /// By run. Either all are numbers or none is.
    pub values: Vec<Option<Value>>,
    /// Empty if its effect cannot be found.
    pub inputs: Fact,
}

pub struct Table {
    pub columns: Vec<Column>,
    /// The facts that differ, but whose effect cannot be found.
    pub unjudged: Vec<String>,
    /// The groups of which no run knows anything.
    pub unrecorded: Vec<Group>,
    pub warnings: Vec<String>,
}

impl Table {
    pub fn of(runs: &[Facts], without: &[String]) -> Result<Self> {
        let keys: BTreeSet<&Key> = runs.iter().flat_map(|it| it.values.keys()).collect();
        let by_run = |key: &Key| runs.iter().map(|it| it.values.get(key).cloned()).collect();
        let hosts: BTreeSet<&String> = runs.iter().flat_map(|it| &it.hosts).collect();
        let used = |host: &String| {
            let name = format!("ran on {host}");
            let word = |it: &Facts| if it.hosts.contains(host) { "yes" } else { "no" };
            let key = Key { group: Group::Mapping, name, unit: Unit::Setting, accrues: false };
            (key, runs.iter().map(|it| Some(Value::Text(word(it).into()))).collect())
        };
        let is_named = |key: &Key, name: &String| {
            [&*key.name, key.group.name()].iter().any(|it| it.eq_ignore_ascii_case(name.trim()))
        };
        let (mut columns, mut unmatched) = (Vec::new(), without.to_vec());
        unmatched.retain(|name| {
            Group::ALL.iter().all(|it| !it.name().eq_ignore_ascii_case(name.trim()))
        });
        for (key, values) in
            keys.iter().map(|&key| (key.clone(), by_run(key))).chain(hosts.into_iter().map(used))
        {
            unmatched.retain(|name| !is_named(&key, name));
            if !without.iter().any(|name| is_named(&key, name)) {
                columns.extend(Column::of(key, values, runs));
            }
        }
        ensure!(
            unmatched.is_empty(),
            "no fact or group is named {:?}; --json lists the facts",
            unmatched[0]
        );

        let unjudged = columns.extract_if(.., |it| it.inputs.is_empty());
        let unjudged = unjudged.map(|it| it.key.name).collect();

        let mut warnings = Vec::new();
        if columns.len() > MOST_FACTS {
            warnings.push(format!(
                "{} facts differ between the runs, and only {MOST_FACTS} are used; the last hosts are left out first",
                columns.len()
            ));
            columns.truncate(MOST_FACTS);
        }
        // Of settings that predict alike, that with fewer values is the simpler account.
        columns.sort_by_cached_key(|it| {
            let shown = it.values.iter().map(|value| it.show(value.as_ref()));
            let is_setting = it.key.group == Group::Settings;
            (it.key.group, is_setting.then(|| shown.collect::<BTreeSet<_>>().len()))
        });
        let unrecorded =
            Group::ALL.into_iter().filter(|group| keys.iter().all(|it| it.group != *group));
        Ok(Self { columns, unjudged, unrecorded: unrecorded.collect(), warnings })
    }
}

impl Column {
    /// `None` if it is the same in all runs.
    fn of(key: Key, values: Vec<Option<Value>>, runs: &[Facts]) -> Option<Self> {
        let mut known = values.iter().filter(|it| it.is_some() || key.unit == Unit::Setting);
        let first = known.next()?;
        known.find(|it| *it != first)?;
        let mut column = Self { key, is_rate: false, values, inputs: Vec::new() };
        if column.values.iter().any(|it| matches!(it, Some(Value::Text(_)))) {
            let text = |it| Some(Value::Text(column.show(it)));
            column.values = column.values.iter().map(Option::as_ref).map(text).collect();
            column.inputs = column.indicators();
        } else if !column.key.accrues || column.set_apart_from(runs) {
            column.inputs = vec![column.numbers()];
        }
        column.inputs.retain(|input| input.iter().any(|it| *it != input[0]));
        Some(column)
    }

    /// A setting's absence is a value. Any other fact is then unknown, and takes the value of some
    /// other run: one of its own would mark the runs that were too short to measure, or lost records.
    fn numbers(&self) -> Vec<f64> {
        let runs = 0..self.values.len();
        let known: Vec<f64> = runs.clone().filter_map(|run| self.number(run)).collect();
        let unset = known.iter().copied().fold(f64::INFINITY, f64::min).next_down();
        let absent = |run: usize| match self.key.unit {
            Unit::Setting => unset,
            // Multiples of the golden ratio spread evenly, and keep step with no period.
            _ => {
                known[((run as f64 * 0.618_033_988_749_895).fract() * known.len() as f64) as usize]
            }
        };
        runs.map(|run| self.number(run).unwrap_or_else(|| absent(run))).collect()
    }

    /// A steady flow has a total that restates the run's time, and a fixed amount has such a rate.
    /// This keeps the form that follows the time less; and returns false if both clearly follow it in
    /// opposite directions, as a sum of the two would.
    fn set_apart_from(&mut self, runs: &[Facts]) -> bool {
        let rates: Vec<_> = runs.iter().map(|it| it.rates.get(&self.key).copied()).collect();
        let following = |of: &dyn Fn(usize) -> Option<f64>| {
            let known = (0..runs.len()).filter_map(|at| Some((of(at)?, runs[at].time_ns as f64)));
            let (values, times): (Vec<f64>, Vec<f64>) = known.unzip();
            // In standard errors.
            correlation(&ranks(&values), &ranks(&times)) * (times.len() as f64).sqrt()
        };
        let (total, rate) = (following(&|at| self.number(at)), following(&|at| rates[at]));
        self.is_rate = rate.abs() < total.abs();
        if self.is_rate {
            self.values = rates.into_iter().map(|it| it.map(Value::Number)).collect();
        }
        total * rate >= 0.0 || total.abs().min(rate.abs()) < 2.0
    }

    fn indicators(&self) -> Fact {
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        let texts: Vec<String> = self.values.iter().map(|it| self.show(it.as_ref())).collect();
        texts.iter().for_each(|text| *counts.entry(text.clone()).or_default() += 1);
        // Of two values, one says all.
        let most = if counts.len() == 2 { 1 } else { MOST_VALUES };
        let mut common: Vec<_> =
            counts.into_iter().filter(|(_, count)| *count >= FEWEST_SHARING).collect();
        common.retain(|(_, count)| texts.len() - count >= FEWEST_SHARING);
        common.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let indicator =
            |(value, _): &(String, usize)| texts.iter().map(|it| f64::from(it == value)).collect();
        common.iter().take(most).map(indicator).collect()
    }

    pub fn number(&self, run: usize) -> Option<f64> {
        match self.values[run] {
            Some(Value::Number(number)) => Some(number),
            _ => None,
        }
    }

    /// One of its values, in words.
    pub fn show(&self, value: Option<&Value>) -> String {
        let amount = match (value, self.key.unit) {
            (None, Unit::Setting) => return "unset".into(),
            (None, _) => return "unknown".into(),
            (Some(Value::Text(text)), _) => return text.clone(),
            (Some(Value::Number(it)), Unit::Setting) => it.to_string(),
            (Some(Value::Number(it)), Unit::Number) => in_full(*it),
            (Some(Value::Number(it)), Unit::Share) => percent(*it),
            (Some(Value::Number(it)), Unit::Bytes) => bytes(*it as u64),
            (Some(Value::Number(it)), Unit::Ns) => duration(*it as u64),
        };
        amount + if self.is_rate { "/s" } else { "" }
    }
}
