//! The decoder, which `src/js/engine/unpack.ts` runs. It is only ever given the encoder's own text.

use crate::model::{Model, PROBABILITY_BITS, Shares};
use crate::{ALPHABET, Coder, DIGIT_BITS, Header, LEAST_RANGE, Stream, Token};
use core::slice;

struct Decoder<'a> {
    text: slice::Iter<'a, u8>,
    /// The digit for each character.
    digits: [u8; 256],
    range: u32,
    /// Where in the range the text's number lies.
    offset: u32,
}

impl Coder for Decoder<'_> {
    fn symbol(&mut self, _: usize, shares: &Shares) -> usize {
        while self.range < LEAST_RANGE {
            let digit = self.text.next().map_or(0, |&character| self.digits[usize::from(character)]);
            self.offset = self.offset << DIGIT_BITS | u32::from(digit);
            self.range <<= DIGIT_BITS;
        }
        let unit = self.range >> PROBABILITY_BITS;
        let symbol = shares.symbol_at(self.offset / unit);
        let (start, size) = shares.of_symbol(symbol);
        self.offset -= start * unit;
        self.range = size * unit;
        symbol
    }
}

/// Decodes the text at `start`, and writes the binary right after it.
///
/// # Safety
/// The caller has added memory at `start` for both, and calls this once for each instance.
#[unsafe(no_mangle)]
unsafe extern "C" fn decode(start: *mut u8, text_length: usize, binary_length: usize) {
    let (model, memory) = unsafe { (Model::take(), slice::from_raw_parts_mut(start, text_length + binary_length)) };
    let (text, binary) = memory.split_at_mut(text_length);

    let mut decoder = Decoder { text: text.iter(), digits: [0; 256], range: 1, offset: 0 };
    for (digit, &character) in ALPHABET.iter().enumerate() {
        decoder.digits[usize::from(character)] = digit as u8;
    }
    let mut stream = Stream::start(decoder, model, Header::default());
    let mut at = 0;
    while at < binary.len() {
        at = decode_token(&mut stream, binary, at);
    }
}

/// Writes the token that starts at `start`, and returns where it ends.
#[inline(never)]
fn decode_token(stream: &mut Stream<Decoder>, binary: &mut [u8], start: usize) -> usize {
    let (length, distance) = match stream.token(&binary[..start], Token::Copy { length: 0, distance: 0 }) {
        Token::Byte(byte) => {
            binary[start] = byte;
            (1, 0)
        }
        Token::Copy { length, distance } => (length, distance),
    };
    for at in start..start + length {
        binary[at] = binary[at - distance];
        stream.advance(at, binary[at]);
    }
    start + length
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}
