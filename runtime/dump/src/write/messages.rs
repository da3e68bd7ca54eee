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
use crate::layout::{CONTINUATION, MAGIC};
use crate::seal::{self, SEAL_BYTES};

/// The lengths of a batch's message and body, which is all that the footer needs.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    message: u32,
    body: u32,
}

/// Appends the magic bytes and the schema.
pub(crate) fn header(out: &mut Vec<u8>, schema: &Schema) {
    out.extend_from_slice(MAGIC);
    out.extend_from_slice(&[0; 2]);
    let mut builder = FlatBufferBuilder::new();
    let schema = IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, schema);
    message(out, builder, MessageHeader::Schema, schema.as_union_value(), &[], 8);
}

/// Appends a record batch, which will lie at `offset` in its file.
pub(super) fn batch(out: &mut Vec<u8>, body: &Body, rows: usize, offset: u64) -> Extent {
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
    let message = message(out, builder, MessageHeader::RecordBatch, batch, &body.bytes, offset);
    Extent { message: message as u32, body: body.bytes.len() as u32 }
}

fn message(
    out: &mut Vec<u8>,
    mut builder: FlatBufferBuilder,
    header_type: MessageHeader,
    header: WIPOffset<UnionWIPOffset>,
    body: &[u8],
    offset: u64,
) -> usize {
    let args = MessageArgs {
        version: MetadataVersion::V5,
        header_type,
        header: Some(header),
        bodyLength: body.len() as i64,
        custom_metadata: None,
    };
    let root = Message::create(&mut builder, &args);
    builder.finish(root, None);
    frame(out, builder.finished_data(), body, offset)
}

/// Appends a message that will lie at `offset`, with its checksums. Returns its length without the body.
pub(crate) fn frame(out: &mut Vec<u8>, flatbuffer: &[u8], body: &[u8], offset: u64) -> usize {
    let (start, padded) = (out.len() + 8, flatbuffer.len().next_multiple_of(8) + SEAL_BYTES);
    out.extend_from_slice(&CONTINUATION);
    out.extend_from_slice(&(padded as u32).to_le_bytes());
    seal::begin(out, flatbuffer, body);
    out.resize(start + padded, 0);
    let hasher = seal::hasher(&out[start..], offset + 8);
    seal::finish(&mut out[start..], hasher);
    out.extend_from_slice(body);
    8 + padded
}

/// The lengths of the message that some bytes of ours begin with, unless they are a footer.
pub(super) fn extent(head: &[u8]) -> Option<Extent> {
    let description = u32::from_le_bytes(*head.get(4..)?.first_chunk()?);
    let body = seal::body_len(head.get(8..)?).filter(|_| description > 0)?;
    Some(Extent { message: description.checked_add(8)?, body })
}

impl Extent {
    pub fn len(self) -> u64 {
        u64::from(self.message) + u64::from(self.body)
    }
}

/// The first message of some, and the others.
#[cfg(feature = "read")]
pub(super) fn split(messages: &[u8]) -> Option<(&[u8], &[u8])> {
    messages.split_at_checked(extent(messages)?.len() as usize)
}

/// Appends a message that was framed for another offset.
#[cfg(feature = "read")]
pub(super) fn moved(out: &mut Vec<u8>, message: &[u8], offset: u64) -> Extent {
    let (start, extent) = (out.len(), extent(message).unwrap_or(Extent { message: 0, body: 0 }));
    out.extend_from_slice(message);
    let description = &mut out[start + 8..start + extent.message as usize];
    seal::finish(description, seal::hasher(description, offset + 8));
    extent
}

/// The most that [`footer`] writes, given the length of the file's header.
pub(super) fn footer_bound(header_len: u64, batches: usize) -> u64 {
    header_len + 128 + (size_of::<Block>() * batches) as u64
}

/// Ends a file whose batches begin at `offset`.
///
/// A flatbuffer is built from its end, so the list of batches, if made first, comes last. It is
/// made empty and then extended in place, which spares holding a long run's list in memory.
pub(super) fn footer(
    out: &mut impl Write,
    schema: &Schema,
    offset: u64,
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
    let mut fixed = Vec::new();
    seal::begin(&mut fixed, builder.finished_data(), &[]);
    let blocks = batches.iter().scan(offset, |at, &Extent { message, body }| {
        let block = Block::new(*at as i64, message as i32, body.into());
        *at += u64::from(message + body);
        Some(block.0)
    });
    let end = offset + batches.iter().map(|it| it.len()).sum::<u64>();
    list_batches(out, fixed, blocks, end)
}

/// Ends a file whose batches end at `end`. `fixed` is its footer, up to the length of their list.
pub(super) fn list_batches(
    out: &mut impl Write,
    mut fixed: Vec<u8>,
    mut blocks: impl Iterator<Item = [u8; size_of::<Block>()]> + Clone,
    end: u64,
) -> io::Result<()> {
    let count = blocks.clone().count();
    fixed.truncate(fixed.len() - 4);
    fixed.extend_from_slice(&(count as u32).to_le_bytes());
    let mut hasher = seal::hasher(&fixed, end + 8);
    blocks.clone().for_each(|block| hasher.update(&block));
    seal::finish(&mut fixed, hasher);

    out.write_all(&CONTINUATION)?;
    out.write_all(&[0; 4])?;
    out.write_all(&fixed)?;
    blocks.try_for_each(|block| out.write_all(&block))?;
    out.write_all(&((fixed.len() + size_of::<Block>() * count) as u32).to_le_bytes())?;
    out.write_all(MAGIC)
}
