//! One column of a batch, whose type is looked at once.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    Array, BooleanArray, Float64Array, Int32Array, Int64Array, ListArray, RecordBatch, StringArray,
};
use arrow_schema::DataType;

use crate::Column;
use crate::cell::{Shape, Value};

pub(super) enum Cells<'a> {
    Absent,
    Bool(&'a BooleanArray),
    Int32(&'a Int32Array),
    Int64(&'a Int64Array),
    Float64(&'a Float64Array),
    Text(&'a StringArray),
    List(&'a ListArray),
    /// Of another type than the column's, or with a value that it cannot have.
    Impossible,
}

/// Times and durations are below 146 years, so that one can be added to another.
const MOST_NS: u64 = 1 << 62;

impl<'a> Cells<'a> {
    pub fn of(column: &Column, batch: &'a RecordBatch) -> Self {
        let array = batch.column_by_name(column.name);
        let Some(array) = array.filter(|array| array.logical_null_count() < array.len()) else {
            return Self::Absent;
        };
        match (column.shape, array.data_type()) {
            (Shape::Bool, DataType::Boolean) => Self::Bool(array.as_boolean()),
            (Shape::Int32 | Shape::Int64, DataType::Int32) => Self::Int32(array.as_primitive()),
            (Shape::Int32 | Shape::Int64, DataType::Int64) => {
                let array = array.as_primitive::<Int64Type>();
                let bits = || array.values().iter().fold(0, |bits, &value| bits | value as u64);
                let is_absurd = column.unit == "ns"
                    && bits() >= MOST_NS
                    && array.iter().flatten().any(|value| value as u64 >= MOST_NS);
                if is_absurd { Self::Impossible } else { Self::Int64(array) }
            }
            (Shape::Float64, DataType::Float64) => Self::Float64(array.as_primitive()),
            (Shape::Text, DataType::Utf8) => Self::Text(array.as_string()),
            (Shape::List, DataType::List(_)) => Self::List(array.as_list()),
            _ => Self::Impossible,
        }
    }

    #[inline]
    pub fn get(&self, at: usize) -> Option<Value<'a>> {
        Some(match *self {
            Self::Int64(array) if array.is_valid(at) => Value::Bits(array.value(at) as u64),
            Self::Int32(array) if array.is_valid(at) => {
                Value::Bits((array.value(at) as u32).into())
            }
            Self::Bool(array) if array.is_valid(at) => Value::Bits(array.value(at).into()),
            Self::Float64(array) if array.is_valid(at) => Value::Bits(array.value(at).to_bits()),
            Self::Text(array) if array.is_valid(at) => Value::Text(array.value(at)),
            Self::List(array) if array.is_valid(at) => {
                let items = array.value(at);
                let items = items.as_primitive_opt::<Int64Type>()?.values();
                Value::List(Cow::Owned(items.iter().map(|&item| item as u64).collect()))
            }
            Self::Impossible => return None,
            _ => Value::Null,
        })
    }
}
