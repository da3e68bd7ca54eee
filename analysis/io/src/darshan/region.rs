//! A region's bytes, decompressed as they are needed. Each rank wrote a stream of its own.

use anyhow::{Result, anyhow, ensure};
use flate2::FlushDecompress;

/// More than any one request.
const BUFFER_BYTES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub enum Compression {
    Zlib,
    Bzip2,
    None,
}

/// The memory that is left for what is kept.
pub struct Budget {
    all: usize,
    spent: usize,
}

impl Budget {
    pub fn new(all: usize) -> Self {
        Self { all, spent: 0 }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(bytes);
        let mebibytes = self.all >> 20;
        ensure!(
            self.spent <= self.all,
            "it needs over {mebibytes} MiB of memory; see --max-memory"
        );
        Ok(())
    }
}

enum Decoder {
    Zlib(flate2::Decompress),
    Bzip2(bzip2::Decompress),
    None,
}

pub struct Region<'a> {
    pub budget: Budget,
    big_endian: bool,
    decoder: Decoder,
    input: &'a [u8],
    is_inside_stream: bool,
    buffer: Vec<u8>,
    /// What has been decompressed and not yet taken.
    ready: std::ops::Range<usize>,
}

/// Values of 8 bytes each.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    words: &'a [[u8; 8]],
    big_endian: bool,
}

impl Words<'_> {
    /// Without the first few.
    pub fn after(self, count: usize) -> Self {
        Self { words: &self.words[count..], ..self }
    }

    #[inline]
    pub fn int(self, at: usize) -> i64 {
        let word = self.words[at];
        if self.big_endian { i64::from_be_bytes(word) } else { i64::from_le_bytes(word) }
    }

    /// Darshan writes -1 for a count that it does not know.
    #[inline]
    pub fn count(self, at: usize) -> u64 {
        self.int(at).max(0) as u64
    }

    /// The same for a time. One that no clock could give is unknown too.
    #[inline]
    pub fn seconds(self, at: usize) -> f64 {
        self.difference(at).max(0.0)
    }

    /// The same for a time from which Darshan subtracts others, so that it may be just below 0.
    #[inline]
    pub fn difference(self, at: usize) -> f64 {
        let value = f64::from_bits(self.int(at) as u64);
        if value > -1.0 && (1e-12..1e15).contains(&value.abs()) { value } else { 0.0 }
    }
}

impl Decoder {
    /// Gives the bytes read, the bytes written, and whether a stream has ended.
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize, bool)> {
        let corrupt = |error: &dyn std::fmt::Display| anyhow!("it is corrupt: {error}");
        match self {
            Self::Zlib(stream) => {
                let before = (stream.total_in(), stream.total_out());
                let status = stream.decompress(input, output, FlushDecompress::None);
                let (read, written) = (stream.total_in() - before.0, stream.total_out() - before.1);
                let has_ended = status.map_err(|it| corrupt(&it))? == flate2::Status::StreamEnd;
                if has_ended {
                    stream.reset(true);
                }
                Ok((read as usize, written as usize, has_ended))
            }
            Self::Bzip2(stream) => {
                let before = (stream.total_in(), stream.total_out());
                let status = stream.decompress(input, output).map_err(|it| corrupt(&it))?;
                let (read, written) = (stream.total_in() - before.0, stream.total_out() - before.1);
                if status == bzip2::Status::StreamEnd {
                    *stream = bzip2::Decompress::new(false);
                }
                Ok((read as usize, written as usize, status == bzip2::Status::StreamEnd))
            }
            Self::None => {
                let length = input.len().min(output.len());
                output[..length].copy_from_slice(&input[..length]);
                Ok((length, length, true))
            }
        }
    }
}

impl<'a> Region<'a> {
    pub fn new(compression: Compression, big_endian: bool, budget: Budget) -> Self {
        let decoder = match compression {
            Compression::Zlib => Decoder::Zlib(flate2::Decompress::new(true)),
            Compression::Bzip2 => Decoder::Bzip2(bzip2::Decompress::new(false)),
            Compression::None => Decoder::None,
        };
        let buffer = vec![0; BUFFER_BYTES];
        Self {
            budget,
            big_endian,
            decoder,
            input: &[],
            is_inside_stream: false,
            buffer,
            ready: 0..0,
        }
    }

    /// Goes on to another region. The last must be over, or never have been read.
    pub fn open(&mut self, input: &'a [u8]) {
        self.input = input;
    }

    /// The next bytes, which are fewer only at the end.
    #[inline]
    pub fn peek(&mut self, wanted: usize) -> Result<&[u8]> {
        if self.ready.len() < wanted && (self.is_inside_stream || !self.input.is_empty()) {
            self.refill()?;
        }
        Ok(&self.buffer[self.ready.start..self.ready.end.min(self.ready.start + wanted)])
    }

    fn refill(&mut self) -> Result<()> {
        self.buffer.copy_within(self.ready.clone(), 0);
        self.ready = 0..self.ready.len();
        while self.ready.end < BUFFER_BYTES / 2 && (self.is_inside_stream || !self.input.is_empty())
        {
            let room = &mut self.buffer[self.ready.end..];
            let (read, written, has_ended) = self.decoder.step(self.input, room)?;
            ensure!(read + written > 0 || has_ended, "it is truncated: compressed data end early");
            (self.input, self.is_inside_stream) = (&self.input[read..], !has_ended);
            self.ready.end += written;
        }
        Ok(())
    }

    pub fn is_over(&mut self) -> Result<bool> {
        Ok(self.peek(1)?.is_empty())
    }

    /// Takes the next bytes, which are fewer only at the end.
    #[inline]
    pub fn up_to(&mut self, wanted: usize) -> Result<&[u8]> {
        let length = self.peek(wanted)?.len();
        self.ready.start += length;
        Ok(&self.buffer[self.ready.start - length..self.ready.start])
    }

    #[inline]
    pub fn take(&mut self, wanted: usize) -> Result<&[u8]> {
        let bytes = self.up_to(wanted)?;
        ensure!(bytes.len() == wanted, "it is corrupt: it ends inside a record");
        Ok(bytes)
    }

    #[inline]
    pub fn words(&mut self, count: usize) -> Result<Words<'_>> {
        let big_endian = self.big_endian;
        Ok(Words { words: self.take(8 * count)?.as_chunks().0, big_endian })
    }
}
