//! Values and errors across the boundary.

use std::cell::RefCell;

use js_sys::{Array, Function, Object};
use wasm_bindgen::prelude::*;

use crate::json::{FromJson, ToJson};
use crate::{Error, Json, Result, json};

thread_local! {
    static MAKE_ERROR: RefCell<Option<Function>> = const { RefCell::new(None) };
}

/// Sets the function of a code, a cause and a path that makes the errors which the engine throws.
#[wasm_bindgen(js_name = setErrorFactory)]
pub fn set_error_factory(
    #[wasm_bindgen(unchecked_param_type = "(code: never, cause: string, path: string) => Error")] factory: Function,
) {
    MAKE_ERROR.set(Some(factory));
}

impl From<Error> for JsValue {
    fn from(error: Error) -> Self {
        let Some(factory) = MAKE_ERROR.with_borrow(Clone::clone) else {
            return js_sys::Error::new(&error.to_string()).into();
        };
        let (code, cause, path) = (error.code().as_str().into(), error.cause().into(), error.path().into());
        factory.call3(&JsValue::NULL, &code, &cause, &path).unwrap_or_else(|thrown| thrown)
    }
}

/// `value` as plain objects and arrays.
pub(crate) fn to_js<T: ToJson + ?Sized>(value: &T) -> JsValue {
    json_to_js(&json::write(value))
}

/// Objects are made from entries, because assigning a user's key `__proto__` would set a prototype.
pub fn json_to_js(json: &Json) -> JsValue {
    match json {
        Json::Null => JsValue::NULL,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => (*number).into(),
        Json::String(text) => text.into(),
        Json::Array(items) => items.iter().map(json_to_js).collect::<Array>().into(),
        Json::Object(entries) => {
            let pairs: Array = entries.iter().map(|(key, value)| Array::of2(&key.into(), &json_to_js(value))).collect();
            Object::from_entries(&pairs).map_or_else(|thrown| thrown, JsValue::from)
        }
    }
}

/// Reads `value` strictly. See [`to_json`] for what it may be.
#[cfg_attr(feature = "replay", expect(dead_code))]
pub(crate) fn from_js<T: FromJson>(value: &JsValue) -> Result<T> {
    json::read(&to_json(value))
}

/// `value` must be the engine's own output or have been through `copyJson`, which leaves no cycle, getter or great
/// depth to trap this walk.
pub fn to_json(value: &JsValue) -> Json {
    if let Some(number) = value.as_f64() {
        Json::Number(number)
    } else if let Some(text) = value.as_string() {
        Json::String(text)
    } else if let Some(flag) = value.as_bool() {
        Json::Bool(flag)
    } else if let Some(items) = value.dyn_ref::<Array>() {
        Json::Array(items.iter().map(|item| to_json(&item)).collect())
    } else if value.is_object() {
        let entries = Object::entries(value.unchecked_ref::<Object>());
        let entry = |pair: Array| (pair.get(0).as_string().unwrap_or_default(), to_json(&pair.get(1)));
        Json::Object(entries.iter().map(|pair| entry(pair.unchecked_into())).collect())
    } else {
        Json::Null
    }
}
