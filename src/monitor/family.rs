//! Runs inside runs.
//!
//! A parent keeps no list of its children, so a budget that many short runs share does not grow. The host ties them
//! together instead: it runs a child on its parent's [`Monitor::elapsed`], lets the parent [`Monitor::absorb`] the
//! child after each call on it, and has the child [`Monitor::follow`] the parent.

use std::mem::{replace, take};

use serde::{Deserialize, Serialize};

use super::tree::Evidence;
use super::{ByModel, Ledger, Monitor, Occasion};
use crate::model::usage::add;
use crate::{Cause, Origin, Outcome, Usage};

/// What a child has yet to tell its parent, and what it has told.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Uplink {
    has_parent: bool,
    new_usage: Vec<Usage>,
    has_progressed: bool,
    told_streamed_tokens: u64,
    told_by_model: ByModel,
    told_unmetered_steps: u64,
    told_busy: bool,
}

impl Uplink {
    pub fn note_progress(&mut self) {
        self.has_progressed = self.has_parent;
    }

    pub fn note_usage(&mut self, usage: &Usage) {
        if self.has_parent {
            self.new_usage.push(usage.clone());
        }
    }
}

impl Monitor {
    /// Makes this run a child. What it spends from now on is kept for [`Monitor::absorb`].
    pub fn become_child(&mut self) {
        let Ledger { streamed_tokens: told_streamed_tokens, unmetered_steps: told_unmetered_steps, .. } =
            self.state.run;
        let told_by_model = self.state.run.streamed_by_model.clone();
        self.state.uplink =
            Uplink { has_parent: true, told_streamed_tokens, told_by_model, told_unmetered_steps, ..Uplink::default() };
    }

    /// Counts what `child` has spent since the last call, and takes its progress as this run's. Its messages do not
    /// count here.
    pub fn absorb(&mut self, child: &mut Monitor, now: f64) {
        self.advance(now);
        let is_busy = child.state.stop.is_none() && (child.state.run.is_waiting_on_tools() || child.state.pauses > 0);
        let Ledger { streamed_tokens: streamed, unmetered_steps: unmetered, .. } = child.state.run;
        let (run, link) = (&mut self.state.run, &mut child.state.uplink);

        let was_busy = replace(&mut link.told_busy, is_busy);
        run.busy_children = add(run.busy_children.saturating_sub(was_busy.into()), is_busy.into());
        if take(&mut link.has_progressed) || was_busy && !is_busy {
            run.quiet_since = run.elapsed;
            self.state.uplink.note_progress();
        }

        let told = replace(&mut link.told_unmetered_steps, unmetered);
        run.unmetered_steps = add(run.unmetered_steps, unmetered.saturating_sub(told));
        let told = replace(&mut link.told_streamed_tokens, streamed);
        run.streamed_tokens = add(run.streamed_tokens, streamed).saturating_sub(told);
        let told_by_model = replace(&mut link.told_by_model, child.state.run.streamed_by_model.clone());
        for (models, sign) in [(&link.told_by_model, 1), (&told_by_model, -1)] {
            models.iter().for_each(|(model, tokens)| run.streamed_by_model.add(model, sign * tokens as i64));
        }
        let new_usage = take(&mut link.new_usage);
        if !new_usage.is_empty() {
            run.pace.lap(run.elapsed);
        }
        new_usage.iter().for_each(|usage| self.charge(usage, Evidence::default()));

        if streamed > told {
            self.judge(Occasion::Delta);
        } else if !new_usage.is_empty() {
            self.judge(Occasion::Usage);
        }
    }

    /// Cancels this run if `parent` has stopped. A deadline of its own that came first stands.
    pub fn follow(&mut self, parent: &Monitor) {
        self.advance(parent.elapsed());
        if let Some(stop) = parent.stop().filter(|_| self.state.stop.is_none()) {
            let is_wrapped_up = self.tree.wrapping_up && stop.outcome == Outcome::Limit;
            let outcome = if is_wrapped_up { Outcome::Limit } else { Outcome::Cancelled };
            let reason = format!("The parent run stopped: {}", stop.reason);
            self.halt(vec![Cause::new(Origin::Parent, outcome, &reason)], true);
        }
    }
}
