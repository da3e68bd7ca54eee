//! Folded samples from a CSV file.

use std::path::Path;

use anyhow::{Result, ensure};
use laggard_words::plural;

use super::model::{FEWEST_SAMPLES, Fold};
use crate::sheet::{Decimal, Sheet, key};

/// Each costs a curve, whatever its samples.
const MOST_COUNTERS: usize = 256;

pub fn read(path: &Path, decimal: Option<Decimal>) -> Result<Fold> {
    let place = |keys: &[String], name: &str| keys.iter().position(|key| key == name);
    let sheet = Sheet::open(path, |keys| match place(keys, "x").zip(place(keys, "y")) {
        Some(_) => Ok(()),
        None => Err("it needs the columns x and y".into()),
    })?;
    let places = |names: &[&str]| -> Vec<usize> {
        names.iter().filter_map(|name| place(sheet.keys(), name)).collect()
    };
    let columns = sheet.read(&places(&["x", "y"]), &places(&["counter"]), decimal)?;
    let counters = columns.words.first();
    let named = |name: &String| if name.is_empty() { "y".into() } else { name.clone() };
    let names = counters.map_or(vec!["y".into()], |it| it.distinct.iter().map(named).collect());
    ensure!(names.len() <= MOST_COUNTERS, "it has more than {MOST_COUNTERS} counters");
    // Spellings of one name are one counter, under the first.
    let keys: Vec<String> = names.iter().map(|it: &String| key(it)).collect();
    let firsts: Vec<usize> = keys.iter().filter_map(|it| place(&keys, it)).collect();

    let (mut points, mut missing) = (vec![Vec::new(); names.len()], Vec::new());
    for (row, line) in columns.lines.iter().enumerate() {
        let [x, y] = [0, 1].map(|at| columns.numbers[at][row]);
        if x.is_nan() || y.is_nan() {
            missing.push(line);
            continue;
        }
        let are_fractions = [x, y].iter().all(|it| (0.0..=1.0).contains(it));
        ensure!(
            are_fractions,
            "line {line}: x and y must be fractions from 0 to 1, and are {x} and {y}"
        );
        points[firsts[counters.map_or(0, |it| it.ids[row] as usize)]].push(((x, y), 1.0));
    }
    let samples = columns.lines.len() - missing.len();
    let mut fold = Fold { name: "samples".into(), samples, ..Fold::default() };
    fold.notes.extend(missing.first().map(|line| {
        let rows = plural(missing.len() as u64, "row");
        format!("Left out for a missing x or y: {rows}, from line {line}.")
    }));
    for (name, points) in names.iter().zip(points).filter(|it| !it.1.is_empty()) {
        fold.add_counter(name, points, None, &[]);
    }
    ensure!(
        !fold.counters.is_empty(),
        "no counter has the {FEWEST_SAMPLES} samples that a curve needs"
    );
    Ok(fold)
}
