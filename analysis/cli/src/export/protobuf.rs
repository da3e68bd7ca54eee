//! The three wire types of Protocol Buffers that a Perfetto trace needs.

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn number(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3);
        self.varint(value);
        self
    }

    pub fn fixed(&mut self, field: u64, value: u64) -> &mut Self {
        self.varint(field << 3 | 1);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn text(&mut self, field: u64, text: &str) -> &mut Self {
        self.nest(field, |inner| inner.0.extend(text.as_bytes()))
    }

    pub fn nest(&mut self, field: u64, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.varint(field << 3 | 2);
        let start = self.0.len();
        fill(self);
        let end = self.0.len();
        self.varint((end - start) as u64);
        let prefix = self.0.len() - end;
        self.0[start..].rotate_right(prefix);
        self
    }
}
