//! `results.json`: a study's results, after a header that says what made them.

use std::path::{Path, PathBuf};

use naikan_io::{Format, read_json, warn};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Error, ModelInfo, Result, StudyFlags};

pub(crate) const RESULTS: &str = "results.json";
pub(crate) const HEADER: [&str; 5] = ["kind", "version", "settings", "model", "other_models"];

/// Indented JSON that ends in a line break, as `results.json` is written.
pub fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value).map_err(not_json)? + "\n")
}

/// Reads the `results.json` in a run's folder, or at `path` itself, which must be of this format.
pub fn load_results<T: DeserializeOwned>(path: impl AsRef<Path>, format: Format) -> Result<T> {
    Document::read(path.as_ref())?.results(format)
}

/// The kind that a run's `results.json` names, such as `hierarchy results`.
pub fn kind_of_results(path: impl AsRef<Path>) -> Result<String> {
    Ok(Document::read(path.as_ref())?.kind()?.into())
}

/// A `results.json` that has been read.
#[derive(Debug)]
pub(crate) struct Document {
    path: PathBuf,
    pub(crate) json: Value,
}

impl Document {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let path = if path.is_file() { path.into() } else { path.join(RESULTS) };
        Ok(Self { json: read_json(&path)?, path })
    }

    pub(crate) fn kind(&self) -> Result<&str> {
        let foreign = || naikan_io::Error::content(&self.path, "not results that naikan wrote");
        Ok(self.json["kind"].as_str().ok_or_else(foreign)?)
    }

    pub(crate) fn results<T: DeserializeOwned>(&self, format: Format) -> Result<T> {
        let version = self.json["version"].as_u64().and_then(|version| version.try_into().ok());
        format.check(&self.path, self.json["kind"].as_str(), version)?;
        let results = T::deserialize(&self.json);
        Ok(results.map_err(|error| naikan_io::Error::content(&self.path, error))?)
    }
}

/// The shared settings and a study's own, which win where they have the same name.
pub(crate) fn all_settings(flags: &StudyFlags, own: &impl Serialize) -> Result<Value> {
    let mut settings =
        json!({"preset": flags.preset, "model": flags.model.name(), "seed": flags.seed});
    for (name, value) in fields("settings", own)? {
        settings[name] = value;
    }
    Ok(settings)
}

/// What made a run's results.
pub(crate) struct Header {
    pub(crate) format: Format,
    /// The settings, and the data if there is any.
    pub(crate) known: Map<String, Value>,
    /// The local models, in the order in which they were opened.
    pub(crate) models: Vec<ModelInfo>,
}

impl Header {
    /// The whole `results.json`. Results that hold a field of the header themselves keep it.
    pub(crate) fn before<R: Serialize + DeserializeOwned>(self, results: &R) -> Result<Value> {
        let own = fields("results", results)?;
        let mut document = Map::new();
        for (name, value) in self.fields(own.get("model")) {
            match own.get(&name) {
                None => drop(document.insert(name, value)),
                Some(found) if *found == value => {}
                Some(_) => {
                    let problem = format!("the results' field `{name}` is the kit's; rename yours");
                    return Err(Error::Setting(problem));
                }
            }
        }
        document.extend(own);
        let document = Value::Object(document);
        if let Err(error) = R::deserialize(&document) {
            warn(format!(
                "{RESULTS} will not load as it is: {error}. JSON writes NaN and infinity as null"
            ));
        }
        Ok(document)
    }

    fn fields(self, own_model: Option<&Value>) -> Map<String, Value> {
        let mut fields = Map::new();
        fields.insert("kind".into(), json!(self.format.kind));
        fields.insert("version".into(), json!(self.format.version));
        fields.extend(self.known);
        // Results that say which model they studied also say what the others were for.
        if own_model.is_some_and(|model| Option::<ModelInfo>::deserialize(model).is_ok()) {
            return fields;
        }
        fields.insert("model".into(), json!(self.models.first()));
        if self.models.len() > 1 {
            fields.insert("other_models".into(), json!(self.models[1..]));
        }
        fields
    }
}

fn fields(what: &str, value: &impl Serialize) -> Result<Map<String, Value>> {
    match serde_json::to_value(value).map_err(not_json)? {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        _ => Err(Error::Setting(format!("a study's {what} must be a struct with named fields"))),
    }
}

fn not_json(error: serde_json::Error) -> Error {
    naikan_io::Error::content(Path::new(RESULTS), error).into()
}
