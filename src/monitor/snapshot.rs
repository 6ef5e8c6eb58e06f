//! Saving a run, and carrying on with it.

use super::tree::Evidence;
use super::{Monitor, Occasion, Session, State, Wait};
use crate::condition::Shape;
use crate::json::{FromJson, ToJson};
use crate::ledger::Live;
use crate::{Cause, Condition, ConditionType, Error, ErrorCode, Json, Origin, Outcome, Result, Stop, json, stored};

/// The options that may change between a snapshot and its resumption.
const LIMITS: &[&str] = &["max", "seconds", "maxTotalTokens", "maxInputTokens", "maxOutputTokens", "repeats", "allow"];
/// Options that meant false when left out in 0.1.0, and now mean true. One that is left out matches either value.
const NEW_DEFAULTS: &[&str] = &["requireSuccess"];

#[derive(FromJson, ToJson)]
struct Snapshot {
    policy: Json,
    state: State,
    leaves: Vec<SavedLeaf>,
}

#[derive(FromJson, ToJson)]
#[serde(rename_all = "camelCase")]
struct SavedLeaf {
    cause: Option<Cause>,
    is_fault: bool,
    #[serde(default)]
    is_warned: bool,
    state: Json,
}

/// All of a monitor, for a host that moves it out of memory. It never leaves the process, so it is free to change.
#[derive(FromJson, ToJson)]
struct Parked {
    saved: Snapshot,
    live: Live,
    session: Session,
}

/// How to carry on from a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// The same request. Its stop stands, unless it only broke the run off or its limit is now higher.
    Continue,
    /// A new request on the same budget. What was spent is kept, and every other leaf starts afresh.
    Rearm,
}

impl Monitor {
    /// Versioned JSON of what the run has seen and spent, responses in progress included. Its size does not grow with
    /// the run. Calls cannot go on after it, so it counts what they have cost so far as spent.
    pub fn snapshot(&self) -> Json {
        let mut saved = self.save();
        let run = &mut saved.state.run;
        let streaming = run.streams_tally().pending;
        run.usage.add(&(run.pending() - streaming).estimate());
        if run.is_waiting() {
            run.quiet_since = run.elapsed;
        }
        stored::monitor::save(&saved)
    }

    /// Everything in the monitor, for [`Monitor::revive`]. Take its news first.
    pub fn park(self) -> Json {
        let saved = self.save();
        json::write(&Parked { saved, live: self.state.run.live, session: self.session })
    }

    /// The very monitor that was parked. Unlike resuming, this checks nothing, and the time since counts.
    pub fn revive(parked: &Json) -> Result<Self> {
        let Parked { saved: Snapshot { policy, mut state, leaves }, live, session } = json::read(parked)?;
        let mut monitor = Self::new(Condition::from_json(&policy)?, session)?;
        monitor.tree.wrapping_up = monitor.session.wrap_up.is_some();
        state.run.live = live;
        monitor.load(state, leaves)?;
        Ok(monitor)
    }

    /// The stop that a resumed run has reached, but that waits until its last step's tool calls have their results.
    pub fn coming_stop(&self) -> Option<Stop> {
        let causes = Some(self.tree.causes()).filter(|causes| self.state.owed_results && !causes.is_empty());
        causes.filter(|_| self.session.wait == Wait::Results).map(Stop::new)
    }

    fn save(&self) -> Snapshot {
        let leaves = self.tree.slots.iter().map(|slot| SavedLeaf {
            cause: slot.cause.clone(),
            is_fault: slot.is_fault,
            is_warned: slot.is_warned,
            state: slot.leaf.save(),
        });
        Snapshot { policy: self.policy.to_json(), state: self.state.clone(), leaves: leaves.collect() }
    }

    pub(super) fn restore(&mut self, snapshot: &Json, how: Resume) -> Result<()> {
        let Snapshot { policy, mut state, mut leaves } = open(snapshot)?;
        let mut changed_limits = Vec::new();
        compare(&self.policy, &policy, &mut changed_limits).map_err(|error| error.at("policy"))?;
        let has_new_limits = changed_limits.contains(&true);

        for ((saved, slot), changed_limits) in leaves.iter_mut().zip(&self.tree.slots).zip(changed_limits) {
            saved.is_warned &= !changed_limits;
            if changed_limits || how == Resume::Rearm {
                (saved.cause, saved.is_fault) = (None, false);
            }
            if how == Resume::Rearm && !slot.leaf.is_budget() {
                saved.state = slot.leaf.save();
            }
        }
        if how == Resume::Rearm {
            (state.has_responded, state.rejections, state.feedback, state.bad_ending) = (false, 0, None, None);
        }
        state.run.live.will_wrap_up = self.session.settings.will_wrap_up;
        self.load(state, leaves)?;

        // Version 1 kept no rates.
        let mut streams = std::mem::take(&mut self.state.run.streams);
        for stream in streams.iter_mut().filter(|stream| stream.rate <= 0.0) {
            stream.rate = self.rate_of(stream.model.clone());
        }
        self.state.run.streams = streams;
        self.state.run.live.own = self.state.run.streams_tally();
        self.reconsider(how, has_new_limits);
        Ok(())
    }

    fn load(&mut self, state: State, leaves: Vec<SavedLeaf>) -> Result<()> {
        let corrupt = |error: Error| stored::corrupt(error.at("leaves"));
        if leaves.len() != self.tree.slots.len() {
            return Err(corrupt(Error::invalid("must have an entry for each leaf of the policy")));
        }
        for (index, (slot, saved)) in self.tree.slots.iter_mut().zip(leaves).enumerate() {
            slot.leaf.load(&saved.state).map_err(|error| corrupt(error.at("state").at_index(index)))?;
            slot.is_fault = saved.is_fault && saved.cause.is_some();
            slot.is_warned = saved.is_warned;
            slot.cause = saved.cause;
        }
        self.tree.refresh();
        self.state = state;
        Ok(())
    }

    /// Decides whether a resumed run is still stopped.
    fn reconsider(&mut self, how: Resume, has_new_limits: bool) {
        let Some(stop) = &self.state.stop else {
            // A team may have been saved in the middle of a step, whose calls can still be approved.
            let is_team = self.session.settings.is_team;
            if how == Resume::Rearm || is_team {
                self.drop_work_in_progress();
            }
            if is_team && self.state.owed_results {
                self.session.wait = Wait::Results;
            }
            return self.evaluate(Occasion::Start);
        };
        let is_from = |origin| stop.causes.iter().any(|cause| cause.condition == origin);
        let (is_handoff, is_approval) = (stop.outcome == Outcome::Handoff, is_from(Origin::Approval));
        match () {
            () if how == Resume::Rearm => {}
            () if stop.outcome.is_suspension() || stop.causes.iter().all(is_silence) => self.lift_suspension(),
            () if is_from(Origin::Parent) || is_from(Origin::Budget) => {}
            () if is_from(Origin::End) || is_from(Origin::Verify) || !has_new_limits => return,
            () => {
                self.state.stop = None;
                self.evaluate(Occasion::Start);
                if self.state.stop.is_some() {
                    return;
                }
            }
        }
        self.drop_work_in_progress();
        self.tree.evaluate(&self.state.run, Evidence::default());
        // Tool calls that were handed to someone else may still run, even at the last step that a limit allows.
        let is_count = |cause: &Cause| match cause.condition {
            Origin::Condition(ConditionType::MaxSteps) => cause.observed == cause.limit,
            origin => origin == Origin::Condition(ConditionType::MaxToolCalls),
        };
        let is_owed = is_handoff && self.state.owed_results;
        if is_approval || is_owed && self.tree.policy_fired() && self.tree.causes().iter().all(is_count) {
            self.session.wait = Wait::Results;
        }
        self.stop_if_fired(Occasion::Start);
    }

    /// Whatever was in progress will not go on, though its estimated tokens stay counted.
    fn drop_work_in_progress(&mut self) {
        self.state.owed_results = self.awaits_results();
        let state = &mut self.state;
        (state.stop, state.interrupted, state.pauses, state.cancelling) = (None, false, 0, None);
        state.run.close_streams();
        state.run.quiet_since = state.run.elapsed;
        state.run.open_tool_calls.clear();
    }

    /// Forgets the firing of the leaves that broke the run off.
    fn lift_suspension(&mut self) {
        for index in self.tree.firing_leaves() {
            if let Some(slot) = self.tree.slots.get_mut(index) {
                slot.cause.take_if(|cause| cause.outcome.is_suspension() || is_silence(cause));
                slot.is_fault = false;
            }
        }
        self.tree.refresh();
    }
}

/// A request that hung says nothing about the next one.
fn is_silence(cause: &Cause) -> bool {
    cause.condition == Origin::Condition(ConditionType::Idle)
}

fn open(json: &Json) -> Result<Snapshot> {
    let snapshot: Snapshot = stored::monitor::open(json)?;
    let State { run, stop, .. } = &snapshot.state;
    let (path, cause) = if !(0.0..=run.elapsed).contains(&run.quiet_since) {
        ("state.run.elapsed", "contradicts the run's other times")
    } else if [run.usage.cost, run.pace.cost].into_iter().flatten().any(|cost| cost < 0.0) {
        ("state.run.usage.cost", "must not be negative")
    } else if stop.as_ref().is_some_and(|stop| stop.causes.is_empty()) {
        ("state.stop.causes", "must not be empty")
    } else {
        return Ok(snapshot);
    };
    Err(Error::new(ErrorCode::InvalidSnapshot, cause).at(path))
}

/// Refuses a saved policy that differs from `ours` in more than limits. Notes for each leaf whether its limits differ.
fn compare(ours: &Condition, saved: &Json, changed_limits: &mut Vec<bool>) -> Result<()> {
    let differs = |key: &str| {
        let cause = "differs, so the snapshot belongs to another policy; only numeric limits and prices may change";
        Err(Error::new(ErrorCode::SnapshotMismatch, cause).at(key))
    };
    if saved.get("type") != Some(&crate::json::write(&ours.kind())) {
        return differs("type");
    }
    if let Shape::Group(conditions) = ours.shape() {
        let Some(Json::Array(saved)) = saved.get("conditions") else { return differs("conditions") };
        if saved.len() != conditions.len() {
            return differs("conditions");
        }
        return conditions.iter().zip(saved).enumerate().try_for_each(|(index, (ours, saved))| {
            compare(ours, saved, changed_limits).map_err(|error| error.at_index(index).at("conditions"))
        });
    }
    let ours = ours.to_json();
    let mut has_new_limit = false;
    for key in ours.keys().chain(saved.keys()) {
        match ours.get(key).zip(saved.get(key)) {
            Some((ours, saved)) if ours.is_same(saved) => {}
            _ if key == "prices" => {}
            None if NEW_DEFAULTS.contains(&key) => {}
            _ if LIMITS.contains(&key) => has_new_limit = true,
            _ => return differs(key),
        }
    }
    changed_limits.push(has_new_limit);
    Ok(())
}
