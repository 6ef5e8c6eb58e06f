//! The fast way in for messages and deltas.
//!
//! `src/js/engine/frame.ts` encodes them straight into a buffer here, and they are read in place, which is many times
//! faster than passing strings or objects. Numbers are little-endian. A text is its length in bytes as a `u32`, or
//! `u32::MAX` if it is absent, then its UTF-8. The buffer starts with the [board](super::runs), and the frame follows.
//! The functions below give the order of the fields.

use std::cell::RefCell;

use wasm_bindgen::prelude::*;

use super::runs::BOARD_BYTES;
use crate::json::{Choice, as_count};
use crate::text::Number;
use crate::{
    Account, Author, CallRequest, Declared, Delta, Error, ErrorCode, Message, Payload, Quote, Result, Role, Spend,
    ToolCall, ToolResult, Usage,
};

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

/// Grows or shrinks the buffer, keeping what fits, and returns its address.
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

/// Throws unless the frame contains a valid batch of messages.
#[wasm_bindgen(js_name = checkMessages)]
pub fn check_messages() -> Result<()> {
    with_messages(|_| ())
}

/// Reads a batch of messages.
pub fn with_messages<T>(take: impl FnOnce(&[Message<'_>]) -> T) -> Result<T> {
    read(|frame| Ok(take(frame.messages(&mut Room::default())?)))
}

/// Lends out the frame, to be read in the order in which it was written.
pub fn read<T>(take: impl FnOnce(&mut Reader<'_>) -> Result<T>) -> Result<T> {
    lend(|_, frame| take(frame).and_then(|value| frame.expect_whole().map(|()| value)))
}

/// Lends out the board, as its numbers' bytes, and the frame.
#[inline(always)]
pub fn lend<T>(take: impl FnOnce(&mut [[u8; 8]], &mut Reader<'_>) -> T) -> T {
    BUFFER.with_borrow_mut(|buffer| {
        let (board, rest) = buffer.split_at_mut_checked(BOARD_BYTES).unwrap_or_default();
        take(board.as_chunks_mut().0, &mut Reader { rest, is_torn: false })
    })
}

fn malformed(error: Error) -> Error {
    error.reading(ErrorCode::InvalidMessage)
}

/// Where one batch is read into. The usual batch is one message, and needs no allocation.
#[derive(Default)]
pub struct Room<'a> {
    one: Message<'a>,
    many: Vec<Message<'a>>,
}

/// Only a user's values can make a read fail. A frame that breaks off is the package's own fault: it reads as zeros
/// from there on, and [`Reader::expect_whole`] reports it.
///
/// Its innermost methods use no combinators, which a build for size would call rather than inline.
pub struct Reader<'a> {
    rest: &'a [u8],
    is_torn: bool,
}

impl<'a> Reader<'a> {
    /// A batch: its name for errors if that is not the usual one, whether it was a list, a count, and the messages.
    pub fn messages<'r>(&mut self, room: &'r mut Room<'a>) -> Result<&'r [Message<'a>]> {
        let (name, is_list, count) = (self.optional_text(), self.flag(), self.length() as usize);
        let messages = if count == 1 {
            std::slice::from_mut(&mut room.one)
        } else {
            // A message takes more than a byte, so only a truncated frame's count is lowered here.
            room.many.resize_with(count.min(self.rest.len()), Message::default);
            &mut room.many
        };
        for (index, message) in messages.iter_mut().enumerate() {
            if let Err(error) = self.message(message) {
                let (error, usual) = if is_list { (error.at_index(index), "messages") } else { (error, "message") };
                return Err(malformed(error.at(name.unwrap_or(usual))));
            }
        }
        self.expect_whole()?;
        Ok(messages)
    }

    /// Fails if anything was read that the frame does not contain.
    pub fn expect_whole(&self) -> Result<()> {
        if self.is_torn { Err(Error::invalid("the engine was handed an incomplete frame")) } else { Ok(()) }
    }

    /// Fills in a default message. Fields that are often all absent come in groups, each behind a flag.
    fn message(&mut self, message: &mut Message<'a>) -> Result<()> {
        (message.source, message.content) = (self.text(), self.text());
        message.role = Role::of(message.source);
        if self.flag() {
            message.kind = self.choice("type")?.unwrap_or_default();
            message.role = self.choice("role")?.unwrap_or(message.role);
            (message.target, message.finish_reason) = (self.optional_text(), self.optional_text());
            (message.partial, message.has_unread) = (self.flag(), self.flag());
        }
        if self.flag() {
            (message.calls, message.results) = (self.list(Self::call), self.list(Self::result));
            message.completion = if self.flag() { Some(self.completion()?) } else { None };
        }
        if self.flag() {
            self.fill_usage(message.usage.get_or_insert_default())?;
        }
        Ok(())
    }

    fn call(&mut self) -> ToolCall<'a> {
        ToolCall { id: self.text(), name: self.text(), arguments: self.text() }
    }

    fn result(&mut self) -> ToolResult<'a> {
        let (id, name, is_error) = (self.text(), self.text(), self.flag());
        let content = if self.flag() { Payload::Text(self.text()) } else { Payload::Json(self.text()) };
        ToolResult { id, name, content, is_error }
    }

    fn completion(&mut self) -> Result<Declared<'a>> {
        self.count("completion.step")?;
        Ok(Declared {
            agent_id: self.text(),
            success: self.flag(),
            output_summary: self.optional_text(),
            next_agent: self.optional_text(),
        })
    }

    pub fn usage(&mut self) -> Result<Usage> {
        let mut usage = Usage::default();
        self.fill_usage(&mut usage).map(|()| usage)
    }

    fn fill_usage(&mut self, usage: &mut Usage) -> Result<()> {
        usage.input_tokens = self.count("usage.inputTokens")?;
        usage.output_tokens = self.count("usage.outputTokens")?;
        if self.flag() {
            for (part, path) in usage.parts_mut().iter_mut().zip(&USAGE_PARTS) {
                if self.flag() {
                    **part = Some(self.count(path)?);
                }
            }
        }
        if self.flag() {
            usage.cost = if self.flag() { Some(self.cost()?) } else { None };
            for name in [&mut usage.model, &mut usage.provider, &mut usage.service_tier] {
                *name = self.optional_text().map(Into::into);
            }
            usage.estimated = self.flag();
        }
        Ok(())
    }

    pub fn delta(&mut self) -> Result<Delta<'a>> {
        let (source, kind) = (self.text(), self.choice("delta.kind").map_err(malformed)?);
        Ok(Delta { source, kind: kind.unwrap_or_default(), text: self.text() })
    }

    pub fn author(&mut self) -> Author<'a> {
        Author { source: self.optional_text(), input_tokens: self.optional_count(), is_async: self.flag() }
    }

    pub fn request(&mut self) -> Result<CallRequest<'a>> {
        Ok(CallRequest {
            source: self.text(),
            model: self.optional_text(),
            input_tokens: self.optional_count(),
            prompt_tokens: self.number() as u64,
            writes_cache: self.flag(),
            caches_for_an_hour: self.flag(),
            max_output_tokens: self.optional_count(),
            min_output_tokens: self.optional_count(),
            quote: self.quote(),
            wrap_up: self.choice("wrapUp")?.unwrap_or_default(),
            has_budgets: self.flag(),
            reserved: if self.flag() { Some(self.spend()) } else { None },
            has_fresh_accounts: self.flag(),
            has_waited_too_long: self.flag(),
        })
    }

    pub fn accounts(&mut self, count: usize) -> Result<Vec<Account>> {
        let mut accounts = Vec::new();
        for _ in 0..count {
            accounts.push(Account {
                name: self.text().into(),
                resource: Choice::named(self.text())?,
                limit: self.number(),
                spent: self.number(),
                held: self.number(),
                usual_cost: if self.flag() { Some(self.number()) } else { None },
                is_warned: false,
            });
        }
        Ok(accounts)
    }

    pub fn quote(&mut self) -> Option<Quote> {
        if self.flag() { Some(Quote { input: self.number(), rate: self.number() }) } else { None }
    }

    pub fn spend(&mut self) -> Spend {
        Spend { input: self.number(), output: self.number(), cost: self.number() }
    }

    pub fn list<T>(&mut self, item: fn(&mut Self) -> T) -> Vec<T> {
        let (mut items, length) = (Vec::new(), self.length() as usize);
        while items.len() < length && !self.is_torn {
            items.push(item(self));
        }
        items
    }

    /// A variant of an enum, by name.
    pub(crate) fn choice<T: Choice>(&mut self, path: &str) -> Result<Option<T>> {
        let Some(name) = self.optional_text() else { return Ok(None) };
        T::named(name).map(Some).map_err(|error| error.at(path))
    }

    fn number(&mut self) -> f64 {
        f64::from_le_bytes(self.bytes())
    }

    /// One that the package has checked.
    fn optional_count(&mut self) -> Option<u64> {
        if self.flag() { Some(self.number() as u64) } else { None }
    }

    fn count(&mut self, path: &str) -> Result<u64> {
        let value = self.number();
        as_count(value).ok_or_else(|| out_of_range(path, "a whole number", value))
    }

    fn cost(&mut self) -> Result<f64> {
        let value = self.number();
        if value.is_finite() && value >= 0.0 {
            Ok(value)
        } else {
            Err(out_of_range("usage.cost", "a finite number", value))
        }
    }

    pub fn text(&mut self) -> &'a str {
        self.optional_text().unwrap_or_default()
    }

    pub fn optional_text(&mut self) -> Option<&'a str> {
        let length = u32::from_le_bytes(self.bytes());
        if length == u32::MAX {
            return None;
        }
        if let Some((bytes, rest)) = self.rest.split_at_checked(length as usize)
            && let Ok(text) = simdutf8::basic::from_utf8(bytes)
        {
            self.rest = rest;
            return Some(text);
        }
        self.is_torn = true;
        None
    }

    fn flag(&mut self) -> bool {
        let [byte] = self.bytes();
        byte != 0
    }

    fn length(&mut self) -> u32 {
        u32::from_le_bytes(self.bytes())
    }

    #[inline(always)]
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let Some((bytes, rest)) = self.rest.split_first_chunk() else {
            self.is_torn = true;
            return [0; N];
        };
        self.rest = rest;
        *bytes
    }
}

#[cold]
fn out_of_range(path: &str, kind: &str, value: f64) -> Error {
    Error::new(ErrorCode::InvalidMessage, format!("must be {kind}, 0 or more, not {}", Number(value))).at(path)
}
