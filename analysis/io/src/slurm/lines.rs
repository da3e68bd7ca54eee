//! `sacct`'s tables: finding the header, and splitting lines into cells.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::fields::{Cells, Field};
use super::{Accounts, Options, Row};

const DELIMITERS: [char; 4] = ['|', '\t', ';', ','];
/// Columns whose text may hold a newline or the delimiter, which `sacct` does not quote.
const FREE: [&str; 11] = [
    "jobname",
    "constraints",
    "comment",
    "submitline",
    "workdir",
    "admincomment",
    "systemcomment",
    "extra",
    "stdin",
    "stdout",
    "stderr",
];
/// The lines that one row's text is followed over.
const MOST_LINES: usize = 100;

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

pub fn rows(text: &str, options: &Options) -> Result<Accounts> {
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
    let (mut accounts, mut first_error) = (Accounts::default(), None);
    while let Some((line, number)) = lines.next() {
        let is_data = line.trim_start().starts_with(|c: char| c.is_ascii_digit());
        let below = lines.peek().map_or("", |(line, _)| line);
        if let Some(header) = (!is_data).then(|| Layout::of_header(line, below)).flatten() {
            layout = Some(header);
            continue;
        }
        let Some(layout) = layout.as_ref().filter(|_| !is_rule(line)) else { continue };
        let error = match layout.row(line, options) {
            Ok(row) => {
                accounts.rows.push(row);
                continue;
            }
            Err(error) => error.context(format!("line {number}")),
        };
        if !layout.may_be_broken_by_text(line, is_data) {
            return Err(error);
        }
        match layout.rejoined(line, lines.clone().map(|(line, _)| line), options) {
            Some((row, more)) => {
                accounts.rows.push(row);
                lines.nth(more - 1);
            }
            None => {
                accounts.left_out.push(number);
                first_error.get_or_insert(error);
            }
        }
    }
    first_error.filter(|_| accounts.rows.is_empty()).map_or(Ok(accounts), Err)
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

    /// The columns that may hold the delimiter. With commas a list of nodes does too.
    fn free(&self) -> impl Iterator<Item = usize> {
        let lists = matches!(self.split, Split::At(',')).then_some("nodelist");
        let place = |name| self.titles.iter().position(|it| it.trim().eq_ignore_ascii_case(name));
        lists.into_iter().chain(FREE).filter_map(place)
    }

    fn texts(&self, line: &str) -> Vec<String> {
        let mut texts = self.split.cells(line);
        while texts.len() > self.titles.len() && texts.pop_if(|it| it.trim().is_empty()).is_some() {
        }
        texts
    }

    /// A line that has the right columns and a wrong value is no such case.
    fn may_be_broken_by_text(&self, line: &str, is_data: bool) -> bool {
        let fits = match self.split {
            Split::Aligned(ref starts) => is_data && starts.last() < Some(&line.len()),
            _ => self.texts(line).len() == self.titles.len(),
        };
        !fits && self.free().next().is_some()
    }

    /// The row that a line makes with the fewest of those after it, and how many those are.
    fn rejoined<'a>(
        &self,
        line: &str,
        after: impl Iterator<Item = &'a str>,
        options: &Options,
    ) -> Option<(Row, usize)> {
        self.split.mark()?;
        let mut joined = line.to_owned();
        for (more, next) in (1..MOST_LINES).zip(after) {
            if self.texts(&joined).len() >= self.titles.len() || self.row(next, options).is_ok() {
                break;
            }
            joined += " ";
            joined += next;
            if let Ok(row) = self.row(&joined, options) {
                return Some((row, more));
            }
        }
        None
    }

    fn row(&self, line: &str, options: &Options) -> Result<Row> {
        let (texts, columns) = (self.texts(line), self.titles.len());
        let Some(mark) = self.split.mark().filter(|_| texts.len() != columns) else {
            return self.read(&texts, options);
        };
        let misfit = || anyhow!("there are {columns} columns, but it has {}", texts.len());
        let more = texts.len().checked_sub(columns).ok_or_else(misfit)?;
        // A list of nodes has commas far more often than free text does.
        let is_list = |at: &usize| matches!(self.fields[*at], Some(Field::NodeList));
        let list = self
            .free()
            .find(is_list)
            .filter(|at| texts[*at].contains('[') || self.free().count() == 1);
        let places = self.free().filter(|at| list.is_none_or(|list| *at == list));
        let mut readings = places.filter_map(|at| {
            let mut texts = texts.clone();
            let joined = texts[at..=at + more].join(&mark);
            texts.splice(at..=at + more, [joined]);
            self.read(&texts, options).ok()
        });
        // If several columns could hold the surplus, only the name may be left in doubt.
        let mut row = readings.next().ok_or_else(misfit)?;
        for other in readings {
            ensure!(Row { name: row.name.clone(), ..other.clone() } == row, misfit());
            row.name = row.name.filter(|it| Some(it) == other.name.as_ref());
        }
        Ok(row)
    }

    fn read(&self, texts: &[String], options: &Options) -> Result<Row> {
        let mut cells = Cells::default();
        for (field, text) in self.fields.iter().zip(texts) {
            field.iter().for_each(|field| cells.set(*field, text));
        }
        cells.row(&options.zone)
    }
}
