//! Keyword arguments as a study's flags, so that both have one definition and one set of checks.

use std::path::PathBuf;

use clap::{Arg, Args, Command};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyTuple};

use crate::error::{Result, refuse, wrong_type};
use crate::inputs::{Object, brief, helper, items};

/// The flags that make a command do something else than one whole run.
const ONLY_FOR_COMMANDS: [&str; 5] = ["dry-run", "download-only", "shard", "no-shard", "check"];

/// Each keyword with its value. One that is `None` is left out.
pub(super) struct Options(Vec<(String, Value)>);

enum Value {
    Switch(bool),
    One(String),
    List(Vec<String>),
}

impl Options {
    pub(super) fn read(options: Option<&Bound<'_, PyDict>>) -> Result<Self> {
        let mut read = Vec::new();
        for (keyword, value) in options.into_iter().flatten() {
            let keyword: String = keyword.extract()?;
            if !value.is_none() {
                let value = Value::of(&value, &keyword)?;
                read.push((keyword, value));
            }
        }
        Ok(Self(read))
    }

    pub(super) fn flags<F: Args>(&self) -> Result<F> {
        let command = command::<F>();
        let mut words = Vec::new();
        for (keyword, value) in &self.0 {
            let Some((flag, arg)) = offered(&command).find(|(flag, _)| is_named(flag, keyword))
            else {
                return wrong_type(format!(
                    "`{keyword}` is not an option of this study; `study_options` lists them"
                ));
            };
            words.extend(value.word(flag, arg, keyword)?);
        }
        let matches = command.try_get_matches_from(words);
        matches.and_then(|matches| F::from_arg_matches(&matches)).or_else(|error| {
            // The usage that follows the first paragraph is a command's.
            let message = error.to_string();
            let cause = message.split("\n\n").next().unwrap_or_default();
            refuse(cause.trim_start_matches("error: "))
        })
    }
}

impl Value {
    fn of(value: &Object<'_>, keyword: &str) -> Result<Self> {
        let is_a_list = value.is_instance_of::<PyList>()
            || value.is_instance_of::<PyTuple>()
            || value.getattr("ndim").is_ok_and(|axes| axes.eq(1).unwrap_or(false));
        if let Ok(switch) = value.extract() {
            Ok(Self::Switch(switch))
        } else if is_a_list {
            let texts = items(value, keyword)?.into_iter().map(|item| text(&item, keyword));
            Ok(Self::List(texts.collect::<Result<_>>()?))
        } else {
            Ok(Self::One(text(value, keyword)?))
        }
    }

    /// What would be typed for it, if anything.
    fn word(&self, flag: &str, arg: &Arg, keyword: &str) -> Result<Option<String>> {
        let takes_a_value = arg.get_action().takes_values();
        let takes_a_list = arg.get_value_delimiter().is_some();
        Ok(match self {
            Self::Switch(switch) if takes_a_value => Some(format!("--{flag}={switch}")),
            Self::Switch(true) => Some(format!("--{flag}")),
            Self::Switch(false) => None,
            _ if !takes_a_value => return wrong_type(format!("`{keyword}` is True or False")),
            Self::One(text) => Some(format!("--{flag}={text}")),
            Self::List(texts) if texts.is_empty() => Some(format!("--{flag}")),
            Self::List(texts) if takes_a_list => Some(format!("--{flag}={}", texts.join(","))),
            Self::List(_) => return wrong_type(format!("`{keyword}` is one value, not a list")),
        })
    }
}

fn text(value: &Object<'_>, keyword: &str) -> Result<String> {
    if let Ok(path) = value.extract::<PathBuf>() {
        return Ok(path.to_string_lossy().into());
    } else if value.is_instance_of::<PyDict>() {
        return Ok(value.py().import("json")?.call_method1("dumps", (value,))?.extract()?);
    } else if value.is_instance_of::<PyBool>() || value.extract::<f64>().is_err() {
        return wrong_type(format!(
            "`{keyword}` takes texts, paths or numbers, not {}",
            brief(value)
        ));
    }
    Ok(helper(value.py(), "spelling")?.call1((value,))?.extract()?)
}

/// Each keyword with its help.
pub(super) fn described<F: Args>() -> Vec<(String, String)> {
    let command = command::<F>();
    let described = offered(&command).map(|(flag, arg)| {
        let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        let choices = arg.get_possible_values();
        if let Some([form]) = arg.get_value_names().filter(|names| names[0].contains(':')) {
            help += &format!(" [form: {form}]");
        }
        if arg.get_action().takes_values() && !choices.is_empty() {
            let names = Vec::from_iter(choices.iter().map(|choice| choice.get_name()));
            help += &format!(" [values: {}]", names.join(", "));
        }
        (flag.replace('-', "_"), help)
    });
    described.collect()
}

fn command<F: Args>() -> Command {
    F::augment_args(Command::new("study").no_binary_name(true))
}

/// The flags that have a keyword, with their long names.
fn offered(command: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let named = command.get_arguments().filter_map(|arg| Some((arg.get_long()?, arg)));
    named.filter(|(flag, _)| !ONLY_FOR_COMMANDS.contains(flag))
}

fn is_named(flag: &str, keyword: &str) -> bool {
    flag.replace('-', "_") == keyword
}
