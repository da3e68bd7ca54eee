//! `sacct`'s tables: finding the header, and splitting lines into cells.

use anyhow::{Context, Result, bail, ensure};

use super::fields::{Cells, Field};
use super::{Options, Row};

const DELIMITERS: [char; 4] = ['|', '\t', ';', ','];
/// Columns whose text may hold the delimiter, which `sacct` does not quote.
const FREE: [&str; 6] = ["jobname", "constraints", "comment", "submitline", "workdir", "nodelist"];

enum Split {
    At(char),
    /// Any other `--delimiter`, which no spreadsheet has quoted.
    Around(String),
    /// Where each column begins, in bytes, as `printf` counts them.
    Aligned(Vec<usize>),
}

struct Layout {
    split: Split,
    titles: Vec<String>,
    fields: Vec<Option<Field>>,
}

pub fn rows(text: &str, options: &Options) -> Result<Vec<Row>> {
    let is_noise = |line: &str| {
        let line = line.trim_matches(|c: char| c.is_whitespace() || "|;,\"\u{1a}".contains(c));
        line.is_empty()
            || line.starts_with(['#', '$'])
            || ["sacct:", "```"].iter().any(|it| line.starts_with(it))
    };
    let lines = text.lines().map(|it| it.trim_start_matches('\u{feff}')).zip(1..);
    let mut lines = lines.filter(|(line, _)| !is_noise(line)).peekable();
    let has_header = lines.clone().take(100).any(|(line, _)| Layout::of_header(line, "").is_some());
    let mut layout = match &options.format {
        _ if has_header => None,
        Some(format) => Some(Layout::of_format(format, lines.clone().map(|(line, _)| line))?),
        None if lines.peek().is_none() => bail!("it is empty"),
        None => bail!(
            "it has no header with JobID; if sacct ran with --noheader, give its columns with \
            --sacct-format"
        ),
    };
    let mut rows = Vec::new();
    while let Some((line, number)) = lines.next() {
        let is_data = line.trim_start().starts_with(|c: char| c.is_ascii_digit());
        let below = lines.peek().map_or("", |(line, _)| line);
        if let Some(header) = (!is_data).then(|| Layout::of_header(line, below)).flatten() {
            layout = Some(header);
        } else if let Some(layout) = layout.as_ref().filter(|_| !is_rule(line)) {
            rows.push(layout.row(line, options).with_context(|| format!("line {number}"))?);
        }
    }
    Ok(rows)
}

fn is_rule(line: &str) -> bool {
    line.contains('-') && line.bytes().all(|it| b"- ".contains(&it))
}

/// Where each run of marked places begins.
fn starts(marks: impl Iterator<Item = bool>) -> Vec<usize> {
    let mut before = false;
    let begins = |&(_, mark): &(usize, bool)| !std::mem::replace(&mut before, mark) && mark;
    marks.enumerate().filter(begins).map(|(at, _)| at).collect()
}

/// What stands between all of a header's titles, if that is none of the usual delimiters.
fn other_delimiter(header: &str) -> Option<&str> {
    let gaps = header.split(|c: char| c.is_alphanumeric() || "_\" ".contains(c));
    let mut gaps = gaps.filter(|it| !it.is_empty());
    let first = gaps.next().filter(|it| it.strip_prefix(DELIMITERS) != Some(""))?;
    gaps.all(|it| it == first).then_some(first)
}

impl Split {
    fn mark(&self) -> Option<String> {
        match self {
            Self::At(mark) => Some(mark.to_string()),
            Self::Around(mark) => Some(mark.clone()),
            Self::Aligned(_) => None,
        }
    }

    fn cells(&self, line: &str) -> Vec<String> {
        match self {
            // A spreadsheet's quotes, or a job's name that merely begins with one.
            &Self::At(mark) if line.starts_with('"') || line.contains(&format!("{mark}\"")) => {
                let mut reader = csv::ReaderBuilder::new();
                reader.delimiter(mark as u8).has_headers(false).buffer_capacity(256);
                let is_closed = line.matches('"').count().is_multiple_of(2);
                let mut reader = reader.quoting(is_closed).from_reader(line.as_bytes());
                let cells = reader.records().flatten().next().unwrap_or_default();
                cells.iter().map(str::to_owned).collect()
            }
            &Self::At(mark) => line.split(mark).map(str::to_owned).collect(),
            Self::Around(mark) => line.split(mark).map(str::to_owned).collect(),
            Self::Aligned(starts) => {
                let ends = starts.iter().skip(1).chain([&usize::MAX]);
                let cell = |(start, end): (&usize, &usize)| {
                    let bytes = line.as_bytes().get(*start..line.len().min(*end));
                    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
                };
                starts.iter().zip(ends).map(cell).collect()
            }
        }
    }
}

impl Layout {
    fn new(split: Split, mut titles: Vec<String>) -> Option<Self> {
        while titles.pop_if(|it| it.trim().is_empty()).is_some() {}
        let fields: Vec<_> = titles.iter().map(|it| Field::named(it)).collect();
        let has_id = fields.iter().any(|it| matches!(it, Some(Field::Id | Field::RawId)));
        // A job may be named `jobid`, but its row has a number too.
        let is_row = titles.iter().any(|it| it.trim().starts_with(|c: char| c.is_ascii_digit()));
        (has_id && !is_row).then_some(Self { split, titles, fields })
    }

    fn of_header(line: &str, below: &str) -> Option<Self> {
        // The command that a pasted session begins with names the columns too.
        if line.contains("sacct ") || !line.contains(['J', 'j']) {
            return None;
        }
        let marks = if is_rule(below) { below } else { line };
        let split = match (other_delimiter(line), DELIMITERS.iter().find(|it| line.contains(**it)))
        {
            // An aligned title that does not fit ends in a plus.
            (Some(mark), _) if mark != "+" => Split::Around(mark.into()),
            (_, Some(mark)) => Split::At(*mark),
            _ => Split::Aligned(starts(marks.bytes().map(|it| it != b' '))),
        };
        let titles = split.cells(line);
        Self::new(split, titles)
    }

    fn of_format<'a>(format: &str, lines: impl Iterator<Item = &'a str> + Clone) -> Result<Self> {
        let titles: Vec<String> = format.split(',').map(str::to_owned).collect();
        let first = lines.clone().next().unwrap_or_default();
        let splits = |mark: &char| first.matches(*mark).count() + 1 >= titles.len();
        let split = DELIMITERS.into_iter().find(splits).map(Split::At).unwrap_or_else(|| {
            let mut is_used = Vec::new();
            for line in lines {
                is_used.resize(is_used.len().max(line.len()), false);
                is_used.iter_mut().zip(line.bytes()).for_each(|(used, it)| *used |= it != b' ');
            }
            Split::Aligned(starts(is_used.into_iter()))
        });
        let fits = !matches!(&split, Split::Aligned(starts) if starts.len() != titles.len());
        ensure!(fits, "its lines do not have the {} columns of --sacct-format", titles.len());
        Self::new(split, titles).context("--sacct-format has neither JobID nor JobIDRaw")
    }

    fn row(&self, line: &str, options: &Options) -> Result<Row> {
        let (mut texts, columns) = (self.split.cells(line), self.titles.len());
        while texts.len() > columns && texts.pop_if(|it| it.trim().is_empty()).is_some() {}
        if let Some(mark) = self.split.mark() {
            let (found, more) = (texts.len(), texts.len().saturating_sub(columns));
            let place = |name| self.titles.iter().position(|it| it.eq_ignore_ascii_case(name));
            // With commas it is a list of nodes that is split, and with bars a name or a constraint.
            let mut free = FREE.into_iter().filter(|it| (*it == "nodelist") == (mark == ","));
            let at = if more > 0 { free.find_map(place) } else { None };
            let fits = found == columns || at.is_some();
            ensure!(fits, "there are {columns} columns, but it has {found}");
            if let Some(at) = at {
                let joined = texts[at..=at + more].join(&mark);
                texts.splice(at..=at + more, [joined]);
            }
        }
        let mut cells = Cells::default();
        for (field, text) in self.fields.iter().zip(&texts) {
            field.iter().for_each(|field| cells.set(*field, text));
        }
        cells.row(&options.zone)
    }
}
