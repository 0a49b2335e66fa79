//! Parquet, with plain values in one Snappy page for each column of a row group.
//!
//! ClickHouse's own Parquet cannot be cut or previewed as it streams, and its types differ by
//! version: on 24.8 a Date is a number.
//!
//! The `parquet` crate writes the page headers, the schema and the footer. Its writer of whole files
//! is not used, since that fixes the schema at the start, and we learn only by the end whether a
//! column of text is all UTF-8 and which zone its times are in.

mod leaf;
mod page;
mod scalars;
mod tree;

use std::{io::Write, sync::Arc};

use memchr::memchr_iter;
use parquet::{
    errors::ParquetError,
    file::{
        metadata::{
            ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataWriter,
            RowGroupMetaData,
        },
        writer::{SerializedPageWriter, TrackedWrite},
    },
    schema::types::{SchemaDescriptor, Type},
};

use self::{
    leaf::{Leaf, Scalar},
    tree::Node,
};
use super::{
    cells::each_cell,
    conversion::LONGEST_ROW,
    draft::Draft,
    encoder::{Column, Encoder, Row, note_on},
    fault::ExportFault,
};

const MAGIC: &[u8] = b"PAR1";
const FORMAT_VERSION: i32 = 1;
const CREATOR: &str = concat!(env!("CARGO_PKG_NAME"), " version ", env!("CARGO_PKG_VERSION"));
/// A row group is held in memory until it has at least this much.
const GROUP_BYTES: usize = 3 << 20;
/// The most that a byte of TSV can become: `0,` in an array of wide Decimals is 16 and two levels.
const MOST_GROWTH: usize = 10;
/// The same for a value that is in no list: its bytes as they are, or a wide Decimal, and its level.
const MOST_PER_VALUE: usize = 20;
/// More than a leaf's page header and its metadata in one row group take, names apart.
const BYTES_PER_LEAF: usize = 200;

pub(super) struct Parquet {
    columns: Vec<Node>,
    leaves: Vec<Leaf>,
    /// Whether each leaf has one plain value a row.
    is_flat: bool,
    /// The schema as it is known at the start. The last one differs only in its annotations.
    schema: Arc<SchemaDescriptor>,
    /// The crate takes each page's place in the file from this. It holds one page at a time.
    output: TrackedWrite<Vec<u8>>,
    page_body: Vec<u8>,
    groups: Vec<RowGroupMetaData>,
    /// The size of a footer that lists no row group.
    empty_footer_bytes: usize,
    /// The most that the footer can take with one more row group, and that group's page headers.
    reserved_bytes: usize,
    rows_in_group: i64,
    bytes_in_group: usize,
}

impl Parquet {
    pub(super) fn new(columns: Vec<Column>, draft: &mut Draft) -> Result<Self, ExportFault> {
        let mut output = TrackedWrite::new(Vec::new());
        output.write_all(MAGIC)?;
        drain(&mut output, draft)?;
        let mut leaves = Vec::new();
        let columns: Vec<_> = columns.into_iter().map(|it| Node::of(it, &mut leaves)).collect();
        let schema = schema(&columns, &leaves, "UTC")?;
        let empty_footer_bytes = footer(&schema, Vec::new())?.len();
        // A row group repeats each leaf's path, with the length of each name.
        let names = schema.columns().iter().flat_map(|leaf| leaf.path().parts());
        let path_bytes: usize = names.map(|name| name.len() + size_of::<u32>()).sum();
        Ok(Self {
            reserved_bytes: empty_footer_bytes + path_bytes + BYTES_PER_LEAF * (leaves.len() + 1),
            is_flat: leaves.iter().all(Leaf::is_flat),
            columns,
            leaves,
            schema,
            output,
            page_body: Vec::new(),
            groups: Vec::new(),
            empty_footer_bytes,
            rows_in_group: 0,
            bytes_in_group: 0,
        })
    }

    /// Whether the file could still be ended within its limit, however little the row compresses.
    fn has_room_for(&self, line: &[u8], draft: &Draft) -> bool {
        let row = match self.is_flat {
            true => line.len() + self.leaves.len() * MOST_PER_VALUE,
            false => (line.len() + 1) * MOST_GROWTH,
        };
        let pages = snap::raw::max_compress_len(self.bytes_in_group + row);
        draft.has_room_for(pages + self.reserved_bytes)
    }

    /// The metadata of each leaf of each row group stays in memory to the end. Once that outweighs
    /// a row group, groups grow with it, so that memory grows only as the square root of the file's size.
    fn is_group_full(&self) -> bool {
        let metadata = self.groups.len() * self.leaves.len() * size_of::<ColumnChunkMetaData>();
        self.bytes_in_group >= GROUP_BYTES.max(metadata)
    }

    fn write_group(&mut self, draft: &mut Draft) -> Result<(), ExportFault> {
        if self.rows_in_group == 0 {
            return Ok(());
        }
        let mut chunks = Vec::with_capacity(self.leaves.len());
        for (leaf, descriptor) in self.leaves.iter_mut().zip(self.schema.columns()) {
            let writer = SerializedPageWriter::new(&mut self.output);
            chunks.push(leaf.page.write(descriptor.clone(), &mut self.page_body, writer)?);
            drain(&mut self.output, draft)?;
        }
        let group = RowGroupMetaData::builder(self.schema.clone())
            .set_num_rows(self.rows_in_group)
            .set_total_byte_size(chunks.iter().map(|chunk| chunk.uncompressed_size()).sum())
            .set_column_metadata(chunks)
            .build()?;
        let footer_with_group = footer(&self.schema, vec![group.clone()])?;
        self.reserved_bytes += footer_with_group.len() - self.empty_footer_bytes;
        self.groups.push(group);
        self.rows_in_group = 0;
        self.bytes_in_group = 0;
        Ok(())
    }

    fn notes(&self, zone: &str) -> Vec<String> {
        let note = |test: &dyn Fn(&Leaf) -> bool, text| {
            let columns = self.columns.iter().filter(|it| it.leaves(&self.leaves).any(test));
            note_on(columns.map(|column| &column.name), text)
        };
        let notes = [
            note(
                &|leaf| leaf.local_zone(zone).is_some(),
                "In the file, times that are not in UTC are local times with no zone, as in `rows`: {}. For instants, select toTimeZone(column, 'UTC').",
            ),
            note(
                &|leaf| leaf.has_repeated_key,
                "In the file, maps that repeat a key are lists of keys and values: {}.",
            ),
            note(
                &|leaf| matches!(leaf.scalar, Scalar::WideNumber),
                "In the file, numbers too wide for Parquet's readers are exact text: {}.",
            ),
            note(
                &|leaf| matches!(leaf.scalar, Scalar::Text { is_binary: true }),
                "In the file, text that is not all UTF-8 is binary: {}.",
            ),
            note(
                &|leaf| matches!(leaf.scalar, Scalar::Json(_)),
                "In the file, types that Parquet lacks are JSON text: {}.",
            ),
        ];
        notes.into_iter().flatten().collect()
    }
}

impl Encoder for Parquet {
    fn row(&mut self, line: &[u8], draft: &mut Draft) -> Result<Row, ExportFault> {
        // Each item of a list may become a wide number, however short its text.
        if !self.is_flat
            && line.len() > LONGEST_ROW / MOST_GROWTH
            && line.len() + memchr_iter(b',', line).count() * MOST_PER_VALUE > LONGEST_ROW
        {
            return Err(ExportFault::LongRow(LONGEST_ROW));
        } else if self.is_group_full() || !self.has_room_for(line, draft) {
            self.write_group(draft)?;
            if !self.has_room_for(line, draft) {
                return Ok(Row::LeftOut);
            }
        }
        let Self { columns, leaves, .. } = self;
        each_cell(line, columns.len(), |index, cell| {
            let column = &columns[index];
            column.push_cell(cell, leaves).ok_or_else(|| ExportFault::Value(column.name.clone()))
        })?;
        self.bytes_in_group = leaves.iter().map(|leaf| leaf.page.bytes()).sum();
        self.rows_in_group += 1;
        Ok(Row::Written)
    }

    fn finish(&mut self, zone: &str, draft: &mut Draft) -> Result<Vec<String>, ExportFault> {
        self.write_group(draft)?;
        let schema = schema(&self.columns, &self.leaves, zone)?;
        let notes = self.notes(zone);
        // Writing the footer copies all the metadata, so the leaves' buffers are freed first.
        self.leaves.clear();
        draft.write(&footer(&schema, std::mem::take(&mut self.groups))?)?;
        Ok(notes)
    }
}

fn drain(output: &mut TrackedWrite<Vec<u8>>, draft: &mut Draft) -> Result<(), ExportFault> {
    output.flush()?;
    draft.write(output.inner())?;
    output.inner_mut().clear();
    Ok(())
}

fn schema(
    columns: &[Node],
    leaves: &[Leaf],
    zone: &str,
) -> Result<Arc<SchemaDescriptor>, ParquetError> {
    let fields = columns.iter().map(|column| column.describe(leaves, zone));
    let root = Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?);
    Ok(SchemaDescriptor::new(root.build()?.into()).into())
}

/// All that follows the last row group.
fn footer(
    schema: &Arc<SchemaDescriptor>,
    groups: Vec<RowGroupMetaData>,
) -> Result<Vec<u8>, ParquetError> {
    let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
    let file =
        FileMetaData::new(FORMAT_VERSION, rows, Some(CREATOR.into()), None, schema.clone(), None);
    let mut footer = Vec::new();
    ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, groups)).finish()?;
    Ok(footer)
}
