//! Finds a sheet's header, and with it the separator.

use anyhow::{Result, bail};
use laggard_words::shorten;

/// With one column they tie, and the first keeps decimal commas whole.
const SEPARATORS: [u8; 4] = *b"\t;|,";
/// How far down the header may be.
const MOST_ROWS: usize = 100;
const MOST_BYTES: usize = 1 << 20;

pub struct Header {
    pub titles: Vec<String>,
    pub keys: Vec<String>,
    pub separator: u8,
    /// Its line, from 1.
    pub line: u32,
    /// Where the rows begin in the text.
    pub end: usize,
}

/// A name without its case and punctuation: `Duration (ms)` is `duration_ms`.
pub fn key(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

impl Header {
    /// Of the rows that pass, it is the first with most columns.
    pub fn find(text: &str, check: impl Fn(&[String]) -> Result<(), String>) -> Result<Self> {
        let start = (0..=text.len().min(MOST_BYTES)).rev().find_map(|end| text.get(..end));
        let mut best: Option<((bool, usize), Self)> = None;
        for separator in SEPARATORS {
            let mut rows = super::reader(start.unwrap_or(""), separator);
            let mut row = csv::StringRecord::new();
            for _ in 0..MOST_ROWS {
                if !rows.read_record(&mut row)? {
                    break;
                }
                let titles: Vec<String> = row.iter().map(|it| it.trim().to_owned()).collect();
                let keys: Vec<String> = titles.iter().map(|it| key(it)).collect();
                let names = keys.iter().filter(|it| it.starts_with(char::is_alphabetic));
                let merit = (check(&keys).is_ok(), names.count());
                if best.as_ref().is_none_or(|(most, _)| merit > *most) {
                    let (line, end) = (rows.position().line() - 1, rows.position().byte());
                    let (line, end) = (line as u32, end as usize);
                    best = Some((merit, Self { titles, keys, separator, line, end }));
                }
            }
        }
        let Some((_, header)) = best else { bail!("it is empty") };
        if let Err(lack) = check(&header.keys) {
            let (line, titles) = (header.line, shorten(&header.titles.join(", "), 200));
            bail!("{lack}. The nearest to a header is line {line}: {titles}");
        }
        Ok(header)
    }

    /// Whether a row is blank, a comment, or the header again. `#N/A`, `#DIV/0!` and `#NAME?` are
    /// a spreadsheet's values, and a column of text may hold `#pragma omp for`.
    pub fn is_skipped(&self, row: &csv::StringRecord, starts_with_text: bool) -> bool {
        let text = row.as_slice().trim_start();
        let is_value = |cell: &str| {
            starts_with_text || cell.eq_ignore_ascii_case("#n/a") || cell.ends_with(['!', '?'])
        };
        let is_data = || row.len() > 1 && row.len() == self.keys.len() && is_value(row[0].trim());
        matches!(text.as_bytes(), [] | [0x1a])
            || text.starts_with('#') && !is_data()
            || row.iter().map(str::trim).eq(self.titles.iter().map(String::as_str))
    }
}
