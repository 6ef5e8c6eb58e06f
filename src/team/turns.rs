//! Who speaks next in a round-robin team, and what follows a turn that lacks a declaration.

use serde::{Deserialize, Serialize};

use crate::json::{FromJson, ToJson};
use crate::model::usage::add;
use crate::stored;
use crate::text::{Number, quote};
use crate::{Error, ErrorCode, Json, Message, MessageKind, Result, Role};

const VERSION: u64 = 1;

/// One member of a team.
#[derive(Clone, Debug, PartialEq, Deserialize, FromJson)]
pub struct Member {
    /// Unique in the team.
    pub name: String,
    /// A member whose role is user is a person, and need not declare completion.
    #[serde(default)]
    pub role: Role,
}

/// What the team must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToJson)]
#[serde(rename_all = "camelCase")]
pub enum Move {
    /// Give the speaker its turn.
    Speak,
    /// Remind the speaker to declare completion, and let it reply again in the same turn.
    Remind,
    /// End the run as failed: the speaker has had all its reminders.
    Fail,
}

/// The order of turns in one run of a team.
#[derive(Clone, Debug)]
pub struct Turns {
    members: Vec<Member>,
    /// The reminders that a turn gets, if completion is required.
    reminders: Option<u64>,
    speaker: usize,
    turn: u64,
    /// Replies in this turn that declared nothing.
    undeclared: u64,
    /// The last of those has had its reminder.
    is_reminded: bool,
    /// The speaker has declared or handed off in this turn.
    is_accounted_for: bool,
    /// The member whom it named to speak next.
    named: Option<usize>,
}

#[derive(FromJson, ToJson)]
struct Snapshot {
    speaker: String,
    turn: u64,
    undeclared: u64,
    reminded: bool,
}

impl Turns {
    /// Starts with the first member. With `reminders`, every agent must end its turn by declaring or handing off.
    pub fn new(members: Vec<Member>, reminders: Option<u64>) -> Result<Self> {
        if members.is_empty() {
            return Err(Error::invalid("must hold at least one agent").at("agents"));
        }
        for (index, member) in members.iter().enumerate() {
            if let Some(first) = members.iter().take(index).position(|other| other.name == member.name) {
                let cause = format!("{} is already the name of agents[{}]", quote(&member.name), Number(first as f64));
                return Err(Error::invalid(cause).at("name").at_index(index).at("agents"));
            }
        }
        Ok(Self {
            members,
            reminders,
            speaker: 0,
            turn: 0,
            undeclared: 0,
            is_reminded: false,
            is_accounted_for: false,
            named: None,
        })
    }

    /// The member whose turn it is, by its place in the team.
    pub fn speaker(&self) -> usize {
        self.speaker
    }

    /// Turns taken so far, by anyone. A reminder is not a new turn.
    pub fn turn(&self) -> u64 {
        self.turn
    }

    /// What to do with the speaker.
    pub fn next_move(&self) -> Move {
        match self.reminders {
            Some(reminders) if self.undeclared > reminders => Move::Fail,
            Some(_) if self.undeclared > 0 && !self.is_reminded => Move::Remind,
            _ => Move::Speak,
        }
    }

    /// The speaker has been given its reminder, so a run that resumes before its reply gives no second one.
    pub fn remind(&mut self) {
        self.is_reminded = true;
    }

    /// Takes a new task. One that hands off to a member gives it the first turn.
    pub fn take_task(&mut self, task: &[Message<'_>]) {
        self.take_messages(task);
        self.speaker = self.named.unwrap_or(self.speaker);
        self.clear_turn();
    }

    /// Takes messages from the turn in progress.
    pub fn take_messages(&mut self, messages: &[Message<'_>]) {
        for message in messages {
            let next = match (message.kind, message.completion) {
                (MessageKind::Handoff, _) => message.target,
                (MessageKind::Completion, Some(signal)) => signal.next_agent,
                _ => continue,
            };
            self.is_accounted_for = true;
            self.named = next.and_then(|name| self.place_of(name)).or(self.named);
        }
    }

    /// The speaker has finished its reply.
    pub fn end_reply(&mut self) {
        let is_person = self.members.get(self.speaker).is_some_and(|member| member.role == Role::User);
        if self.reminders.is_some() && !self.is_accounted_for && !is_person {
            (self.undeclared, self.is_reminded) = (add(self.undeclared, 1), false);
            return;
        }
        self.speaker = self.named.unwrap_or((self.speaker + 1) % self.members.len().max(1));
        self.turn = add(self.turn, 1);
        self.clear_turn();
    }

    /// Versioned JSON of whose turn it is.
    pub fn snapshot(&self) -> Json {
        let speaker = self.members.get(self.speaker).map(|member| member.name.clone()).unwrap_or_default();
        stored::save(
            VERSION,
            &Snapshot { speaker, turn: self.turn, undeclared: self.undeclared, reminded: self.is_reminded },
        )
    }

    /// Restores [`Turns::snapshot`]. The team may have changed, so long as the next speaker is still in it.
    pub fn restore(&mut self, snapshot: &Json) -> Result<()> {
        let Snapshot { speaker, turn, undeclared, reminded } = stored::open(VERSION, snapshot)?;
        self.speaker = self.place_of(&speaker).ok_or_else(|| {
            let cause = format!("{} is not in this team, so the state belongs to another", quote(&speaker));
            Error::new(ErrorCode::SnapshotMismatch, cause).at("speaker")
        })?;
        (self.turn, self.undeclared, self.is_reminded) = (turn, undeclared, reminded);
        Ok(())
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|member| member.name == name)
    }

    fn clear_turn(&mut self) {
        (self.undeclared, self.is_accounted_for, self.named) = (0, false, None);
    }
}
