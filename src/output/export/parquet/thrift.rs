//! As much of Thrift's compact protocol as it takes to write Parquet's metadata.

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const I32: u8 = 5;
const I64: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// A list at least this long has its length apart from its type.
const LONG_LIST: usize = 15;

pub(super) fn varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Writes one struct. Its fields must come in order, at most 15 apart, and no number is negative.
pub(super) fn write(out: &mut Vec<u8>, fields: impl FnOnce(&mut Fields)) {
    fields(&mut Fields { out, last: 0 });
    out.push(0);
}

pub(super) struct Fields<'a> {
    out: &'a mut Vec<u8>,
    last: u8,
}

impl Fields<'_> {
    fn begin(&mut self, id: u8, kind: u8) {
        self.out.push((id - self.last) << 4 | kind);
        self.last = id;
    }

    fn begin_list(&mut self, id: u8, kind: u8, length: usize) {
        self.begin(id, LIST);
        self.out.push((length.min(LONG_LIST) as u8) << 4 | kind);
        if length >= LONG_LIST {
            varint(length as u64, self.out);
        }
    }

    fn put_text(&mut self, text: &str) {
        varint(text.len() as u64, self.out);
        self.out.extend_from_slice(text.as_bytes());
    }

    pub(super) fn bool(&mut self, id: u8, value: bool) {
        self.begin(id, if value { TRUE } else { FALSE });
    }

    pub(super) fn i32(&mut self, id: u8, value: usize) {
        self.begin(id, I32);
        varint(value as u64 * 2, self.out);
    }

    pub(super) fn i64(&mut self, id: u8, value: u64) {
        self.begin(id, I64);
        varint(value * 2, self.out);
    }

    pub(super) fn text(&mut self, id: u8, text: &str) {
        self.begin(id, BINARY);
        self.put_text(text);
    }

    pub(super) fn nested(&mut self, id: u8, fields: impl FnOnce(&mut Fields)) {
        self.begin(id, STRUCT);
        write(self.out, fields);
    }

    pub(super) fn i32s(&mut self, id: u8, values: &[usize]) {
        self.begin_list(id, I32, values.len());
        values.iter().for_each(|value| varint(*value as u64 * 2, self.out));
    }

    pub(super) fn texts(&mut self, id: u8, texts: &[String]) {
        self.begin_list(id, BINARY, texts.len());
        texts.iter().for_each(|text| self.put_text(text));
    }

    pub(super) fn structs(&mut self, id: u8, structs: &Structs) {
        self.begin_list(id, STRUCT, structs.count);
        self.out.extend_from_slice(&structs.bytes);
    }
}

/// A list of structs that is gathered before it is written.
#[derive(Default)]
pub(super) struct Structs {
    pub(super) bytes: Vec<u8>,
    count: usize,
}

impl Structs {
    pub(super) fn push(&mut self, fields: impl FnOnce(&mut Fields)) {
        write(&mut self.bytes, fields);
        self.count += 1;
    }
}
