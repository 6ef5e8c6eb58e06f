use memchr::arch::all::packedpair::Pair;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::leaf::{among, passes};
use super::{Finding, Leaf, Rule, validate};
use crate::json::{FromJson, ToJson};
use crate::ledger::{Needs, Stream};
use crate::text::{any_value, around, before_marker, quote};
use crate::{DeltaKind, Message, Outcome, Payload, Result};

/// Stops when a phrase appears anywhere in any message: the task, reasoning, and the values of tool arguments and
/// results. To stop only when an agent means it, use a marker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct TextMention {
    /// The phrase. Letter case matters.
    #[cfg_attr(feature = "shapes", schemars(length(min = 1)))]
    pub text: String,
    /// Read only these sources' messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "shapes", schemars(length(min = 1), inner(length(min = 1))))]
    pub sources: Option<Vec<String>>,
    /// Also match across the deltas of a response's visible text, and abort it there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupt: bool,
}

impl TextMention {
    /// Looks for `text` in everyone's finished messages.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Rule for TextMention {
    fn validate(&self) -> Result<()> {
        validate::not_empty("text", &self.text)?;
        validate::names("sources", self.sources.as_deref())
    }

    fn new_leaf(&self) -> Box<dyn Leaf> {
        let rarest = Pair::new(self.text.as_bytes()).map_or(0, |pair| pair.index1().into());
        Box::new(Search { rule: self.clone(), rarest, finder: Finder::new(&self.text).into_owned() })
    }
}

struct Search {
    rule: TextMention,
    finder: Finder<'static>,
    /// The place in the phrase of the byte that is least common in text.
    rarest: usize,
}

impl Search {
    fn in_text(&self, text: &str) -> Option<String> {
        // Looking for one byte is four times as fast, and most messages have no "K" or "X" at all.
        let rarest = *self.rule.text.as_bytes().get(self.rarest)?;
        let skipped = memchr::memchr(rarest, text.as_bytes())?.saturating_sub(self.rarest);
        let start = skipped + self.finder.find(text.as_bytes().get(skipped..)?)?;
        Some(around(text, start..start + self.rule.text.len()).into())
    }

    /// Looks in the values of JSON text, whose keys and escapes are not what anyone said, or else in the text itself.
    fn in_values(&self, json: &str) -> Option<String> {
        let mut found = None;
        let is_json = any_value(json, &mut |value| {
            found = found.take().or_else(|| self.in_text(value));
            found.is_some()
        });
        if is_json.is_some() { found } else { self.in_text(json) }
    }

    fn in_result(&self, content: Payload<'_>) -> Option<String> {
        match content {
            Payload::Text(text) => {
                self.in_text(text).or_else(|| text.as_bytes().contains(&b'\\').then(|| self.in_values(text))?)
            }
            Payload::Json(json) => self.in_values(json),
        }
    }

    fn finding(&self, source: &str, excerpt: &str) -> Finding {
        let reason = format!("{} mentioned {}", quote(source), quote(&self.rule.text));
        Finding::new(Outcome::Completed, &reason).quoting(excerpt)
    }
}

impl Leaf for Search {
    fn describe(&self) -> String {
        format!("A mention of {}{}", quote(&self.rule.text), among("by", &self.rule.sources))
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        if !passes(&self.rule.sources, message.source) {
            return None;
        }
        self.in_text(message.content)
            .or_else(|| message.new_calls().iter().find_map(|call| self.in_values(call.arguments)))
            .or_else(|| message.new_results().iter().find_map(|result| self.in_result(result.content)))
            .map(|excerpt| self.finding(message.source, &excerpt))
    }

    fn needs(&self) -> Needs {
        Needs { tail: if self.rule.interrupt { self.rule.text.len() } else { 0 }, ..Needs::default() }
    }

    fn watch(&self, stream: &Stream, source: &str, kind: DeltaKind) -> Option<Finding> {
        let is_said = kind == DeltaKind::Text && stream.tail().ends_with(&self.rule.text);
        (is_said && passes(&self.rule.sources, source)).then(|| self.finding(source, &self.rule.text))
    }

    fn trim_reply<'a>(&self, reply: &'a str) -> Option<&'a str> {
        let at_end = || reply.trim_end().trim_end_matches(['.', '!']).strip_suffix(self.rule.text.as_str());
        let at_start = || reply.strip_prefix(self.rule.text.as_str())?.split_at_checked(1);
        let stands_apart = |(next, after): &(&str, &str)| match *next {
            ":" | "." | "!" => after.starts_with(char::is_whitespace),
            next => matches!(next, "\r" | "\n"),
        };
        before_marker(reply, &self.rule.text, false)
            .or_else(|| at_end().filter(|before| before.ends_with(char::is_whitespace)))
            .or_else(|| at_start().filter(stands_apart).map(|(_, after)| after))
    }
}
