//! The body of a record batch: each column's buffers, compressed.

use arrow_ipc::{Buffer, FieldNode};

use super::frames;
use crate::cell::{Cell, Shape, Value};
use crate::row::Columns;

/// Stands for a null, among numbers that are never this.
pub(super) const NULL: u64 = u64::MAX;

/// A batch being built. It is reused, to keep its memory.
#[derive(Default)]
pub struct Body {
    pub(super) bytes: Vec<u8>,
    pub(super) nodes: Vec<FieldNode>,
    pub(super) buffers: Vec<Buffer>,
    words: Vec<u64>,
    octets: Vec<u8>,
}

impl Body {
    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.nodes.clear();
        self.buffers.clear();
    }

    /// Adds a column of numbers with one value throughout, or none.
    pub(super) fn repeat<T: Cell>(&mut self, cell: &T, rows: usize) {
        self.constant(T::SHAPE, bits_of(cell), rows);
    }

    /// Adds a column of numbers that has no nulls.
    pub(super) fn numbers(&mut self, shape: Shape, values: &[u64]) {
        self.nodes.push(FieldNode::new(values.len() as i64, 0));
        self.octets.clear();
        self.push_octets();
        self.push_values(values, size_of_value(shape));
    }

    /// Adds a column of 64-bit numbers in which [`NULL`] is none. It overwrites those.
    pub(super) fn numbers_or_nulls(&mut self, values: &mut [u64]) {
        let rows = values.len();
        let Some(mut last) = values.iter().copied().find(|&value| value != NULL) else {
            return self.constant(Shape::Int64, None, rows);
        };
        // A null repeats its neighbour, which costs least.
        let mut fill = |values: &mut [u64]| {
            values.iter_mut().enumerate().fold(0u8, |valid, (at, value)| {
                let is_valid = *value != NULL;
                last = std::hint::select_unpredictable(is_valid, *value, last);
                *value = last;
                valid | u8::from(is_valid) << at
            })
        };
        self.octets.clear();
        let (eights, rest) = values.as_chunks_mut::<8>();
        self.octets.extend(eights.iter_mut().map(|eight| fill(eight)));
        self.octets.extend((!rest.is_empty()).then(|| fill(rest)));
        let valid: usize = self.octets.iter().map(|octet| octet.count_ones() as usize).sum();
        self.nodes.push(FieldNode::new(rows as i64, (rows - valid) as i64));
        if valid == rows {
            self.octets.clear();
        }
        self.push_octets();
        self.push_values(values, 8);
    }

    /// Adds a column of flags that are false, except at these rows.
    pub(super) fn flags(&mut self, set: impl Iterator<Item = usize>, rows: usize) {
        self.nodes.push(FieldNode::new(rows as i64, 0));
        self.octets.clear();
        self.push_octets();
        self.octets.resize(rows.div_ceil(8), 0);
        set.for_each(|at| self.octets[at / 8] |= 1 << (at % 8));
        self.push_octets();
    }

    fn push_values(&mut self, values: &[u64], size: usize) {
        self.push_buffer(values.len() * size, |out, _, _| frames::integers(out, values, size));
    }

    fn constant(&mut self, shape: Shape, value: Option<u64>, rows: usize) {
        self.nodes.push(FieldNode::new(rows as i64, if value.is_some() { 0 } else { rows as i64 }));
        self.octets.clear();
        self.octets.resize(if value.is_some() { 0 } else { rows.div_ceil(8) }, 0);
        self.push_octets();
        let size = size_of_value(shape);
        self.push_buffer(rows * size, |out, _, _| {
            frames::constant(out, value.unwrap_or(0), rows, size)
        });
    }
}

impl Columns for Body {
    fn column<'a, T: Cell + 'a>(&mut self, cells: impl ExactSizeIterator<Item = &'a T> + Clone) {
        let rows = cells.len();
        let bits = cells.clone().map(bits_of);
        if matches!(T::SHAPE, Shape::Int32 | Shape::Int64 | Shape::Float64) {
            let first = bits.clone().next().flatten();
            if bits.clone().all(|value| value == first) {
                return self.constant(T::SHAPE, first, rows);
            }
        }

        let is_valid = cells.clone().map(|cell| !matches!(cell.to_value(), Value::Null));
        let nulls = if T::NULLABLE { is_valid.clone().filter(|valid| !valid).count() } else { 0 };
        self.nodes.push(FieldNode::new(rows as i64, nulls as i64));
        self.push_bitmap(is_valid.take(if nulls > 0 { rows } else { 0 }));

        self.words.clear();
        match T::SHAPE {
            Shape::Bool => self.push_bitmap(bits.map(|flag| flag == Some(1))),
            Shape::Int32 | Shape::Int64 | Shape::Float64 => {
                // A null repeats its neighbour, which costs least.
                let mut last = bits.clone().flatten().next().unwrap_or(0);
                self.words.extend(bits.map(|value| {
                    last = value.unwrap_or(last);
                    last
                }));
                self.push_words(size_of_value(T::SHAPE));
            }
            Shape::Text | Shape::List => self.push_variable(T::SHAPE, cells.map(T::to_value)),
        }
    }
}

impl Body {
    fn push_variable<'a>(&mut self, shape: Shape, values: impl Iterator<Item = Value<'a>>) {
        let mut items = Vec::new();
        self.octets.clear();
        self.words.push(0);
        for value in values {
            match value {
                Value::Text(text) => self.octets.extend_from_slice(text.as_bytes()),
                Value::List(list) => items.extend_from_slice(&list),
                _ => {}
            }
            self.words.push((self.octets.len() + items.len()) as u64);
        }
        self.push_words(4);
        match shape {
            Shape::List => self.column(items.iter()),
            _ => self.push_octets(),
        }
    }

    fn push_bitmap(&mut self, flags: impl ExactSizeIterator<Item = bool>) {
        self.octets.clear();
        self.octets.resize(flags.len().div_ceil(8), 0);
        for (at, flag) in flags.enumerate() {
            self.octets[at / 8] |= u8::from(flag) << (at % 8);
        }
        self.push_octets();
    }

    fn push_words(&mut self, size: usize) {
        self.push_buffer(self.words.len() * size, |out, words, _| {
            frames::integers(out, words, size)
        });
    }

    fn push_octets(&mut self) {
        self.push_buffer(self.octets.len(), |out, _, octets| frames::bytes(out, octets));
    }

    /// A compressed buffer is its plain length, then a frame. An empty one is nothing at all.
    fn push_buffer(&mut self, plain_len: usize, frame: impl FnOnce(&mut Vec<u8>, &[u64], &[u8])) {
        let start = self.bytes.len();
        if plain_len > 0 {
            self.bytes.extend_from_slice(&(plain_len as i64).to_le_bytes());
            frame(&mut self.bytes, &self.words, &self.octets);
        }
        self.buffers.push(Buffer::new(start as i64, (self.bytes.len() - start) as i64));
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
    }
}

#[inline(always)]
fn bits_of(cell: &impl Cell) -> Option<u64> {
    match cell.to_value() {
        Value::Bits(bits) => Some(bits),
        _ => None,
    }
}

fn size_of_value(shape: Shape) -> usize {
    if shape == Shape::Int32 { 4 } else { 8 }
}
