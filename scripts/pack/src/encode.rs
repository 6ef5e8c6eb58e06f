//! The encoder, which `scripts/pack-binary.js` runs.

use crate::context::{Context, Place};
use crate::model::{Model, PROBABILITY_BITS, Shares};
use crate::{ALPHABET, Coder, DIGIT_BITS, Header, LEAST_RANGE, Stream, Token};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::{array, slice};

const SHORTEST_COPY: usize = 5;
const LONGEST_COPY: usize = (1 << 8) - 1;
const FARTHEST_COPY: usize = (1 << 20) - 1;
/// How many earlier places are tried for each copy.
const CANDIDATES: usize = 64;
/// What a copy costs beside its distance. Costs are in sixteenths of a bit.
const COPY_COST: u32 = 288;
/// Added to each byte's cost, so that more is copied, which is faster to decode.
const TIME_COST: u32 = 12;

/// Encodes the binary at `start`, and returns the address of its text, which ends with a zero.
///
/// # Safety
/// The caller has put the binary in memory that it added, and calls this once for each instance.
#[unsafe(no_mangle)]
unsafe extern "C" fn encode(start: *const u8, length: usize) -> *const u8 {
    let (model, binary) = unsafe { (Model::take(), slice::from_raw_parts(start, length)) };
    // A trial with no copies tells what each byte costs, and so which copies are worth making.
    let (_, costs) = write(binary, model, |at| Token::Byte(binary[at]));
    let tokens = cheapest_tokens(binary, &costs);
    model.forget();
    let (encoder, _) = write(binary, model, |at| tokens[at]);
    encoder.finish().leak().as_ptr()
}

/// Codes the binary with the token that is given for each place, and returns what each token cost.
fn write(binary: &[u8], model: &mut Model, token_at: impl Fn(usize) -> Token) -> (Encoder, Vec<u32>) {
    let mut stream = Stream::start(Encoder { digits: Vec::new(), range: 1, low: 0 }, model, header(binary));
    let mut costs = Vec::new();
    let mut start = 0;
    while start < binary.len() {
        let before = stream.coder.cost();
        let end = match stream.token(&binary[..start], token_at(start)) {
            Token::Byte(_) => start + 1,
            Token::Copy { length, .. } => start + length,
        };
        costs.push(stream.coder.cost() - before);
        (start..end).for_each(|at| stream.advance(at, binary[at]));
        start = end;
    }
    (stream.coder, costs)
}

fn header(binary: &[u8]) -> Header {
    let code = code_section(binary).unwrap_or_default();
    let mut counts = [[0; 256]; Place::COUNT];
    let mut context = Context::default();
    for (at, &byte) in binary.iter().enumerate() {
        counts[context.place as usize][usize::from(byte)] += 1;
        context.advance(byte, code.contains(&(at + 1)));
    }
    let common = counts.map(|counts| {
        let mut bytes = Vec::from_iter(0..=u8::MAX);
        bytes.sort_by_key(|&byte| Reverse(counts[usize::from(byte)]));
        array::from_fn(|rank| bytes[rank])
    });
    Header { code, common }
}

fn code_section(binary: &[u8]) -> Option<Range<usize>> {
    const FIRST_SECTION: usize = 8;
    const CODE: u8 = 10;
    let mut at = FIRST_SECTION;
    loop {
        let (&id, rest) = binary.get(at..)?.split_first()?;
        let size = &rest[..=rest.iter().position(|&byte| byte < 0x80)?];
        let start = at + 1 + size.len();
        at = start.checked_add(size.iter().rfold(0, |high, &byte| high << 7 | usize::from(byte & 0x7f)))?;
        if id == CODE {
            return Some(start..at);
        }
    }
}

/// For each place, the token that starts the cheapest way from there to the end.
fn cheapest_tokens(binary: &[u8], costs: &[u32]) -> Vec<Token> {
    let mut places = HashMap::<&[u8], Vec<usize>>::new();
    for (at, window) in binary.windows(SHORTEST_COPY).enumerate() {
        places.entry(window).or_default().push(at);
    }
    let mut tokens = Vec::from_iter(binary.iter().map(|&byte| Token::Byte(byte)));
    let mut to_end = vec![0; binary.len() + 1];
    for at in (0..binary.len()).rev() {
        to_end[at] = costs[at] + TIME_COST + to_end[at + 1];
        let Some(earlier) = binary[at..].get(..SHORTEST_COPY).and_then(|window| places.get_mut(window)) else {
            continue;
        };
        earlier.pop();
        // A copy from farther away is of use only for the lengths that no nearer one reaches.
        let mut length = 0;
        for &from in earlier.iter().rev().take(CANDIDATES).take_while(|&from| at - from <= FARTHEST_COPY) {
            let distance = at - from;
            let pairs = binary[from..].iter().zip(&binary[at..]).take(LONGEST_COPY);
            let same = pairs.take_while(|(old, new)| old == new).count();
            while length < same {
                length += 1;
                let cost = COPY_COST + 16 * distance.ilog2() + to_end[at + length];
                if cost < to_end[at] {
                    (to_end[at], tokens[at]) = (cost, Token::Copy { length, distance });
                }
            }
        }
    }
    tokens
}

/// The text is one long number. Each symbol narrows the range in which that number may lie.
struct Encoder {
    digits: Vec<u8>,
    range: u32,
    /// What is still to be added to the digits, to make them the bottom of the range.
    low: u32,
}

impl Encoder {
    /// The cost of all that was written.
    fn cost(&self) -> u32 {
        16 * DIGIT_BITS * self.digits.len() as u32 - (16.0 * f64::from(self.range).log2()) as u32
    }

    fn carry(&mut self) {
        for digit in self.digits.iter_mut().rev() {
            if self.low == 0 {
                break;
            }
            let sum = self.low + u32::from(*digit);
            (self.low, *digit) = (sum >> DIGIT_BITS, (sum % (1 << DIGIT_BITS)) as u8);
        }
    }

    fn finish(mut self) -> Vec<u8> {
        self.carry();
        self.digits.iter().map(|&digit| ALPHABET[usize::from(digit)]).chain([0]).collect()
    }
}

impl Coder for Encoder {
    fn symbol(&mut self, symbol: usize, shares: &Shares) -> usize {
        while self.range < LEAST_RANGE {
            self.carry();
            self.digits.push(0);
            self.range <<= DIGIT_BITS;
        }
        let unit = self.range >> PROBABILITY_BITS;
        let (start, size) = shares.of_symbol(symbol);
        self.low += start * unit;
        self.range = size * unit;
        symbol
    }
}
