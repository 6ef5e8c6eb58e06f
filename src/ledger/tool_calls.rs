//! The tool calls that have no result yet.

use crate::json::{FromJson, ToJson};
use crate::model::usage::add;
use crate::text::Hash;

#[derive(Clone, Default, FromJson, ToJson)]
pub(crate) struct OpenToolCalls {
    ids: Vec<Hash>,
    /// Calls beyond [`OpenToolCalls::TRACKED`]. Any result with an unknown id closes one.
    untracked: u64,
}

impl OpenToolCalls {
    const TRACKED: usize = 128;

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.untracked == 0
    }

    pub fn clear(&mut self) {
        self.ids.clear();
        self.untracked = 0;
    }

    pub fn open(&mut self, id: &str) {
        if self.ids.len() < Self::TRACKED {
            self.ids.push(Hash::of(id));
        } else {
            self.untracked = add(self.untracked, 1);
        }
    }

    pub fn close(&mut self, id: &str) {
        let id = Hash::of(id);
        match self.ids.iter().position(|open| *open == id) {
            Some(index) => drop(self.ids.swap_remove(index)),
            None => self.untracked = self.untracked.saturating_sub(1),
        }
    }
}
