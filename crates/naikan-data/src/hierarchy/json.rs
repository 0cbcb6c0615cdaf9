//! Trees as nested JSON: objects whose keys are names, with lists of names at the bottom.
//! Objects of the form `{"name": …, "children": […]}` are read too.

use std::fmt;

use naikan_io::tidy;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::Located;

/// Not `serde_json::Value`, which keeps only the last of two equal keys.
enum Json {
    Nothing,
    Name(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

pub(super) fn paths(text: &str) -> Result<Vec<Located>, String> {
    let json =
        serde_json::from_str(text).map_err(|error| format!("not a tree in JSON: {error}"))?;
    let mut paths = Vec::new();
    walk(&json, &[], &mut paths)?;
    Ok(paths)
}

fn is_text(entry: &(String, Json)) -> bool {
    matches!(entry.1, Json::Name(_))
}

fn walk(json: &Json, above: &[String], paths: &mut Vec<Located>) -> Result<(), String> {
    let mut node = |name: &str, below: &Json| {
        let names = [above, &[tidy(name)]].concat();
        if names[above.len()].is_empty() {
            return Err(format!("an empty name under `{}`", above.join(" > ")));
        }
        paths.push(Located { names: names.clone(), line: None });
        walk(below, &names, paths)
    };
    match json {
        Json::Nothing => Ok(()),
        Json::Name(name) => node(name, &Json::Nothing),
        Json::List(items) => items.iter().try_for_each(|item| walk(item, above, paths)),
        Json::Object(entries) => {
            let field = |name: &str| {
                entries.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name)).map(|e| &e.1)
            };
            match (field("name"), field("children"), field("parent")) {
                (.., Some(Json::Name(_) | Json::Nothing)) => Err(
                    "these are records with a `parent` field; save them as a child,parent table"
                        .into(),
                ),
                (Some(Json::Name(name)), children, _)
                    if entries.len() == 1 + usize::from(children.is_some()) =>
                {
                    node(name, children.unwrap_or(&Json::Nothing))
                }
                (Some(Json::Name(name)), ..) => {
                    Err(format!("`{name}` has fields other than `name` and `children`"))
                }
                (_, Some(Json::List(_)), _) if entries.iter().any(is_text) => {
                    Err("a node with `children` needs its name in `name`".into())
                }
                // R writes a list of one as a bare name, so a few are taken for leaves.
                _ if entries.iter().any(is_text)
                    && (above.is_empty() || entries.len() > 1 && entries.iter().all(is_text)) =>
                {
                    let key =
                        entries.iter().find(|entry| is_text(entry)).map_or("", |entry| &entry.0);
                    Err(format!(
                        "`{key}` holds a text, not a list of children; put leaves in lists, or save records as a table"
                    ))
                }
                _ => entries.iter().try_for_each(|(name, below)| node(name, below)),
            }
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Reader)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name in quotes, a list or an object")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Json, E> {
        Ok(Json::Nothing)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Json, E> {
        Ok(Json::Name(name.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Json::Object)
    }
}
