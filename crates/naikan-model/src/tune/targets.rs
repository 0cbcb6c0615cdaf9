//! The modules that an adapter's config has PEFT adapt. It ignores the tensors of any other.

use serde_json::Value;
use tokenizers::utils::SysRegex;

/// The key of the config that leaves out `module`, if one does.
pub(super) fn key_that_leaves_out(config: &Value, module: &str) -> Option<&'static str> {
    let targets = &config["target_modules"];
    let is_targeted = targets.is_null() || *targets == "all-linear" || names(targets, module);
    let is_named_whole = targets.as_array().is_some_and(|list| list.contains(&module.into()));
    if names(&config["exclude_modules"], module) {
        Some("exclude_modules")
    } else if !is_targeted {
        Some("target_modules")
    } else if !is_named_whole && !has_layer_of(&config["layers_to_transform"], module) {
        Some("layers_to_transform")
    } else {
        None
    }
}

/// A string is a pattern for the whole path, and a list has the ends of paths.
fn names(setting: &Value, module: &str) -> bool {
    match setting {
        Value::String(pattern) => SysRegex::new(&format!(r"\A(?:{pattern})\z"))
            .is_ok_and(|pattern| pattern.find_iter(module).next().is_some()),
        Value::Array(ends) => {
            let mut ends = ends.iter().filter_map(Value::as_str);
            ends.any(|end| module == end || module.ends_with(&format!(".{end}")))
        }
        _ => false,
    }
}

/// No number and an empty list stand for every layer.
fn has_layer_of(setting: &Value, module: &str) -> bool {
    let layer = module.split('.').find_map(|part| part.parse::<u64>().ok());
    match setting {
        Value::Number(only) => only.as_u64() == layer,
        Value::Array(list) => list.is_empty() || list.iter().any(|one| one.as_u64() == layer),
        _ => true,
    }
}
