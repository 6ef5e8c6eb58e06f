//! The monitors that are in the engine, and how a call reaches one together with its ancestors.
//!
//! JavaScript knows each monitor by its slot. Before a call it fills in the *board*, a table of `f64` at the start of
//! the frame's buffer: the time, the size of the family, and then a row for each run from the innermost out, which
//! starts with its slot. The call writes the rest of each row, so that the usual one crosses once and makes no object.
//! `src/js/engine/run-handle.ts` is the other side.

use std::cell::RefCell;

use wasm_bindgen::JsValue;

use super::frame::{self, Reader};
use super::value::json_to_js;
use crate::{Error, Json, Monitor, Result, json};

/// Room for runs that are nested 64 deep.
pub const BOARD_BYTES: usize = 4096;

thread_local! {
    static SLOTS: RefCell<Slots> = const { RefCell::new(Slots { monitors: Vec::new(), free: Vec::new() }) };
}

struct Slots {
    monitors: Vec<Option<Box<Monitor>>>,
    free: Vec<usize>,
}

/// What a call on a run returns: nothing if there is neither a result nor news, an error to throw, or else a list of the
/// result and of each run's news. A `Result` would cross as a new list every time.
pub type Reply = JsValue;

type Row = [[u8; 8]; 7];

/// Returns the monitor's slot.
pub fn insert(monitor: Monitor) -> usize {
    SLOTS.with_borrow_mut(|slots| {
        let slot = slots.free.pop().unwrap_or_else(|| {
            slots.monitors.push(None);
            slots.monitors.len() - 1
        });
        slots.put_back(slot, Box::new(monitor));
        slot
    })
}

pub fn remove(slot: usize) -> Result<Box<Monitor>> {
    SLOTS.with_borrow_mut(|slots| slots.borrow(slot).inspect(|_| slots.free.push(slot)))
}

type Work<'a> = &'a mut dyn FnMut(&mut Monitor, &mut Reader<'_>, f64) -> Result<Json>;

/// Makes a call on the run that the board names. `work` is given that run, the frame and the time.
pub fn act(work: Work<'_>) -> Reply {
    match SLOTS.with_borrow_mut(|slots| frame::lend(|board, frame| slots.act(board, frame, work))) {
        Ok(reply) if reply.is_empty() => JsValue::UNDEFINED,
        Ok(reply) => json_to_js(&Json::Array(reply)),
        Err(error) => error.into(),
    }
}

impl Slots {
    fn act(&mut self, board: &mut [[u8; 8]], frame: &mut Reader<'_>, work: Work<'_>) -> Result<Vec<Json>> {
        let [now, size, rows @ ..] = board else { return Err(no_such_run()) };
        let now = f64::from_le_bytes(*now);
        let rows: &mut [Row] = rows.as_chunks_mut().0.get_mut(..index_in(size)).unwrap_or_default();

        let mut family = None;
        for [slot, ..] in rows.iter().rev() {
            let mut run = self.borrow(index_in(slot))?;
            if let Some(parent) = family {
                run.attach(parent);
            }
            family = Some(run);
        }
        let Some(run) = &mut family else { return Err(no_such_run()) };
        let result = work(run, frame, now);

        let mut reply = Vec::new();
        for (level, row) in rows.iter_mut().enumerate() {
            let Some(mut run) = family else { break };
            write_row(row, &run, now);
            if result.is_ok()
                && let Some(news) = run.take_news()
            {
                reply.resize(level + 1, Json::Null);
                reply.push(json::write(&news));
            }
            family = run.detach();
            self.put_back(index_in(&row[0]), run);
        }
        frame.expect_whole()?;
        match (result?, reply.first_mut()) {
            (Json::Null, None) => {}
            (result, None) => reply.push(result),
            (result, Some(first)) => *first = result,
        }
        Ok(reply)
    }

    fn borrow(&mut self, slot: usize) -> Result<Box<Monitor>> {
        self.monitors.get_mut(slot).and_then(Option::take).ok_or_else(no_such_run)
    }

    fn put_back(&mut self, slot: usize, monitor: Box<Monitor>) {
        if let Some(place) = self.monitors.get_mut(slot) {
            *place = Some(monitor);
        }
    }
}

fn write_row([_, phase, deadline, is_awaited, input, output, cost]: &mut Row, run: &Monitor, now: f64) {
    let spent = run.spent();
    *phase = f64::from(u8::from(run.stop().is_some()) + u8::from(run.is_interrupted())).to_le_bytes();
    // A call that takes no time, such as an estimate, must not put the deadline off.
    *deadline = run.next_deadline().map_or(f64::INFINITY, |seconds| (seconds - run.lag(now)).max(0.0)).to_le_bytes();
    *is_awaited = f64::from(run.is_awaited()).to_le_bytes();
    (*input, *output, *cost) = (spent.input.to_le_bytes(), spent.output.to_le_bytes(), spent.cost.to_le_bytes());
}

fn index_in(cell: &[u8; 8]) -> usize {
    f64::from_le_bytes(*cell) as usize
}

fn no_such_run() -> Error {
    Error::invalid("the engine has no such run")
}
