//! How Rust values map to Arrow's. Integers are signed, which every reader subtracts safely.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::Arc;

use arrow_schema::DataType;
use laggard_record::{
    Action, ContextId, EdgeKind, GapKind, IoAction, Kind, Operation, RankId, TaskId, TeamId,
    TimelineId,
};

/// A column's Arrow type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Bool,
    Int32,
    Int64,
    Float64,
    Text,
    /// A list of `Int64`.
    List,
}

impl Shape {
    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Float64 => DataType::Float64,
            Self::Text => DataType::Utf8,
            Self::List => DataType::new_list(DataType::Int64, true),
        }
    }
}

/// One value, between its Rust and Arrow forms.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    /// A boolean, an integer or a float's bits.
    Bits(u64),
    Text(&'a str),
    List(Cow<'a, [u64]>),
}

/// A type that can be a column.
pub trait Cell: Sized {
    const SHAPE: Shape;
    const NULLABLE: bool = false;
    fn to_value(&self) -> Value<'_>;
    fn from_value(value: Value) -> Option<Self>;
}

impl<T: Cell> Cell for Option<T> {
    const SHAPE: Shape = T::SHAPE;
    const NULLABLE: bool = true;

    #[inline(always)]
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_value)
    }

    #[inline(always)]
    fn from_value(value: Value) -> Option<Self> {
        if let Value::Null = value { Some(None) } else { T::from_value(value).map(Some) }
    }
}

macro_rules! cells {
    ($($type:ty: $shape:ident $variant:ident, |$this:ident| $to:expr, |$value:ident| $from:expr;)*) => {$(
        impl Cell for $type {
            const SHAPE: Shape = Shape::$shape;

            #[inline(always)]
            fn to_value(&self) -> Value<'_> {
                let $this = self;
                Value::$variant($to)
            }

            #[inline(always)]
            fn from_value(value: Value) -> Option<Self> {
                let Value::$variant($value) = value else { return None };
                $from
            }
        }
    )*};
}

// Contexts are 64 bits wide because that compresses to their low bytes; 32 would be stored whole.
cells! {
    bool: Bool Bits, |flag| u64::from(*flag), |bits| Some(bits != 0);
    u16: Int32 Bits, |n| u64::from(*n), |bits| bits.try_into().ok();
    u32: Int32 Bits, |n| u64::from(*n), |bits| bits.try_into().ok();
    u64: Int64 Bits, |n| *n, |bits| Some(bits);
    i64: Int64 Bits, |n| *n as u64, |bits| Some(bits as i64);
    f64: Float64 Bits, |x| x.to_bits(), |bits| Some(f64::from_bits(bits));
    TimelineId: Int32 Bits, |id| id.0.into(), |bits| bits.try_into().ok().map(Self);
    ContextId: Int64 Bits, |id| id.0.into(), |bits| bits.try_into().ok().map(Self);
    RankId: Int64 Bits, |id| id.0.into(), |bits| bits.try_into().ok().map(Self);
    Operation: Int64 Bits, |code| *code as u64, |bits| Self::ALL.get(bits as usize).copied();
    Action: Int64 Bits, |code| *code as u64, |bits| Self::ALL.get(bits as usize).copied();
    TeamId: Int64 Bits, |id| id.0.get(), |bits| NonZeroU64::new(bits).map(Self);
    TaskId: Int64 Bits, |id| id.0.get(), |bits| NonZeroU64::new(bits).map(Self);
    String: Text Text, |text| text, |text| Some(text.to_owned());
    Arc<str>: Text Text, |text| text, |text| Some(text.into());
    Kind: Text Text, |kind| kind.name(), |text| Self::ALL.into_iter().find(|kind| kind.name() == text);
    GapKind: Text Text, |kind| kind.name(), |text| Self::ALL.into_iter().find(|kind| kind.name() == text);
    EdgeKind: Text Text, |kind| kind.name(), |text| Self::ALL.into_iter().find(|kind| kind.name() == text);
    IoAction: Text Text, |action| action.name(), |text| Self::ALL.into_iter().find(|action| action.name() == text);
    Vec<u64>: List List, |list| Cow::Borrowed(list), |list| Some(list.into_owned());
}
