//! A policy in a run: its leaves, which of them have fired, and what `or` and `and` make of that.

use crate::condition::{Finding, Leaf, Shape};
use crate::ledger::{Ledger, Needs, Standing, Stream};
use crate::model::ending::Ending;
use crate::{Cause, Condition, ConditionType, Delta, Origin, Outcome};

/// The most characters of a source's name that a cause keeps, so that a snapshot stays bounded.
const MAX_SOURCE: usize = 256;

pub(super) struct Tree {
    pub root: Node,
    /// The leaves in the policy's order.
    pub slots: Vec<Slot>,
    /// The places in `slots` of the leaves that the host tests.
    pub hosted: Vec<usize>,
    pub has_cost_limit: bool,
    needs: Needs,
    /// Whether some leaf has fired since [`Tree::policy_fired`] last looked.
    changed: bool,
    /// Whether the policy as a whole has fired, as of [`Tree::policy_fired`].
    fired: bool,
    /// Which leaves are live has been worked out since the host was last told.
    pub is_refreshed: bool,
    /// The answer in progress was asked for by a wrap-up, so nothing in it may pass for the work being finished.
    pub wrapping_up: bool,
}

pub(super) enum Node {
    Or(Vec<Node>),
    And(Vec<Node>),
    Leaf(usize),
}

pub(super) struct Slot {
    pub kind: ConditionType,
    pub leaf: Box<dyn Leaf>,
    /// Why it fired, once it has.
    pub cause: Option<Cause>,
    /// It fired because it could not do its job.
    pub is_fault: bool,
    /// Neither it nor its part of an `and` has fired.
    pub is_live: bool,
    /// The whole policy would fire if it did, or has because it did.
    pub is_decisive: bool,
    /// It limits something that runs out.
    pub is_limit: bool,
    /// It limits tokens or money.
    pub is_billed: bool,
    /// The host has been told that it is nearly spent.
    pub is_warned: bool,
    watches: bool,
    /// Whether it ever has a deadline.
    is_timed: bool,
}

/// What a leaf was looking at when it fired.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence<'a> {
    pub source: Option<&'a str>,
    pub message_index: Option<u64>,
    /// The provider's word for how the message ended, if it is a response that was not finished.
    pub bad_ending: Option<&'a str>,
}

impl Slot {
    pub fn cause_of(&self, finding: Finding) -> Cause {
        finding.into_cause(Origin::Condition(self.kind), self.leaf.name())
    }

    /// Its limits, and how much of each is taken.
    pub fn standings(&self, run: &Ledger) -> Vec<Standing> {
        let gauges = if self.is_limit { self.leaf.gauges(run) } else { Vec::new() };
        gauges.into_iter().filter_map(|gauge| gauge.standing(run)).collect()
    }

    pub fn has_fired_in_stream(&self) -> bool {
        self.watches && self.cause.as_ref().is_some_and(|cause| cause.message_index.is_none())
    }
}

impl Node {
    fn build(condition: &Condition, slots: &mut Vec<Slot>) -> Self {
        let kind = condition.kind();
        match condition.shape() {
            Shape::Group(conditions) => {
                let children = conditions.iter().map(|condition| Self::build(condition, slots)).collect();
                if kind == ConditionType::And { Self::And(children) } else { Self::Or(children) }
            }
            Shape::Leaf(rule) => {
                let leaf = rule.new_leaf();
                let watches = leaf.needs() != Needs::default();
                let fresh = Ledger::default();
                let is_timed = leaf.deadline(&fresh).is_some();
                let resource = leaf.gauges(&fresh).first().and_then(|gauge| gauge.resource);
                slots.push(Slot {
                    kind,
                    leaf,
                    cause: None,
                    is_fault: false,
                    is_live: true,
                    is_decisive: false,
                    is_limit: resource.is_some(),
                    is_billed: resource.is_some_and(|resource| resource.is_billed()),
                    is_warned: false,
                    watches,
                    is_timed,
                });
                Self::Leaf(slots.len() - 1)
            }
        }
    }

    /// Whether this part of the policy is met, given which leaves are.
    pub fn is_met(&self, met: &dyn Fn(usize) -> bool) -> bool {
        match self {
            Self::Or(children) => children.iter().any(|child| child.is_met(met)),
            Self::And(children) => children.iter().all(|child| child.is_met(met)),
            Self::Leaf(index) => met(*index),
        }
    }

    /// Visits the leaves that make this part met, if it is.
    fn met_leaves(&self, met: &dyn Fn(usize) -> bool, visit: &mut dyn FnMut(usize)) {
        match self {
            _ if !self.is_met(met) => {}
            Self::Or(children) | Self::And(children) => children.iter().for_each(|child| child.met_leaves(met, visit)),
            Self::Leaf(index) => visit(*index),
        }
    }

    /// Visits the leaves that would each, by firing, make this part met.
    fn decisive(&self, met: &dyn Fn(usize) -> bool, visit: &mut dyn FnMut(usize)) {
        match self {
            Self::Or(children) => children.iter().for_each(|child| child.decisive(met, visit)),
            Self::And(children) => {
                let mut unmet = children.iter().filter(|child| !child.is_met(met));
                if let (Some(last), None) = (unmet.next(), unmet.next()) {
                    last.decisive(met, visit);
                }
            }
            Self::Leaf(index) => visit(*index),
        }
    }

    /// Visits the leaves that are still fed: all but those in a part of an `and` that is met.
    fn live(&self, met: &dyn Fn(usize) -> bool, visit: &mut dyn FnMut(usize)) {
        match self {
            Self::Or(children) => children.iter().for_each(|child| child.live(met, visit)),
            Self::And(children) => {
                children.iter().filter(|child| !child.is_met(met)).for_each(|child| child.live(met, visit));
            }
            Self::Leaf(index) => visit(*index),
        }
    }
}

impl Tree {
    pub fn new(policy: &Condition) -> Self {
        let mut slots = Vec::new();
        let root = Node::build(policy, &mut slots);
        let needs = slots.iter().map(|slot| slot.leaf.needs()).fold(Needs::default(), |all, one| Needs {
            tail: all.tail.max(one.tail),
            repetition: all.repetition || one.repetition,
        });
        let is_hosted = |slot: &Slot| matches!(slot.kind, ConditionType::Functional | ConditionType::External);
        let hosted = (0..slots.len()).filter(|index| slots.get(*index).is_some_and(is_hosted)).collect();
        let has_cost_limit = slots.iter().any(|slot| slot.leaf.prices().is_some());
        let (changed, fired, is_refreshed, wrapping_up) = (false, false, false, false);
        let mut tree = Self { root, slots, hosted, has_cost_limit, needs, changed, fired, is_refreshed, wrapping_up };
        tree.refresh();
        tree.is_refreshed = false;
        tree
    }

    pub fn needs(&self) -> Needs {
        self.needs
    }

    pub fn has_fired(&self, index: usize) -> bool {
        self.slots.get(index).is_some_and(|slot| slot.cause.is_some() && !slot.is_fault)
    }

    /// Whether a leaf of this kind has fired, and the whole policy with it.
    pub fn is_stopped_by(&self, kind: ConditionType) -> bool {
        self.slots.iter().any(|slot| slot.kind == kind && slot.is_decisive && slot.cause.is_some())
    }

    /// Calls `question` on every live leaf, and fires those for which it returns a finding.
    #[inline]
    pub fn ask(&mut self, evidence: Evidence<'_>, mut question: impl FnMut(&mut Slot) -> Option<Finding>) {
        for index in 0..self.slots.len() {
            if let Some(finding) = self.slots.get_mut(index).filter(|slot| slot.is_live).and_then(&mut question) {
                self.fire(index, finding, evidence);
            }
        }
    }

    pub fn evaluate(&mut self, run: &Ledger, evidence: Evidence<'_>) {
        self.ask(evidence, |slot| slot.leaf.evaluate(run));
    }

    pub fn watch(&mut self, stream: &Stream, delta: &Delta<'_>, evidence: Evidence<'_>) {
        self.ask(evidence, |slot| slot.watches.then(|| slot.leaf.watch(stream, delta.source, delta.kind))?);
    }

    /// Fires a leaf, if it is live. Its neighbours stay live until [`Tree::policy_fired`], so that a batch is checked whole.
    #[inline(never)]
    pub fn fire(&mut self, index: usize, mut finding: Finding, evidence: Evidence<'_>) {
        let ends_the_work = matches!(finding.outcome(), Outcome::Completed | Outcome::Failed | Outcome::Handoff);
        let counts = !(self.wrapping_up && ends_the_work);
        let Some(slot) = self.slots.get_mut(index).filter(|slot| slot.is_live && counts) else { return };
        slot.is_fault = finding.is_fault;
        slot.is_live = false;
        let earlier = finding.earlier.take();
        let (source, ago) = earlier.as_ref().map_or((evidence.source, 0), |(source, ago)| (Some(source), *ago));
        let mut cause = Cause {
            source: source.map(|source| source.chars().take(MAX_SOURCE).collect()),
            message_index: evidence.message_index.map(|index| index.saturating_sub(ago)),
            ..slot.cause_of(finding)
        };
        // The work is not done if the response that would have completed it was cut, refused or broken off.
        let word = evidence.bad_ending.unwrap_or_default();
        if let Some(ending) = Ending::named(word).filter(|_| cause.outcome == Outcome::Completed) {
            if ending == Ending::Paused {
                slot.is_live = true;
                return;
            }
            (cause.outcome, cause.reason) = ending.outcome_and_reason(word);
        }
        slot.cause = Some(cause);
        self.changed = true;
    }

    /// Returns whether the policy has fired, after updating the tree if a leaf has fired since the last call.
    #[inline(always)]
    pub fn policy_fired(&mut self) -> bool {
        if self.changed {
            self.refresh();
        }
        self.fired
    }

    /// Works out afresh which leaves are live and whether the policy has fired.
    pub fn refresh(&mut self) {
        let mut live = vec![false; self.slots.len()];
        let mut decisive = live.clone();
        let met = |index| self.has_fired(index);
        self.root.decisive(&met, &mut |index| decisive.get_mut(index).into_iter().for_each(|leaf| *leaf = true));
        self.root.live(&met, &mut |index| live.get_mut(index).into_iter().for_each(|live| *live = true));
        self.fired = self.root.is_met(&met) || self.slots.iter().any(|slot| slot.is_fault);
        for ((slot, live), decisive) in self.slots.iter_mut().zip(live).zip(decisive) {
            slot.is_live = live && slot.cause.is_none();
            slot.is_decisive = decisive || self.fired && slot.is_decisive;
        }
        (self.changed, self.is_refreshed) = (false, true);
    }

    /// The leaves that make the policy fire, in its order.
    pub fn firing_leaves(&self) -> Vec<usize> {
        let mut is_firing: Vec<_> = self.slots.iter().map(|slot| slot.is_fault).collect();
        let met = |index| self.has_fired(index);
        self.root.met_leaves(&met, &mut |index| {
            is_firing.get_mut(index).into_iter().for_each(|is_firing| *is_firing = true)
        });
        is_firing.into_iter().enumerate().filter_map(|(index, is_firing)| is_firing.then_some(index)).collect()
    }

    pub fn causes(&self) -> Vec<Cause> {
        self.firing_leaves().into_iter().filter_map(|index| self.slots.get(index)?.cause.clone()).collect()
    }

    /// The earliest run time at which a leaf will fire if nothing else happens.
    pub fn deadline(&self, run: &Ledger) -> Option<f64> {
        // A loop, since every call on a run asks twice, and a build for size would not inline the combinators.
        let mut earliest = None;
        for slot in &self.slots {
            if slot.is_timed
                && slot.is_live
                && let Some(deadline) = slot.leaf.deadline(run)
                && earliest.is_none_or(|earliest| deadline < earliest)
            {
                earliest = Some(deadline);
            }
        }
        earliest
    }
}
