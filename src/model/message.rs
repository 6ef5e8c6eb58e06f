//! What a monitor is fed. Everything here borrows its text: a monitor reads a message once and keeps none of it.

use serde::{Deserialize, Serialize};

use crate::Usage;
use crate::json::{FromJson, ToJson};

/// What a message is. The first four are chat messages; the rest are events inside an agent's turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS), ts(rename = "MessageType"))]
#[serde(rename_all = "kebab-case")]
pub enum MessageKind {
    /// Plain text.
    #[default]
    Text,
    /// Structured or multimodal content, or a summary of tool calls.
    Data,
    /// A request to stop.
    Stop,
    /// Passes the conversation to [`Message::target`].
    Handoff,
    /// A model's response that calls tools.
    ToolCall,
    /// What tools returned.
    ToolResult,
    /// A model's thinking.
    Reasoning,
    /// An agent's declaration that its work is over.
    Completion,
    /// Anything else.
    Event,
}

/// Who is speaking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A model, or a program in its place.
    #[default]
    Agent,
    /// A person, or an environment that answers in a person's place.
    User,
    /// Instructions.
    System,
}

impl Role {
    /// The role of a message that states none.
    pub fn of(source: &str) -> Self {
        if source == "user" { Self::User } else { Self::Agent }
    }
}

/// One message of a conversation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message<'a> {
    /// What it is.
    pub kind: MessageKind,
    /// The name of its sender.
    pub source: &'a str,
    /// The kind of its sender.
    pub role: Role,
    /// Its text; on a tool call, the visible text that came with the calls.
    pub content: &'a str,
    /// Whom a handoff is for.
    pub target: Option<&'a str>,
    /// The tools that it calls.
    pub calls: Vec<ToolCall<'a>>,
    /// The results that it carries.
    pub results: Vec<ToolResult<'a>>,
    /// What a completion message declares.
    pub completion: Option<Declared<'a>>,
    /// What producing it cost.
    pub usage: Option<Usage>,
    /// It was cut short by a stop, an error or the output cap.
    pub partial: bool,
    /// The provider's own word for how the response ended.
    pub finish_reason: Option<&'a str>,
    /// It carries parts that the engine is not shown, such as the items of a tool that the provider ran.
    pub has_unread: bool,
}

impl<'a> Message<'a> {
    /// A text message.
    pub fn text(source: &'a str, content: &'a str) -> Self {
        Self { source, role: Role::of(source), content, ..Self::default() }
    }

    /// A response that calls tools.
    pub fn tool_calls(source: &'a str, calls: Vec<ToolCall<'a>>) -> Self {
        Self { kind: MessageKind::ToolCall, calls, ..Self::text(source, "") }
    }

    /// The results of tool calls.
    pub fn tool_results(source: &'a str, results: Vec<ToolResult<'a>>) -> Self {
        Self { kind: MessageKind::ToolResult, results, ..Self::text(source, "") }
    }

    /// Whether it is part of the conversation, not an event inside a turn.
    pub fn is_chat(&self) -> bool {
        matches!(self.kind, MessageKind::Text | MessageKind::Data | MessageKind::Stop | MessageKind::Handoff)
    }

    /// Whether it is one model response.
    pub fn is_step(&self) -> bool {
        self.role == Role::Agent && matches!(self.kind, MessageKind::Text | MessageKind::ToolCall)
    }

    /// The calls that it makes. Those that a summary repeats were made by an earlier message.
    pub(crate) fn new_calls(&self) -> &[ToolCall<'a>] {
        if self.kind == MessageKind::ToolCall { &self.calls } else { &[] }
    }

    /// The results that it delivers. Those that a summary repeats were delivered by an earlier message.
    pub(crate) fn new_results(&self) -> &[ToolResult<'a>] {
        if self.kind == MessageKind::ToolResult { &self.results } else { &[] }
    }
}

/// A model's request to run a tool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ToolCall<'a> {
    /// Pairs the call with its result.
    pub id: &'a str,
    /// The tool.
    pub name: &'a str,
    /// JSON text, or whatever the model wrote in its place.
    pub arguments: &'a str,
}

/// What a tool returned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ToolResult<'a> {
    /// The id of the call.
    pub id: &'a str,
    /// The tool.
    pub name: &'a str,
    /// The answer.
    pub content: Payload<'a>,
    /// The tool failed.
    pub is_error: bool,
}

/// A tool's result, as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payload<'a> {
    /// The tool returned a string, which may well contain JSON.
    Text(&'a str),
    /// The tool returned another value, and this is its JSON text.
    Json(&'a str),
}

impl<'a> Payload<'a> {
    /// The text, of either kind.
    pub fn as_str(self) -> &'a str {
        let (Self::Text(text) | Self::Json(text)) = self;
        text
    }
}

/// The part of a completion signal that conditions read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Declared<'a> {
    /// Who declares.
    pub agent_id: &'a str,
    /// Whether the work succeeded.
    pub success: bool,
    /// What was done, in the agent's words.
    pub output_summary: Option<&'a str>,
    /// Who should carry on.
    pub next_agent: Option<&'a str>,
}

/// Which part of a response a delta belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(ts_rs::TS))]
#[serde(rename_all = "kebab-case")]
pub enum DeltaKind {
    /// The visible text.
    #[default]
    Text,
    /// The model's thinking.
    Reasoning,
    /// The name or arguments of a tool call.
    ToolCall,
}

/// A piece of the response in progress.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Delta<'a> {
    /// The name of the agent that is speaking.
    pub source: &'a str,
    /// The new text.
    pub text: &'a str,
    /// The part of the response that it extends.
    pub kind: DeltaKind,
}
