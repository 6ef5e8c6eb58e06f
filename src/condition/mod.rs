//! Conditions: descriptions of when to stop. They have no state, so one can serve many runs at once.
//!
//! Each kind of leaf has a file, which contains its options (a [`Rule`]) and its behaviour in a run (a [`Leaf`]). To add
//! one, write that file and give it a row in the table below.

mod autogen;
mod combine;
mod completion;
mod cost;
mod external;
mod function_call;
mod functional;
mod handoff;
mod idle;
mod leaf;
mod loops;
mod marker;
mod max_messages;
mod max_steps;
mod max_tool_calls;
mod policy;
mod repetition;
mod source_match;
mod stop_message;
mod text_mention;
mod text_message;
mod timeout;
mod token_usage;
mod tool_errors;
mod validate;

use serde::{Deserialize, Serialize};

pub use completion::Completion;
pub use cost::Cost;
pub use external::External;
pub use function_call::FunctionCall;
pub use functional::{Functional, TestResult};
pub use handoff::Handoff;
pub use idle::Idle;
pub(crate) use leaf::{Finding, Gauge, Leaf, Rule};
pub use loops::Loop;
pub use marker::Marker;
pub use max_messages::MaxMessages;
pub use max_steps::MaxSteps;
pub use max_tool_calls::MaxToolCalls;
pub use repetition::Repetition;
pub use source_match::SourceMatch;
pub use stop_message::StopMessage;
pub use text_mention::TextMention;
pub use text_message::TextMessage;
pub use timeout::Timeout;
pub use token_usage::TokenUsage;
pub use tool_errors::ToolErrors;
pub use validate::Extent;

use crate::json::{Fields, FromJson, Record, ToJson};
use crate::{Error, Json, Result, json};

macro_rules! leaves {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// When to stop: a leaf, or a tree of them joined by `|` and `&`.
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "shapes", derive(schemars::JsonSchema))]
        #[cfg_attr(feature = "shapes", schemars(tag = "type", rename_all = "camelCase", deny_unknown_fields))]
        #[non_exhaustive]
        pub enum Condition {
            /// Any of these has fired.
            Or {
                /// The alternatives.
                #[cfg_attr(feature = "shapes", schemars(length(min = 1)))]
                conditions: Vec<Condition>,
            },
            /// All of these have fired, not necessarily on the same message.
            And {
                /// The parts. One that has fired stays fired.
                #[cfg_attr(feature = "shapes", schemars(length(min = 1)))]
                conditions: Vec<Condition>,
            },
            $($(#[$doc])* $name($name),)*
        }

        /// The type of a condition, as a policy's JSON names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, FromJson, ToJson)]
        #[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        pub enum ConditionType {
            /// Any of several conditions.
            Or,
            /// All of several conditions.
            And,
            $($(#[$doc])* $name,)*
        }

        impl Condition {
            /// Its type.
            pub fn kind(&self) -> ConditionType {
                match self {
                    Self::Or { .. } => ConditionType::Or,
                    Self::And { .. } => ConditionType::And,
                    $(Self::$name(_) => ConditionType::$name,)*
                }
            }

            pub(crate) fn shape(&self) -> Shape<'_> {
                match self {
                    Self::Or { conditions } | Self::And { conditions } => Shape::Group(conditions),
                    $(Self::$name(rule) => Shape::Leaf(rule),)*
                }
            }

            /// The keys of its JSON, all but the type.
            fn options(&self) -> Json {
                match self {
                    Self::Or { conditions } | Self::And { conditions } => {
                        let conditions = conditions.iter().map(Self::to_json).collect();
                        Json::Object(vec![("conditions".into(), Json::Array(conditions))])
                    }
                    $(Self::$name(rule) => json::write(rule),)*
                }
            }

            /// A leaf from its options, not yet validated. `others` are keys to pass over.
            fn leaf(kind: ConditionType, options: &Json, others: &[&str]) -> Result<Self> {
                let mut fields = Fields::new(options);
                let leaf = match kind {
                    ConditionType::Or | ConditionType::And => return Err(Error::invalid("is not a leaf")),
                    $(ConditionType::$name => {
                        let mut rule = $name::blank();
                        rule.fill_fields(&mut fields);
                        Self::$name(rule)
                    })*
                };
                fields.finish(others).map(|()| leaf)
            }
        }

        $(combine::operators!($name);

        impl From<$name> for Condition {
            fn from(rule: $name) -> Self {
                Self::$name(rule)
            }
        })*
    };
}

leaves! {
    /// So many messages have been seen.
    MaxMessages,
    /// A phrase appears anywhere in a message.
    TextMention,
    /// A text message arrives.
    TextMessage,
    /// The run has taken too long.
    Timeout,
    /// A stop message arrives.
    StopMessage,
    /// The conversation is handed to someone.
    Handoff,
    /// One of these sources speaks.
    SourceMatch,
    /// A tool has returned a result.
    FunctionCall,
    /// So many tokens have been spent.
    TokenUsage,
    /// A switch outside the run is set.
    External,
    /// A test of your own passes.
    Functional,
    /// An agent ends its reply with a phrase.
    Marker,
    /// Agents declare that their work is over.
    Completion,
    /// The model has responded so many times.
    MaxSteps,
    /// So many tool calls have been made.
    MaxToolCalls,
    /// So much money has been spent.
    Cost,
    /// Nothing has arrived for too long.
    Idle,
    /// Steps keep bringing nothing new.
    Loop,
    /// One response goes round in circles.
    Repetition,
    /// Tools keep failing.
    ToolErrors,
}

/// A condition, for code that treats all leaves alike.
pub(crate) enum Shape<'a> {
    Group(&'a [Condition]),
    Leaf(&'a dyn Rule),
}
