//! The CRC-32 of a whole Parquet file.
//!
//! It is part of the footer's name for the file's writer, and counts there as zeros. Any other writer
//! puts its own name there, so a file that it rewrites has no stale checksum.

use std::ops::Range;

const MARK: &str = "(build crc32:";
const BLANK: &str = "00000000";

/// The name for a file that [`fill`] will complete.
pub fn created_by() -> String {
    format!("laggard version {} {MARK}{BLANK})", env!("CARGO_PKG_VERSION"))
}

/// Where the checksum's digits are. Only the footer's end is searched, which holds no row's text.
fn place(file: &[u8]) -> Option<Range<usize>> {
    let from = file.len().saturating_sub(1024);
    let mark = file[from..].windows(MARK.len()).rposition(|it| it == MARK.as_bytes())?;
    let start = from + mark + MARK.len();
    Some(start..start + BLANK.len()).filter(|digits| digits.end <= file.len())
}

fn digits(file: &[u8], place: &Range<usize>) -> String {
    let mut hasher = crc32fast::Hasher::new();
    [&file[..place.start], BLANK.as_bytes(), &file[place.end..]]
        .iter()
        .for_each(|it| hasher.update(it));
    format!("{:08x}", hasher.finalize())
}

pub fn fill(file: &mut [u8]) {
    if let Some(place) = place(file) {
        let digits = digits(file, &place);
        file[place].copy_from_slice(digits.as_bytes());
    }
}

/// `None` if the file has no checksum.
pub fn holds(file: &[u8]) -> Option<bool> {
    place(file).map(|place| digits(file, &place).as_bytes() == &file[place])
}
