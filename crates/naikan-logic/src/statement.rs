use std::sync::Arc;

use crate::english::{Glossary, glossed};
use crate::{Donkey, Formula, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
enum Form {
    Classical(Formula),
    Donkey(Donkey),
}

/// A closed formula with what is needed to say it: the English for its symbols, and whether it is
/// in [`Donkey`] form.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    form: Form,
    glossary: Arc<Glossary>,
}

impl Statement {
    /// A formula from elsewhere, such as FOLIO's gold or ccg2lambda's. Its English is guessed from
    /// its symbols, which are renamed as the built-in parser would name them.
    ///
    /// ```
    /// use naikan_logic::{English, Statement};
    ///
    /// let statement = Statement::new(&"∀x (Unstable(x) → Kinetic(x))".parse()?)?;
    /// let text = English.say(&statement.as_donkey().unwrap());
    /// assert_eq!(text.unwrap(), "If something is unstable, it is kinetic.");
    /// # Ok::<(), naikan_logic::Error>(())
    /// ```
    pub fn new(formula: &Formula) -> Result<Self> {
        formula.check_closed()?;
        let (formula, glossary) = glossed(formula);
        Ok(Self::glossed(formula, glossary))
    }

    pub(crate) fn glossed(formula: Formula, glossary: Glossary) -> Self {
        Self { form: Form::Classical(formula), glossary: Arc::new(glossary) }
    }

    /// What it means.
    pub fn formula(&self) -> &Formula {
        match &self.form {
            Form::Classical(formula) => formula,
            Form::Donkey(donkey) => donkey.meaning(),
        }
    }

    /// Another formula over the same symbols, in classical form.
    pub fn with_formula(&self, formula: Formula) -> Self {
        Self { form: Form::Classical(formula), glossary: self.glossary.clone() }
    }

    /// Whether it is said as "If something …, it …".
    pub fn is_donkey(&self) -> bool {
        matches!(self.form, Form::Donkey(_))
    }

    /// The same meaning in donkey form, if it has one.
    pub fn as_donkey(&self) -> Option<Self> {
        Some(Self {
            form: Form::Donkey(Donkey::of(self.formula())?),
            glossary: self.glossary.clone(),
        })
    }

    pub(crate) fn glossary(&self) -> &Glossary {
        &self.glossary
    }
}
