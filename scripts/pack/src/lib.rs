//! The compressor for the inlined WebAssembly binaries. It beats xz and Brotli because it knows where each byte stands
//! in its instruction.
//!
//! A long repeat is written as a copy of earlier bytes. Everything else goes through a range coder, which spends few
//! bits on what `model.rs` expected. The coder takes one of 16 symbols at a time, and a common byte is a single symbol.
//!
//! This file is the format. The encoder runs in the build and the decoder ships, each as a WebAssembly module. Both
//! make the same calls on a [`Stream`], so their models learn the same things.

#![cfg_attr(not(feature = "encoder"), no_std)]

mod context;
#[cfg(not(feature = "encoder"))]
mod decode;
#[cfg(feature = "encoder")]
mod encode;
mod model;

use context::{Context, Place};
use core::ops::Range;
use model::{Model, Shares};

/// The bits in a character of the text. With 64 equally likely characters, gzip spends six bits on each.
const DIGIT_BITS: u32 = 6;
/// The range coder moves on by one digit when its range falls below this.
const LEAST_RANGE: u32 = 1 << 24;
/// The characters for the digits 0 to 63. None needs escaping in a string or can end an inline script.
const ALPHABET: &[u8; 64] = b"0123456789:;=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[]^_abcdefghijklmnopqr";

/// Each symbol below this stands for a common byte. This one is followed by the two halves of any other byte.
const RARE: usize = 14;
/// This symbol is followed by a copy's length and distance.
const COPY: usize = 15;

/// One direction of the range coder.
trait Coder {
    /// An encoder writes `symbol` and returns it. A decoder ignores it, and returns the symbol that it reads.
    fn symbol(&mut self, symbol: usize, shares: &Shares) -> usize;
}

/// What comes first in the packed form.
#[derive(Default)]
struct Header {
    /// Where the code section lies in the binary.
    code: Range<usize>,
    /// The commonest bytes at each place in an instruction.
    common: [[u8; RARE]; Place::COUNT],
}

#[derive(Clone, Copy)]
enum Token {
    Byte(u8),
    /// The length is below 2⁸, and the distance below 2²⁰.
    Copy {
        length: usize,
        distance: usize,
    },
}

/// The kinds of number, which the model learns apart.
enum Number {
    Header,
    Length,
    Distance,
}

/// The packed form, as it is written or read. As in [`Coder`], a decoder passes any value and gets the true one back.
struct Stream<'a, C> {
    coder: C,
    model: &'a mut Model,
    header: Header,
    context: Context,
    /// The distance of the last copy.
    distance: usize,
}

impl<'a, C: Coder> Stream<'a, C> {
    fn start(coder: C, model: &'a mut Model, mut header: Header) -> Self {
        let mut stream = Self { coder, model, header: Header::default(), context: Context::default(), distance: 0 };
        for edge in [&mut header.code.start, &mut header.code.end] {
            *edge = stream.number(Number::Header, 8, *edge);
        }
        for byte in header.common.as_flattened_mut() {
            *byte = stream.number(Number::Header, 2, usize::from(*byte)) as u8;
        }
        Self { header, ..stream }
    }

    /// The token that follows the bytes `before`.
    fn token(&mut self, before: &[u8], token: Token) -> Token {
        // After an operand that differs, code often goes on as it did where the last copy came from.
        let expected = before.get(before.len() - self.distance).copied().unwrap_or(0);
        let contexts = self.context.hashes(expected);
        let common = &self.header.common[self.context.place as usize];
        let (symbol, byte, length, distance) = match token {
            Token::Byte(byte) => (common.iter().position(|&other| other == byte).unwrap_or(RARE), byte.into(), 0, 0),
            Token::Copy { length, distance } => (COPY, 0, length, distance),
        };
        let symbol = match self.context.place {
            // The opcode all but decides this, so one context does as well as five, and sooner.
            Place::Alignment => self.model.symbol(&mut self.coder, &[contexts[0]], 18, symbol),
            _ => self.model.symbol(&mut self.coder, &contexts, 17, symbol),
        };
        match symbol {
            RARE => {
                let high = self.model.symbol(&mut self.coder, &contexts, 16, byte >> 4);
                Token::Byte((high << 4 | self.model.symbol(&mut self.coder, &contexts, high, byte & 15)) as u8)
            }
            COPY => {
                let length = self.number(Number::Length, 2, length);
                // The same distance as last time is written as zero.
                match self.number(Number::Distance, 5, if distance == self.distance { 0 } else { distance }) {
                    0 => {}
                    distance => self.distance = distance,
                }
                Token::Copy { length, distance: self.distance }
            }
            symbol => Token::Byte(common[symbol]),
        }
    }

    /// Moves past the binary's byte at `at`, whether it was coded or copied.
    fn advance(&mut self, at: usize, byte: u8) {
        self.context.advance(byte, self.header.code.contains(&(at + 1)));
    }

    /// Codes a number from its highest four bits down, each in the context of those above.
    #[inline(never)]
    fn number(&mut self, kind: Number, symbols: usize, value: usize) -> usize {
        let first_salt = 32 + 8 * kind as usize;
        (0..symbols).rev().fold(0, |above, place| {
            let symbol = value >> (4 * place) & 15;
            above << 4 | self.model.symbol(&mut self.coder, &[above as u32], first_salt + place, symbol)
        })
    }
}
