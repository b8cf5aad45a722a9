//! Reads the vector files, and writes decoded values the way those files do.

use std::{fmt::Debug, fs, str::FromStr};

use alloy::primitives::{Address, B256, Bytes, U256, aliases::U96};
use serde_json::{Value, json};

/// The list called `list` in a vector file. An empty one would let a test pass unseen.
pub fn cases(file: &str, list: &str) -> Vec<Value> {
    let text = fs::read_to_string(format!(
        "{}/vectors/{file}.json",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    let cases = items(&serde_json::from_str::<Value>(&text).unwrap()[list]).to_vec();
    assert!(!cases.is_empty(), "{file} has no {list}");
    cases
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub fn parse<T: FromStr<Err: Debug>>(value: &Value) -> T {
    text(value).parse().unwrap()
}

/// `value` with its hex in lower case, since the files write addresses in either.
pub fn lower_hex(value: &Value) -> Value {
    match value {
        Value::String(text) if text.starts_with("0x") => text.to_lowercase().into(),
        Value::Array(items) => items.iter().map(lower_hex).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| (name.clone(), lower_hex(value)))
            .collect(),
        other => other.clone(),
    }
}

/// A value as viem decodes it: wide integers are decimal strings and bytes are hex.
pub trait AsViem {
    fn as_viem(&self) -> Value;
}

macro_rules! as_viem {
    ($($type:ty),+ => |$value:ident| $json:expr) => {
        $(impl AsViem for $type {
            fn as_viem(&self) -> Value {
                let $value = self;
                json!($json)
            }
        })+
    };
}

as_viem!(bool, u8, String, Address, B256, Bytes => |value| value);
as_viem!(u64, U96, U256 => |value| value.to_string());

impl<T: AsViem> AsViem for Vec<T> {
    fn as_viem(&self) -> Value {
        self.iter().map(T::as_viem).collect()
    }
}
