//! Numbers with either decimal mark, and with thousands grouped or not.
//!
//! Most say for themselves which mark they use. `1,234` and `1.234` do not, and follow the others.

/// The mark before the decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

const MISSING: [&str; 7] = ["", "-", "na", "n/a", "#n/a", "nan", "null"];

/// One column.
pub struct Numbers {
    given: Option<Decimal>,
    values: Vec<f64>,
    /// Whether some value could be read only with a point, and only with a comma.
    proven: [bool; 2],
    /// The rows that can be read both ways, and their values with a comma.
    doubtful: Vec<(usize, f64)>,
    first_doubtful: Option<String>,
}

/// Reads a number, if its groups are of three digits.
fn parse(text: &str, decimal: Decimal) -> Option<f64> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (sign, text) = text.strip_prefix(['-', '−']).map_or((1.0, text), |rest| (-1.0, rest));
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let mut groups = whole.split([other, ' ', '\'', '’', '\u{a0}', '\u{202f}']);
    let mut plain = groups.next()?.to_owned();
    let may_lead = (1..=3).contains(&plain.len()) && !plain.starts_with('0');
    for group in groups {
        let is_group = group.len() == 3 && group.bytes().all(|it| it.is_ascii_digit());
        (may_lead && is_group).then(|| plain += group)?;
    }
    if !fraction.is_empty() {
        plain.extend([".", fraction]);
    }
    plain.parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0).map(|it| sign * it)
}

impl Numbers {
    pub fn new(given: Option<Decimal>) -> Self {
        let (values, proven, doubtful, first_doubtful) = Default::default();
        Self { given, values, proven, doubtful, first_doubtful }
    }

    /// Returns false if the cell is no number.
    pub fn push(&mut self, cell: &str) -> bool {
        self.read(cell).map(|value| self.values.push(value)).is_some()
    }

    fn read(&mut self, cell: &str) -> Option<f64> {
        if self.given != Some(Decimal::Comma)
            && let Some(value) = cell.parse::<f64>().ok().filter(|it| it.is_finite())
        {
            match cell.rfind('.') {
                None => return Some(value),
                Some(at) if cell.len() - at != 4 => {
                    self.proven[0] = true;
                    return Some(value);
                }
                Some(_) => {}
            }
        }
        if MISSING.iter().any(|it| cell.eq_ignore_ascii_case(it)) {
            return Some(f64::NAN);
        }
        if let Some(decimal) = self.given {
            return parse(cell, decimal);
        }
        match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
            (Some(point), Some(comma)) if point != comma => {
                self.first_doubtful.get_or_insert_with(|| cell.into());
                self.doubtful.push((self.values.len(), comma));
                Some(point)
            }
            (Some(either), Some(_)) => Some(either),
            (point, comma) => {
                self.proven[usize::from(point.is_none())] = true;
                point.or(comma)
            }
        }
    }
}

/// Each column's values. Fails with the column, row and text of a value that nothing decides.
pub fn settle(
    columns: Vec<Numbers>,
    separator: u8,
) -> Result<Vec<Vec<f64>>, (usize, usize, String)> {
    let anywhere = [0, 1].map(|mark| columns.iter().any(|it| it.proven[mark]));
    let settle = |(at, column): (usize, Numbers)| {
        let Numbers { mut values, proven, doubtful, first_doubtful, .. } = column;
        let Some(written) = first_doubtful else { return Ok(values) };
        match if proven == [false; 2] { anywhere } else { proven } {
            [true, false] => {}
            [false, true] => doubtful.into_iter().for_each(|(row, value)| values[row] = value),
            // Where commas are decimal marks, they are not separators.
            [false, false] if separator == b',' && written.contains('.') => {}
            _ => return Err((at, doubtful[0].0, written)),
        }
        Ok(values)
    };
    columns.into_iter().enumerate().map(settle).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str], separator: u8) -> Option<Vec<f64>> {
        let mut column = Numbers::new(None);
        cells.iter().all(|cell| column.push(cell)).then_some(())?;
        settle(vec![column], separator).ok()?.pop()
    }

    #[test]
    fn a_doubtful_mark_follows_the_others() {
        assert_eq!(read(&["1.234", "2,5"], b';'), Some(vec![1234.0, 2.5]));
        assert_eq!(read(&["1.234", "2.5e3"], b';'), Some(vec![1.234, 2500.0]));
        assert_eq!(read(&["1,234", "1,000,000"], b','), Some(vec![1234.0, 1e6]));
        assert_eq!(read(&["1,234", "-0,125"], b';'), Some(vec![1.234, -0.125]));
        assert_eq!(read(&["1 234,5", "1'000", "1,5E+03"], b';'), Some(vec![1234.5, 1e3, 1500.0]));
        assert_eq!(read(&["1.234", "7"], b','), Some(vec![1.234, 7.0]));
    }

    #[test]
    fn what_nothing_decides_is_refused() {
        for cells in [&["1.234"][..], &["1,234"], &["1,234", "1.5", "1,5"], &["1,23,4"], &["inf"]] {
            assert_eq!(read(cells, b';'), None, "{cells:?}");
        }
    }
}
