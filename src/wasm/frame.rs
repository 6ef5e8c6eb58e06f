//! The fast way in for messages and deltas.
//!
//! `src/js/engine/frame.ts` encodes them straight into a buffer here, and they are read in place, which is many times
//! faster than passing strings or objects. Numbers are little-endian. A text is its length in bytes as a `u32`, or
//! `u32::MAX` if it is absent, then its UTF-8. The functions below give the order of the fields.

use std::cell::RefCell;

use serde::Deserialize;
use serde::de::value::StrDeserializer;
use wasm_bindgen::prelude::*;

use crate::json::as_count;
use crate::text::Number;
use crate::{Declared, Delta, Error, ErrorCode, Message, Payload, Result, Role, ToolCall, ToolResult, Usage};

const USAGE_PARTS: [&str; 6] = [
    "usage.cachedInputTokens",
    "usage.cacheWriteTokens",
    "usage.cacheWrite1hTokens",
    "usage.audioInputTokens",
    "usage.audioOutputTokens",
    "usage.webSearches",
];

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Grows or shrinks the buffer, keeping what fits, and answers with its address.
#[wasm_bindgen(js_name = resizeFrame)]
pub fn resize_frame(size: usize) -> Result<*mut u8> {
    BUFFER.with_borrow_mut(|buffer| {
        let reserved = buffer.try_reserve_exact(size.saturating_sub(buffer.len()));
        reserved.map_err(|_| Error::new(ErrorCode::LimitExceeded, "there is not enough memory for these messages"))?;
        buffer.resize(size, 0);
        buffer.shrink_to_fit();
        Ok(buffer.as_mut_ptr())
    })
}

/// Throws unless the frame holds a valid batch of messages.
#[wasm_bindgen(js_name = checkMessages)]
pub fn check_messages() -> Result<()> {
    with_messages(|_| ())
}

/// Reads a batch: its name for errors, whether it was a list, a count, and the messages.
pub fn with_messages<T>(take: impl FnOnce(&[Message<'_>]) -> T) -> Result<T> {
    BUFFER.with_borrow(|buffer| Ok(take(&Reader(buffer).messages().map_err(malformed)?)))
}

/// Reads a delta: source, kind and text.
pub fn with_delta<T>(take: impl FnOnce(&Delta<'_>) -> T) -> Result<T> {
    BUFFER.with_borrow(|buffer| Ok(take(&Reader(buffer).delta().map_err(malformed)?)))
}

/// Reads one text.
pub fn with_text<T>(take: impl FnOnce(&str) -> T) -> Result<T> {
    BUFFER.with_borrow(|buffer| Reader(buffer).text().map(take))
}

/// Reads usage that has no message.
pub fn usage() -> Result<Usage> {
    BUFFER.with_borrow(|buffer| Reader(buffer).usage().map_err(malformed))
}

fn malformed(error: Error) -> Error {
    error.reading(ErrorCode::InvalidMessage)
}

#[cold]
fn torn() -> Error {
    Error::invalid("the engine was handed an incomplete frame")
}

/// Its innermost methods use no combinators, which a build for size would call rather than inline.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn messages(&mut self) -> Result<Vec<Message<'a>>> {
        let (name, is_list) = (self.text()?, self.flag()?);
        let place = |index, error: Error| if is_list { error.at_index(index) } else { error }.at(name);
        let mut messages = Vec::new();
        for index in 0..self.length()? as usize {
            messages.push(self.message().map_err(|error| place(index, error))?);
        }
        Ok(messages)
    }

    fn message(&mut self) -> Result<Message<'a>> {
        let source = self.text()?;
        Ok(Message {
            source,
            kind: self.choice("type")?.unwrap_or_default(),
            role: self.choice("role")?.unwrap_or_else(|| Role::of(source)),
            content: self.text()?,
            target: self.optional_text()?,
            partial: self.flag()?,
            has_unread: self.flag()?,
            calls: self.list(Self::call)?,
            results: self.list(Self::result)?,
            completion: if self.flag()? { Some(self.completion()?) } else { None },
            usage: if self.flag()? { Some(self.usage()?) } else { None },
        })
    }

    fn call(&mut self) -> Result<ToolCall<'a>> {
        Ok(ToolCall { id: self.text()?, name: self.text()?, arguments: self.text()? })
    }

    fn result(&mut self) -> Result<ToolResult<'a>> {
        let (id, name, is_error) = (self.text()?, self.text()?, self.flag()?);
        let content = if self.flag()? { Payload::Text(self.text()?) } else { Payload::Json(self.text()?) };
        Ok(ToolResult { id, name, content, is_error })
    }

    fn completion(&mut self) -> Result<Declared<'a>> {
        self.count("completion.step")?;
        Ok(Declared {
            agent_id: self.text()?,
            success: self.flag()?,
            output_summary: self.optional_text()?,
            next_agent: self.optional_text()?,
        })
    }

    fn usage(&mut self) -> Result<Usage> {
        let mut usage = Usage::new(self.count("usage.inputTokens")?, self.count("usage.outputTokens")?);
        for (part, path) in usage.parts_mut().into_iter().zip(USAGE_PARTS) {
            if self.flag()? {
                *part = Some(self.count(path)?);
            }
        }
        usage.cost = if self.flag()? { Some(self.cost()?) } else { None };
        for name in [&mut usage.model, &mut usage.provider, &mut usage.service_tier] {
            *name = self.optional_text()?.map(Into::into);
        }
        usage.estimated = self.flag()?;
        Ok(usage)
    }

    fn delta(&mut self) -> Result<Delta<'a>> {
        Ok(Delta { source: self.text()?, kind: self.choice("delta.kind")?.unwrap_or_default(), text: self.text()? })
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.length()? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A variant of an enum, by name.
    fn choice<T: Deserialize<'a>>(&mut self, path: &str) -> Result<Option<T>> {
        let read = |name| T::deserialize(StrDeserializer::<Error>::new(name)).map_err(|error| error.at(path));
        self.optional_text()?.map(read).transpose()
    }

    fn count(&mut self, path: &str) -> Result<u64> {
        let value = f64::from_le_bytes(self.bytes()?);
        as_count(value).ok_or_else(|| out_of_range(path, "a whole number", value))
    }

    fn cost(&mut self) -> Result<f64> {
        let value = f64::from_le_bytes(self.bytes()?);
        if value.is_finite() && value >= 0.0 {
            Ok(value)
        } else {
            Err(out_of_range("usage.cost", "a finite number", value))
        }
    }

    fn text(&mut self) -> Result<&'a str> {
        self.optional_text().map(Option::unwrap_or_default)
    }

    fn optional_text(&mut self) -> Result<Option<&'a str>> {
        let length = self.length()?;
        if length == u32::MAX {
            return Ok(None);
        }
        let Some((bytes, rest)) = self.0.split_at_checked(length as usize) else { return Err(torn()) };
        let Ok(text) = str::from_utf8(bytes) else { return Err(torn()) };
        self.0 = rest;
        Ok(Some(text))
    }

    #[inline(always)]
    fn flag(&mut self) -> Result<bool> {
        self.bytes().map(|[byte]| byte != 0)
    }

    #[inline(always)]
    fn length(&mut self) -> Result<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    #[inline(always)]
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some((bytes, rest)) = self.0.split_first_chunk() else { return Err(torn()) };
        self.0 = rest;
        Ok(*bytes)
    }
}

#[cold]
fn out_of_range(path: &str, kind: &str, value: f64) -> Error {
    Error::invalid(format!("must be {kind}, 0 or more, not {}", Number(value))).at(path)
}
