//! The one error type: a code for programs, a place and a cause for people.

use std::fmt;

use crate::text::Number;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of input was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorCode {
    /// An argument or option is malformed.
    InvalidArgument,
    /// A policy is malformed.
    InvalidPolicy,
    /// A message, a delta or a usage figure is malformed.
    InvalidMessage,
    /// A snapshot is corrupt.
    InvalidSnapshot,
    /// A snapshot was written by a newer release.
    SnapshotVersion,
    /// A snapshot belongs to another policy or another team.
    SnapshotMismatch,
    /// Input is beyond one of the stated limits.
    LimitExceeded,
    /// A message was sent to an agent type that is not registered.
    UnknownRecipient,
}

impl ErrorCode {
    /// The code as JavaScript sees it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidArgument => "invalid_argument",
            Self::InvalidPolicy => "invalid_policy",
            Self::InvalidMessage => "invalid_message",
            Self::InvalidSnapshot => "invalid_snapshot",
            Self::SnapshotVersion => "snapshot_version",
            Self::SnapshotMismatch => "snapshot_mismatch",
            Self::LimitExceeded => "limit_exceeded",
            Self::UnknownRecipient => "unknown_recipient",
        }
    }
}

/// Refused input. Whatever returned it has changed nothing.
// Boxed so that a `Result` is one word wide, which shrinks every `?` in the WebAssembly binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    code: ErrorCode,
    path: String,
    cause: String,
}

impl Error {
    pub(crate) fn new(code: ErrorCode, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { code, path: String::new(), cause: cause.into() }))
    }

    pub(crate) fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidArgument, cause)
    }

    /// Places the error under a key. Paths grow from the inside out, as the error travels up.
    pub(crate) fn at(mut self, key: &str) -> Self {
        let dot = if self.0.path.is_empty() || self.0.path.starts_with('[') { "" } else { "." };
        self.0.path = format!("{key}{dot}{}", self.0.path);
        self
    }

    /// Places the error under a list's index.
    pub(crate) fn at_index(self, index: usize) -> Self {
        self.at(&format!("[{}]", Number(index as f64)))
    }

    /// Says which kind of input was malformed, unless the error already has a more exact code.
    pub(crate) fn reading(mut self, code: ErrorCode) -> Self {
        if self.0.code == ErrorCode::InvalidArgument {
            self.0.code = code;
        }
        self
    }

    /// What kind of input was refused.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// Where in the input, as `conditions[1].max`. Empty when the whole input is at fault.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// What is wrong there.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            "" => f.write_str(self.cause()),
            path => write!(f, "{path}: {}", self.cause()),
        }
    }
}

impl std::error::Error for Error {}
