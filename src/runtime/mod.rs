//! The order of events in an agent runtime: one queue, a chain of interventions, and delivery by subscription.
//!
//! A [`Runtime`] calls nobody. Its host asks for the [next step](Runtime::step), carries it out, and reports back, so
//! a handler is free to queue more messages at any moment. A message is any token that the host chooses. Routing is
//! between agent types; the instances of a type, one for each key, belong to the host.
//!
//! ```
//! use haltwise::runtime::{Runtime, Step, TestResult};
//!
//! let mut runtime = Runtime::new(1);
//! let writer = runtime.register("writer")?;
//! runtime.subscribe(writer, "drafts");
//! runtime.publish("hello", "drafts", None)?;
//!
//! assert_eq!(runtime.step(), Some(Step::Intervene { message: "hello", handler: 0 }));
//! runtime.resume(TestResult::Pass);
//! assert_eq!(runtime.step(), Some(Step::Checkpoint));
//! assert_eq!(runtime.step(), Some(Step::Broadcast { message: "hello", to: vec![writer] }));
//! runtime.finish();
//! assert!(runtime.is_idle());
//! # Ok::<(), haltwise::Error>(())
//! ```

mod directory;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::mem;

use crate::text::{Number, quote};
use crate::{Error, ErrorCode, Result};
use directory::Directory;

/// The most messages that may wait in the queue.
pub const MAX_QUEUED: usize = 100_000;
/// With this many handlers running, new messages are refused. It bounds agents that await each other without end.
pub const MAX_RUNNING: usize = 250_000;

/// An agent type, numbered from 0 in the order of registration.
pub type AgentType = u32;

/// What the host must do next.
#[derive(Debug, PartialEq, Eq)]
pub enum Step<M> {
    /// Show a message to an intervention handler. The queue waits until [`Runtime::resume`].
    Intervene {
        /// The message at the head of the queue.
        message: M,
        /// The handler's place in the chain, from 0.
        handler: usize,
    },
    /// Start each subscriber's handler, and call [`Runtime::finish`] as each ends.
    Broadcast {
        /// The published message.
        message: M,
        /// The subscribers, in the order they subscribed.
        to: Vec<AgentType>,
    },
    /// Start the recipient's handler. When it ends, [`Runtime::respond`] if it answered, and [`Runtime::finish`].
    Request {
        /// The sent message.
        message: M,
        /// The recipient.
        to: AgentType,
    },
    /// Hand this response to whoever awaits it.
    Reply(M),
    /// Users' code has run since the last checkpoint, so ask whether to stop before anything else starts.
    Checkpoint,
}

/// What an intervention handler made of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestResult {
    /// It goes on to the next handler, replaced or not.
    Pass,
    /// It goes no further.
    Drop,
}

#[derive(Debug)]
enum Route {
    Publish { topic: Box<str>, except: Option<AgentType> },
    Send(AgentType),
    Response,
}

/// The queue and the subscriptions, for messages of type `M`.
#[derive(Debug)]
pub struct Runtime<M> {
    types: Directory,
    topics: Directory,
    queue: VecDeque<(M, Route)>,
    interventions: usize,
    /// How many intervention handlers have passed the head of the queue.
    passed: usize,
    /// The next of them has it now.
    held: bool,
    running: usize,
    checkpoint_due: bool,
}

impl<M: Clone> Runtime<M> {
    /// A runtime whose messages each pass this many intervention handlers.
    pub fn new(interventions: usize) -> Self {
        Self {
            types: Directory::default(),
            topics: Directory::default(),
            queue: VecDeque::new(),
            interventions,
            passed: 0,
            held: false,
            running: 0,
            checkpoint_due: false,
        }
    }

    /// Adds an agent type, unless the name is taken.
    pub fn register(&mut self, name: &str) -> Result<AgentType> {
        if self.types.get(name).next().is_some() {
            return Err(Error::invalid(format!("{} is already registered", quote(name))).at("type"));
        }
        let agent = self.types.len() as AgentType;
        self.types.add(name, agent);
        Ok(agent)
    }

    /// Gives `agent` the messages of a topic, those already queued included.
    pub fn subscribe(&mut self, agent: AgentType, topic: &str) {
        self.topics.add(topic, agent);
    }

    /// Queues a message for a topic's subscribers, less its publisher.
    pub fn publish(&mut self, message: M, topic: &str, except: Option<AgentType>) -> Result<()> {
        self.admit(message, Route::Publish { topic: topic.into(), except })
    }

    /// Queues a message for one registered type.
    pub fn send(&mut self, message: M, recipient: &str) -> Result<()> {
        let Some(agent) = self.types.get(recipient).next() else {
            let cause = format!("no agent type is registered as {}", quote(recipient));
            return Err(Error::new(ErrorCode::UnknownRecipient, cause).at("recipient"));
        };
        self.admit(message, Route::Send(agent))
    }

    /// Queues the answer to a send. It is never refused, since it takes the place of a running handler.
    pub fn respond(&mut self, message: M) {
        self.queue.push_back((message, Route::Response));
    }

    fn admit(&mut self, message: M, route: Route) -> Result<()> {
        let cause = if self.queue.len() >= MAX_QUEUED {
            format!("The runtime's queue is full: at most {} messages may wait", Number(MAX_QUEUED as f64))
        } else if self.running >= MAX_RUNNING {
            format!("The runtime takes no message while {} handlers are running", Number(MAX_RUNNING as f64))
        } else {
            self.queue.push_back((message, route));
            return Ok(());
        };
        Err(Error::new(ErrorCode::LimitExceeded, cause))
    }

    /// What to do next, or `None` until the host has queued or reported something more.
    pub fn step(&mut self) -> Option<Step<M>> {
        if mem::take(&mut self.checkpoint_due) {
            return Some(Step::Checkpoint);
        }
        if self.held {
            return None;
        }
        if self.passed < self.interventions {
            let message = self.queue.front()?.0.clone();
            self.held = true;
            return Some(Step::Intervene { message, handler: self.passed });
        }
        let (message, route) = self.take_head()?;
        Some(match route {
            Route::Publish { topic, except } => {
                let to: Vec<_> = self.topics.get(&topic).filter(|&agent| Some(agent) != except).collect();
                self.running += to.len();
                Step::Broadcast { message, to }
            }
            Route::Send(to) => {
                self.running += 1;
                Step::Request { message, to }
            }
            Route::Response => Step::Reply(message),
        })
    }

    fn take_head(&mut self) -> Option<(M, Route)> {
        let head = self.queue.pop_front()?;
        self.passed = 0;
        self.checkpoint_due = true;
        Some(head)
    }

    /// Reports the end of a [`Step::Intervene`].
    pub fn resume(&mut self, verdict: TestResult) {
        if !mem::take(&mut self.held) {
            return;
        }
        match verdict {
            TestResult::Pass => {
                self.passed += 1;
                self.checkpoint_due |= self.passed == self.interventions;
            }
            TestResult::Drop => drop(self.take_head()),
        }
    }

    /// Reports that one agent's handler has ended, well or badly.
    pub fn finish(&mut self) {
        self.running = self.running.saturating_sub(1);
        self.checkpoint_due = true;
    }

    /// How many messages are waiting.
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// No message is waiting and no handler is running.
    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.running == 0
    }

    /// Ends the run. Answers with the messages never delivered, in order, one held in an intervention included.
    pub fn stop(self) -> Vec<M> {
        self.queue.into_iter().map(|(message, _)| message).collect()
    }
}
