//! The facts of all runs side by side, and as the numbers that a forest takes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use laggard_learn::drivers::Fact;
use laggard_learn::statistics::{correlation, median, ranks};

use super::facts::{Facts, Group, Key, Unit, Value};
use crate::terminal::{bytes, duration, in_full, percent};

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
    pub inputs: Fact,
}

pub struct Table {
    pub columns: Vec<Column>,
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
        let times: Vec<f64> = runs.iter().map(|it| it.time_ns as f64).collect();
        let (mut columns, mut unmatched) = (Vec::new(), without.to_vec());
        unmatched.retain(|name| {
            Group::ALL.iter().all(|it| !it.name().eq_ignore_ascii_case(name.trim()))
        });
        for (key, values) in
            keys.iter().map(|&key| (key.clone(), by_run(key))).chain(hosts.into_iter().map(used))
        {
            unmatched.retain(|name| !is_named(&key, name));
            if !without.iter().any(|name| is_named(&key, name)) {
                columns.extend(Column::of(key, values, &times));
            }
        }
        ensure!(
            unmatched.is_empty(),
            "no fact or group is named {:?}; --json lists the facts",
            unmatched[0]
        );

        let mut warnings = Vec::new();
        if columns.len() > MOST_FACTS {
            warnings.push(format!(
                "{} facts differ between the runs, and only {MOST_FACTS} are used; the last hosts are left out first",
                columns.len()
            ));
            columns.truncate(MOST_FACTS);
        }
        columns.sort_by_key(|it| it.key.group);
        let unrecorded =
            Group::ALL.into_iter().filter(|group| keys.iter().all(|it| it.group != *group));
        Ok(Self { columns, unrecorded: unrecorded.collect(), warnings })
    }
}

impl Column {
    /// `None` if it cannot tell runs apart.
    fn of(key: Key, values: Vec<Option<Value>>, times: &[f64]) -> Option<Self> {
        let mut column = Self { key, is_rate: false, values, inputs: Vec::new() };
        if column.values.iter().any(|it| matches!(it, Some(Value::Text(_)))) {
            let text = |it| Some(Value::Text(column.show(it)));
            column.values = column.values.iter().map(Option::as_ref).map(text).collect();
            column.inputs = column.indicators();
        } else {
            if column.key.accrues {
                column.set_apart_from(times)?;
            }
            let known = || (0..times.len()).filter_map(|run| column.number(run));
            // A setting's absence is a value. Any other fact is unknown, and taken to be usual.
            let absent = match column.key.unit {
                Unit::Setting => known().fold(f64::INFINITY, f64::min).next_down(),
                _ => median(known()),
            };
            column.inputs =
                vec![(0..times.len()).map(|run| column.number(run).unwrap_or(absent)).collect()];
        }
        column.inputs.retain(|input| input.iter().any(|it| *it != input[0]));
        (!column.inputs.is_empty()).then_some(column)
    }

    /// A steady flow has a total that restates the run's time, and a fixed amount has such a rate.
    /// This keeps the form that follows the time less; or neither if they follow it in opposite
    /// directions, as a sum of the two would.
    fn set_apart_from(&mut self, times: &[f64]) -> Option<()> {
        let known = (0..times.len()).filter_map(|run| Some((self.number(run)?, times[run])));
        let (totals, known_times): (Vec<f64>, Vec<f64>) = known.unzip();
        let rates: Vec<f64> = totals.iter().zip(&known_times).map(|(it, ns)| it / ns).collect();
        let [total, rate] =
            [totals, rates].map(|it| correlation(&ranks(&it), &ranks(&known_times)));
        self.is_rate = rate.abs() < total.abs();
        for (value, ns) in self.values.iter_mut().zip(times).filter(|_| self.is_rate) {
            if let Some(Value::Number(total)) = value {
                *total *= 1e9 / ns;
            }
        }
        (total * rate >= 0.0).then_some(())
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
