//! Trees as nested JSON: objects whose keys are names, with lists of names at the bottom.
//! Objects of the form `{"name": …, "children": […]}` are read too.

use std::collections::HashSet;
use std::fmt;

use naikan_io::tidy;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::blanks::check_names;
use super::{Located, MAX_DEPTH};

/// A level takes up to two: an object and its list of children.
const MAX_NESTING: usize = 2 * MAX_DEPTH + 1;

/// Not `serde_json::Value`, which keeps only the last of two equal keys.
enum Json {
    Nothing,
    Name(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

pub(super) fn paths(text: &str, kept_names: &[&str]) -> Result<Vec<Located>, String> {
    let json = parse(text).map_err(|error| format!("not a tree in JSON: {error}"))?;
    if is_table(&json) {
        let problem = "this is a table saved by columns or by index, as pandas' to_json does, and \
                       not a nested tree; save it as CSV";
        return Err(problem.into());
    }
    let mut paths = Vec::new();
    walk(&json, &[], &mut paths)?;
    check_names(paths.iter().flat_map(|path| &path.names), kept_names)?;
    Ok(paths)
}

fn parse(text: &str) -> serde_json::Result<Json> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    // `Reader` has its own limit.
    deserializer.disable_recursion_limit();
    let json = Reader { nesting: 0 }.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(json)
}

/// Whether the top's entries are columns of one table, whose names would pass for branches.
fn is_table(json: &Json) -> bool {
    let Json::Object(entries) = json else { return false };
    let has = |name: &str| entries.iter().any(|(key, _)| key.eq_ignore_ascii_case(name));
    let Some(columns) = entries.iter().map(|(_, json)| column(json)).collect::<Option<Vec<_>>>()
    else {
        return has("columns") && has("data");
    };
    let [first, _, ..] = &columns[..] else { return false };
    let is_even =
        |other: &Column| other.index == first.index && other.cells.len() == first.cells.len();
    let repeats =
        |column: &Column| HashSet::<_>::from_iter(&column.cells).len() < column.cells.len();
    let has_edges = has("parent") && ["child", "name", "node"].into_iter().any(has);
    let has_index = !first.index.is_empty() && columns.iter().any(Column::has_a_name);
    columns.iter().all(is_even) && (has_index || has_edges || columns.iter().any(repeats))
}

struct Column<'a> {
    /// The keys of its cells; empty for a list.
    index: Vec<&'a str>,
    cells: Vec<Option<&'a str>>,
}

impl Column<'_> {
    fn has_a_name(&self) -> bool {
        self.cells.iter().any(Option::is_some)
    }
}

/// A list or an object that holds only names and nulls.
fn column(json: &Json) -> Option<Column<'_>> {
    let (index, values): (Vec<_>, Vec<_>) = match json {
        Json::List(items) => (Vec::new(), items.iter().collect()),
        Json::Object(entries) => entries.iter().map(|(key, value)| (key.as_str(), value)).unzip(),
        _ => return None,
    };
    let mut cells = Vec::new();
    for value in values {
        cells.push(match value {
            Json::Name(name) => Some(name.as_str()),
            Json::Nothing => None,
            _ => return None,
        });
    }
    Some(Column { index, cells })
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

#[derive(Clone, Copy)]
struct Reader {
    /// How many lists and objects lie around the value.
    nesting: usize,
}

impl Reader {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        if self.nesting == MAX_NESTING {
            return Err(E::custom(format!("the tree is deeper than {MAX_DEPTH} levels")));
        }
        Ok(Self { nesting: self.nesting + 1 })
    }
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
        deserializer.deserialize_any(self)
    }
}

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
        let inner = self.inner()?;
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(inner)? {
            list.push(item);
        }
        Ok(Json::List(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        let inner = self.inner()?;
        let mut object = Vec::new();
        while let Some(key) = entries.next_key()? {
            object.push((key, entries.next_value_seed(inner)?));
        }
        Ok(Json::Object(object))
    }
}
