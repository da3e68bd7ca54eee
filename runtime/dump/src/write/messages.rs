//! The parts of an Arrow IPC file around the bodies.

use std::io::{self, Write};

use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::{
    Block, BodyCompression, BodyCompressionArgs, BodyCompressionMethod, CompressionType, Footer,
    FooterArgs, Message, MessageArgs, MessageHeader, MetadataVersion, RecordBatch, RecordBatchArgs,
};
use arrow_schema::Schema;
use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};

use super::Body;
use crate::layout::MAGIC;

const CONTINUATION: [u8; 4] = [0xff; 4];

/// The lengths of a batch's message and body, which is all that the footer needs.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    message: u32,
    body: u32,
}

/// Appends the magic bytes and the schema.
pub(super) fn header(out: &mut Vec<u8>, schema: &Schema) {
    out.extend_from_slice(MAGIC);
    out.extend_from_slice(&[0; 2]);
    let mut builder = FlatBufferBuilder::new();
    let schema = IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, schema);
    message(out, builder, MessageHeader::Schema, schema.as_union_value(), 0);
}

/// Appends a record batch.
pub(super) fn batch(out: &mut Vec<u8>, body: &Body, rows: usize) -> Extent {
    let mut builder = FlatBufferBuilder::with_capacity(1024);
    let zstd =
        BodyCompressionArgs { codec: CompressionType::ZSTD, method: BodyCompressionMethod::BUFFER };
    let args = RecordBatchArgs {
        length: rows as i64,
        nodes: Some(builder.create_vector(&body.nodes)),
        buffers: Some(builder.create_vector(&body.buffers)),
        compression: Some(BodyCompression::create(&mut builder, &zstd)),
        variadicBufferCounts: None,
    };
    let batch = RecordBatch::create(&mut builder, &args).as_union_value();
    let message = message(out, builder, MessageHeader::RecordBatch, batch, body.bytes.len());
    out.extend_from_slice(&body.bytes);
    Extent { message: message as u32, body: body.bytes.len() as u32 }
}

fn message(
    out: &mut Vec<u8>,
    mut builder: FlatBufferBuilder,
    header_type: MessageHeader,
    header: WIPOffset<UnionWIPOffset>,
    body_len: usize,
) -> usize {
    let args = MessageArgs {
        version: MetadataVersion::V5,
        header_type,
        header: Some(header),
        bodyLength: body_len as i64,
        custom_metadata: None,
    };
    let root = Message::create(&mut builder, &args);
    builder.finish(root, None);
    let (start, padded) = (out.len(), builder.finished_data().len().next_multiple_of(8));
    out.extend_from_slice(&CONTINUATION);
    out.extend_from_slice(&(padded as u32).to_le_bytes());
    out.extend_from_slice(builder.finished_data());
    out.resize(start + 8 + padded, 0);
    8 + padded
}

/// Ends a file whose batches begin at `offset`.
///
/// A flatbuffer is built from its end, so the list of batches, if made first, comes last. It is
/// made empty and then extended in place, which spares holding a long run's list in memory.
pub(super) fn footer(
    out: &mut impl Write,
    schema: &Schema,
    mut offset: u64,
    batches: &[Extent],
) -> io::Result<()> {
    let mut builder = FlatBufferBuilder::new();
    let args = FooterArgs {
        recordBatches: Some(builder.create_vector::<Block>(&[])),
        dictionaries: Some(builder.create_vector::<Block>(&[])),
        schema: Some(IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, schema)),
        version: MetadataVersion::V5,
        custom_metadata: None,
    };
    let root = Footer::create(&mut builder, &args);
    builder.finish(root, None);
    let fixed = builder.finished_data();

    out.write_all(&CONTINUATION)?;
    out.write_all(&[0; 4])?;
    out.write_all(&fixed[..fixed.len() - 4])?;
    out.write_all(&(batches.len() as u32).to_le_bytes())?;
    for &Extent { message, body } in batches {
        out.write_all(&Block::new(offset as i64, message as i32, body.into()).0)?;
        offset += u64::from(message + body);
    }
    out.write_all(&((fixed.len() + size_of::<Block>() * batches.len()) as u32).to_le_bytes())?;
    out.write_all(MAGIC)
}
