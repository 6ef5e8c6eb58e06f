//! What makes a policy valid, beyond the types of its options.

use serde::Serialize;

use super::{Condition, Shape};
use crate::json::ToJson;
use crate::text::Number;
use crate::{Error, ErrorCode, Result};

/// How large a policy is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToJson)]
pub struct Extent {
    /// Levels of nesting. A leaf alone has one.
    pub depth: usize,
    /// Conditions of all kinds, `or` and `and` included.
    pub size: usize,
}

impl Extent {
    /// The largest policy that is accepted.
    pub const MAX: Self = Self { depth: 64, size: 10_000 };

    /// Refuses a policy beyond [`Extent::MAX`].
    pub(crate) fn check(self) -> Result<Self> {
        let cause = if self.depth > Self::MAX.depth {
            format!("a policy may be nested at most {} deep", Number(Self::MAX.depth as f64))
        } else if self.size > Self::MAX.size {
            format!("a policy may have at most {} conditions", Number(Self::MAX.size as f64))
        } else {
            return Ok(self);
        };
        Err(Error::new(ErrorCode::LimitExceeded, cause))
    }
}

impl Condition {
    /// Refuses a policy that could never work, such as an empty phrase or an empty `or`, and one that is too large.
    pub fn validate(&self) -> Result<Extent> {
        let mut extent = Extent { depth: 0, size: 0 };
        self.validate_at(1, &mut extent).map_err(|error| error.reading(ErrorCode::InvalidPolicy))?;
        Ok(extent)
    }

    fn validate_at(&self, depth: usize, extent: &mut Extent) -> Result<()> {
        *extent = Extent { depth: extent.depth.max(depth), size: extent.size + 1 }.check()?;
        match self.shape() {
            Shape::Leaf(rule) => rule.validate(),
            Shape::Group([]) => Err(Error::invalid("must hold at least one condition").at("conditions")),
            Shape::Group(conditions) => conditions.iter().enumerate().try_for_each(|(index, condition)| {
                condition.validate_at(depth + 1, extent).map_err(|error| error.at_index(index).at("conditions"))
            }),
        }
    }
}

pub(super) fn require(is_met: bool, key: &str, cause: &str) -> Result<()> {
    if is_met { Ok(()) } else { Err(Error::invalid(cause).at(key)) }
}

pub(super) fn not_empty(key: &str, text: &str) -> Result<()> {
    require(!text.is_empty(), key, "must not be empty")
}

/// A list that is given must name something, or the condition could never fire.
pub(super) fn names(key: &str, list: Option<&[String]>) -> Result<()> {
    let Some(list) = list else { return Ok(()) };
    require(!list.is_empty(), key, "must hold at least one name")?;
    match list.iter().position(String::is_empty) {
        Some(index) => Err(Error::invalid("must not be empty").at_index(index).at(key)),
        None => Ok(()),
    }
}

pub(super) fn at_least(key: &str, value: f64, least: f64) -> Result<()> {
    if value.is_finite() && value >= least {
        return Ok(());
    }
    Err(Error::invalid(format!("must be {} or more, not {}", Number(least), Number(value))).at(key))
}
