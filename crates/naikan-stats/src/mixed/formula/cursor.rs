//! Reads a formula's symbols, names and numbers.

use super::expression::is_in_a_name;
use super::invalid;
use crate::Result;

const MAX_DEPTH: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a str,
    /// How many brackets are open.
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text, depth: 0 }
    }

    /// What has not been read.
    pub(super) fn rest(&self) -> &'a str {
        self.rest.trim()
    }

    /// Reads `symbol`, if that comes next.
    pub(super) fn eat(&mut self, symbol: char) -> bool {
        let Some(rest) = self.rest().strip_prefix(symbol) else { return false };
        self.rest = rest;
        true
    }

    /// Reads whichever of `symbols` comes next.
    pub(super) fn eat_any(&mut self, symbols: &str) -> Option<char> {
        symbols.chars().find(|&symbol| self.eat(symbol))
    }

    pub(super) fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        match self.rest() {
            "" => invalid(format!("expected {wanted} at its end")),
            rest => invalid(format!("expected {wanted} at \"{rest}\"")),
        }
    }

    pub(super) fn expect(&mut self, symbol: char) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { self.unexpected(&format!("\"{symbol}\"")) }
    }

    /// Reads an opening bracket, if one comes next.
    pub(super) fn open(&mut self) -> Result<bool> {
        if !self.eat('(') {
            return Ok(false);
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return invalid(format!("its brackets are more than {MAX_DEPTH} deep"));
        }
        Ok(true)
    }

    pub(super) fn close(&mut self) -> Result<()> {
        self.expect(')')?;
        self.depth -= 1;
        Ok(())
    }

    /// Reads `function(`, if that comes next.
    pub(super) fn open_call(&mut self, function: &str) -> Result<bool> {
        let mut ahead = *self;
        let is_called = ahead.name().is_ok_and(|name| name == function) && ahead.open()?;
        if is_called {
            *self = ahead;
        }
        Ok(is_called)
    }

    pub(super) fn name(&mut self) -> Result<String> {
        let rest = self.rest();
        let (name, rest) = match rest.strip_prefix('`').map(|quoted| quoted.split_once('`')) {
            Some(Some(parts)) => parts,
            Some(None) => return invalid("a backtick is never closed"),
            None if rest.starts_with(char::is_alphabetic) => {
                rest.split_at(rest.find(|next| !is_in_a_name(next)).unwrap_or(rest.len()))
            }
            None => return self.unexpected("a column's name"),
        };
        self.rest = rest;
        Ok(name.into())
    }

    /// Reads a number without a sign, if one comes next.
    pub(super) fn number(&mut self) -> Option<f64> {
        let rest = self.rest();
        if !rest.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            return None;
        }
        let longest = rest.find(|next| !"0123456789.eE+-".contains(next)).unwrap_or(rest.len());
        let read = |end: usize| Some((rest[..end].parse().ok()?, end));
        let (number, end) = (1..=longest).rev().find_map(read)?;
        self.rest = &rest[end..];
        Some(number)
    }

    /// Whether brackets come next that hold a `|` of their own.
    pub(super) fn is_at_a_bar(&self) -> bool {
        let Some(inside) = self.rest().strip_prefix('(') else { return false };
        let outside_backticks = inside.split('`').step_by(2);
        let mut depth = 0;
        for symbol in outside_backticks.flat_map(str::chars) {
            match (symbol, depth) {
                ('|', 0) => return true,
                (')', 0) => return false,
                (')', _) => depth -= 1,
                ('(', _) => depth += 1,
                _ => {}
            }
        }
        false
    }
}
