//! What a reply offers as the run's answer.

use super::Monitor;
use crate::text::{is_small_talk, without_thinking};

/// Models say a stop phrase twice, or two of them. Each costs a scan of the reply to remove, so there is a bound.
const MAX_STOP_PHRASES: usize = 8;

impl Monitor {
    /// What `reply` offers as the run's answer: its text less any thinking and the policy's stop phrase. Nothing, if
    /// that leaves only a blank, thanks or a farewell.
    pub fn answer_in(&self, reply: &str) -> Option<String> {
        Some(self.words_in(reply)).filter(|answer| !is_small_talk(answer))
    }

    /// The text of `reply` less any thinking and the policy's stop phrase, even if it is small talk.
    pub fn words_in(&self, reply: &str) -> String {
        let visible = without_thinking(reply);
        let mut answer = visible.trim();
        for _ in 0..MAX_STOP_PHRASES {
            let Some(less) = self.tree.slots.iter().find_map(|slot| slot.leaf.trim_reply(answer)) else { break };
            answer = less.trim();
        }
        answer.into()
    }
}
