//! Rows as Arrow lays them out in memory, for tools in the same process.

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, Schema};

use crate::Row;
use crate::cell::{Cell, Shape, Value};
use crate::row::Columns;

/// Some rows of a table, uncompressed. A clone shares the buffers.
#[derive(Clone)]
pub struct Batch {
    schema: Schema,
    data: ArrayData,
}

impl Batch {
    pub(super) fn new<R: Row>(schema: Schema, process: u64, rank: u32, rows: &[R]) -> Self {
        let mut arrays = Arrays(Vec::new());
        arrays.column(std::iter::repeat_n(&process, rows.len()));
        arrays.column(std::iter::repeat_n(&rank, rows.len()));
        R::write(rows.iter(), &mut arrays);
        let whole = ArrayData::builder(DataType::Struct(schema.fields.clone()));
        let data = whole.len(rows.len()).child_data(arrays.0).build();
        Self { schema, data: data.expect("the columns are the schema's") }
    }

    /// The memory that its buffers take.
    pub fn bytes(&self) -> usize {
        self.data.get_buffer_memory_size()
    }

    /// For the C data interface: a struct with a child for each column.
    pub fn export(&self) -> (FFI_ArrowSchema, FFI_ArrowArray) {
        let schema = FFI_ArrowSchema::try_from(&self.schema).expect("every shape has a format");
        (schema, FFI_ArrowArray::new(&self.data))
    }
}

struct Arrays(Vec<ArrayData>);

impl Columns for Arrays {
    fn column<'a, T: Cell + 'a>(&mut self, cells: impl ExactSizeIterator<Item = &'a T> + Clone) {
        self.0.push(array(cells));
    }
}

fn array<'a, T: Cell + 'a>(cells: impl ExactSizeIterator<Item = &'a T> + Clone) -> ArrayData {
    let values = cells.map(T::to_value);
    let bits = values.clone().map(|value| if let Value::Bits(bits) = value { bits } else { 0 });
    let is_valid = values.clone().map(|value| !matches!(value, Value::Null));
    let array = ArrayData::builder(T::SHAPE.data_type())
        .len(values.len())
        .nulls(T::NULLABLE.then(|| NullBuffer::from_iter(is_valid)));
    let array = match T::SHAPE {
        Shape::Bool => array.add_buffer(BooleanBuffer::from_iter(bits.map(|it| it != 0)).sliced()),
        Shape::Int32 => array.add_buffer(Buffer::from_vec(bits.map(|it| it as u32).collect())),
        Shape::Int64 | Shape::Float64 => array.add_buffer(Buffer::from_vec(bits.collect())),
        Shape::Text | Shape::List => {
            let (mut ends, mut text, mut items) = (vec![0], Vec::new(), Vec::new());
            for value in values {
                match value {
                    Value::Text(more) => text.extend_from_slice(more.as_bytes()),
                    Value::List(more) => items.extend_from_slice(&more),
                    _ => {}
                }
                ends.push((text.len() + items.len()) as i32);
            }
            let array = array.add_buffer(Buffer::from_vec(ends));
            match T::SHAPE {
                Shape::Text => array.add_buffer(Buffer::from_vec(text)),
                _ => array.add_child_data(self::array(items.iter())),
            }
        }
    };
    array.build().expect("the buffers are the shape's")
}
