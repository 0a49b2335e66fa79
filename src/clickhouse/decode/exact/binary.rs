//! RowBinary as TSV, with every time in UTC. Only types of a fixed layout are read.

use std::{
    collections::HashMap,
    fmt::{Display, LowerExp},
    io::Write,
    net::{Ipv4Addr, Ipv6Addr},
};

use chrono::{DateTime, NaiveDate};

use crate::sql::{
    tree::Expr,
    types::{Class, Type, TypeArgument},
};

/// A little more than the longest row that an export takes.
const LONGEST_ROW: usize = 65 << 20;
/// Half a line, which no reader takes for a whole reply. A raw CR also ends the reading of rows.
const MALFORMED: &[u8] = b"\r";

#[derive(Clone)]
pub(super) enum Layout {
    Nullable(Box<Self>),
    Array(Box<Self>),
    Map(Box<Self>, Box<Self>),
    Tuple(Vec<Self>),
    /// With its length, if that is fixed.
    Text(Option<usize>),
    /// A number of so many bytes, which may be signed, and what it stands for.
    Number(usize, bool, Meaning),
    /// It has no value but NULL.
    Nothing,
}

#[derive(Clone)]
pub(super) enum Meaning {
    Integer,
    Float,
    Bool,
    Decimal(u32),
    Day,
    Time(u32),
    Label(HashMap<i128, Vec<u8>>),
    Uuid,
    Address,
}

impl Layout {
    pub(super) fn of(kind: &Type) -> Option<Self> {
        let inner = kind.unwrapped();
        if kind.is_nullable() {
            return Some(Self::Nullable(Self::of(inner)?.into()));
        }
        let number = |bytes, is_signed, meaning| Self::Number(bytes, is_signed, meaning);
        Some(match (inner.name(), inner.class()) {
            ("QBit", _) => return None,
            (_, Class::Array(item)) => Self::Array(Self::of(item)?.into()),
            (_, Class::Map(key, value)) => {
                Self::Map(Self::of(key)?.into(), Self::of(value)?.into())
            }
            (_, Class::Tuple(fields)) if !fields.is_empty() => {
                Self::Tuple(fields.iter().map(|it| Self::of(&it.1)).collect::<Option<_>>()?)
            }
            (_, Class::String) => Self::Text(inner.number(0)),
            (_, Class::Bool) => number(1, false, Meaning::Bool),
            (_, Class::Integer { bits: bits @ 8..=128, is_signed }) => {
                number(usize::from(bits / 8), *is_signed, Meaning::Integer)
            }
            (_, Class::Integer { bits: 0, .. }) => number(8, true, Meaning::Integer),
            ("Float32", _) => number(4, false, Meaning::Float),
            ("Float64", _) => number(8, false, Meaning::Float),
            (_, Class::Decimal) => {
                let (precision, scale) = inner.precision_and_scale()?;
                let widths = [(9, 4), (18, 8), (38, 16)];
                let (_, bytes) = widths.into_iter().find(|(most, _)| precision <= *most)?;
                number(bytes, true, Meaning::Decimal(scale.min(precision) as u32))
            }
            ("Date", _) => number(2, false, Meaning::Day),
            ("Date32", _) => number(4, true, Meaning::Day),
            ("DateTime", _) => number(4, false, Meaning::Time(0)),
            (_, Class::DateTime { scale: scale @ ..=9, .. }) => {
                number(8, true, Meaning::Time((*scale).into()))
            }
            ("Enum8", _) => number(1, true, labels(inner)?),
            ("Enum16", _) => number(2, true, labels(inner)?),
            ("UUID", _) => number(16, false, Meaning::Uuid),
            ("IPv4", _) => number(4, false, Meaning::Address),
            ("IPv6", _) => number(16, false, Meaning::Address),
            ("Nothing", _) => Self::Nothing,
            _ => return None,
        })
    }

    /// `None` if `input` ends too soon, or is no value of the type.
    fn write(&self, input: &mut &[u8], is_nested: bool, out: &mut Vec<u8>) -> Option<()> {
        let quote = if is_nested { "'" } else { "" };
        match self {
            Self::Nullable(inner) => match input.split_off_first()? {
                0 => inner.write(input, is_nested, out)?,
                _ => out.extend(if is_nested { "NULL" } else { "\\N" }.bytes()),
            },
            Self::Array(item) => {
                write_list(*b"[]", length(input)?, out, |_, out| item.write(input, true, out))?
            }
            Self::Map(key, value) => write_list(*b"{}", length(input)?, out, |_, out| {
                key.write(input, true, out)?;
                out.push(b':');
                value.write(input, true, out)
            })?,
            Self::Tuple(fields) => {
                write_list(*b"()", fields.len(), out, |at, out| fields[at].write(input, true, out))?
            }
            Self::Text(fixed) => {
                let length = fixed.or_else(|| length(input))?;
                write_text(input.split_off(..length)?, quote, out);
            }
            Self::Number(bytes, is_signed, meaning) => {
                let bytes = input.split_off(..*bytes)?;
                let mut wide = [if *is_signed && *bytes.last()? > 0x7f { 0xff } else { 0 }; 16];
                wide[..bytes.len()].copy_from_slice(bytes);
                meaning.write(i128::from_le_bytes(wide), bytes.len(), *is_signed, quote, out)?;
            }
            Self::Nothing => return None,
        }
        Some(())
    }
}

impl Meaning {
    fn write(
        &self,
        number: i128,
        bytes: usize,
        is_signed: bool,
        quote: &str,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let bits = number.cast_unsigned();
        let written = match self {
            Self::Integer if is_signed => write!(out, "{number}"),
            Self::Integer => write!(out, "{bits}"),
            Self::Float if bytes == 4 => write_float(f32::from_bits(bits as u32), out),
            Self::Float => write_float(f64::from_bits(bits as u64), out),
            Self::Bool => write!(out, "{}", number != 0),
            Self::Decimal(scale) => {
                let (unit, size) = (10u128.pow(*scale), number.unsigned_abs());
                let sign = if number < 0 { "-" } else { "" };
                let text = format!("{}.{:02$}", size / unit, size % unit, *scale as usize);
                write!(out, "{sign}{}", text.trim_end_matches('0').trim_end_matches('.'))
            }
            Self::Day => {
                write!(out, "{quote}{}{quote}", NaiveDate::from_epoch_days(number as i32)?)
            }
            Self::Time(scale) => {
                let (unit, digits) = (10i64.pow(*scale), *scale as usize);
                let ticks = number as i64;
                let time = DateTime::from_timestamp(ticks.div_euclid(unit), 0)?.naive_utc();
                match digits {
                    0 => write!(out, "{quote}{time}{quote}"),
                    _ => write!(out, "{quote}{time}.{:0digits$}{quote}", ticks.rem_euclid(unit)),
                }
            }
            Self::Label(labels) => return labels.get(&number).map(|it| write_text(it, quote, out)),
            Self::Uuid => {
                write!(out, "{quote}{}{quote}", uuid::Uuid::from_u128(bits.rotate_left(64)))
            }
            Self::Address if bytes == 4 => {
                write!(out, "{quote}{}{quote}", Ipv4Addr::from(bits as u32))
            }
            Self::Address => write!(out, "{quote}{}{quote}", Ipv6Addr::from(bits.swap_bytes())),
        };
        written.ok()
    }
}

fn labels(kind: &Type) -> Option<Meaning> {
    let member = |argument: &TypeArgument| match argument {
        TypeArgument::Member(label, Expr::Number(digits)) => {
            Some((digits.parse().ok()?, label.clone()))
        }
        _ => None,
    };
    kind.arguments()?.iter().map(member).collect::<Option<_>>().map(Meaning::Label)
}

/// A count in LEB128.
fn length(input: &mut &[u8]) -> Option<usize> {
    let digits = input.split_off(..=input.iter().take(8).position(|byte| *byte < 0x80)?)?;
    digits.iter().rfold(0u64, |count, byte| count << 7 | u64::from(byte & 0x7f)).try_into().ok()
}

fn write_list(
    [open, close]: [u8; 2],
    count: usize,
    out: &mut Vec<u8>,
    mut item: impl FnMut(usize, &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    out.push(open);
    for index in 0..count {
        out.extend((index > 0).then_some(b','));
        item(index, out)?;
    }
    out.push(close);
    Some(())
}

fn write_text(text: &[u8], quote: &str, out: &mut Vec<u8>) {
    out.extend(quote.bytes());
    for byte in text {
        match byte {
            b'\\' | b'\'' => out.extend([b'\\', *byte]),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(*byte),
        }
    }
    out.extend(quote.bytes());
}

fn write_float<F>(float: F, out: &mut Vec<u8>) -> std::io::Result<()>
where
    F: Copy + Display + LowerExp + Into<f64>,
{
    match float.into().abs() {
        size if size.is_nan() => write!(out, "nan"),
        0.0 | 1e-6..1e21 => write!(out, "{float}"),
        _ => write!(out, "{float:e}"),
    }
}

#[derive(Clone, Default)]
pub(crate) struct Binary {
    /// Empty until the header has been read.
    columns: Vec<Layout>,
    pending: Vec<u8>,
    /// A long row is tried again only once twice as much of it has come, to keep the work linear.
    wanted: usize,
}

impl Binary {
    pub(super) fn feed(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.pending.extend_from_slice(chunk);
        match self.pending.len() {
            length if length < self.wanted => Vec::new(),
            _ => self.take_rows(LONGEST_ROW),
        }
    }

    pub(super) fn finish(mut self) -> Vec<u8> {
        self.take_rows(0)
    }

    /// The reply is malformed if more than `most_left` bytes make no row.
    fn take_rows(&mut self, most_left: usize) -> Vec<u8> {
        let pending = std::mem::take(&mut self.pending);
        let (mut input, mut out) = (&pending[..], Vec::new());
        let (mut left, mut written) = (input, 0);
        while self.take_line(&mut input, &mut out).is_some() {
            (left, written) = (input, out.len());
        }
        out.truncate(written);
        if left.len() > most_left {
            out.extend(MALFORMED);
        }
        self.wanted = (left.len() * 2).min(LONGEST_ROW + 1);
        self.pending = left.into();
        out
    }

    fn take_line(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
        if self.columns.is_empty() {
            return self.take_header(input, out);
        }
        for (index, column) in self.columns.iter().enumerate() {
            column.write(input, false, out)?;
            out.push(if index + 1 == self.columns.len() { b'\n' } else { b'\t' });
        }
        Some(())
    }

    fn take_header(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
        let count = length(input).filter(|count| *count > 0)?;
        let mut columns = Vec::new();
        for index in 0..2 * count {
            let length = length(input)?;
            let text = input.split_off(..length)?;
            if index < count {
                write_text(text, "", out);
            } else {
                let kind = Type::parse(str::from_utf8(text).ok()?)?;
                columns.push(Layout::of(&kind)?);
                write_text(kind.with_times_in_utc().shown().as_bytes(), "", out);
            }
            out.push(if (index + 1) % count == 0 { b'\n' } else { b'\t' });
        }
        self.columns = columns;
        Some(())
    }
}
