//! The three wire types of Protocol Buffers that a Perfetto trace needs.

#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline]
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
        self.varint(field << 3 | 2);
        self.varint(text.len() as u64);
        self.0.extend(text.as_bytes());
        self
    }

    pub fn nest(&mut self, field: u64, fill: impl FnOnce(&mut Self)) -> &mut Self {
        self.varint(field << 3 | 2);
        // Nearly every length takes one byte.
        self.0.push(0);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            len @ ..0x80 => self.0[start - 1] = len as u8,
            len => self.write_long_length(start - 1, len),
        }
        self
    }

    #[cold]
    fn write_long_length(&mut self, at: usize, len: usize) {
        let mut prefix = Self::default();
        prefix.varint(len as u64);
        self.0.splice(at..=at, prefix.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_message_has_its_length_in_as_many_bytes_as_that_takes() {
        let known: [(usize, &[u8]); 4] =
            [(0, &[0]), (127, &[0x7f]), (128, &[0x80, 1]), (16_384, &[0x80, 0x80, 1])];
        for (len, prefix) in known {
            let (mut message, body) = (Message::default(), vec![7; len]);
            message.nest(1, |it| it.0.extend(&body)).number(2, 3);
            assert_eq!(message.0, [&[0x0a], prefix, &body, &[0x10, 3]].concat());
        }
    }
}
