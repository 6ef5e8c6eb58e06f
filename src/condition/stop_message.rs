use serde::{Deserialize, Serialize};

use super::{Finding, Leaf, Rule};
use crate::json::{FromJson, ToJson};
use crate::text::quote;
use crate::{Message, MessageKind, Outcome};

/// Stops at a message of type `stop`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, FromJson, ToJson)]
#[cfg_attr(feature = "shapes", derive(schemars::JsonSchema), schemars(deny_unknown_fields))]
pub struct StopMessage {}

impl Rule for StopMessage {
    fn new_leaf(&self) -> Box<dyn Leaf> {
        Box::new(self.clone())
    }
}

impl Leaf for StopMessage {
    fn describe(&self) -> String {
        "A stop message".into()
    }

    fn read(&mut self, message: &Message<'_>) -> Option<Finding> {
        (message.kind == MessageKind::Stop).then(|| {
            let reason = format!("{} sent a stop message", quote(message.source));
            Finding::new(Outcome::Completed, &reason).quoting(message.content)
        })
    }
}
