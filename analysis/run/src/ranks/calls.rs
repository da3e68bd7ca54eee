//! One rank's calls, in the order in which they ended.

use anyhow::{Result, ensure};
use laggard_dump::tables::COMMUNICATIONS;
use laggard_dump::{Place, ReadError, Rows, Run};
use laggard_record::Communication;

use super::packed::Packed;

/// The packed rows held for all ranks together, and the fewest for one.
const ROWS: usize = 2_000_000;
const FEWEST_ROWS: usize = 128;
/// The rows that one rank has unpacked.
const UNPACKED: usize = 8;
/// A call has a row for each request that it completes.
const MOST_IN_A_CALL: usize = 1 << 20;

/// It holds no file open, unless it is read [`alone`](Self::alone).
pub struct Calls {
    process: String,
    place: Place,
    most_rows: usize,
    packed: Packed,
    /// Takes the place of those three for a rank that is read alone.
    stream: Option<Box<Rows<Communication>>>,
    /// Set if damage is to end the calls, and not be an error. It then holds what was found.
    pub damage: Option<Option<String>>,
    rows: Vec<Communication>,
    next: usize,
}

impl Calls {
    /// `ranks` is the number of these that will be read together.
    pub fn new(process: &str, ranks: u32) -> Self {
        let most_rows = (ROWS / ranks.max(1) as usize).max(FEWEST_ROWS);
        Self {
            process: process.to_owned(),
            place: Place::default(),
            most_rows,
            packed: Packed::default(),
            stream: None,
            damage: None,
            rows: Vec::new(),
            next: 0,
        }
    }

    /// For a rank that is read to its end before the next. It holds a whole batch, and so decodes
    /// each only once, and packs nothing. Damage is always an error.
    pub fn alone(run: &Run, process: &str) -> Result<Self> {
        let stream = Some(Box::new(run.rows(&COMMUNICATIONS, process)?));
        Ok(Self { stream, ..Self::new(process, 1) })
    }

    /// Makes a damaged file end the calls, so that the other ranks can still be analysed.
    pub fn up_to_damage(self) -> Self {
        Self { damage: Some(None), ..self }
    }

    /// The rows of the next call, after those of the parts before it; or one row that stands for
    /// lost ones. The last row is never a part. `None` at the end, which a running job may move on.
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

    fn refill(&mut self, run: &Run) -> Result<bool> {
        self.rows.drain(..std::mem::take(&mut self.next));
        let before = self.rows.len();
        if let Some(stream) = &mut self.stream {
            for row in stream.take(UNPACKED) {
                self.rows.push(row?);
            }
            return Ok(self.rows.len() > before);
        }
        self.rows.extend(self.packed.by_ref().take(UNPACKED));
        if self.rows.len() == before {
            let more = run.more(&COMMUNICATIONS, &self.process, &mut self.place, self.most_rows);
            self.packed = match (more, &mut self.damage) {
                (Err(error @ ReadError::Damaged { .. }), Some(damage)) => {
                    *damage = Some(error.to_string());
                    Packed::default()
                }
                (more, _) => Packed::new(&more?),
            };
            self.rows.extend(self.packed.by_ref().take(UNPACKED));
        }
        Ok(self.rows.len() > before)
    }
}

fn continues(row: &Communication, next: &Communication) -> bool {
    let call = |row: &Communication| (row.timeline, row.context, row.start_ns, row.duration_ns);
    let is_same_call = row.lost.is_none() && !next.operation.is_part() && call(row) == call(next);
    next.lost.is_none() && (row.operation.is_part() || is_same_call)
}
