//! The format of a checkpoint's files.
//!
//! ```text
//! "LAGSTATE" | version:u32 | length:u32 | header, as JSON | CRC-32 of all that | body | CRC-32 of the body
//! ```
//!
//! Numbers are little-endian. A rank's body is its arrays, in the order of their names.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use crate::places::Id;

const MAGIC: &[u8; 8] = b"LAGSTATE";
const VERSION: u32 = 1;
const LONGEST_HEADER: u32 = 64 << 20;
/// What is read, written or sent at once. It stays in the cache between a checksum and a copy.
pub const SLICE: usize = 1 << 20;
/// The disk is set to work each time that so much has been written.
const WRITE_BEHIND: u64 = 8 << 20;

/// An array of the program's.
pub struct Array {
    data: *mut u8,
    bytes: usize,
}

pub type Arrays = BTreeMap<String, Array>;

// SAFETY: it is used only inside the program's own calls, on whichever thread makes them.
unsafe impl Send for Array {}

impl Array {
    /// # Safety
    /// The bytes stay valid, and nothing else uses them during a save or a restore.
    pub unsafe fn new(data: *mut u8, bytes: usize) -> Self {
        Self { data: if bytes == 0 { std::ptr::dangling_mut() } else { data }, bytes }
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the promise made to `new`.
        unsafe { std::slice::from_raw_parts_mut(self.data, self.bytes) }
    }
}

pub fn total_bytes(arrays: &Arrays) -> u64 {
    arrays.values().map(|it| it.bytes as u64).sum()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub id: Id,
    pub step: i64,
    pub ranks: usize,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// A rank's arrays, with the bytes of each.
    Arrays { rank: usize, sizes: BTreeMap<String, u64> },
    /// That of the member at a place in a set. Each member is a rank, and the length of its whole file.
    Parity { members: Vec<(usize, u64)>, place: usize, bytes: u64 },
}

/// What no older checkpoint would mend, so that none is tried.
#[derive(Debug)]
pub struct Unfit(pub String);

impl std::fmt::Display for Unfit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Unfit {}

impl Header {
    pub fn of_arrays(id: Id, step: i64, (rank, ranks): (usize, usize), arrays: &Arrays) -> Self {
        let sizes = arrays.iter().map(|(name, it)| (name.clone(), it.bytes as u64)).collect();
        Self { id, step, ranks, content: Content::Arrays { rank, sizes } }
    }

    fn body_bytes(&self) -> u64 {
        match &self.content {
            Content::Arrays { sizes, .. } => sizes.values().copied().fold(0, u64::saturating_add),
            Content::Parity { bytes, .. } => *bytes,
        }
    }

    fn encode(&self) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(self)?;
        ensure!(json.len() <= LONGEST_HEADER as usize, "the names of the arrays take over 64 MiB");
        let mut bytes =
            [MAGIC, &VERSION.to_le_bytes()[..], &(json.len() as u32).to_le_bytes(), &json].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Also returns its length.
    fn read(from: &mut impl Read) -> Result<(Self, u64)> {
        let mut bytes = vec![0; 16];
        from.read_exact(&mut bytes)?;
        let [_, _, version, length] =
            std::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
        ensure!(bytes.starts_with(MAGIC) && length <= LONGEST_HEADER, "its header is damaged");
        from.by_ref().take(length.into()).read_to_end(&mut bytes)?;
        ensure!(read_sum(from)? == crc32fast::hash(&bytes), "its header is damaged");
        if version != VERSION {
            bail!(Unfit(format!(
                "it has version {version} of the format, and this library reads version {VERSION}"
            )));
        }
        Ok((serde_json::from_slice(&bytes[16..])?, bytes.len() as u64 + 4))
    }
}

fn read_sum(from: &mut impl Read) -> io::Result<u32> {
    let mut sum = [0; 4];
    from.read_exact(&mut sum).map(|()| u32::from_le_bytes(sum))
}

/// A file that is being written.
pub struct Writer {
    file: File,
    sum: Hasher,
    length: u64,
    sent_on: u64,
}

impl Writer {
    /// A file that is there is written over.
    pub fn create(path: &Path, header: &Header) -> Result<Self> {
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let header = header.encode()?;
        file.write_all(&header)?;
        Ok(Self { file, sum: Hasher::new(), length: header.len() as u64, sent_on: 0 })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        for slice in bytes.chunks(SLICE) {
            self.sum.update(slice);
            self.file.write_all(slice)?;
            self.length += slice.len() as u64;
            // Whole pages only, since one that is being written would make the next write wait.
            let due = self.length / WRITE_BEHIND * WRITE_BEHIND;
            if due > self.sent_on {
                let (from, bytes) = (self.sent_on as i64, (due - self.sent_on) as i64);
                // SAFETY: it takes only numbers. It merely begins what `sync` finishes, and reports.
                unsafe {
                    libc::sync_file_range(
                        self.file.as_raw_fd(),
                        from,
                        bytes,
                        libc::SYNC_FILE_RANGE_WRITE,
                    )
                };
                self.sent_on = due;
            }
        }
        Ok(())
    }

    /// The file is whole then, and durable once it has been synced.
    pub fn finish(mut self) -> Result<File> {
        self.file.write_all(&self.sum.finalize().to_le_bytes())?;
        self.file.set_len(self.length + 4)?;
        Ok(self.file)
    }
}

pub fn write_arrays(path: &Path, header: &Header, arrays: &mut Arrays) -> Result<File> {
    let mut writer = Writer::create(path, header)?;
    arrays.values_mut().try_for_each(|array| writer.write(array.bytes()))?;
    writer.finish()
}

/// A file whose header has been read.
pub struct Reader<R> {
    from: R,
    pub header: Header,
    /// Where its body begins.
    pub body_at: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(mut from: R) -> Result<Self> {
        let (header, body_at) = Header::read(&mut from)?;
        Ok(Self { from, header, body_at })
    }

    /// That of the whole file.
    pub fn length(&self) -> u64 {
        self.body_at.saturating_add(self.header.body_bytes()).saturating_add(4)
    }

    fn read(&mut self, slice: &mut [u8], sum: &mut Hasher) -> Result<()> {
        self.from.read_exact(slice).context("it is cut short")?;
        sum.update(slice);
        Ok(())
    }

    fn check(&mut self, sum: Hasher) -> Result<()> {
        let stored = read_sum(&mut self.from).context("it is cut short")?;
        ensure!(stored == sum.finalize(), "it is damaged: its checksum is wrong");
        Ok(())
    }

    /// Passes on the body, which is right only if this succeeds.
    pub fn verify(&mut self, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut left, mut sum, mut room) =
            (self.header.body_bytes(), Hasher::new(), vec![0; SLICE]);
        while left > 0 {
            let slice = &mut room[..left.min(SLICE as u64) as usize];
            self.read(slice, &mut sum)?;
            take(slice)?;
            left -= slice.len() as u64;
        }
        self.check(sum)
    }

    /// Fills the arrays, unless they are not the ones that were saved. They are right only if this succeeds.
    pub fn load(&mut self, arrays: &mut Arrays) -> Result<()> {
        let Content::Arrays { sizes, .. } = &self.header.content else {
            bail!("it holds no arrays")
        };
        for name in sizes.keys().chain(arrays.keys()) {
            let unfit = match (sizes.get(name), arrays.get(name).map(|it| it.bytes as u64)) {
                (Some(then), Some(now)) if *then == now => continue,
                (Some(then), Some(now)) => {
                    format!("was saved with {then} bytes, and now has {now}")
                }
                (Some(_), None) => "was saved, and is not protected now".into(),
                (None, _) => "is protected now, and was not saved".into(),
            };
            bail!(Unfit(format!("the array {name:?} {unfit}")));
        }
        let mut sum = Hasher::new();
        for array in arrays.values_mut() {
            array.bytes().chunks_mut(SLICE).try_for_each(|slice| self.read(slice, &mut sum))?;
        }
        self.check(sum)
    }
}
