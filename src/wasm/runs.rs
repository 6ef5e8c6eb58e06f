//! The monitors that are in the engine, and how a call reaches one together with its ancestors.
//!
//! JavaScript knows each monitor by its slot. Before a call it fills in the *board*, a table of `f64` at the start of
//! the frame's buffer: the time, the size of the family, and then a row for each run from the innermost out, which
//! starts with its slot. The call writes the rest of each row, so that the usual one crosses once and makes no object.
//! `src/js/engine/run-handle.ts` is the other side.

use std::cell::RefCell;

use wasm_bindgen::JsValue;

use super::frame::with_board;
use super::value::json_to_js;
use crate::{Error, Json, Monitor, Result, json};

/// Room for runs that are nested 64 deep.
pub const BOARD_BYTES: usize = 4096;
const HEADER: usize = 2;
const ROW: usize = 7;

thread_local! {
    static SLOTS: RefCell<Slots> = const { RefCell::new(Slots { monitors: Vec::new(), free: Vec::new() }) };
}

struct Slots {
    monitors: Vec<Option<Box<Monitor>>>,
    free: Vec<usize>,
}

/// Returns the monitor's slot.
pub fn insert(monitor: Monitor) -> usize {
    let slot = SLOTS.with_borrow_mut(|slots| {
        slots.free.pop().unwrap_or_else(|| {
            slots.monitors.push(None);
            slots.monitors.len() - 1
        })
    });
    put_back(slot, Box::new(monitor));
    slot
}

pub fn remove(slot: usize) -> Result<Box<Monitor>> {
    let monitor = borrow(slot)?;
    SLOTS.with_borrow_mut(|slots| slots.free.push(slot));
    Ok(monitor)
}

/// Makes a call on the run that the board names. Returns nothing if there is neither a result nor news, and otherwise
/// a list of the result and of each run's news.
pub fn act(work: &mut dyn FnMut(&mut Monitor, f64) -> Result<Json>) -> Result<JsValue> {
    let (now, size) = (number_at(0), number_at(1) as usize);
    let slot_at = |level: usize| number_at(HEADER + ROW * level) as usize;
    let mut family = None;
    for level in (0..size).rev() {
        let mut run = borrow(slot_at(level))?;
        family.into_iter().for_each(|parent| run.attach(parent));
        family = Some(run);
    }
    let result = family.as_deref_mut().map_or(Ok(Json::Null), |run| work(run, now));

    let mut reply = Vec::new();
    for level in 0..size {
        let Some(mut run) = family else { break };
        write_row(level, &run);
        if let Some(news) = result.is_ok().then(|| run.take_news()).flatten() {
            reply.resize(level + 1, Json::Null);
            reply.push(json::write(&news));
        }
        family = run.detach();
        put_back(slot_at(level), run);
    }
    match (result?, reply.first_mut()) {
        (Json::Null, None) => return Ok(JsValue::UNDEFINED),
        (result, None) => reply.push(result),
        (result, Some(first)) => *first = result,
    }
    Ok(json_to_js(&Json::Array(reply)))
}

fn write_row(level: usize, run: &Monitor) {
    let spent = run.spent();
    let phase = u8::from(run.stop().is_some()) + u8::from(run.is_interrupted());
    let deadline = run.next_deadline().unwrap_or(f64::INFINITY);
    let row: [f64; ROW - 1] =
        [phase.into(), deadline, u8::from(run.is_awaited()).into(), spent.input, spent.output, spent.cost];
    with_board(|board| {
        let cells = board.get_mut(HEADER + ROW * level + 1..).unwrap_or_default();
        cells.iter_mut().zip(row).for_each(|(cell, number)| *cell = number.to_le_bytes());
    });
}

fn number_at(index: usize) -> f64 {
    with_board(|board| board.get(index).map_or(0.0, |bytes| f64::from_le_bytes(*bytes)))
}

fn borrow(slot: usize) -> Result<Box<Monitor>> {
    let monitor = SLOTS.with_borrow_mut(|slots| slots.monitors.get_mut(slot)?.take());
    monitor.ok_or_else(|| Error::invalid("the engine has no such run"))
}

fn put_back(slot: usize, monitor: Box<Monitor>) {
    SLOTS.with_borrow_mut(|slots| slots.monitors.get_mut(slot).map(|place| *place = Some(monitor)));
}
