//! Standard zstd frames (RFC 8878), built without searching for matches.
//!
//! Neighbouring values of a column mostly share their high bytes. So each value becomes its low
//! bytes as literals, and a match that copies the rest from the value before. When a run of values
//! has one literal length, zstd's RLE mode describes all those sequences in three bytes.

const MAGIC: [u8; 4] = 0xfd2f_b528_u32.to_le_bytes();
/// A four-byte content size follows a window of 128 KiB, which is also the largest block.
const DESCRIPTOR: [u8; 2] = [0x80, 0x38];
const MAX_BLOCK_BYTES: usize = 128 << 10;
const MIN_MATCH: usize = 3;

/// Values that share one literal length. A block's header costs about 12 bytes.
const CHUNK: usize = 128;
const MAX_RUN: usize = 8192;
/// The shortest match whose length code follows the power-of-two rule in `Sequences::write`.
const LONG_MATCH: usize = 131;

#[derive(Clone, Copy)]
enum Block {
    Raw = 0,
    Rle = 1,
    Compressed = 2,
}

fn block_header(out: &mut Vec<u8>, kind: Block, size: usize, last: bool) {
    let header = (size as u32) << 3 | (kind as u32) << 1 | u32::from(last);
    out.extend_from_slice(&header.to_le_bytes()[..3]);
}

fn frame(out: &mut Vec<u8>, content_size: usize, blocks: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&MAGIC);
    out.extend_from_slice(&DESCRIPTOR);
    out.extend_from_slice(&(content_size as u32).to_le_bytes());
    blocks(out);
    block_header(out, Block::Raw, 0, true);
}

/// Appends a frame of arbitrary bytes. Only a repeated byte is compressed.
pub(super) fn bytes(out: &mut Vec<u8>, content: &[u8]) {
    frame(out, content.len(), |out| {
        for block in content.chunks(MAX_BLOCK_BYTES) {
            let repeats = block.len() > 1 && block[1..] == block[..block.len() - 1];
            block_header(out, if repeats { Block::Rle } else { Block::Raw }, block.len(), false);
            out.extend_from_slice(if repeats { &block[..1] } else { block });
        }
    });
}

/// Appends a frame of `count` copies of the low `size` bytes of `value`.
pub(super) fn constant(out: &mut Vec<u8>, value: u64, count: usize, size: usize) {
    frame(out, count * size, |out| {
        raw(out, &[value][..count.min(1)], size);
        for done in (1..count).step_by(MAX_RUN) {
            repeat(out, value, (count - done).min(MAX_RUN), size);
        }
    });
}

/// Appends a frame of the low `size` bytes of each value.
pub(super) fn integers(out: &mut Vec<u8>, values: &[u64], size: usize) {
    frame(out, values.len() * size, |out| {
        raw(out, &values[..values.len().min(1)], size);
        let width_from = |start: usize| {
            let chunk = &values[start - 1..values.len().min(start + CHUNK)];
            let changed = chunk.iter().fold(0, |changed, value| changed | (value ^ chunk[0]));
            (u64::BITS - changed.leading_zeros()).div_ceil(8) as usize
        };
        let mut offset_is_known = false;
        let (mut start, mut next_width) = (1, None);
        while start < values.len() {
            let width = next_width.take().unwrap_or_else(|| width_from(start));
            let mut end = values.len().min(start + CHUNK);
            while end < values.len()
                && end - start < MAX_RUN
                && *next_width.insert(width_from(end)) == width
            {
                (end, next_width) = (values.len().min(end + CHUNK), None);
            }
            let mut run = &values[start..end];
            start = end;
            if width == 0 {
                repeat(out, run[0], run.len(), size);
            } else if width + MIN_MATCH > size {
                raw(out, run, size);
            } else {
                let matched = size - width;
                if !offset_is_known {
                    Sequences { literals: &run[..1], width, matched, offset: Some(size) }
                        .write(out);
                    (run, offset_is_known) = (&run[1..], true);
                }
                if !run.is_empty() {
                    Sequences { literals: run, width, matched, offset: None }.write(out);
                }
            }
        }
    });
}

fn raw(out: &mut Vec<u8>, values: &[u64], size: usize) {
    block_header(out, Block::Raw, values.len() * size, false);
    low_bytes(out, values, size);
}

/// `count` more copies of the value just written.
fn repeat(out: &mut Vec<u8>, value: u64, count: usize, size: usize) {
    match count * size {
        ..LONG_MATCH => raw(out, &[value; LONG_MATCH / 4 + 1][..count], size),
        matched => {
            Sequences { literals: &[value], width: 0, matched, offset: Some(size) }.write(out)
        }
    }
}

fn low_bytes(out: &mut Vec<u8>, values: &[u64], width: usize) {
    fn copy<const WIDTH: usize>(to: &mut [u8], values: &[u64]) {
        for (to, value) in to.chunks_exact_mut(WIDTH).zip(values) {
            to.copy_from_slice(&value.to_le_bytes()[..WIDTH]);
        }
    }
    let start = out.len();
    out.resize(start + values.len() * width, 0);
    let to = &mut out[start..];
    match width {
        0 => {}
        1 => copy::<1>(to, values),
        2 => copy::<2>(to, values),
        3 => copy::<3>(to, values),
        4 => copy::<4>(to, values),
        5 => copy::<5>(to, values),
        _ => copy::<8>(to, values),
    }
}

/// A block with one sequence for each value: `width` literal bytes, then a match.
struct Sequences<'a> {
    literals: &'a [u64],
    width: usize,
    matched: usize,
    /// How far back to copy from. `None` repeats the last offset, which costs no bits; a block that
    /// states one must have a single sequence.
    offset: Option<usize>,
}

impl Sequences<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        const RAW_LITERALS_20_BIT_SIZE: u32 = 0b1100;
        const ALL_TABLES_RLE: u8 = 0b0101_0100;
        let split = |value: usize| (value.ilog2(), value as u64 & !(1 << value.ilog2()));

        let (match_code, match_bits, match_extra) = match self.matched - MIN_MATCH {
            short @ ..32 => (short as u32, 0, 0),
            long => (split(long).0 + 36, split(long).0, split(long).1),
        };
        let (offset_code, offset_extra) = split(self.offset.map_or(1, |offset| offset + 3));
        // Read backwards from the marker bit: the offset's extra bits, then the match length's.
        let stream = (1 << offset_code | offset_extra) << match_bits | match_extra;
        let stream = &stream.to_le_bytes()[..(offset_code + match_bits) as usize / 8 + 1];

        let count = self.literals.len();
        let long_count = [(count >> 8) as u8 | 0x80, count as u8];
        let count_bytes = if count < 128 { &long_count[1..] } else { &long_count[..] };
        let literal_bytes = count * self.width;

        let size = 3 + literal_bytes + count_bytes.len() + 4 + stream.len();
        block_header(out, Block::Compressed, size, false);
        let literals_header = (literal_bytes as u32) << 4 | RAW_LITERALS_20_BIT_SIZE;
        out.extend_from_slice(&literals_header.to_le_bytes()[..3]);
        low_bytes(out, self.literals, self.width);
        out.extend_from_slice(count_bytes);
        out.extend_from_slice(&[
            ALL_TABLES_RLE,
            self.width as u8,
            offset_code as u8,
            match_code as u8,
        ]);
        out.extend_from_slice(stream);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn decoded(encode: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut out = Vec::new();
        encode(&mut out);
        zstd::bulk::decompress(&out, 1 << 22).expect("libzstd rejects the frame")
    }

    fn plain(values: &[u64], size: usize) -> Vec<u8> {
        values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect()
    }

    /// Runs of values that differ in a given number of low bits.
    fn column() -> impl Strategy<Value = Vec<u64>> {
        let length = prop_oneof![4 => 0..40usize, 4 => 100..700usize, 1 => 8000..20_000usize];
        let bits = prop_oneof![Just(0u32), 0..=64u32];
        prop::collection::vec((any::<u64>(), bits, length), 0..5).prop_map(|runs| {
            let run = |(base, bits, length): (u64, u32, usize)| {
                let noise =
                    move |n: u64| n.wrapping_mul(base | 1).checked_shr(64 - bits).unwrap_or(0);
                (0..length as u64).map(move |n| base ^ noise(n))
            };
            runs.into_iter().flat_map(run).collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn libzstd_restores_any_column(values in column(), wide in any::<bool>()) {
            let size = if wide { 8 } else { 4 };
            let values: Vec<u64> = values.iter().map(|value| value & (u64::MAX >> (64 - 8 * size))).collect();
            prop_assert_eq!(decoded(|out| integers(out, &values, size)), plain(&values, size));
            let content = plain(&values, size);
            prop_assert_eq!(decoded(|out| bytes(out, &content)), content);
        }
    }

    #[test]
    fn libzstd_restores_constants_of_any_length() {
        for count in (0..300).chain([4096, 8192, 8193, 8194, 50_000]) {
            for size in [4, 8] {
                let expected = plain(&vec![0x0102_0304_0506_0708; count], size);
                assert_eq!(
                    decoded(|out| constant(out, 0x0102_0304_0506_0708, count, size)),
                    expected
                );
            }
        }
    }

    #[test]
    fn close_timestamps_take_little_more_than_their_low_bytes() {
        let times: Vec<u64> = (0..4096).map(|n| 1_000_000_000_000 + n * 31).collect();
        let mut out = Vec::new();
        integers(&mut out, &times, 8);
        assert!(out.len() < times.len() * 22 / 10, "{}", out.len());
    }
}
