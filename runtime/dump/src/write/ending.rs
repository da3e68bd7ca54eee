//! What follows the last batch of a file that is repaired, packed or shared.

use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::{Block, Footer, FooterArgs, KeyValue, KeyValueArgs, MetadataVersion};
use arrow_schema::Schema;
use flatbuffers::FlatBufferBuilder;

use crate::layout::{END_OF_STREAM, INDEX_KEY, MAGIC};
use crate::seal;

pub(crate) struct Ending<'a> {
    pub schema: &'a Schema,
    pub blocks: &'a [Block],
    /// Only a packed file has one.
    pub index: Option<&'a str>,
    /// Whether the rest of the file has checksums.
    pub is_sealed: bool,
}

impl Ending<'_> {
    /// Its bytes, for a file whose batches end at `offset`.
    pub fn at(&self, offset: u64) -> Vec<u8> {
        let mut builder = FlatBufferBuilder::new();
        let custom_metadata = self.index.map(|index| {
            let [key, value] = [INDEX_KEY, index].map(|text| Some(builder.create_string(text)));
            let pair = KeyValue::create(&mut builder, &KeyValueArgs { key, value });
            builder.create_vector(&[pair])
        });
        let args = FooterArgs {
            recordBatches: Some(builder.create_vector(self.blocks)),
            dictionaries: Some(builder.create_vector::<Block>(&[])),
            schema: Some(IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, self.schema)),
            version: MetadataVersion::V5,
            custom_metadata,
        };
        let root = Footer::create(&mut builder, &args);
        builder.finish(root, None);
        let mut footer = Vec::new();
        if self.is_sealed {
            seal::begin(&mut footer, builder.finished_data(), &[]);
            let hasher = seal::hasher(&footer, offset + 8);
            seal::finish(&mut footer, hasher);
        } else {
            footer.extend_from_slice(builder.finished_data());
        }
        [&END_OF_STREAM[..], &footer, &(footer.len() as u32).to_le_bytes(), MAGIC].concat()
    }
}
