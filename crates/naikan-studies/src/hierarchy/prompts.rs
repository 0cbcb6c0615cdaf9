//! Few-shot prompts, plain or multiple choice.

use naikan_kit::{Error, Result};
use naikan_model::Text;

pub(super) const CHOICE: &str = include_str!("../../datasets/prompts/hierarchy_choice.txt");
pub(super) const CHILD: &str = "child";
pub(super) const PARENT: &str = "parent";
/// How many prompts the model is given at a time.
pub(super) const BATCH: usize = 128;

/// An optional preamble, then questions of one form, all but the last with their answers.
pub(super) struct PromptForm {
    preamble: String,
    question: String,
    separator: &'static str,
}

/// A child, and the options shown with it if the form has any.
pub(super) struct Question<'a> {
    pub(super) child: &'a str,
    pub(super) parent: &'a str,
    pub(super) options: Vec<&'a str>,
}

impl PromptForm {
    /// The text that `--prompt` names; `None` for the plain prompt.
    pub(super) fn text(name: &str) -> Result<Option<String>> {
        match name {
            "plain" => Ok(None),
            "choice" => Ok(Some(CHOICE.into())),
            path => Ok(Some(naikan_io::read_text(path).map_err(|error| {
                Error::Setting(format!("--prompt is plain, choice or a file: {error}"))
            })?)),
        }
    }

    /// A prompt file is a question with `{child}` and perhaps `{options}`, after an optional
    /// preamble and a line `---`.
    pub(super) fn new(text: &str) -> Result<Self> {
        let lines: Vec<&str> = text.trim().lines().map(str::trim_end).collect();
        let mut preamble = String::new();
        let mut question = &lines[..];
        if let Some(rule) = lines.iter().position(|line| *line == "---") {
            preamble = lines[..rule].join("\n").trim().to_owned() + "\n\n";
            question = &lines[rule + 1..];
        }
        let question = question.join("\n").trim().to_owned();
        let separator = if question.contains('\n') { "\n\n" } else { "\n" };
        let form = Self { preamble, question, separator };
        form.ask(&Question { child: "x", parent: "y", options: Vec::new() })?;
        Ok(form)
    }

    pub(super) fn has_options(&self) -> bool {
        self.question.contains("{options}")
    }

    fn ask(&self, question: &Question<'_>) -> Result<Text> {
        let options: Vec<String> =
            question.options.iter().map(|option| format!("- {option}")).collect();
        let options = options.join("\n");
        let mut fields = vec![(CHILD, question.child)];
        if self.has_options() {
            fields.push(("options", &options));
        }
        Ok(Text::fill(&self.question, &fields)?)
    }

    /// What stands between a question and its answer. Chinese and Japanese take no space.
    pub(super) fn gap(&self) -> &'static str {
        let unspaced = |c: char| matches!(c, '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}');
        if self.question.ends_with(unspaced) { "" } else { " " }
    }

    /// The prompt up to where the answer goes, with the span [`CHILD`].
    pub(super) fn prompt<'a>(
        &self,
        shots: impl Iterator<Item = &'a Question<'a>>,
        question: &Question<'_>,
    ) -> Result<Text> {
        let mut context = Text::from(&self.preamble);
        for shot in shots {
            let asked = self.ask(shot)?.without_spans();
            let answer = Text::literal(shot.parent);
            context = context.then(asked).then(self.gap()).then(answer).then(self.separator);
        }
        Ok(context.then(self.ask(question)?))
    }
}
