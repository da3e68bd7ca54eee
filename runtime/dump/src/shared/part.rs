//! One write to a shared file. All numbers are little-endian, and all lengths are padded to 8 bytes.
//!
//! ```text
//! "ARROW1\0\0" | "LPRT" | kind | name's length | room | CRC | CRC | number | length | name | room | trailer
//! 0             8        12     14              16     24    28    32       40       48
//! ```
//!
//! Whichever part comes first, the file begins as Arrow's do. The first CRC covers what is before it and the name,
//! which never change. The second covers the number and the length, and the contents of all but a piece, whose
//! batches have checksums of their own. The trailer repeats the first CRC, and so shows that the part is whole.

use std::fs::File;
use std::io::{self, IoSlice, Seek, Write};
use std::os::unix::fs::FileExt;

use arrow_buffer::Buffer;

use crate::layout::MAGIC;

const MARK: &[u8; 12] = b"ARROW1\0\0LPRT";
const END_MARK: [u8; 4] = *b"LEND";
const FIXED_BYTES: usize = 48;
const TRAILER_BYTES: u64 = 8;
const LONGEST_NAME: usize = 256;
/// What is read at once, which is the trailer and the next part's head, and often more parts.
const READ_BYTES: usize = 1 << 10;
/// The most for contents that are read whole.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Some of a file that grows. Its number is its offset there, and it replaces whatever came from there on.
    Piece,
    /// All of a file that is replaced whole. The highest number holds. It may be written again in place.
    Version,
    /// It has no trailer, since Arrow's footer must end the file.
    Footer,
    /// These are of the roll.
    Joined,
    Left,
    Closed,
}

const KINDS: [Kind; 6] =
    [Kind::Piece, Kind::Version, Kind::Footer, Kind::Joined, Kind::Left, Kind::Closed];

/// A part, as its head describes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub kind: Kind,
    /// Where its head is in the file, and where its contents are.
    pub start: u64,
    pub contents: u64,
    pub room: u64,
    pub number: u64,
    pub len: u64,
}

fn checksum(parts: [&[u8]; 2]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    parts.into_iter().for_each(|bytes| hasher.update(bytes));
    hasher.finalize().to_le_bytes()
}

pub(crate) fn word(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// A part that is to be written.
pub(crate) struct Draft<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub number: u64,
    pub contents: &'a [u8],
}

impl Draft<'_> {
    fn head(&self, room: u64) -> Vec<u8> {
        let (name, mut head) = (self.name.as_bytes(), MARK.to_vec());
        head.extend([self.kind as u16, name.len() as u16].map(u16::to_le_bytes).as_flattened());
        head.extend(room.to_le_bytes());
        head.extend(checksum([&head, name]));
        let numbers = [self.number, self.contents.len() as u64].map(u64::to_le_bytes);
        head.extend(checksum([
            numbers.as_flattened(),
            if self.kind == Kind::Piece { &[] } else { self.contents },
        ]));
        head.extend(numbers.as_flattened());
        head.extend(name);
        head.resize(head.len().next_multiple_of(8), 0);
        head
    }

    /// Adds it to a file that is open to append, with room for at least so many bytes.
    pub fn append(&self, mut file: &File, room: u64) -> io::Result<Part> {
        let (len, number) = (self.contents.len() as u64, self.number);
        let room = room.max(len).next_multiple_of(8);
        let (head, mut tail) = (self.head(room), vec![0; (room - len) as usize]);
        if self.kind != Kind::Footer {
            tail.extend(head[24..28].iter().chain(&END_MARK));
        }
        let pieces = [&head, self.contents, &tail].map(IoSlice::new);
        let whole: usize = pieces.iter().map(|piece| piece.len()).sum();
        for _ in 0..3 {
            // The rest of a short write must not follow, since another's part may be in between.
            let written = file.write_vectored(&pieces)?;
            let end = file.stream_position()?;
            if written == whole && end % 8 == 0 {
                let start = end - whole as u64;
                return Ok(Part {
                    kind: self.kind,
                    start,
                    contents: start + head.len() as u64,
                    room,
                    number,
                    len,
                });
            }
            // This tells why it was short, or else lets the next part begin at a multiple of 8.
            file.write_all(&[0; 8][end as usize % 8..])?;
        }
        Err(io::ErrorKind::WriteZero.into())
    }

    /// Writes it over a part of the same kind and name that has room.
    pub fn overwrite(&self, file: &File, part: Part) -> io::Result<Part> {
        file.write_all_at(&[&self.head(part.room), self.contents].concat(), part.start)?;
        Ok(Part { number: self.number, len: self.contents.len() as u64, ..part })
    }
}

impl Part {
    /// The part whose head some bytes begin with, and its name.
    fn parse(bytes: &[u8], start: u64) -> Option<(Self, &str)> {
        let fixed = bytes.first_chunk::<FIXED_BYTES>().filter(|it| it.starts_with(MARK))?;
        let [kind, name_len] =
            [12, 14].map(|at| usize::from(u16::from_le_bytes([fixed[at], fixed[at + 1]])));
        let name = bytes
            .get(FIXED_BYTES..FIXED_BYTES + name_len)
            .filter(|it| fixed[24..28] == checksum([&fixed[..24], it]))?;
        let (kind, contents) =
            (*KINDS.get(kind)?, start + (FIXED_BYTES + name_len).next_multiple_of(8) as u64);
        let part = Self {
            kind,
            start,
            contents,
            room: word(fixed, 16)?,
            number: word(fixed, 32)?,
            len: word(fixed, 40)?,
        };
        let is_sound = kind != Kind::Piece
            || (fixed[28..32] == checksum([&fixed[32..], &[]]) && part.len <= part.room);
        // Files are named after processes.
        let name = std::str::from_utf8(name).ok().filter(|it| !it.contains(['/', '\n']))?;
        (is_sound && part.room < 1 << 48 && part.room.is_multiple_of(8)).then_some((part, name))
    }

    pub fn end(&self) -> u64 {
        self.contents + self.room + if self.kind == Kind::Footer { 0 } else { TRAILER_BYTES }
    }

    /// As it is now, with its contents, unless those are torn or damaged. It must not be a piece.
    pub fn read(&self, file: &File) -> io::Result<Option<(Self, Buffer)>> {
        let head_len = (self.contents - self.start) as usize;
        let mut bytes = vec![0; head_len + self.room.min(MOST_BYTES) as usize];
        match file.read_exact_at(&mut bytes, self.start) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            read => read?,
        }
        let now = Self::parse(&bytes, self.start).map(|(now, _)| now).filter(|now| {
            let contents = bytes[head_len..].get(..now.len as usize);
            contents.is_some_and(|it| bytes[28..32] == checksum([&bytes[32..FIXED_BYTES], it]))
        });
        let contents = |len| Buffer::from_vec(bytes).slice_with_length(head_len, len);
        Ok(now.map(|now| (now, contents(now.len as usize))))
    }
}

/// The last bytes that were read of a file.
struct Window<'a> {
    file: &'a File,
    len: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl Window<'_> {
    /// Those from an offset: so many, or as many as there are.
    fn at(&mut self, offset: u64, wanted: usize) -> io::Result<&[u8]> {
        let end = self.len.min(offset + wanted as u64);
        if offset < self.start || end > self.start + self.bytes.len() as u64 {
            self.bytes.resize(READ_BYTES.min((self.len - offset) as usize), 0);
            self.file.read_exact_at(&mut self.bytes, offset)?;
            self.start = offset;
        }
        Ok(&self.bytes[(offset - self.start) as usize..])
    }

    /// The whole part at an offset, with its name.
    fn part(&mut self, offset: u64, name: &mut String) -> io::Result<Option<Part>> {
        let len = self.len;
        let head = self.at(offset, FIXED_BYTES + LONGEST_NAME)?;
        let Some((part, its_name)) = Part::parse(head, offset).filter(|(it, _)| it.end() <= len)
        else {
            return Ok(None);
        };
        name.replace_range(.., its_name);
        let trailer = [&head[24..28], &END_MARK].concat();
        let last = self.at(part.end() - TRAILER_BYTES, TRAILER_BYTES as usize)?;
        let is_whole = if part.kind == Kind::Footer {
            last[2..].starts_with(MAGIC)
        } else {
            last.starts_with(&trailer)
        };
        Ok(is_whole.then_some(part))
    }
}

/// Passes on the whole parts of a file of `len` bytes, from an offset. Returns the end of the last, from which to go on
/// once the file has grown.
pub(crate) fn walk(
    file: &File,
    from: u64,
    len: u64,
    mut take: impl FnMut(&str, Part),
) -> io::Result<u64> {
    let (mut window, mut name) = (Window { file, len, start: 0, bytes: Vec::new() }, String::new());
    let (mut at, mut reached) = (from, from);
    while at + FIXED_BYTES as u64 <= len {
        if let Some(part) = window.part(at, &mut name)? {
            take(&name, part);
            (at, reached) = (part.end(), part.end());
        } else if at % (64 << 10) == 0 {
            // A hole may be of any length.
            let data = rustix::fs::seek(file, rustix::fs::SeekFrom::Data(at));
            at = data
                .unwrap_or(if data == Err(rustix::io::Errno::NXIO) { len } else { at })
                .max(at + 8);
        } else {
            at += 8;
        }
    }
    Ok(reached)
}
