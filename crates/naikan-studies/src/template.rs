//! A Jinja file that gives a conversation. `role("user")` starts a turn.

use std::path::Path;

use minijinja::{Environment, UndefinedBehavior, Value};
use naikan_chat::{Conversation, Message};

use naikan_kit::{Error, Result};

/// Stands on both sides of a role's name. Unicode reserves it for such use.
const MARK: char = '\u{fdd1}';

pub(crate) struct Template<'a>(Environment<'a>);

fn failed(problem: impl ToString) -> Error {
    Error::Setting(format!("--template: {}", problem.to_string()))
}

/// The user's file, or else the bundled text. Spaces that an editor left at the ends of lines are
/// dropped, since they cannot be seen and would change the tokens.
pub(crate) fn source(path: Option<&Path>, bundled: &str) -> Result<String> {
    let text = path.map_or(Ok(bundled.into()), naikan_io::read_text)?;
    Ok(text.trim_end().lines().map(|line| format!("{}\n", line.trim_end())).collect())
}

impl<'a> Template<'a> {
    pub(crate) fn new(source: &'a str) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_function("role", |name: &str| format!("{MARK}{name}{MARK}"));
        environment.add_template("template", source).map_err(failed)?;
        Ok(Self(environment))
    }

    /// `needed` names the texts and lists without which the conversation would be pointless.
    pub(crate) fn conversation(&self, values: Value, needed: &[&str]) -> Result<Conversation> {
        let text = self
            .0
            .get_template("template")
            .and_then(|template| template.render(&values))
            .map_err(|error| failed(format!("{error}, when it is given {values}")))?;
        let parts: Vec<&str> = text.split(MARK).map(str::trim).collect();
        let (turns, _) = parts[1..].as_chunks();
        if !parts[0].is_empty() || turns.last().is_none_or(|[role, _]| *role != "user") {
            return Err(failed(
                r#"it must start with role("…"), and its last turn must be the user's"#,
            ));
        }
        let shown = |value: Value| match value.as_str() {
            Some(one) => text.contains(one),
            None => {
                value.try_iter().into_iter().flatten().all(|item| text.contains(&item.to_string()))
            }
        };
        if let Some(name) = needed.iter().find(|name| !values.get_attr(name).is_ok_and(shown)) {
            return Err(failed(format!("it leaves out the {name}")));
        }
        let turn = |&[role, content]: &[&str; 2]| match role {
            "system" => Ok(Message::system(content)),
            "user" => Ok(Message::user(content)),
            "assistant" => Ok(Message::assistant(content)),
            _ => Err(failed(format!("the role is \"{role}\", not system, user or assistant"))),
        };
        turns.iter().map(turn).collect()
    }
}
