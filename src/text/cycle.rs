//! Finds a cycle at the end of a sequence of fingerprints.

use std::mem::replace;

use crate::json::{FromJson, ToJson};

/// The most items in one round.
const WINDOW: usize = 64;
/// A round with fewer bytes of prose than this may be emphasis or laughter...
const SHORT_ROUND: u32 = 16;
/// ...until its rounds add up to this many.
const LONG_STRETCH: u32 = 120;

/// Three numbers for each distance back from 1: the fingerprint of the item there, its bytes of prose, and how many
/// items in a row have equalled the one that far before them.
#[derive(Clone, Debug, Default, FromJson, ToJson)]
pub(super) struct Cycles(Vec<u32>);

/// A cycle that has just come round again.
pub(super) struct Round {
    /// How many rounds there have been, the first included.
    pub count: u32,
    /// The items in one; at least 1.
    pub period: u32,
}

impl Cycles {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds an item that contains `size` bytes of prose. A cycle with no prose is never reported.
    pub fn push(&mut self, hash: u32, size: u32) -> Option<Round> {
        let mut newer = (hash, size);
        let mut size = 0u32;
        // The shortest period among those that explain the longest stretch.
        let (mut longest, mut period, mut round_size) = (0, 1, 0);
        for ([item, item_size, streak], distance) in self.0.as_chunks_mut().0.iter_mut().zip(1..) {
            size = size.saturating_add(newer.1);
            *streak = if *item == hash { streak.saturating_add(1) } else { 0 };
            if *streak >= distance && *streak > longest {
                (longest, period, round_size) = (*streak, distance, size);
            }
            newer = (replace(item, newer.0), replace(item_size, newer.1));
        }
        if self.0.len() < 3 * WINDOW {
            self.0.extend_from_slice(&[newer.0, newer.1, 0]);
        }
        let count = (longest / period).saturating_add(1);
        let enough = round_size >= SHORT_ROUND || round_size.saturating_mul(count) >= LONG_STRETCH;
        (enough && longest % period == 0).then_some(Round { count, period })
    }
}
