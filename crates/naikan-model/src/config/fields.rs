use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Activation;
use crate::{Error, Result};

/// No real size comes near this, and it keeps a damaged config from exhausting memory.
const MAX_SIZE: usize = 1 << 24;

/// One JSON object of a config, read with errors that name the key.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Fields<'a>(&'a Map<String, Value>);

impl<'a> Fields<'a> {
    pub(super) fn new(value: &'a Value) -> Result<Self> {
        value
            .as_object()
            .map(Self)
            .ok_or_else(|| Error::Config(format!("{value} is not an object")))
    }

    fn value(self, key: &str) -> Option<&'a Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// `None` if absent, null or empty.
    pub(super) fn object(self, key: &str) -> Result<Option<Self>> {
        Ok(self.value(key).map(Self::new).transpose()?.filter(|object| !object.0.is_empty()))
    }

    /// `None` if absent or null.
    pub(super) fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        let parse =
            |value| T::deserialize(value).map_err(|e| Error::Config(format!("`{key}`: {e}")));
        self.value(key).map(parse).transpose()
    }

    pub(super) fn flag(self, key: &str, default: bool) -> Result<bool> {
        Ok(self.get(key)?.unwrap_or(default))
    }

    pub(super) fn size(self, key: &str, default: usize) -> Result<usize> {
        checked_size(key, self.get(key)?.unwrap_or(default))
    }

    pub(super) fn optional_size(self, key: &str) -> Result<Option<usize>> {
        self.get(key)?.map(|size| checked_size(key, size)).transpose()
    }

    pub(super) fn positive(self, key: &str) -> Result<Option<f64>> {
        match self.get(key)? {
            Some(value) if value <= 0.0 => Err(Error::Config(format!("`{key}` cannot be {value}"))),
            value => Ok(value),
        }
    }

    /// A copy of the object that lacks `keys`.
    pub(super) fn without(self, keys: &[&str]) -> Value {
        let mut copy = self.0.clone();
        copy.retain(|key, _| !keys.contains(&key.as_str()));
        Value::Object(copy)
    }

    /// For settings where an explicit null means "off" and absence means the default.
    pub(super) fn is_null(self, key: &str) -> bool {
        self.0.get(key).is_some_and(Value::is_null)
    }

    pub(super) fn activation(self, key: &str, default: Activation) -> Result<Activation> {
        match self.get::<String>(key)?.as_deref() {
            None => Ok(default),
            Some("silu" | "swish") => Ok(Activation::Silu),
            Some("gelu") => Ok(Activation::Gelu),
            Some("gelu_new" | "gelu_pytorch_tanh" | "gelu_fast") => Ok(Activation::GeluTanh),
            Some("relu") => Ok(Activation::Relu),
            Some(other) => Err(Error::Config(format!("`{key}` = `{other}` is not supported"))),
        }
    }

    /// An error unless the setting is absent, null or `harmless`.
    pub(super) fn refuse(self, key: &str, harmless: impl Into<Value>) -> Result<()> {
        let harmless = harmless.into();
        let same_number = |value: &Value| value.is_number() && value.as_f64() == harmless.as_f64();
        match self.value(key) {
            Some(value) if *value != harmless && !same_number(value) => {
                let value: String = value.to_string().chars().take(60).collect();
                Err(Error::Config(format!(
                    "`{key}` = {value} changes the maths and is not supported"
                )))
            }
            _ => Ok(()),
        }
    }
}

fn checked_size(key: &str, size: usize) -> Result<usize> {
    match size {
        1..=MAX_SIZE => Ok(size),
        _ => Err(Error::Config(format!("`{key}` cannot be {size}"))),
    }
}
