//! Loads `grammar.ccg`, whose head describes its format.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::category::{Categories, Category, Shape};
use crate::Lambda;

pub(super) static GRAMMAR: LazyLock<Grammar> = LazyLock::new(|| {
    // The file is compiled in, and every test of the parser loads it.
    Grammar::new(include_str!("../../../datasets/english/grammar.ccg")).expect("a sound grammar")
});

pub(super) struct Entry {
    pub(super) category: Category,
    pub(super) meaning: Lambda,
    pub(super) cost: i32,
}

#[derive(Default)]
pub(super) struct Grammar {
    pub(super) categories: Categories,
    /// By their words, joined with spaces.
    pub(super) words: HashMap<String, Vec<Entry>>,
    pub(super) longest_phrase: usize,
    pub(super) classes: HashMap<String, Vec<Entry>>,
    /// Each with the category that it changes.
    pub(super) rules: Vec<(Category, Entry)>,
    /// For each category, the rules that apply to it.
    pub(super) rules_for: Vec<Vec<usize>>,
    /// For each category, what it becomes when a gap is passed up to it.
    pub(super) gapped: Vec<Option<Category>>,
    pub(super) gap: Category,
    pub(super) sentence: Category,
    /// `accepts` for every pair of categories.
    table: Vec<bool>,
    terms: HashMap<String, Lambda>,
}

impl Grammar {
    fn new(text: &str) -> Result<Self, String> {
        let mut grammar = Self::default();
        let lines = || text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let sets: Vec<_> =
            lines().filter_map(|line| line.strip_prefix("set ")?.split_once(" = ")).collect();
        for line in lines().filter(|line| !line.starts_with("set ")) {
            let mut variants = vec![line.to_owned()];
            for (name, values) in sets.iter().filter(|set| line.contains(set.0)) {
                let expand = |line: &String| {
                    values.split(" ; ").map(|v| line.replace(name, v)).collect::<Vec<_>>()
                };
                variants = variants.iter().flat_map(expand).collect();
            }
            for variant in variants {
                grammar.add(&variant).ok_or_else(|| format!("cannot read: {variant}"))?;
            }
        }
        grammar.index().ok_or("the categories Gap and Sentence are needed")?;
        Ok(grammar)
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let (kind, rest) = line.split_once(' ')?;
        if let Some((name, value)) = rest.split_once(" = ") {
            match kind {
                "type" => self.categories.types.insert(name.into(), value.into()).map(drop),
                _ => self.terms.insert(name.into(), self.meaning(value)?).map(drop),
            };
            return Some(());
        }
        let (left, right) = rest.split_once(if kind == "rule" { " => " } else { " : " })?;
        let fields: Vec<_> = right.split(" : ").collect();
        let (category, meaning) =
            (self.categories.parse(fields[0])?, self.meaning(fields.get(1)?)?);
        let cost = fields.get(2).map_or(Some(0), |cost| cost.parse().ok())?;
        let entry = || Entry { category, meaning: meaning.clone(), cost };
        match kind {
            "rule" => self.rules.push((self.categories.parse(left)?, entry())),
            "class" => self.classes.entry(left.into()).or_default().push(entry()),
            "word" => left.split(" ; ").for_each(|words| {
                self.longest_phrase = self.longest_phrase.max(words.split(' ').count());
                self.words.entry(words.into()).or_default().push(entry());
            }),
            _ => return None,
        }
        Some(())
    }

    fn meaning(&self, text: &str) -> Option<Lambda> {
        let term: Lambda = text.parse().ok()?;
        term.define(&|name| self.terms.get(name).cloned()).ok()?.reduce().ok()
    }

    fn index(&mut self) -> Option<()> {
        let categories = &mut self.categories;
        (self.gap, self.sentence) = (categories.parse("Gap")?, categories.parse("Sentence")?);
        let gapped = |result| Shape::Slash { result, argument: self.gap, forward: true };
        self.gapped =
            (0..categories.len()).map(|result| Some(categories.intern(gapped(result)))).collect();
        let count = categories.len();
        self.gapped.resize(count, None);
        self.table =
            (0..count * count).map(|at| categories.accepts(at / count, at % count)).collect();
        let rules_for = |found| {
            (0..self.rules.len()).filter(|&at| self.accepts(self.rules[at].0, found)).collect()
        };
        self.rules_for = (0..count).map(rules_for).collect();
        Some(())
    }

    pub(super) fn accepts(&self, wanted: Category, found: Category) -> bool {
        self.table[wanted * self.categories.len() + found]
    }

    pub(super) fn has_word(&self, word: &str) -> bool {
        self.words.contains_key(word)
    }
}
