//! Saving a run, and carrying on with it.

use std::mem::take;

use serde::{Deserialize, Serialize};

use super::{Clock, Monitor, Occasion, State, Uplink};
use crate::condition::Shape;
use crate::stored;
use crate::{Cause, Condition, Error, ErrorCode, Json, Origin, Result};

const VERSION: u64 = 1;

/// The options that may change between a snapshot and its resumption.
const LIMITS: &[&str] = &["max", "seconds", "maxTotalTokens", "maxInputTokens", "maxOutputTokens", "repeats", "allow"];
/// Options that meant false when left out in 0.1.0, and now mean true. One that is left out matches either value.
const NEW_DEFAULTS: &[&str] = &["requireSuccess", "requireAnswer"];

#[derive(Serialize, Deserialize)]
struct Snapshot {
    policy: Json,
    state: State,
    leaves: Vec<SavedLeaf>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedLeaf {
    cause: Option<Cause>,
    is_fault: bool,
    state: Json,
}

/// How to carry on from a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// The same request. Its stop holds, unless it was cancelled, an error or a handoff, or its limit is now higher.
    Continue,
    /// A new request on the same budget. What was spent is kept, and every other leaf starts afresh.
    Rearm,
}

impl Condition {
    /// Carries on a run at the time `now`; the time since the snapshot is free.
    ///
    /// This policy may differ from the snapshot's in its numeric limits, which are judged afresh, and in nothing else.
    pub fn resume(self, snapshot: &Json, how: Resume, now: f64) -> Result<Monitor> {
        let mut monitor = Monitor::new(self, now)?;
        let Snapshot { policy, state, mut leaves } = open(snapshot)?;
        let mut relimited = Vec::new();
        compare(&monitor.policy, &policy, &mut relimited).map_err(|error| error.at("policy"))?;
        let has_new_limits = relimited.contains(&true);

        for ((saved, slot), relimited) in leaves.iter_mut().zip(&monitor.tree.slots).zip(relimited) {
            if relimited || how == Resume::Rearm {
                (saved.cause, saved.is_fault) = (None, false);
            }
            if how == Resume::Rearm && !slot.leaf.is_budget() {
                saved.state = slot.leaf.save();
            }
        }
        let mut state = State { mid_step: false, wrapping_up_for: None, uplink: Uplink::default(), ..state };
        if take(&mut state.run.busy_children) > 0 {
            state.run.quiet_since = state.run.elapsed;
        }
        monitor.clock = Clock::new(now, state.run.elapsed);
        monitor.load(state, leaves)?;
        monitor.reconsider(how, has_new_limits);
        Ok(monitor)
    }
}

impl Monitor {
    /// Versioned JSON of all state, a response in progress included. Its size does not grow with the run.
    pub fn snapshot(&self) -> Json {
        let slots = self.tree.slots.iter();
        let leaves =
            slots.map(|slot| SavedLeaf { cause: slot.cause.clone(), is_fault: slot.is_fault, state: slot.leaf.save() });
        let snapshot = Snapshot { policy: self.policy.to_json(), state: self.state.clone(), leaves: leaves.collect() };
        stored::save(VERSION, &snapshot)
    }

    /// The very monitor that `snapshot` was taken from, whose [`Monitor::last_tick`] was `then`, for a host that only moved it out of memory.
    /// Unlike [`Condition::resume`] this judges nothing, and the time since counts.
    pub fn revive(snapshot: &Json, then: f64) -> Result<Self> {
        let Snapshot { policy, state, leaves } = open(snapshot)?;
        let mut monitor = Self::new(Condition::from_json(&policy)?, then)?;
        monitor.clock = Clock::new(then, state.run.elapsed);
        monitor.load(state, leaves)?;
        Ok(monitor)
    }

    fn load(&mut self, state: State, leaves: Vec<SavedLeaf>) -> Result<()> {
        let corrupt = |error: Error| stored::corrupt(error.at("leaves"));
        if leaves.len() != self.tree.slots.len() {
            return Err(corrupt(Error::invalid("must have an entry for each leaf of the policy")));
        }
        for (index, (slot, saved)) in self.tree.slots.iter_mut().zip(leaves).enumerate() {
            slot.leaf.load(&saved.state).map_err(|error| corrupt(error.at("state").at_index(index)))?;
            slot.is_fault = saved.is_fault && saved.cause.is_some();
            slot.cause = saved.cause;
        }
        self.tree.wrapping_up = state.wrapping_up_for.is_some();
        self.tree.refresh();
        self.state = state;
        Ok(())
    }

    /// Decides whether a resumed run is still stopped.
    fn reconsider(&mut self, how: Resume, has_new_limits: bool) {
        let stop = self.state.stop.as_ref();
        let is_from = |origin| stop.is_some_and(|stop| stop.causes.iter().any(|cause| cause.condition == origin));
        match stop {
            _ if how == Resume::Rearm => {}
            None => return self.judge(Occasion::Start),
            Some(stop) if stop.outcome.is_suspension() => self.lift_suspension(),
            Some(_) if is_from(Origin::Parent) => {}
            Some(_) if is_from(Origin::End) || !has_new_limits => return,
            Some(_) => {
                self.state.stop = None;
                self.judge(Occasion::Start);
                if self.state.stop.is_some() {
                    return;
                }
            }
        }
        (self.state.stop, self.state.interrupted) = (None, false);
        // Whatever was in progress when the run stopped will not go on, though its estimated tokens stay counted.
        self.state.streams.clear();
        self.state.owed_results = self.awaits_results();
        self.state.run.open_calls.clear();
        self.state.run.quiet_since = self.state.run.elapsed;
        self.state.pauses = 0;
        self.state.cancelling = None;
        self.judge(Occasion::Start);
    }

    /// Forgets the firing of the leaves that broke the run off.
    fn lift_suspension(&mut self) {
        for index in self.tree.culprits() {
            if let Some(slot) = self.tree.slots.get_mut(index) {
                slot.cause.take_if(|cause| cause.outcome.is_suspension());
                slot.is_fault = false;
            }
        }
        self.tree.refresh();
    }
}

fn open(json: &Json) -> Result<Snapshot> {
    let snapshot: Snapshot = stored::open(VERSION, json)?;
    let State { run, stop, .. } = &snapshot.state;
    let (path, cause) = if !(0.0..=run.elapsed).contains(&run.quiet_since) {
        ("state.run.elapsed", "contradicts the run's other times")
    } else if run.usage.cost.is_some_and(|cost| cost < 0.0) {
        ("state.run.usage.cost", "must not be negative")
    } else if stop.as_ref().is_some_and(|stop| stop.causes.is_empty()) {
        ("state.stop.causes", "must not be empty")
    } else {
        return Ok(snapshot);
    };
    Err(Error::new(ErrorCode::InvalidSnapshot, cause).at(path))
}

/// Refuses a saved policy that differs from `ours` in more than limits. Notes for each leaf whether its limits differ.
fn compare(ours: &Condition, saved: &Json, relimited: &mut Vec<bool>) -> Result<()> {
    let differs = |key: &str| {
        let cause = "differs, so the snapshot belongs to another policy; only numeric limits may change";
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
            compare(ours, saved, relimited).map_err(|error| error.at_index(index).at("conditions"))
        });
    }
    let ours = ours.to_json();
    let mut has_new_limit = false;
    for key in ours.keys().chain(saved.keys()) {
        match ours.get(key).zip(saved.get(key)) {
            Some((ours, saved)) if ours.is_same(saved) => {}
            None if NEW_DEFAULTS.contains(&key) => {}
            _ if LIMITS.contains(&key) => has_new_limit = true,
            _ => return differs(key),
        }
    }
    relimited.push(has_new_limit);
    Ok(())
}
