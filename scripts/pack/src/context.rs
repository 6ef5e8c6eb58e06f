//! What is known before each byte, from which the model predicts it.

/// A byte's place in its instruction. It is guessed wrongly after a rare instruction, which costs only a little
/// compression, since the decoder makes the same guess.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Place {
    #[default]
    NotCode,
    Opcode,
    Local,
    Constant,
    Alignment,
    Offset,
    OtherOperand,
}

impl Place {
    pub const COUNT: usize = Self::OtherOperand as usize + 1;

    const fn after(opcode: u8) -> Self {
        match opcode {
            0x20..=0x22 => Self::Local,
            0x41 | 0x42 => Self::Constant,
            // Loads and stores.
            0x28..=0x3e => Self::Alignment,
            // Blocks, branches, calls, globals, and the first halves of long opcodes.
            0x02..=0x04 | 0x0c..=0x0e | 0x10 | 0x23 | 0x24 | 0xfc | 0xfd => Self::OtherOperand,
            _ => Self::Opcode,
        }
    }
}

/// Each history holds its latest four bytes, with the newest lowest.
#[derive(Default)]
pub struct Context {
    pub place: Place,
    bytes: u32,
    /// The history of opcodes. Outside code, every byte counts as one.
    opcodes: u32,
    /// The local variable that was used last.
    local: u32,
    /// The previous byte of a number that takes several, or else zero.
    partial: u32,
}

impl Context {
    pub fn advance(&mut self, byte: u8, is_code_next: bool) {
        self.bytes = self.bytes << 8 | u32::from(byte);
        self.partial = 0;
        let next = match self.place {
            Place::NotCode | Place::Opcode => {
                self.opcodes = self.opcodes << 8 | u32::from(byte);
                Place::after(byte)
            }
            // A number goes on for as long as the top bit is set.
            place if byte >= 0x80 => {
                self.partial = byte.into();
                place
            }
            Place::Alignment => Place::Offset,
            Place::Local => {
                self.local = byte.into();
                Place::Opcode
            }
            _ => Place::Opcode,
        };
        self.place = if is_code_next { next } else { Place::NotCode };
    }

    /// One number for each context that the model learns from. `expected` is a guess at the byte.
    pub fn hashes(&self, expected: u8) -> [u32; 5] {
        let Self { bytes, opcodes, local, partial, .. } = *self;
        let place = self.place as u32 | partial >> 7 << 3;
        let instruction = place | (opcodes & 0xff) << 4;
        let (fourth, fifth) = match self.place {
            // Data is text, or tables of four-byte numbers.
            Place::NotCode => (place, place | bytes >> 24 << 4),
            Place::Opcode => (instruction | bytes << 16, place | opcodes << 8),
            _ => (instruction | bytes << 16, place | local << 12 | partial << 20),
        };
        [instruction, place | (opcodes & 0xffff) << 4, place | u32::from(expected) << 4, fourth, fifth]
    }
}
