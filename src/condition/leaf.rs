//! What every leaf implements, and what it returns.

use super::TestResult;
use crate::ledger::{Ledger, Needs, Prices, Resource, Standing, Stream};
use crate::text::{Number, excerpt, join};
use crate::{Cause, DeltaKind, Json, Message, Origin, Outcome, Result};

/// A leaf's options.
pub(crate) trait Rule {
    /// Refuses options that are of the right types but make no sense.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// The leaf for one run.
    fn new_leaf(&self) -> Box<dyn Leaf>;
}

/// A leaf in a run. Each implements the few methods that concern it, and one with no state is its own [`Rule`].
pub(crate) trait Leaf: Send {
    /// What it waits for, in a phrase.
    fn describe(&self) -> String;

    /// The name that its owner gave it.
    fn name(&self) -> Option<&str> {
        None
    }

    /// Reads a message. Not called once it has fired, or once its part of an `and` has.
    fn read(&mut self, _message: &Message<'_>) -> Option<Finding> {
        None
    }

    /// Counts a message against a limit. Always called, so that the count is right if the limit is raised later.
    fn count(&mut self, _message: &Message<'_>) {}

    /// Compares what has been counted with its limit. Called whenever a figure may have changed.
    fn evaluate(&self, _run: &Ledger) -> Option<Finding> {
        None
    }

    /// What it needs a [`Stream`] to keep.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// Looks at the response in progress after each character, if it has [`Leaf::needs`].
    fn watch(&self, _stream: &Stream, _source: &str, _kind: DeltaKind) -> Option<Finding> {
        None
    }

    /// Takes the result of the host's test, if it is a leaf that only the host can test.
    fn record_test(&self, _result: &TestResult) -> Option<Finding> {
        None
    }

    /// The run time at which [`Leaf::evaluate`] will fire if nothing else happens.
    fn deadline(&self, _run: &Ledger) -> Option<f64> {
        None
    }

    /// Its limits and how near they are.
    fn gauges(&self, _run: &Ledger) -> Vec<Gauge> {
        Vec::new()
    }

    /// Whether the next model call is the last that it allows. Limits on tokens, cost, steps and time need not say.
    fn is_last_call(&self, _run: &Ledger) -> bool {
        false
    }

    /// What the model should be told, if the leaf is about to fire.
    fn warning(&self) -> Option<Finding> {
        None
    }

    /// How many more calls it allows, if it limits this tool.
    fn calls_left(&self, _tool: &str) -> Option<u64> {
        None
    }

    /// Whether a tool call that has been counted went beyond its limit.
    fn refuses(&self, _tool: &str, _id: &str) -> bool {
        false
    }

    /// Its table of prices, if it has one.
    fn prices(&self) -> Option<&Prices> {
        None
    }

    /// Whether a run that ends before this leaf has fired has left its work unfinished.
    fn is_required(&self) -> bool {
        false
    }

    /// A reply less the phrase that this leaf waits for, if the phrase stands apart from the rest.
    fn trim_reply<'a>(&self, _reply: &'a str) -> Option<&'a str> {
        None
    }

    /// Whether its state is spending, which outlasts a new request on the same budget.
    fn is_budget(&self) -> bool {
        false
    }

    /// Its state, for a snapshot. It must be bounded.
    fn save(&self) -> Json {
        Json::Null
    }

    /// Restores what [`Leaf::save`] wrote, which may since have been tampered with.
    fn load(&mut self, _state: &Json) -> Result<()> {
        Ok(())
    }
}

/// What a leaf says when it fires or warns. The monitor adds which leaf it was, and on which message.
pub(crate) struct Finding {
    cause: Box<Cause>,
    /// The leaf could not do its job, which stops the run wherever in the policy it is.
    pub is_fault: bool,
    /// The sender of the message that it is about, if that is not the latest one, and how many have come since.
    pub earlier: Option<(String, u64)>,
}

impl Finding {
    pub fn new(outcome: Outcome, reason: &str) -> Self {
        Self { cause: Box::new(Cause::new(Origin::End, outcome, reason)), is_fault: false, earlier: None }
    }

    pub fn fault(reason: &str) -> Self {
        Self { is_fault: true, ..Self::new(Outcome::Error, reason) }
    }

    pub fn measured(mut self, limit: f64, observed: f64) -> Self {
        self.cause.limit = Some(limit);
        self.cause.observed = Some(observed);
        self
    }

    pub fn quoting(mut self, text: &str) -> Self {
        self.cause.excerpt = Some(excerpt(text).into()).filter(|_| !text.is_empty());
        self
    }

    pub fn about(self, source: &str, messages_ago: u64) -> Self {
        Self { earlier: Some((source.into(), messages_ago)), ..self }
    }

    pub fn outcome(&self) -> Outcome {
        self.cause.outcome
    }

    pub fn into_cause(self, condition: Origin, name: Option<&str>) -> Cause {
        Cause { condition, name: name.map(Into::into), ..*self.cause }
    }
}

/// A figure beside its limit.
#[derive(Clone, Copy)]
pub(crate) struct Gauge {
    pub limit: f64,
    pub observed: f64,
    /// In the plural.
    pub unit: &'static str,
    /// What it counts, if it is a limit that runs out.
    pub resource: Option<Resource>,
}

impl Gauge {
    pub fn count(limit: u64, observed: u64, unit: &'static str) -> Self {
        Self { limit: limit as f64, observed: observed as f64, unit, resource: None }
    }

    /// The gauge of a limit that runs out.
    pub fn of(resource: Resource, limit: f64, observed: f64) -> Self {
        Self { limit, observed, unit: resource.unit(), resource: Some(resource) }
    }

    /// The same figures for admitting a call, if this is a limit that runs out.
    pub fn standing(self, run: &Ledger) -> Option<Standing> {
        let resource = self.resource?;
        let held =
            if resource == Resource::Steps { run.live.open_calls as f64 } else { run.held().in_terms_of(resource) };
        Some(Standing { resource, limit: self.limit, spent: self.observed, held })
    }

    pub fn is_spent(self) -> bool {
        self.observed >= self.limit
    }

    pub fn left(self) -> f64 {
        (self.limit - self.observed).max(0.0)
    }

    /// The limit in words, as "10 messages".
    pub fn amount(self) -> String {
        amount(self.limit, self.unit)
    }

    pub fn finding(self, outcome: Outcome, reason: &str) -> Finding {
        Finding::new(outcome, reason).measured(self.limit, self.observed)
    }

    /// The finding of a limit that has been reached.
    pub fn reached(self) -> Finding {
        self.finding(Outcome::Limit, &format!("Reached the limit of {}", self.amount()))
    }

    /// The finding of a limit that has too little left for a call.
    pub fn no_room(self) -> Finding {
        self.finding(Outcome::Limit, &format!("Another call would not fit the limit of {}", self.amount()))
    }

    /// The finding of a limit whose last call has gone on a final answer.
    pub fn wrapped_up(self) -> Finding {
        self.finding(Outcome::Limit, &format!("Wrapped up within the limit of {}", self.amount()))
    }
}

impl From<Standing> for Gauge {
    fn from(standing: Standing) -> Self {
        Self::of(standing.resource, standing.limit, standing.spent)
    }
}

/// A number with its unit, as "1 step" or "2.5 seconds".
pub(super) fn amount(number: f64, plural: &str) -> String {
    let unit = plural.strip_suffix('s').filter(|_| number == 1.0).unwrap_or(plural);
    format!("{} {unit}", Number(number))
}

/// Whether `name` passes a filter, where no filter passes all.
pub(super) fn passes(filter: &Option<Vec<String>>, name: &str) -> bool {
    filter.as_ref().is_none_or(|names| names.iter().any(|other| other == name))
}

/// A filter in words, as " from a or b", or nothing.
pub(super) fn among(preposition: &str, filter: &Option<Vec<String>>) -> String {
    filter.as_ref().map_or(String::new(), |names| format!(" {preposition} {}", join(names, " or ")))
}
