//! One column of plain values, and its part of the row group that is being gathered.

use super::{
    scalars::{date, float, integer, parsed, scaled, time},
    thrift::{Fields, varint},
};
use crate::{
    clickhouse::write_cell,
    output::export::cells::Cell,
    sql::{quote::unescape, types::Type},
};

/// The most digits of a Decimal that fit in 64 bits.
const SHORT_DECIMAL: u32 = 18;

/// Numbers from the `Type` and `ConvertedType` of parquet.thrift.
mod code {
    pub(super) const BOOLEAN: usize = 0;
    pub(super) const INT32: usize = 1;
    pub(super) const INT64: usize = 2;
    pub(super) const FLOAT: usize = 4;
    pub(super) const DOUBLE: usize = 5;
    pub(super) const BYTE_ARRAY: usize = 6;
    pub(super) const FIXED_LEN_BYTE_ARRAY: usize = 7;

    pub(super) const UTF8: usize = 0;
    pub(super) const DECIMAL: usize = 5;
    pub(super) const DATE: usize = 6;
    /// Those for 16, 32 and 64 bits follow each of these.
    pub(super) const UINT_8: usize = 11;
    pub(super) const INT_8: usize = 15;
}

pub(super) enum Scalar {
    Bool,
    Integer {
        bits: u16,
        is_signed: bool,
    },
    Float32,
    Float64,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Date,
    /// `scale` is 3, 6 or 9.
    Time {
        scale: u32,
        zone: Option<String>,
    },
    /// Whether it is all UTF-8 is known by the end, which is where the schema goes.
    Text {
        is_binary: bool,
    },
    /// Too wide for the readers of Parquet, and so kept as text.
    WideNumber,
    /// A whole cell of a type that Parquet has no match for.
    Json(Type),
}

pub(super) struct Leaf {
    pub(super) scalar: Scalar,
    pub(super) path: Vec<String>,
    is_optional: bool,
    /// How many lists and maps it is inside.
    depth: u8,
    values: Vec<u8>,
    repetitions: Vec<u8>,
    definitions: Vec<u8>,
    /// Values, NULLs and empty lists.
    pub(super) count: usize,
}

impl Leaf {
    pub(super) fn new(scalar: Scalar, path: Vec<String>, is_optional: bool, depth: u8) -> Self {
        let (values, repetitions, definitions) = Default::default();
        Self { scalar, path, is_optional, depth, values, repetitions, definitions, count: 0 }
    }

    pub(super) fn is_flat(&self) -> bool {
        self.depth == 0 && !matches!(self.scalar, Scalar::Json(_))
    }

    /// The most that its page can take before compression.
    pub(super) fn bytes(&self) -> usize {
        self.values.len() + 2 * (self.repetitions.len() + self.definitions.len())
    }

    /// Notes that the path is there only as far as `definition`.
    pub(super) fn push_levels(&mut self, repetition: u8, definition: u8) {
        self.count += 1;
        if self.depth > 0 {
            self.repetitions.push(repetition);
        }
        if self.depth > 0 || self.is_optional {
            self.definitions.push(definition);
        }
    }

    /// For a leaf that is a whole column.
    pub(super) fn push_cell(&mut self, Cell { text, is_plain }: Cell) -> Option<()> {
        if !is_plain || !matches!(self.scalar, Scalar::Text { .. }) {
            return self.push(Some(text).filter(|text| *text != b"\\N"), 0);
        }
        self.push_levels(0, self.is_optional.into());
        put_bytes(&mut self.values, text);
        Some(())
    }

    /// `text` is still escaped, and `None` for NULL.
    pub(super) fn push(&mut self, text: Option<&[u8]>, repetition: u8) -> Option<()> {
        let Some(text) = text else {
            return self.is_optional.then(|| self.push_levels(repetition, self.depth));
        };
        self.push_levels(repetition, self.depth + u8::from(self.is_optional));
        let out = &mut self.values;
        match &mut self.scalar {
            Scalar::Bool => out.push(parsed::<bool>(text)?.into()),
            // An unsigned number is stored as the signed one with the same bits.
            Scalar::Integer { bits: 64, .. } => put(out, (integer(text)? as i64).to_le_bytes()),
            Scalar::Integer { .. } => put(out, (integer(text)? as i32).to_le_bytes()),
            Scalar::Float32 => put(out, parsed::<f32>(text)?.to_le_bytes()),
            Scalar::Float64 => put(out, float(text)?.to_le_bytes()),
            Scalar::Decimal { precision: ..=SHORT_DECIMAL, scale } => {
                put(out, i64::try_from(scaled(text, *scale)?).ok()?.to_le_bytes())
            }
            Scalar::Decimal { scale, .. } => put(out, scaled(text, *scale)?.to_be_bytes()),
            Scalar::Date => put(out, date(text)?.to_le_bytes()),
            Scalar::Time { scale, zone } => {
                // As date_time_output_format = 'iso' writes it.
                let in_utc = text.strip_suffix(b"Z");
                if in_utc.is_some() && zone.as_deref() != Some("UTC") {
                    *zone = Some("UTC".into());
                }
                put(out, time(in_utc.unwrap_or(text), *scale)?.to_le_bytes());
            }
            Scalar::Text { is_binary } => {
                let text = unescape(text, None);
                *is_binary = *is_binary || !text.is_ascii() && str::from_utf8(&text).is_err();
                put_bytes(out, &text);
            }
            Scalar::WideNumber => put_bytes(out, text),
            Scalar::Json(kind) => {
                let mut json = Vec::new();
                write_cell(text, kind.class(), &mut json);
                put_bytes(out, &json);
            }
        }
        Some(())
    }

    /// Moves what has been gathered into `page`, as the body of a data page of version 1.
    pub(super) fn take_page(&mut self, page: &mut Vec<u8>) {
        page.clear();
        for levels in [&mut self.repetitions, &mut self.definitions] {
            if !levels.is_empty() {
                put_runs(page, levels);
                levels.clear();
            }
        }
        if let Scalar::Bool = self.scalar {
            let packed = |bits: &[u8]| bits.iter().rfold(0, |byte, bit| byte << 1 | bit);
            page.extend(self.values.chunks(8).map(packed));
        } else {
            page.extend_from_slice(&self.values);
        }
        // A column that was large once must not stay so.
        self.values.shrink_to(self.values.len() * 2);
        self.values.clear();
        self.count = 0;
    }

    pub(super) fn physical_type(&self) -> usize {
        match self.scalar {
            Scalar::Bool => code::BOOLEAN,
            Scalar::Integer { bits: 64, .. }
            | Scalar::Decimal { precision: ..=SHORT_DECIMAL, .. }
            | Scalar::Time { .. } => code::INT64,
            Scalar::Integer { .. } | Scalar::Date => code::INT32,
            Scalar::Float32 => code::FLOAT,
            Scalar::Float64 => code::DOUBLE,
            Scalar::Decimal { .. } => code::FIXED_LEN_BYTE_ARRAY,
            Scalar::Text { .. } | Scalar::WideNumber | Scalar::Json(_) => code::BYTE_ARRAY,
        }
    }

    /// The zone whose clocks its times are by, unless they are in UTC.
    pub(super) fn local_zone<'a>(&'a self, usual: &'a str) -> Option<&'a str> {
        let Scalar::Time { zone, .. } = &self.scalar else { return None };
        let is_utc = |zone: &str| {
            let name = zone.trim_start_matches("Etc/");
            ["UTC", "UCT", "GMT", "Universal", "Zulu"].contains(&name)
        };
        Some(zone.as_deref().unwrap_or(usual)).filter(|zone| !is_utc(zone))
    }

    /// Writes its `SchemaElement`.
    pub(super) fn describe(&self, name: &str, zone: &str, element: &mut Fields) {
        element.i32(1, self.physical_type());
        if self.physical_type() == code::FIXED_LEN_BYTE_ARRAY {
            element.i32(2, size_of::<i128>());
        }
        element.i32(3, self.is_optional.into());
        element.text(4, name);
        match self.scalar {
            Scalar::Integer { bits, is_signed } => {
                let first = if is_signed { code::INT_8 } else { code::UINT_8 };
                element.i32(6, first + (bits / 8).ilog2() as usize);
            }
            Scalar::Decimal { precision, scale } => {
                element.i32(6, code::DECIMAL);
                element.i32(7, scale as usize);
                element.i32(8, precision as usize);
            }
            Scalar::Date => element.i32(6, code::DATE),
            Scalar::Time { scale, .. } => element.nested(10, |logical_type| {
                logical_type.nested(8, |timestamp| {
                    timestamp.bool(1, self.local_zone(zone).is_none());
                    timestamp.nested(2, |unit| unit.nested(scale as u8 / 3, |_| {}));
                })
            }),
            Scalar::Text { is_binary: false } | Scalar::WideNumber | Scalar::Json(_) => {
                element.i32(6, code::UTF8)
            }
            Scalar::Bool | Scalar::Float32 | Scalar::Float64 | Scalar::Text { .. } => {}
        }
    }
}

fn put<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N]) {
    out.extend_from_slice(&bytes);
}

fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, (bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// Levels in Parquet's run-length encoding, after their length in bytes.
fn put_runs(out: &mut Vec<u8>, levels: &[u8]) {
    let mut runs = Vec::new();
    for run in levels.chunk_by(|a, b| a == b) {
        varint(run.len() as u64 * 2, &mut runs);
        runs.push(run[0]);
    }
    put_bytes(out, &runs);
}
