//! Standard zstd frames (RFC 8878), built from two things that are known of a trace, and with no general search.
//!
//! Neighbouring values of a column mostly share their high bytes. So each value becomes its low
//! bytes as literals, and a match that copies the rest from the value before. When a run of values
//! has one literal length, zstd's RLE mode describes all those sequences in three bytes.
//!
//! And programs loop, so that a column of sites, peers or tags has a period. What repeats it is one long match.

use std::ops::Range;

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

/// The longest period that is looked for, and the values that must repeat to show one.
const MOST_PERIOD: usize = 256;
const REPEATED: usize = 48;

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
        let Some(first) = values.first() else { return };
        raw(out, &[*first], size);
        let mut last_written = 0;
        if let Some(period) = period(values) {
            for run in repeats(values, period) {
                changes(out, &values[last_written..run.start], size);
                copy(out, run.len() * size, period * size);
                last_written = run.end - 1;
            }
        }
        changes(out, &values[last_written..], size);
    });
}

/// Whether the values from a place on repeat those a period before.
fn repeats_at(values: &[u64], at: usize, period: usize) -> bool {
    let from = |at: usize| values.get(at..).and_then(<[u64]>::first_chunk::<REPEATED>);
    values.get(at) == values.get(at - period) && from(at).is_some() && from(at) == from(at - period)
}

/// The shortest period at one of a few places, unless the values are only constant there.
fn period(values: &[u64]) -> Option<usize> {
    let last = values.len().checked_sub(REPEATED)?;
    let mut places = (1..=3).map(|third| last * third / 3);
    places.find_map(|at| {
        let may_be = |&period: &usize| values[at - period] == values[at];
        let mut periods = (1..=at.min(MOST_PERIOD)).filter(may_be);
        periods.find(|&period| repeats_at(values, at, period)).filter(|&period| period > 1)
    })
}

/// The runs of values that repeat those a period before, in order.
fn repeats(values: &[u64], period: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = period;
    std::iter::from_fn(move || {
        let mut places = (end..values.len()).step_by(REPEATED / 4);
        let start = places.find(|&at| repeats_at(values, at, period))?;
        let most = values.len().min(start + MAX_RUN);
        end = start + REPEATED;
        while end + REPEATED <= most && repeats_at(values, end, period) {
            end += REPEATED;
        }
        end = (end..most).find(|&at| values[at] != values[at - period]).unwrap_or(most);
        Some(start..end)
    })
}

/// Writes all values but the first, which has just been written, by how each differs from the one before.
fn changes(out: &mut Vec<u8>, values: &[u64], size: usize) {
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
                Sequences { literals: &run[..1], width, matched, offset: Some(size) }.write(out);
                (run, offset_is_known) = (&run[1..], true);
            }
            if !run.is_empty() {
                Sequences { literals: run, width, matched, offset: None }.write(out);
            }
        }
    }
}

fn raw(out: &mut Vec<u8>, values: &[u64], size: usize) {
    block_header(out, Block::Raw, values.len() * size, false);
    low_bytes(out, values, size);
}

/// `count` more copies of the value just written.
fn repeat(out: &mut Vec<u8>, value: u64, count: usize, size: usize) {
    match count * size {
        bytes if value == 0 => {
            block_header(out, Block::Rle, bytes, false);
            out.push(0);
        }
        ..LONG_MATCH => raw(out, &[value; LONG_MATCH / 4 + 1][..count], size),
        bytes => copy(out, bytes, size),
    }
}

/// So many bytes, which are a long match, from so far back.
fn copy(out: &mut Vec<u8>, matched: usize, offset: usize) {
    Sequences { literals: &[0], width: 0, matched, offset: Some(offset) }.write(out);
}

fn low_bytes(out: &mut Vec<u8>, values: &[u64], width: usize) {
    fn narrow<const WIDTH: usize>(to: &mut [u8], values: &[u64]) {
        for (to, value) in to.chunks_exact_mut(WIDTH).zip(values) {
            to.copy_from_slice(&value.to_le_bytes()[..WIDTH]);
        }
    }
    let start = out.len();
    out.resize(start + values.len() * width, 0);
    let to = &mut out[start..];
    match width {
        0 => {}
        1 => narrow::<1>(to, values),
        2 => narrow::<2>(to, values),
        3 => narrow::<3>(to, values),
        4 => narrow::<4>(to, values),
        5 => narrow::<5>(to, values),
        _ => narrow::<8>(to, values),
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

    /// Runs of values that differ in a given number of low bits, and may have a period.
    fn column() -> impl Strategy<Value = Vec<u64>> {
        let length = prop_oneof![4 => 0..40usize, 4 => 100..700usize, 1 => 8000..20_000usize];
        let bits = prop_oneof![Just(0u32), 0..=64u32];
        let base = prop_oneof![1 => Just(0), 4 => any::<u64>()];
        let period = prop_oneof![Just(u64::MAX), Just(6), 2..300u64];
        prop::collection::vec((base, bits, length, period), 0..5).prop_map(|runs| {
            let run = |(base, bits, length, period): (u64, u32, usize, u64)| {
                let noise =
                    move |n: u64| n.wrapping_mul(base | 1).checked_shr(64 - bits).unwrap_or(0);
                (0..length as u64).map(move |n| base ^ noise(n % period))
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
    fn a_loop_takes_little_more_than_its_first_turn_and_what_interrupts_it() {
        let mut sites: Vec<u64> = (0..1024).map(|n| [3, 3, 5, 8, 8, 8, 2][n % 7]).collect();
        sites.insert(500, 9);
        let mut out = Vec::new();
        integers(&mut out, &sites, 8);
        assert!(out.len() < 150, "{}", out.len());
    }

    #[test]
    fn close_timestamps_take_little_more_than_their_low_bytes() {
        let times: Vec<u64> = (0..4096).map(|n| 1_000_000_000_000 + n * 31).collect();
        let mut out = Vec::new();
        integers(&mut out, &times, 8);
        assert!(out.len() < times.len() * 22 / 10, "{}", out.len());
    }
}
