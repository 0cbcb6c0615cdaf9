//! CCG categories, each stored once and named by its number.

use std::collections::HashMap;

pub(super) type Category = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    /// `tags` has one bit for each.
    Atom { name: usize, tags: u64 },
    /// `result/argument` if `forward`, and `result\argument` if not.
    Slash { result: Category, argument: Category, forward: bool },
}

#[derive(Default)]
pub(super) struct Categories {
    shapes: Vec<Shape>,
    numbers: HashMap<Shape, Category>,
    names: Vec<String>,
    tags: Vec<String>,
    /// Abbreviations, in which `_` stands for the tags.
    pub(super) types: HashMap<String, String>,
}

fn number(list: &mut Vec<String>, name: &str) -> usize {
    list.iter().position(|known| known == name).unwrap_or_else(|| {
        list.push(name.into());
        list.len() - 1
    })
}

impl Categories {
    pub(super) fn len(&self) -> usize {
        self.shapes.len()
    }

    pub(super) fn shape(&self, category: Category) -> Shape {
        self.shapes[category]
    }

    /// Nothing if it has a slash.
    pub(super) fn name(&self, category: Category) -> Option<&str> {
        match self.shape(category) {
            Shape::Atom { name, .. } => Some(&self.names[name]),
            Shape::Slash { .. } => None,
        }
    }

    pub(super) fn intern(&mut self, shape: Shape) -> Category {
        *self.numbers.entry(shape).or_insert_with(|| {
            self.shapes.push(shape);
            self.shapes.len() - 1
        })
    }

    /// Slashes group to the left.
    pub(super) fn parse(&mut self, text: &str) -> Option<Category> {
        let mut depth = 0;
        for (at, c) in text.char_indices().rev() {
            depth += i32::from(c == ')') - i32::from(c == '(');
            if depth == 0 && (c == '/' || c == '\\') {
                let (result, argument) = (self.parse(&text[..at])?, self.parse(&text[at + 1..])?);
                return Some(self.intern(Shape::Slash { result, argument, forward: c == '/' }));
            }
        }
        if let Some(inner) = text.strip_prefix('(') {
            return self.parse(inner.strip_suffix(')')?);
        }
        let (name, tags) = match text.split_once('[') {
            Some((name, tags)) => (name, tags.strip_suffix(']')?),
            None => (text, ""),
        };
        if let Some(definition) = self.types.get(name) {
            return self.parse(&definition.replace('_', tags));
        }
        let mut bits = 0;
        for tag in tags.split(',').filter(|tag| !tag.is_empty()) {
            bits |= 1u64.checked_shl(number(&mut self.tags, tag) as u32)?;
        }
        let atom = Shape::Atom { name: number(&mut self.names, name), tags: bits };
        name.chars().all(char::is_alphabetic).then(|| self.intern(atom))
    }

    /// Whether `found` has the shape of `wanted` and at least its tags.
    pub(super) fn accepts(&self, wanted: Category, found: Category) -> bool {
        match (self.shape(wanted), self.shape(found)) {
            (Shape::Atom { name, tags }, Shape::Atom { name: other, tags: has }) => {
                name == other && has & tags == tags
            }
            (
                Shape::Slash { result, argument, forward },
                Shape::Slash { result: gives, argument: takes, forward: direction },
            ) => {
                forward == direction && self.accepts(result, gives) && self.accepts(argument, takes)
            }
            _ => false,
        }
    }
}
