//! Parquet, with plain values in one Snappy page for each column of a row group.
//!
//! ClickHouse's own Parquet cannot be cut or previewed as it streams, and its types differ by
//! version: on 24.8 a Date is a number. The numbers of fields here are those of parquet.thrift.

mod leaf;
mod scalars;
mod thrift;
mod tree;

use self::{
    leaf::{Leaf, Scalar},
    thrift::Structs,
    tree::Node,
};
use super::{
    cells::each_cell,
    draft::Draft,
    encoder::{Column, Encoder, Row, note_on},
    fault::ExportFault,
};

const MAGIC: &[u8] = b"PAR1";
const CREATOR: &str = concat!(env!("CARGO_PKG_NAME"), " version ", env!("CARGO_PKG_VERSION"));
/// A row group is held in memory until it has this much.
const GROUP_BYTES: usize = 3 << 20;
/// The most that a byte of TSV can become: `0,` in an array of wide Decimals is 16 and two levels.
const MOST_GROWTH: usize = 10;
/// The same for a value that is in no list: its bytes as they are, or a wide Decimal, and its level.
const MOST_PER_VALUE: usize = 20;
/// More than a leaf's page header, chunk metadata and schema element take, names apart.
const BYTES_PER_LEAF: usize = 200;

const DATA_PAGE: usize = 0;
const PLAIN: usize = 0;
const RUN_LENGTH: usize = 3;
const SNAPPY: usize = 1;

pub(super) struct Parquet {
    columns: Vec<Node>,
    leaves: Vec<Leaf>,
    /// Whether each leaf has one plain value a row.
    is_flat: bool,
    /// The most that the schema and one more row group's metadata can take.
    overhead: usize,
    /// Each finished row group's metadata.
    groups: Structs,
    rows: u64,
    rows_in_group: u64,
    bytes_in_group: usize,
    page: Vec<u8>,
    compressed: Vec<u8>,
}

impl Parquet {
    pub(super) fn new(columns: Vec<Column>, draft: &mut Draft) -> Result<Self, ExportFault> {
        draft.write(MAGIC)?;
        let mut leaves = Vec::new();
        let columns = columns.into_iter().map(|column| Node::of(column, &mut leaves)).collect();
        // A name is in both, with a length, and in the schema with a group's few fields.
        let names: usize = leaves.iter().flat_map(|it| &it.path).map(|it| 2 * it.len() + 16).sum();
        Ok(Self {
            overhead: names + BYTES_PER_LEAF * (leaves.len() + 1),
            is_flat: leaves.iter().all(Leaf::is_flat),
            columns,
            leaves,
            groups: Structs::default(),
            rows: 0,
            rows_in_group: 0,
            bytes_in_group: 0,
            page: Vec::new(),
            compressed: Vec::new(),
        })
    }

    /// Whether the file could still be ended within its limit, however little the row compresses.
    fn has_room_for(&self, line: &[u8], draft: &Draft) -> bool {
        let row = match self.is_flat {
            true => line.len() + self.leaves.len() * MOST_PER_VALUE,
            false => (line.len() + 1) * MOST_GROWTH,
        };
        let pages = self.bytes_in_group + row;
        draft.has_room_for(
            snap::raw::max_compress_len(pages) + self.groups.bytes.len() + self.overhead,
        )
    }

    fn write_group(&mut self, draft: &mut Draft) -> Result<(), ExportFault> {
        if self.rows_in_group == 0 {
            return Ok(());
        }
        let Self { leaves, page, compressed, .. } = self;
        let (mut chunks, mut group_size, mut snappy) =
            (Structs::default(), 0, snap::raw::Encoder::new());
        for leaf in leaves {
            let (offset, count, mut header) = (draft.bytes(), leaf.count, Vec::new());
            leaf.take_page(page);
            compressed.resize(snap::raw::max_compress_len(page.len()).max(compressed.len()), 0);
            let length = snappy.compress(page, compressed).map_err(std::io::Error::from)?;
            thrift::write(&mut header, |header| {
                header.i32(1, DATA_PAGE);
                header.i32(2, page.len());
                header.i32(3, length);
                header.nested(5, |data| {
                    data.i32(1, count);
                    data.i32(2, PLAIN);
                    data.i32(3, RUN_LENGTH);
                    data.i32(4, RUN_LENGTH);
                });
            });
            draft.write(&header)?;
            draft.write(&compressed[..length])?;
            let size = (header.len() + page.len()) as u64;
            group_size += size;
            chunks.push(|chunk| {
                chunk.i64(2, 0);
                chunk.nested(3, |metadata| {
                    metadata.i32(1, leaf.physical_type());
                    metadata.i32s(2, &[PLAIN, RUN_LENGTH]);
                    metadata.texts(3, &leaf.path);
                    metadata.i32(4, SNAPPY);
                    metadata.i64(5, count as u64);
                    metadata.i64(6, size);
                    metadata.i64(7, draft.bytes() - offset);
                    metadata.i64(9, offset);
                });
            });
        }
        self.groups.push(|group| {
            group.structs(1, &chunks);
            group.i64(2, group_size);
            group.i64(3, self.rows_in_group);
        });
        (self.rows_in_group, self.bytes_in_group) = (0, 0);
        Ok(())
    }

    fn notes(&self, zone: &str) -> Vec<String> {
        let note = |test: &dyn Fn(&Leaf) -> bool, text| {
            note_on(self.leaves.iter().filter(|leaf| test(leaf)).map(|leaf| &leaf.path[0]), text)
        };
        let notes = [
            note(
                &|leaf| leaf.local_zone(zone).is_some(),
                "In the file, times that are not in UTC are local times with no zone, as in `rows`: {}. For instants, select toTimeZone(column, 'UTC').",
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
        if self.bytes_in_group >= GROUP_BYTES || !self.has_room_for(line, draft) {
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
        self.bytes_in_group = leaves.iter().map(Leaf::bytes).sum();
        self.rows += 1;
        self.rows_in_group += 1;
        Ok(Row::Written)
    }

    fn finish(&mut self, zone: &str, draft: &mut Draft) -> Result<Vec<String>, ExportFault> {
        self.write_group(draft)?;
        let (mut schema, mut footer) = (Structs::default(), Vec::new());
        schema.push(|root| {
            root.text(4, "schema");
            root.i32(5, self.columns.len());
        });
        self.columns.iter().for_each(|column| column.describe(&self.leaves, zone, &mut schema));
        thrift::write(&mut footer, |file| {
            file.i32(1, 1);
            file.structs(2, &schema);
            file.i64(3, self.rows);
            file.structs(4, &self.groups);
            file.text(6, CREATOR);
        });
        footer.extend((footer.len() as u32).to_le_bytes());
        footer.extend(MAGIC);
        draft.write(&footer)?;
        Ok(self.notes(zone))
    }
}
