//! [`Runtime`] for JavaScript. Messages stay there, and are known here by ticket.

use wasm_bindgen::prelude::*;

use crate::Result;
use crate::runtime::{AgentType, Instruction, Intervention, Runtime};

type Ticket = u32;

/// The queue and the routing of one run of a runtime. The methods without a comment are those of [`Runtime`].
#[wasm_bindgen]
pub struct Router(Runtime<Ticket>);

#[wasm_bindgen]
#[expect(missing_docs)]
impl Router {
    #[wasm_bindgen(constructor)]
    pub fn new(interventions: usize) -> Self {
        Self(Runtime::new(interventions))
    }

    pub fn register(&mut self, name: &str) -> Result<AgentType> {
        self.0.register(name)
    }

    pub fn subscribe(&mut self, agent: AgentType, topic: &str) {
        self.0.subscribe(agent, topic);
    }

    pub fn publish(&mut self, ticket: Ticket, topic: &str, except: Option<AgentType>) -> Result<()> {
        self.0.publish(ticket, topic, except)
    }

    pub fn send(&mut self, ticket: Ticket, recipient: &str) -> Result<()> {
        self.0.send(ticket, recipient)
    }

    pub fn respond(&mut self, ticket: Ticket) {
        self.0.respond(ticket);
    }

    pub fn resume(&mut self, pass: bool) {
        self.0.end_intervention(if pass { Intervention::Pass } else { Intervention::Drop });
    }

    pub fn finish(&mut self) {
        self.0.finish();
    }

    pub fn queued(&self) -> usize {
        self.0.queued()
    }

    #[wasm_bindgen(js_name = isIdle)]
    pub fn is_idle(&self) -> bool {
        self.0.is_idle()
    }

    /// The next [`Instruction`] as numbers: its kind, its ticket, and its handler or agent types. It is empty if there is
    /// none. `src/js/runtime/router.ts` names the kinds.
    pub fn step(&mut self) -> Vec<u32> {
        match self.0.step() {
            None => Vec::new(),
            Some(Instruction::Checkpoint) => vec![0],
            Some(Instruction::Intervene { message, handler }) => vec![1, message, handler as u32],
            Some(Instruction::Broadcast { message, to }) => {
                let mut numbers = vec![2, message];
                numbers.extend_from_slice(&to);
                numbers
            }
            Some(Instruction::Request { message, to }) => vec![3, message, to],
            Some(Instruction::Reply(message)) => vec![4, message],
        }
    }

    /// Frees the router, and returns the tickets that were never delivered.
    pub fn stop(self) -> Vec<Ticket> {
        self.0.stop()
    }
}
