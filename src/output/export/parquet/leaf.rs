//! One column of plain values: how its text is read, and its field in the schema.

use parquet::{
    basic::{LogicalType, Repetition, TimeUnit, Type as Physical},
    errors::Result,
    schema::types::Type as Field,
};

use super::{
    page::PageDraft,
    scalars::{date, float, integer, parsed, scaled, time},
};
use crate::{
    clickhouse::write_cell,
    output::export::cells::Cell,
    sql::{
        quote::unescape,
        types::{Type, is_utc},
    },
};

/// The most digits of a Decimal that fit in 64 bits.
const SHORT_DECIMAL: u32 = 18;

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
    pub(super) page: PageDraft,
    /// For the first leaf of a map's keys: whether any one map had a key twice.
    pub(super) has_repeated_key: bool,
    is_optional: bool,
    /// How many lists and maps it is inside.
    depth: u8,
}

impl Leaf {
    pub(super) fn new(scalar: Scalar, is_optional: bool, depth: u8) -> Self {
        Self { scalar, page: PageDraft::default(), has_repeated_key: false, is_optional, depth }
    }

    pub(super) fn is_flat(&self) -> bool {
        self.depth == 0 && !matches!(self.scalar, Scalar::Json(_))
    }

    /// Notes a value, a NULL or an empty list, whose path is there only as far as `definition`.
    pub(super) fn push_levels(&mut self, repetition: u8, definition: u8) {
        let is_in_list = self.depth > 0;
        let may_be_absent = is_in_list || self.is_optional;
        self.page
            .push_levels(is_in_list.then_some(repetition), may_be_absent.then_some(definition));
    }

    /// For a leaf that is a whole column.
    pub(super) fn push_cell(&mut self, Cell { text, is_plain }: Cell) -> Option<()> {
        if !is_plain || !matches!(self.scalar, Scalar::Text { .. }) {
            return self.push(Some(text).filter(|text| *text != b"\\N"), 0);
        }
        self.push_levels(0, self.is_optional.into());
        self.page.push_string(text);
        Some(())
    }

    /// `text` is still escaped, and `None` for NULL.
    pub(super) fn push(&mut self, text: Option<&[u8]>, repetition: u8) -> Option<()> {
        let Some(text) = text else {
            return self.is_optional.then(|| self.push_levels(repetition, self.depth));
        };
        self.push_levels(repetition, self.depth + u8::from(self.is_optional));
        let out = &mut self.page;
        match &mut self.scalar {
            Scalar::Bool => out.push_fixed([parsed::<bool>(text)?.into()]),
            // An unsigned number is stored as the signed one with the same bits.
            Scalar::Integer { bits: 64, .. } => {
                out.push_fixed((integer(text)? as i64).to_le_bytes())
            }
            Scalar::Integer { .. } => out.push_fixed((integer(text)? as i32).to_le_bytes()),
            Scalar::Float32 => out.push_fixed(parsed::<f32>(text)?.to_le_bytes()),
            Scalar::Float64 => out.push_fixed(float(text)?.to_le_bytes()),
            Scalar::Decimal { precision: ..=SHORT_DECIMAL, scale } => {
                out.push_fixed(i64::try_from(scaled(text, *scale)?).ok()?.to_le_bytes())
            }
            Scalar::Decimal { scale, .. } => out.push_fixed(scaled(text, *scale)?.to_be_bytes()),
            Scalar::Date => out.push_fixed(date(text)?.to_le_bytes()),
            Scalar::Time { scale, zone } => {
                // As date_time_output_format = 'iso' writes it.
                let in_utc = text.strip_suffix(b"Z");
                if in_utc.is_some() && zone.as_deref() != Some("UTC") {
                    *zone = Some("UTC".into());
                }
                out.push_fixed(time(in_utc.unwrap_or(text), *scale)?.to_le_bytes());
            }
            Scalar::Text { is_binary } => {
                let text = unescape(text, None);
                *is_binary = *is_binary || !text.is_ascii() && str::from_utf8(&text).is_err();
                out.push_string(&text);
            }
            Scalar::WideNumber => out.push_string(text),
            Scalar::Json(kind) => {
                let mut json = Vec::new();
                write_cell(text, kind.class(), &mut json);
                out.push_string(&json);
            }
        }
        Some(())
    }

    /// The zone whose clocks its times are by, unless they are in UTC.
    pub(super) fn local_zone<'a>(&'a self, usual: &'a str) -> Option<&'a str> {
        let Scalar::Time { zone, .. } = &self.scalar else { return None };
        Some(zone.as_deref().unwrap_or(usual)).filter(|zone| !is_utc(zone))
    }

    /// Its field in the schema. `zone` is that of the times whose type has none.
    pub(super) fn describe(&self, name: &str, zone: &str) -> Result<Field> {
        let (physical, logical) = match self.scalar {
            Scalar::Bool => (Physical::BOOLEAN, None),
            Scalar::Integer { bits, is_signed } => {
                let physical = if bits == 64 { Physical::INT64 } else { Physical::INT32 };
                (physical, Some(LogicalType::integer(bits as i8, is_signed)))
            }
            Scalar::Float32 => (Physical::FLOAT, None),
            Scalar::Float64 => (Physical::DOUBLE, None),
            Scalar::Decimal { precision, scale } => {
                return self.describe_decimal(name, precision, scale);
            }
            Scalar::Date => (Physical::INT32, Some(LogicalType::Date)),
            Scalar::Time { scale, .. } => {
                let unit = match scale {
                    3 => TimeUnit::MILLIS,
                    6 => TimeUnit::MICROS,
                    _ => TimeUnit::NANOS,
                };
                let is_utc = self.local_zone(zone).is_none();
                (Physical::INT64, Some(LogicalType::timestamp(is_utc, unit)))
            }
            Scalar::Text { is_binary: true } => (Physical::BYTE_ARRAY, None),
            Scalar::Text { is_binary: false } | Scalar::WideNumber | Scalar::Json(_) => {
                (Physical::BYTE_ARRAY, Some(LogicalType::String))
            }
        };
        Field::primitive_type_builder(name, physical)
            .with_repetition(self.repetition())
            .with_logical_type(logical)
            .build()
    }

    fn describe_decimal(&self, name: &str, precision: u32, scale: u32) -> Result<Field> {
        let field = match precision {
            ..=SHORT_DECIMAL => Field::primitive_type_builder(name, Physical::INT64),
            _ => Field::primitive_type_builder(name, Physical::FIXED_LEN_BYTE_ARRAY)
                .with_length(size_of::<i128>() as i32),
        };
        field
            .with_repetition(self.repetition())
            .with_logical_type(Some(LogicalType::decimal(scale as i32, precision as i32)))
            .with_precision(precision as i32)
            .with_scale(scale as i32)
            .build()
    }

    fn repetition(&self) -> Repetition {
        if self.is_optional { Repetition::OPTIONAL } else { Repetition::REQUIRED }
    }
}
