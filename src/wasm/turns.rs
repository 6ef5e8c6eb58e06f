//! [`Turns`] for JavaScript. Messages come in the [frame](super::frame).
#![allow(missing_docs, reason = "each method is that of `Turns` by the same name")]

use wasm_bindgen::prelude::*;

use super::frame;
use super::value::{from_js, json_to_js, to_js, to_json};
use crate::{Result, Turns};

#[wasm_bindgen]
pub struct TurnsHandle(Turns);

#[wasm_bindgen]
impl TurnsHandle {
    #[wasm_bindgen(constructor)]
    pub fn new(members: &JsValue, reminders: Option<f64>) -> Result<Self> {
        let members = from_js(members).map_err(|error| error.at("agents"))?;
        Turns::new(members, reminders.map(|reminders| reminders as u64)).map(Self)
    }

    pub fn speaker(&self) -> usize {
        self.0.speaker()
    }

    pub fn turn(&self) -> f64 {
        self.0.turn() as f64
    }

    #[wasm_bindgen(js_name = nextMove, unchecked_return_type = r#""speak" | "remind" | "fail""#)]
    pub fn next_move(&self) -> JsValue {
        to_js(&self.0.next_move())
    }

    pub fn remind(&mut self) {
        self.0.remind();
    }

    #[wasm_bindgen(js_name = takeTask)]
    pub fn take_task(&mut self) -> Result<()> {
        frame::with_messages(|task| self.0.take_task(task))
    }

    pub fn hear(&mut self) -> Result<()> {
        frame::with_messages(|messages| self.0.take_messages(messages))
    }

    #[wasm_bindgen(js_name = endReply)]
    pub fn end_reply(&mut self) {
        self.0.end_reply();
    }

    pub fn snapshot(&self) -> JsValue {
        json_to_js(&self.0.snapshot())
    }

    pub fn restore(&mut self, snapshot: &JsValue, path: &str) -> Result<()> {
        self.0.restore(&to_json(snapshot)).map_err(|error| error.at(path))
    }
}
