//! What a run knows of the runs inside it.
//!
//! It keeps an entry only for those that have something in progress, so a limit that many short runs share does not
//! grow. A child may be dropped without a word, so each entry lapses when that child's own deadline passes.

use super::{Spend, Tally};
use crate::json::{FromJson, ToJson};

/// What one run, at any depth below, has in progress.
#[derive(Clone, Copy, Default, PartialEq, FromJson, ToJson)]
pub(crate) struct Share {
    pub id: u64,
    pub tally: Tally,
    /// It is paused, or waits for something other than a model.
    pub is_busy: bool,
    /// The run time, on this run's clock, at which it will have stopped if nothing more is heard of it.
    pub lapses_at: Option<f64>,
}

impl Share {
    pub fn is_empty(&self) -> bool {
        !self.is_busy && self.tally == Tally::default()
    }
}

#[derive(Clone, Default, FromJson, ToJson)]
pub(crate) struct Children {
    /// In the order of their ids.
    shares: Vec<Share>,
    pub total: Tally,
    pub busy: u64,
    /// No entry lapses before this.
    pub next_lapse: Option<f64>,
}

impl Children {
    /// Replaces a run's entry, and returns the one that it had.
    pub fn update(&mut self, share: Share) -> Option<Share> {
        let place = self.shares.partition_point(|other| other.id < share.id);
        let old = self.shares.get(place).filter(|other| other.id == share.id).copied();
        match (self.shares.get_mut(place).filter(|_| old.is_some()), share.is_empty()) {
            (Some(entry), false) => *entry = share,
            (Some(_), true) => drop(self.shares.remove(place)),
            (None, false) => self.shares.insert(place, share),
            (None, true) => {}
        }
        let before = old.unwrap_or_default();
        self.total = self.total.replace(before.tally, share.tally);
        self.busy = self.busy + u64::from(share.is_busy) - u64::from(before.is_busy);
        self.note_lapse(share.lapses_at);
        if self.shares.is_empty() {
            *self = Self::default();
        }
        old
    }

    /// Drops the entries that have lapsed by `elapsed`, and returns what their responses had cost.
    pub fn drop_lapsed(&mut self, elapsed: f64) -> Spend {
        let mut spent = Spend::default();
        for share in std::mem::take(self).shares {
            if share.lapses_at.is_some_and(|time| time <= elapsed) {
                spent = spent + share.tally.pending;
            } else {
                self.update(share);
            }
        }
        spent
    }

    fn note_lapse(&mut self, time: Option<f64>) {
        if let Some(time) = time {
            self.next_lapse = Some(time.min(self.next_lapse.unwrap_or(time)));
        }
    }
}
