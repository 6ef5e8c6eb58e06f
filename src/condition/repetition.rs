use serde::{Deserialize, Serialize};

use super::{Finding, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::ledger::{Needs, Stream};
use crate::text::{self, DEFAULT_REPEATS, Hash, Number, fingerprint, quote};
use crate::{DeltaKind, Message, MessageKind, Outcome, Result, Role};

/// Stops when a response, its reasoning or a call's arguments go round in circles, which it sees in mid-stream, or
/// when a response has more than `repeats` copies of one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct Repetition {
    /// How many times in a row the same text must come, 2 or more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(range(min = 2)))]
    pub repeats: Option<u32>,
}

impl Repetition {
    fn limit(&self) -> u32 {
        self.repeats.unwrap_or(DEFAULT_REPEATS)
    }

    fn finding(&self, source: &str, scan: &text::RepetitionScan, rounds: u32) -> Option<Finding> {
        (rounds >= self.limit()).then(|| match scan.whitespace() {
            Some(spaces) => self.stuck(source, "whitespace", spaces).measured(self.limit().into(), rounds.into()),
            None => {
                let excerpt = scan.excerpt();
                self.stuck(source, &quote(&excerpt), rounds).quoting(&excerpt)
            }
        })
    }

    fn stuck(&self, source: &str, what: &str, times: u32) -> Finding {
        let reason = format!("{} repeated {what} {} times", quote(source), Number(times.into()));
        Finding::new(Outcome::Stuck, &reason).measured(self.limit().into(), times.into())
    }

    /// Scans a whole text, a character at a time as a stream would.
    fn scan(
        &self,
        source: &str,
        text: &str,
        push: fn(&mut text::RepetitionScan, char) -> Option<u32>,
    ) -> Option<Finding> {
        let mut scan = text::RepetitionScan::default();
        // The end of the text ends its last sentence.
        text::chars(text).chain(['\n']).find_map(|c| {
            let rounds = push(&mut scan, c)?;
            self.finding(source, &scan, rounds)
        })
    }

    /// Finds a call of which the response has too many copies, or whose arguments go round in circles.
    fn check_calls(&self, message: &Message<'_>) -> Option<Finding> {
        let calls = message.new_calls();
        let mut earlier: Vec<(Hash, u32)> = Vec::new();
        let mut most = None;
        let could_be_too_many = calls.len() > self.limit() as usize;
        for call in calls.iter().filter(|_| could_be_too_many) {
            let action = fingerprint(call.arguments, &[]).text(call.name);
            let place = earlier.partition_point(|(other, _)| *other < action);
            match earlier.get_mut(place).filter(|(other, _)| *other == action) {
                Some((_, copies)) => {
                    *copies += 1;
                    if *copies > most.map_or(self.limit(), |(_, most)| most) {
                        most = Some((call, *copies));
                    }
                }
                None => earlier.insert(place, (action, 1)),
            }
        }
        let Some((call, copies)) = most else {
            return calls
                .iter()
                .find_map(|call| self.scan(message.source, call.arguments, text::RepetitionScan::push_json));
        };
        Some(self.stuck(message.source, &format!("one call to {}", quote(call.name)), copies).quoting(call.arguments))
    }
}

impl Rule for Repetition {
    fn validate(&self) -> Result<()> {
        validate::at_least("repeats", self.limit().into(), 2.0)
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for Repetition {
    fn describe(&self) -> String {
        format!("A response that repeats itself {} times", Number(self.limit().into()))
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        let is_reasoning = message.kind == MessageKind::Reasoning && message.role == Role::Agent;
        if !message.is_step() && !is_reasoning {
            return None;
        }
        self.scan(message.source, message.content, text::RepetitionScan::push).or_else(|| self.check_calls(message))
    }

    fn needs(&self) -> Needs {
        Needs { repetition: true, ..Needs::default() }
    }

    fn watch(&self, stream: &Stream, source: &str, kind: DeltaKind) -> Option<Finding> {
        let (scan, rounds) = stream.repetition(kind)?;
        self.finding(source, scan, rounds)
    }
}
