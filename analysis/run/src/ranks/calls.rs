//! One rank's calls, in the order in which they ended.

use anyhow::{Result, ensure};
use laggard_dump::tables::COMMUNICATIONS;
use laggard_dump::{Narrow, Place, ReadError, Run};
use laggard_record::Communication;

/// The narrow rows held for all ranks together. One rank may always hold a batch as it was recorded,
/// which would otherwise be decompressed again and again.
const ROWS: usize = 2_000_000;
const FEWEST_ROWS: usize = 1024;
/// The rows that one rank has unpacked.
const UNPACKED: usize = 8;
/// A call has a row for each request that it completes.
const MOST_IN_A_CALL: usize = 1 << 20;

/// It holds no file open.
pub struct Calls {
    process: String,
    place: Place,
    most_rows: usize,
    narrow: Narrow<Communication>,
    ends_at_damage: bool,
    damage: Option<String>,
    rows: Vec<Communication>,
    next: usize,
}

impl Calls {
    /// `ranks` is the number of these that will be read together.
    pub fn new(process: &str, ranks: u32) -> Self {
        Self {
            process: process.to_owned(),
            place: Place::default(),
            most_rows: (ROWS / ranks.max(1) as usize).max(FEWEST_ROWS),
            narrow: Narrow::default(),
            ends_at_damage: false,
            damage: None,
            rows: Vec::new(),
            next: 0,
        }
    }

    /// Makes a damaged file end the calls, so that the other ranks can still be analysed.
    pub fn up_to_damage(self) -> Self {
        Self { ends_at_damage: true, ..self }
    }

    /// What ended them, if that did.
    pub fn damage(&self) -> Option<&str> {
        self.damage.as_deref()
    }

    /// The rows of the next call, after those of the parts before it; or one row that stands for
    /// lost ones. The last row is never a part. `None` at the end, which a running job may move on.
    #[inline]
    pub fn next(&mut self, run: &Run) -> Result<Option<&[Communication]>> {
        let mut len = 0;
        loop {
            if self.next + len == self.rows.len() && !self.refill(run)? {
                break;
            }
            let rows = &self.rows[self.next..];
            if len > 0 && !continues(&rows[len - 1], &rows[len]) {
                break;
            }
            len += 1;
            let why = "a call has impossibly many rows";
            ensure!(len <= MOST_IN_A_CALL, run.damaged(&COMMUNICATIONS, &self.process, why));
        }
        let rows = &self.rows[self.next..self.next + len];
        if rows.last().is_none_or(|last| last.operation.is_part()) {
            return Ok(None);
        }
        self.next += len;
        Ok(Some(rows))
    }

    /// Makes the last `rows` that were returned come again.
    pub fn put_back(&mut self, rows: usize) {
        self.next -= rows;
    }

    /// Returns whether there are more rows.
    fn refill(&mut self, run: &Run) -> Result<bool> {
        self.rows.drain(..std::mem::take(&mut self.next));
        let before = self.rows.len();
        if self.damage.is_none() {
            match self.unpack(run) {
                Err(error @ ReadError::Damaged { .. }) if self.ends_at_damage => {
                    self.damage = Some(error.to_string());
                }
                unpacked => unpacked?,
            }
        }
        Ok(self.rows.len() > before)
    }

    fn unpack(&mut self, run: &Run) -> Result<(), ReadError> {
        if self.narrow.is_empty() {
            self.narrow =
                run.more_narrow(&COMMUNICATIONS, &self.process, &mut self.place, self.most_rows)?;
        }
        for row in self.narrow.by_ref().take(UNPACKED) {
            self.rows.push(row?);
        }
        Ok(())
    }
}

#[inline]
fn continues(row: &Communication, next: &Communication) -> bool {
    let call = |row: &Communication| (row.timeline, row.context, row.start_ns, row.duration_ns);
    let is_same_call = row.lost.is_none() && !next.operation.is_part() && call(row) == call(next);
    next.lost.is_none() && (row.operation.is_part() || is_same_call)
}
