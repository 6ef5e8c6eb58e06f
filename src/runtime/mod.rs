//! The order of events in an agent runtime: one queue, a chain of interventions, and delivery by subscription.
//!
//! A [`Runtime`] calls nobody. Its host asks for the [next step](Runtime::step), carries it out, and reports back, so
//! a handler is free to queue more messages at any moment. A message is any token that the host chooses. Routing is
//! between agent types; the instances of a type, one for each key, belong to the host.
//!
//! ```
//! use haltwise::runtime::{Runtime, Instruction, Intervention};
//!
//! let mut runtime = Runtime::new(1);
//! let writer = runtime.register("writer")?;
//! runtime.subscribe(writer, "drafts");
//! runtime.publish("hello", "drafts", None)?;
//!
//! assert_eq!(runtime.step(), Some(Instruction::Intervene { message: "hello", handler: 0 }));
//! runtime.end_intervention(Intervention::Pass);
//! assert_eq!(runtime.step(), Some(Instruction::Checkpoint));
//! assert_eq!(runtime.step(), Some(Instruction::Broadcast { message: "hello", to: vec![writer] }));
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
pub enum Instruction<M> {
    /// Show a message to an intervention handler. The queue waits until [`Runtime::end_intervention`].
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
    /// Start the recipient's handler. When it ends, [`Runtime::respond`] if it returned a value, and [`Runtime::finish`].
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
pub enum Intervention {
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
    /// The next intervention handler has the head of the queue now.
    is_intervening: bool,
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
            is_intervening: false,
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

    /// Queues the response to a send. It is never refused, since it takes the place of a running handler.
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
    pub fn step(&mut self) -> Option<Instruction<M>> {
        if mem::take(&mut self.checkpoint_due) {
            return Some(Instruction::Checkpoint);
        }
        if self.is_intervening {
            return None;
        }
        if self.passed < self.interventions {
            let message = self.queue.front()?.0.clone();
            self.is_intervening = true;
            return Some(Instruction::Intervene { message, handler: self.passed });
        }
        let (message, route) = self.take_head()?;
        Some(match route {
            Route::Publish { topic, except } => {
                let to: Vec<_> = self.topics.get(&topic).filter(|&agent| Some(agent) != except).collect();
                self.running += to.len();
                Instruction::Broadcast { message, to }
            }
            Route::Send(to) => {
                self.running += 1;
                Instruction::Request { message, to }
            }
            Route::Response => Instruction::Reply(message),
        })
    }

    fn take_head(&mut self) -> Option<(M, Route)> {
        let head = self.queue.pop_front()?;
        self.passed = 0;
        self.checkpoint_due = true;
        Some(head)
    }

    /// Reports the end of a [`Instruction::Intervene`].
    pub fn end_intervention(&mut self, intervention: Intervention) {
        if !mem::take(&mut self.is_intervening) {
            return;
        }
        match intervention {
            Intervention::Pass => {
                self.passed += 1;
                self.checkpoint_due |= self.passed == self.interventions;
            }
            Intervention::Drop => drop(self.take_head()),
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

    /// Ends the run. Returns the undelivered messages in order, including one that an intervention handler has.
    pub fn stop(self) -> Vec<M> {
        self.queue.into_iter().map(|(message, _)| message).collect()
    }
}
