//! The components that AutoGen's and AgentOpera's `dump_component()` writes, in our own terms.

use std::borrow::Cow;

use super::ConditionType as Type;
use crate::text::quote;
use crate::{Error, Json, Result, json};

const PACKAGES: [&str; 2] = ["autogen_agentchat.", "agentopera."];

pub(super) struct Component {
    class: &'static str,
    pub kind: Type,
    /// Their name and ours, for each key that differs.
    keys: &'static [(&'static str, &'static str)],
}

const fn row(class: &'static str, kind: Type, keys: &'static [(&'static str, &'static str)]) -> Component {
    Component { class, kind, keys }
}

const COMPONENTS: &[Component] = &[
    row("OrTerminationCondition", Type::Or, &[]),
    row("AndTerminationCondition", Type::And, &[]),
    row(
        "MaxMessageTermination",
        Type::MaxMessages,
        &[("max_messages", "max"), ("include_agent_event", "includeAgentEvent")],
    ),
    row("TextMentionTermination", Type::TextMention, &[]),
    row("TextMessageTermination", Type::TextMessage, &[]),
    row("TimeoutTermination", Type::Timeout, &[("timeout_seconds", "seconds")]),
    row("StopMessageTermination", Type::StopMessage, &[]),
    row("HandoffTermination", Type::Handoff, &[]),
    row("SourceMatchTermination", Type::SourceMatch, &[]),
    row("FunctionCallTermination", Type::FunctionCall, &[("function_name", "name")]),
    row(
        "TokenUsageTermination",
        Type::TokenUsage,
        &[
            ("max_total_token", "maxTotalTokens"),
            ("max_prompt_token", "maxInputTokens"),
            ("max_completion_token", "maxOutputTokens"),
        ],
    ),
    row("ExternalTermination", Type::External, &[]),
];

/// The component that a `provider` names. Only the package and the class count, since the module between them varies.
pub(super) fn component(provider: &Json) -> Result<&'static Component> {
    let provider: String = json::read(provider)?;
    let class = provider.rsplit('.').next().filter(|_| PACKAGES.iter().any(|package| provider.starts_with(package)));
    let component = COMPONENTS.iter().find(|component| class == Some(component.class));
    component.ok_or_else(|| {
        let name = quote(class.unwrap_or(&provider));
        Error::invalid(format!("{name} is not a termination condition of AutoGen or AgentOpera"))
    })
}

impl Component {
    /// The component's `config` under our keys.
    pub fn options<'a>(&self, config: Option<&'a Json>) -> Cow<'a, Json> {
        let ours = |key: &'a str| self.keys.iter().find(|(theirs, _)| *theirs == key).map_or(key, |(_, ours)| ours);
        let mut options: Vec<_> = match config {
            None => Vec::new(),
            Some(config) if matches!(self.kind, Type::Or | Type::And) => return Cow::Borrowed(config),
            Some(Json::Object(entries)) => {
                entries.iter().map(|(key, value)| (ours(key).into(), value.clone())).collect()
            }
            Some(config) => return Cow::Borrowed(config),
        };
        // AutoGen stops at a tool's error too.
        if self.kind == Type::FunctionCall {
            options.push(("requireSuccess".into(), Json::Bool(false)));
        }
        Cow::Owned(Json::Object(options))
    }

    /// An error about one of our keys, as one about theirs.
    pub fn locate(&self, error: Error) -> Error {
        match self.keys.iter().find(|(_, ours)| *ours == error.path()) {
            Some((theirs, _)) => Error::new(error.code(), error.cause()).at(theirs),
            None => error,
        }
    }
}
