//! One leaf's part of the row group that is being gathered, which becomes one data page.
//!
//! Values are kept in Parquet's plain encoding from the start. The crate's column writer would take
//! them as 32 bytes a string and copy them several times, which costs a quarter to a half more
//! CPU, and three times the memory for a long array.

use parquet::{
    basic::{Compression, Encoding, Type},
    column::page::{CompressedPage, Page, PageWriter},
    errors::Result,
    file::metadata::ColumnChunkMetaData,
    schema::types::ColumnDescPtr,
};

#[derive(Default)]
pub(super) struct PageDraft {
    /// A Bool takes a whole byte here.
    values: Vec<u8>,
    repetitions: Vec<u8>,
    definitions: Vec<u8>,
    /// How many values, NULLs and empty lists it has.
    count: u32,
}

impl PageDraft {
    /// The most that it can take before compression.
    pub(super) fn bytes(&self) -> usize {
        self.values.len() + 2 * (self.repetitions.len() + self.definitions.len())
    }

    /// A leaf has repetition levels only in a list, and definition levels only if it may be absent.
    pub(super) fn push_levels(&mut self, repetition: Option<u8>, definition: Option<u8>) {
        self.count += 1;
        if let Some(level) = repetition {
            self.repetitions.push(level);
        }
        if let Some(level) = definition {
            self.definitions.push(level);
        }
    }

    pub(super) fn push_fixed<const N: usize>(&mut self, value: [u8; N]) {
        self.values.extend_from_slice(&value);
    }

    pub(super) fn push_string(&mut self, value: &[u8]) {
        put_with_length(&mut self.values, value);
    }

    /// Moves what has been gathered to `writer`, and returns what the footer must say of it.
    /// `body` is only space to work in.
    pub(super) fn write(
        &mut self,
        leaf: ColumnDescPtr,
        body: &mut Vec<u8>,
        mut writer: impl PageWriter,
    ) -> Result<ColumnChunkMetaData> {
        let num_values = self.count;
        self.take_body(leaf.physical_type(), body);
        let page = Page::DataPage {
            buf: snap::raw::Encoder::new().compress_vec(body)?.into(),
            num_values,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written = writer.write_page(CompressedPage::new(page, body.len()))?;
        ColumnChunkMetaData::builder(leaf)
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
            .set_num_values(num_values.into())
            .set_data_page_offset(written.offset as i64)
            .set_total_compressed_size(written.compressed_size as i64)
            .set_total_uncompressed_size(written.uncompressed_size as i64)
            .build()
    }

    fn take_body(&mut self, physical: Type, body: &mut Vec<u8>) {
        body.clear();
        for levels in [&mut self.repetitions, &mut self.definitions] {
            if !levels.is_empty() {
                put_with_length(body, &runs(levels));
                levels.clear();
            }
        }
        if physical == Type::BOOLEAN {
            let packed = |bits: &[u8]| bits.iter().rfold(0, |byte, bit| byte << 1 | bit);
            body.extend(self.values.chunks(8).map(packed));
        } else {
            body.extend_from_slice(&self.values);
        }
        // A column that was large once must not stay so.
        self.values.shrink_to(self.values.len() * 2);
        self.values.clear();
        self.count = 0;
    }
}

fn put_with_length(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// Parquet's run-length encoding: for each run, twice its length at seven bits a byte, and its level.
fn runs(levels: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for run in levels.chunk_by(|a, b| a == b) {
        let mut header = run.len() * 2;
        while header >= 0x80 {
            out.push(header as u8 | 0x80);
            header >>= 7;
        }
        out.extend([header as u8, run[0]]);
    }
    out
}
