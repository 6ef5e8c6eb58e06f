//! Decides when LLM agents should stop, and says why.
//!
//! A [`Condition`] is a description. A [`Monitor`] is that description's state for one run. Messages, deltas and time
//! go in, and a [`Stop`] comes out: a value that says what fired, and on what evidence.
//!
//! The crate does no I/O, reads no clock and never panics. It is the engine of the npm package `haltwise`, and works
//! as well from Rust.
//!
//! # Stop a conversation
//!
//! Join conditions with `|` and `&`, start a run, and check each new message. The last argument is always the time, in
//! seconds on any monotonic clock.
//!
//! ```
//! use haltwise::condition::{Marker, MaxMessages};
//! use haltwise::{Message, Outcome};
//!
//! let policy = MaxMessages::new(10) | Marker::new("SETTLED");
//! let mut run = policy.start(0.0)?;
//!
//! // A marker tells use from mention, so neither of these stops the run.
//! assert!(run.check(&[Message::text("user", "Agree on a name, then write SETTLED.")], 0.0).is_none());
//! assert!(run.check(&[Message::text("ada", "Not SETTLED yet. How about Juniper?")], 1.0).is_none());
//!
//! let stop = run.check(&[Message::text("bob", "Juniper it is.\n\n**SETTLED**")], 2.0).unwrap();
//! assert_eq!(stop.outcome, Outcome::Completed);
//! assert_eq!(stop.causes[0].source.as_deref(), Some("bob"));
//! assert_eq!(stop.causes[0].message_index, Some(2));
//! # Ok::<(), haltwise::Error>(())
//! ```
//!
//! # Enforce a deadline
//!
//! The monitor names its next deadline, and the host wakes it then. A test needs no timer: it says what time it is.
//!
//! ```
//! use haltwise::condition::{Idle, Timeout};
//! use haltwise::{Delta, Outcome};
//!
//! let mut run = (Timeout { seconds: 60.0 } | Idle { seconds: 5.0 }).start(0.0)?;
//! run.delta(&Delta { source: "ada", text: "Let me think", ..Delta::default() }, 2.0);
//! assert_eq!(run.next_deadline(), Some(5.0));
//!
//! // A timer that comes late gives the same stop as one that is on time.
//! assert_eq!(run.tick(100.0).unwrap().outcome, Outcome::Stuck);
//! assert!(run.is_interrupted(), "the host should abort the request");
//! # Ok::<(), haltwise::Error>(())
//! ```
//!
//! # Keep a budget, and carry it on
//!
//! Ask for [`Advice`] before each model call. A snapshot carries what was spent to another process or another day, where
//! the limit may be higher.
//!
//! ```
//! use haltwise::condition::TokenUsage;
//! use haltwise::{Condition, Message, Outcome, Resume, Usage};
//!
//! let reply = [Message { usage: Some(Usage::new(300, 100)), ..Message::text("ada", "A first draft.") }];
//! let mut run = Condition::from(TokenUsage::total(1000)).start(0.0)?;
//! run.check(&reply, 1.0);
//!
//! let advice = run.advise();
//! assert_eq!(advice.max_output_tokens, Some(600));
//! assert!(advice.wrap_up, "two more such calls would not fit");
//!
//! run.check(&reply, 2.0);
//! assert_eq!(run.check(&reply, 3.0).unwrap().outcome, Outcome::Limit);
//!
//! let run = Condition::from(TokenUsage::total(2000)).resume(&run.snapshot(), Resume::Continue, 86_400.0)?;
//! assert!(run.stop().is_none());
//! assert_eq!(run.usage().total_tokens(), 1200);
//! # Ok::<(), haltwise::Error>(())
//! ```
//!
//! # Load a policy
//!
//! A policy is JSON, read strictly: a misspelt key would otherwise remove a budget in silence.
//!
//! ```
//! use haltwise::{Condition, Json};
//!
//! let text = r#"{"type": "or", "conditions": [{"type": "stopMessage"}, {"type": "maxSteps", "max": -1}]}"#;
//! let json: Json = serde_json::from_str(text)?;
//! let error = Condition::from_json(&json).unwrap_err();
//! assert_eq!(error.to_string(), "conditions[1].max: must be a whole number, 0 or more, not -1");
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! # The rest
//!
//! - [`condition`] has every kind of leaf.
//! - [`CompletionTracker`] records which agents have declared their work over.
//! - [`Turns`] says who speaks next in a round-robin team.
//! - [`runtime`] orders the messages of agents that publish and send.

pub mod condition;
mod json;
mod ledger;
mod model;
mod monitor;
#[cfg(feature = "replay")]
pub mod replay;
pub mod runtime;
#[cfg(test)]
#[cfg(feature = "shapes")]
mod shapes;
mod stored;
mod team;
mod text;
#[cfg(target_arch = "wasm32")]
#[cfg_attr(feature = "replay", path = "wasm/replay.rs")]
#[doc(hidden)]
pub mod wasm;

#[cfg(all(target_arch = "wasm32", feature = "allocator"))]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

pub use condition::{Condition, ConditionType, TestResult};
pub use json::{Json, Table};
pub use ledger::{Price, Prices, Quote, Resource, Spend};
pub use model::error::{Error, ErrorCode, Result};
pub use model::message::{Declared, Delta, DeltaKind, Message, MessageKind, Payload, Role, ToolCall, ToolResult};
pub use model::stop::{Cause, Origin, Outcome, Stop};
pub use model::usage::Usage;
pub use monitor::{
    Account, Admission, Advice, Author, CallRequest, Charge, ChargeKind, Monitor, News, Permit, Refusal, Remaining,
    Resume, Settings, Status, WrapUpScope,
};
pub use team::completion::{CompletionSignal, CompletionTracker, Declaration};
pub use team::turns::{Member, Move, Turns};
pub use text::{estimate_tokens, tool_call_as_text};
