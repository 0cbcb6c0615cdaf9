//! minijinja, set up to behave as Python's Jinja does in transformers.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, ErrorKind, State, Value};

use crate::{Error, Result};

/// The year, the month and the day.
type Date = (u16, u8, u8);

pub(super) fn render(source: &str, context: &serde_json::Value, today: Date) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_unknown_method_callback(python_method);
    environment.set_formatter(|out, _, value| Ok(out.write_str(&python_str(value))?));
    environment.add_function("raise_exception", |text: String| Err::<(), _>(invalid(text)));
    environment.add_function("strftime_now", move |format: &str| strftime(format, today));
    environment.add_filter("string", |value: &Value| python_str(value));
    environment.add_filter("length", length);
    environment.add_filter("count", length);
    environment.add_filter("tojson", to_json);
    environment.add_test("iterable", is_iterable);
    environment.add_test("sequence", is_iterable);
    environment.add_test("callable", is_callable);

    let source = without_generation_tags(&source.replace("\r\n", "\n"));
    environment.render_str(&source, context).map_err(failed)
}

pub(super) fn format_date(format: &str, date: Date) -> Result<String> {
    strftime(format, date).map_err(failed)
}

fn failed(error: minijinja::Error) -> Error {
    Error::Chat(error.to_string())
}

/// transformers' `generation` tag only marks text for training, so it becomes a true condition.
fn without_generation_tags(source: &str) -> String {
    let mut parts = source.split("{%");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let tag = part.split("%}").next().unwrap_or_default();
        let rewritten = match tag.trim_matches(['-', '+']).trim() {
            "generation" => part.replacen("generation", "if true", 1),
            "endgeneration" => part.replacen("endgeneration", "endif", 1),
            _ => part.into(),
        };
        result += "{%";
        result += &rewritten;
    }
    result
}

fn python_str(value: &Value) -> String {
    match value.kind() {
        ValueKind::None => "None".into(),
        ValueKind::Bool if value.is_true() => "True".into(),
        ValueKind::Bool => "False".into(),
        ValueKind::Seq => {
            let items = value.try_iter().into_iter().flatten();
            format!("[{}]", Vec::from_iter(items.map(|item| python_repr(&item))).join(", "))
        }
        ValueKind::Map => {
            let entry = |key: Value| {
                let item = value.get_item(&key).unwrap_or_default();
                format!("{}: {}", python_repr(&key), python_repr(&item))
            };
            let keys = value.try_iter().into_iter().flatten();
            format!("{{{}}}", Vec::from_iter(keys.map(entry)).join(", "))
        }
        _ => value.to_string(),
    }
}

/// As an item of a list or a dictionary is printed.
fn python_repr(value: &Value) -> String {
    let Some(text) = value.as_str() else { return python_str(value) };
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escape = |c: char| match c {
        '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ if c == quote => format!("\\{c}"),
        _ => c.to_string(),
    };
    format!("{quote}{}{quote}", String::from_iter(text.chars().map(escape)))
}

/// minijinja's own `find` and `rfind` count bytes, where Python counts characters.
fn python_method(
    state: &State,
    value: &Value,
    method: &str,
    arguments: &[Value],
) -> std::result::Result<Value, minijinja::Error> {
    let result =
        minijinja_contrib::pycompat::unknown_method_callback(state, value, method, arguments)?;
    Ok(match (method, value.as_str(), result.as_usize()) {
        ("find" | "rfind", Some(text), Some(byte)) => text[..byte].chars().count().into(),
        _ => result,
    })
}

/// To minijinja `none` is iterable, and a template that asks `tools is iterable` would then write
/// its instructions for tools.
fn is_iterable(value: &Value) -> bool {
    use ValueKind::{Iterable, Map, Seq, String, Undefined};
    matches!(value.kind(), Undefined | String | Seq | Map | Iterable)
}

fn is_callable(value: &Value) -> bool {
    value.kind() == ValueKind::Plain
}

fn length(value: &Value) -> std::result::Result<usize, minijinja::Error> {
    if value.is_undefined() { Ok(0) } else { minijinja::filters::length(value) }
}

/// Python's `json.dumps`, which writes a space after each comma and colon.
fn to_json(value: &Value, options: Kwargs) -> std::result::Result<String, minijinja::Error> {
    let indent: Option<usize> = options.get("indent")?;
    if options.get::<Option<bool>>("ensure_ascii")? == Some(true) {
        return Err(invalid("tojson's `ensure_ascii` is not supported".into()));
    }
    options.assert_all_used()?;
    let spaces = " ".repeat(indent.unwrap_or(0));
    let formatter = serde_json::ser::PrettyFormatter::with_indent(spaces.as_bytes());
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
    serde::Serialize::serialize(value, &mut serializer).map_err(|e| invalid(e.to_string()))?;
    let text = String::from_utf8_lossy(&serializer.into_inner()).into_owned();
    // A line break inside a string is escaped, so these all lie between values.
    Ok(if indent.is_some() { text } else { text.replace(",\n", ", ").replace('\n', "") })
}

fn invalid(message: String) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, message)
}

fn strftime(format: &str, date: Date) -> std::result::Result<String, minijinja::Error> {
    const MONTHS: &str =
        "January February March April May June July August September October November December";
    let (year, month, day) = date;
    let name = (MONTHS.split(' ').nth(usize::from(month).wrapping_sub(1)))
        .filter(|_| (1..=31).contains(&day))
        .ok_or_else(|| invalid(format!("{year}-{month}-{day} is not a date")))?;
    let text = (format.replace("%Y", &year.to_string()))
        .replace("%m", &format!("{month:02}"))
        .replace("%d", &format!("{day:02}"))
        .replace("%B", name)
        .replace("%b", &name[..3]);
    if text.contains('%') {
        Err(invalid(format!("unsupported date format `{format}`")))
    } else {
        Ok(text)
    }
}
