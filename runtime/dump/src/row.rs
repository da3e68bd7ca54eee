//! Rows, and the one definition from which a table is described, written and read.

use std::collections::HashMap;
use std::marker::PhantomData;

use arrow_schema::Field;

use crate::cell::{Cell, Shape, Value};

/// A table whose rows are `R`.
pub struct Table<R> {
    /// Its directory in a run.
    pub name: &'static str,
    /// What a row is.
    pub description: &'static str,
    row: PhantomData<fn(R)>,
}

impl<R> Table<R> {
    pub(crate) const fn new(name: &'static str, description: &'static str) -> Self {
        Self { name, description, row: PhantomData }
    }
}

/// The description of a column.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// Its name.
    pub name: &'static str,
    /// Its unit, or what sort of thing it holds.
    pub unit: &'static str,
    /// Its meaning.
    pub description: &'static str,
    /// Whether a value may be unknown or absent.
    pub nullable: bool,
    pub(crate) shape: Shape,
}

impl Column {
    /// The columns with which every table begins.
    pub const COMMON: [Self; 2] = [
        Self::new::<u64>("process", "id", "The process. Other ids are unique only within it"),
        Self::new::<u32>("rank", "number", "Its MPI rank, as the launcher gave it; 0 without one"),
    ];

    pub(crate) const fn new<T: Cell>(
        name: &'static str,
        unit: &'static str,
        description: &'static str,
    ) -> Self {
        Self { name, unit, description, nullable: T::NULLABLE, shape: T::SHAPE }
    }

    /// A column with the type of the field that `_field` picks.
    pub(crate) fn of<R, T: Cell>(
        _field: fn(&R) -> &T,
        name: &'static str,
        unit: &'static str,
        description: &'static str,
    ) -> Self {
        Self::new::<T>(name, unit, description)
    }

    /// The column as Arrow describes it, with its unit and meaning as metadata.
    pub fn field(&self) -> Field {
        let notes = [("unit", self.unit), ("description", self.description)];
        let notes: HashMap<String, String> =
            notes.map(|(key, text)| (key.into(), text.into())).into();
        Field::new(self.name, self.shape.data_type(), self.nullable).with_metadata(notes)
    }
}

/// What rows are written into, a column at a time.
pub trait Columns {
    fn column<'a, T: Cell + 'a>(&mut self, cells: impl ExactSizeIterator<Item = &'a T> + Clone);
}

/// A struct that is stored a field to a column.
pub trait Row: Sized + 'static {
    /// The columns, after [`Column::COMMON`].
    fn columns() -> Vec<Column>;
    #[doc(hidden)]
    fn write<'a>(rows: impl ExactSizeIterator<Item = &'a Self> + Clone, body: &mut impl Columns);
    /// Takes a value for each column. Fails with the name of one that does not fit.
    #[doc(hidden)]
    fn read<'a>(values: &mut impl Iterator<Item = Value<'a>>) -> Result<Self, &'static str>;
}

/// A record with its place in the stream, so that a replay can merge the tables again.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequenced<R> {
    /// How many records came before it.
    pub sequence: u64,
    /// The record.
    pub row: R,
}

impl<R: Row> Row for Sequenced<R> {
    fn columns() -> Vec<Column> {
        let description =
            "Its place in the process's stream of records. Spans fill the places left";
        [vec![Column::new::<u64>("sequence", "number", description)], R::columns()].concat()
    }

    fn write<'a>(rows: impl ExactSizeIterator<Item = &'a Self> + Clone, body: &mut impl Columns) {
        body.column(rows.clone().map(|row| &row.sequence));
        R::write(rows.map(|row| &row.row), body);
    }

    fn read<'a>(values: &mut impl Iterator<Item = Value<'a>>) -> Result<Self, &'static str> {
        let sequence = values.next().and_then(Cell::from_value).ok_or("sequence")?;
        Ok(Self { sequence, row: R::read(values)? })
    }
}

/// Makes a struct a [`Row`], given each field's unit and meaning. With `struct`, also declares it.
macro_rules! row {
    ($(#[$doc:meta])* struct $type:ident { $($field:ident: $cell:ty, $unit:literal $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $type {
            $(#[doc = $text] pub $field: $cell,)*
        }
        $crate::row::row!($type { $($field: $unit $text,)* });
    };
    ($type:ident { $($field:ident: $unit:literal $text:literal,)* }) => {
        impl $crate::Row for $type {
            fn columns() -> Vec<$crate::Column> {
                vec![$($crate::Column::of(|row: &Self| &row.$field, stringify!($field), $unit, $text)),*]
            }

            fn write<'a>(rows: impl ExactSizeIterator<Item = &'a Self> + Clone, body: &mut impl $crate::row::Columns) {
                $(body.column(rows.clone().map(|row| &row.$field));)*
            }

            #[inline(always)]
            fn read<'a>(values: &mut impl Iterator<Item = $crate::cell::Value<'a>>) -> Result<Self, &'static str> {
                use $crate::cell::Cell;
                Ok(Self { $($field: values.next().and_then(Cell::from_value).ok_or(stringify!($field))?),* })
            }
        }
    };
}
pub(crate) use row;
