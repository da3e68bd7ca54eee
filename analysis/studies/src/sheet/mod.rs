//! Reads CSV files as people and spreadsheets save them.

mod header;
mod numbers;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use laggard_words::shorten;
use rustc_hash::FxHashMap;

use header::Header;
pub use header::key;
pub use numbers::Decimal;
use numbers::Numbers;

/// A file whose header has been found.
pub struct Sheet {
    text: String,
    header: Header,
}

/// Some columns of a sheet, in the order in which they were asked for.
pub struct Columns {
    /// An empty cell is NaN.
    pub numbers: Vec<Vec<f64>>,
    pub words: Vec<Words>,
    /// Each row's line in the file.
    pub lines: Vec<u32>,
}

/// A column of text.
#[derive(Default)]
pub struct Words {
    /// In order of first use.
    pub distinct: Vec<String>,
    /// Each row's place in `distinct`.
    pub ids: Vec<u32>,
    known: FxHashMap<String, u32>,
}

impl Words {
    /// A word's place in `distinct`, which gains it if it is new.
    pub fn id(&mut self, word: &str) -> u32 {
        self.known.get(word).copied().unwrap_or_else(|| {
            self.known.insert(word.into(), self.distinct.len() as u32);
            self.distinct.push(word.into());
            self.distinct.len() as u32 - 1
        })
    }
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

impl Sheet {
    /// The header is the row whose [`key`]s pass `check`, which otherwise says what is missing.
    pub fn open(path: &Path, check: impl Fn(&[String]) -> Result<(), String>) -> Result<Self> {
        let text = laggard_io::text::read(path)?;
        Ok(Self { header: Header::find(&text, check)?, text })
    }

    /// The key of each column.
    pub fn keys(&self) -> &[String] {
        &self.header.keys
    }

    /// A column's name as it is written.
    pub fn title(&self, column: usize) -> &str {
        &self.header.titles[column]
    }

    /// Reads some columns as numbers, and some as text.
    pub fn read(
        &self,
        numbers: &[usize],
        words: &[usize],
        decimal: Option<Decimal>,
    ) -> Result<Columns> {
        let Header { keys, separator, line: first_line, end, .. } = &self.header;
        for &column in numbers.iter().chain(words) {
            let is_unique = keys.iter().filter(|key| **key == keys[column]).count() == 1;
            ensure!(is_unique, "line {first_line} has two columns named {:?}", self.title(column));
        }
        let mut numeric: Vec<Numbers> = numbers.iter().map(|_| Numbers::new(decimal)).collect();
        let (mut texts, mut lines) = (Vec::new(), Vec::new());
        texts.resize_with(words.len(), Words::default);
        let (mut rows, mut row) =
            (reader(&self.text[*end..], *separator), csv::StringRecord::new());
        let needed = numbers.iter().chain(words).max().map_or(0, |last| last + 1);
        let starts_with_text = words.contains(&0) && keys[0].ends_with("site");
        while rows.read_record(&mut row)? {
            let line = first_line + rows.position().line() as u32 - 1;
            let cell = |column: usize| row.get(column).unwrap_or("").trim();
            if self.header.is_skipped(&row, starts_with_text) {
                continue;
            }
            self.check_row(&row, needed).with_context(|| format!("line {line}"))?;
            for (&column, values) in numbers.iter().zip(&mut numeric) {
                if !values.push(cell(column)) {
                    let (title, cell) = (self.title(column), shorten(cell(column), 40));
                    bail!("line {line}: {title} is \"{cell}\", which is not a number");
                }
            }
            for (&column, text) in words.iter().zip(&mut texts) {
                let id = text.id(cell(column));
                text.ids.push(id);
            }
            lines.push(line);
        }
        ensure!(!lines.is_empty(), "it has no rows after the header on line {first_line}");
        let numbers = numbers::settle(numeric, *separator).map_err(|(at, row, written)| {
            anyhow::anyhow!(
                "line {}: {} is \"{written}\", in which the mark may be a decimal one or group \
                thousands; give --decimal point or --decimal comma",
                lines[row],
                self.title(numbers[at]),
            )
        })?;
        Ok(Columns { numbers, words: texts, lines })
    }

    fn check_row(&self, row: &csv::StringRecord, needed: usize) -> Result<()> {
        let (cells, columns) = (row.len(), self.keys().len());
        ensure!(
            cells <= columns || row.iter().skip(columns).all(|cell| cell.trim().is_empty()),
            "it has {cells} cells, but the header has {columns}; a value with a separator needs quotes"
        );
        // A spreadsheet may leave out the empty cells at the end.
        ensure!(cells > 1 || needed <= 1, "it has 1 cell, but the header has {columns}");
        ensure!(!row.as_slice().contains('\n') || cells >= columns, "a quote is never closed");
        let first = row.iter().map(str::trim).find(|cell| !cell.is_empty()).unwrap_or("");
        let is_sum = ["total", "totals", "sum"].iter().any(|it| first.eq_ignore_ascii_case(it));
        ensure!(!is_sum, "it looks like a row of totals; remove it");
        Ok(())
    }
}
