//! What a run knows of the runs inside it.
//!
//! It keeps an entry only for those that have something in progress, so a limit that many short runs share does not
//! grow. A child may be dropped without a word, so each entry lapses when that child's own deadline passes.

use super::{Spend, Tally};
use crate::json::{FromJson, ToJson};

/// What one run, at any depth below, has in progress.
#[derive(Clone, Copy, Default, PartialEq, FromJson, ToJson)]
pub(crate) struct ChildProgress {
    pub id: u64,
    pub tally: Tally,
    /// It is paused, or waits for something other than a model.
    pub is_busy: bool,
    /// The run time, on this run's clock, at which it will have stopped if it sends no further update.
    pub lapses_at: Option<f64>,
}

impl ChildProgress {
    pub fn is_empty(&self) -> bool {
        !self.is_busy && self.tally == Tally::default()
    }
}

#[derive(Clone, Default, FromJson, ToJson)]
pub(crate) struct Children {
    /// In the order of their ids.
    entries: Vec<ChildProgress>,
    pub total: Tally,
    pub busy: u64,
    /// No entry lapses before this.
    pub next_lapse: Option<f64>,
}

impl Children {
    /// Replaces a run's entry, and returns the one that it had.
    pub fn update(&mut self, progress: ChildProgress) -> Option<ChildProgress> {
        let place = self.entries.partition_point(|other| other.id < progress.id);
        let old = self.entries.get(place).filter(|other| other.id == progress.id).copied();
        match (self.entries.get_mut(place).filter(|_| old.is_some()), progress.is_empty()) {
            (Some(entry), false) => *entry = progress,
            (Some(_), true) => drop(self.entries.remove(place)),
            (None, false) => self.entries.insert(place, progress),
            (None, true) => {}
        }
        let before = old.unwrap_or_default();
        self.total = self.total.replace(before.tally, progress.tally);
        self.busy = self.busy + u64::from(progress.is_busy) - u64::from(before.is_busy);
        self.next_lapse = earlier(self.next_lapse, progress.lapses_at);
        if self.entries.is_empty() {
            *self = Self::default();
        }
        old
    }

    /// Drops the entries that have lapsed by `elapsed`, and returns what their responses had cost.
    pub fn drop_lapsed(&mut self, elapsed: f64) -> Spend {
        let mut spent = Spend::default();
        for progress in std::mem::take(self).entries {
            if progress.lapses_at.is_some_and(|time| time <= elapsed) {
                spent = spent + progress.tally.pending;
            } else {
                self.update(progress);
            }
        }
        spent
    }
}

/// The earlier of two times, where `None` is never.
#[inline(always)]
pub(crate) fn earlier(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    match (one, other) {
        (Some(one), Some(other)) => Some(one.min(other)),
        _ => one.or(other),
    }
}
