//! Predicts symbols by softmax regression, and learns as it goes.
//!
//! Each context has a row of weights, one for each of the 16 symbols. A symbol's probability grows exponentially with
//! the sum of its weights. Once the symbol is known, every weight moves by a share of its error. SIMD does this for
//! all 16 at once, and WebAssembly gives the same results on every machine.

use crate::Coder;
use core::arch::wasm32::*;
use core::array;

/// Probabilities are fractions of two to this power.
pub const PROBABILITY_BITS: u32 = 15;
/// Contexts are hashed to this many bits, and those that collide share a row. More rows would not fit a processor's cache.
const ROW_BITS: u32 = 14;
/// How far a wholly wrong weight moves, in a new row. It slows by `SLOWING` with each use, `USES` times.
const FIRST_RATE: i16 = 600;
const SLOWING: i16 = 7;
const USES: u8 = 64;

/// Sixteen 16-bit numbers, one for each symbol.
type Row = [v128; 2];
const ZEROS: Row = [i64x2(0, 0); 2];

/// It is aligned so that no row lies across two of the cache's lines.
#[repr(C, align(64))]
pub struct Model {
    /// A weight of 1,024 doubles a symbol's odds.
    weights: [Row; 1 << ROW_BITS],
    uses: [u8; 1 << ROW_BITS],
}

impl Model {
    /// A model that knows nothing. It is all zeros, and so takes no room in the decoder's binary.
    ///
    /// # Safety
    /// There is only one, so call this once.
    pub unsafe fn take() -> &'static mut Self {
        static mut MODEL: Model = Model { weights: [ZEROS; 1 << ROW_BITS], uses: [0; 1 << ROW_BITS] };
        let model = &raw mut MODEL;
        unsafe { &mut *model }
    }

    #[cfg(feature = "encoder")]
    pub fn forget(&mut self) {
        self.weights.fill(ZEROS);
        self.uses.fill(0);
    }

    /// Codes one symbol. `salt` tells apart the symbols that have the same contexts.
    // A host optimises a function only between calls, so this one must stay out of the decoder's loop.
    #[inline(never)]
    pub fn symbol<const N: usize>(
        &mut self,
        coder: &mut impl Coder,
        contexts: &[u32; N],
        salt: usize,
        symbol: usize,
    ) -> usize {
        let rows: [usize; N] = array::from_fn(|index| {
            let seed = ((salt * N + index) as u32).wrapping_mul(0x632b_e5ab);
            (contexts[index].wrapping_add(seed).wrapping_mul(0x9e37_79b1) >> (32 - ROW_BITS)) as usize
        });
        let sums = rows.iter().fold(ZEROS, |sums, &row| add(sums, self.weights[row]));
        let probabilities = softmax(sums);
        let symbol = coder.symbol(symbol, &Shares::of(probabilities));

        let symbols = [i16x8(0, 1, 2, 3, 4, 5, 6, 7), i16x8(8, 9, 10, 11, 12, 13, 14, 15)];
        let truth = symbols.map(|half| u16x8_shr(i16x8_eq(half, i16x8_splat(symbol as i16)), 1));
        let errors = add(truth, probabilities.map(|half| i16x8_neg(half)));
        for row in rows {
            let uses = self.uses[row];
            self.uses[row] = uses + u8::from(uses < USES);
            let rate = i16x8_splat(FIRST_RATE - SLOWING * i16::from(uses));
            self.weights[row] = add(self.weights[row], errors.map(|half| i16x8_q15mulr_sat(half, rate)));
        }
        symbol
    }
}

fn add(a: Row, b: Row) -> Row {
    [i16x8_add(a[0], b[0]), i16x8_add(a[1], b[1])]
}

/// Each probability is at least 1, and together they stay below 2¹⁵.
fn softmax(sums: Row) -> Row {
    // A number that is read as the top half of a float is close to a power of two of that number.
    const TOP_OF_ONE: i16 = 0x3f80;
    let powers = sums.map(|half| {
        let tops = i16x8_add(i16x8_shr(half, 3), i16x8_splat(TOP_OF_ONE));
        [u32x4_extend_low_u16x8(tops), u32x4_extend_high_u16x8(tops)].map(|quarter| i32x4_shl(quarter, 16))
    });
    let [[a, b], [c, d]] = powers;
    let total = f32x4_add(f32x4_add(a, b), f32x4_add(c, d));
    let total = f32x4_add(total, i32x4_shuffle::<2, 3, 0, 1>(total, total));
    let total = f32x4_add(total, i32x4_shuffle::<1, 0, 3, 2>(total, total));
    let scale = f32x4_div(f32x4_splat(((1 << PROBABILITY_BITS) - 32) as f32), total);
    // Adding 2²³ leaves a float's whole part in its lowest bits.
    let whole = f32x4_splat((1 << 23) as f32);
    powers.map(|half| {
        let [low, high] = half.map(|power| i32x4_sub(f32x4_add(f32x4_mul(power, scale), whole), whole));
        i16x8_add(i16x8_narrow_i32x4(low, high), i16x8_splat(1))
    })
}

/// Running totals of the probabilities: where each symbol's share of the range ends.
pub struct Shares(Row);

impl Shares {
    fn of(probabilities: Row) -> Self {
        let [low, high] = probabilities.map(|half| {
            let half = i16x8_add(half, i64x2_shl(half, 16));
            let half = i16x8_add(half, i64x2_shl(half, 32));
            i16x8_add(half, i16x8_shuffle::<8, 8, 8, 8, 3, 3, 3, 3>(half, i16x8_splat(0)))
        });
        Self([low, i16x8_add(high, i16x8_shuffle::<7, 7, 7, 7, 7, 7, 7, 7>(low, low))])
    }

    /// Where a symbol's share starts, and its size.
    pub fn of_symbol(&self, symbol: usize) -> (u32, u32) {
        // SAFETY: both types are 64 plain bytes. The zeros are where the first share starts.
        let ends = unsafe { core::mem::transmute::<[Row; 2], [u16; 32]>([ZEROS, self.0]) };
        let (start, end) = (ends[15 + (symbol & 15)], ends[16 + (symbol & 15)]);
        (start.into(), (end - start).into())
    }

    /// The symbol whose share holds this point.
    #[cfg(not(feature = "encoder"))]
    pub fn symbol_at(&self, point: u32) -> usize {
        let [low, high] = self.0.map(|ends| i16x8_gt(ends, i16x8_splat(point as i16)));
        i8x16_bitmask(i8x16_narrow_i16x8(low, high)).trailing_zeros() as usize
    }
}
