//! Reads the arithmetic inside a formula's functions, with R's precedence.

use super::cursor::Cursor;
use super::expression::{Expression, Switch};
use super::invalid;
use crate::Result;

pub(super) fn sum(cursor: &mut Cursor<'_>) -> Result<Expression> {
    let mut total = product(cursor)?;
    while let Some(operator) = cursor.eat_any("+-") {
        total = operation(total, operator, product(cursor)?);
    }
    Ok(total)
}

fn product(cursor: &mut Cursor<'_>) -> Result<Expression> {
    let mut total = signed(cursor)?;
    while let Some(operator) = cursor.eat_any("*/") {
        total = operation(total, operator, signed(cursor)?);
    }
    Ok(total)
}

fn signed(cursor: &mut Cursor<'_>) -> Result<Expression> {
    if cursor.eat('-') { Ok(Expression::Negated(power(cursor)?.into())) } else { power(cursor) }
}

fn power(cursor: &mut Cursor<'_>) -> Result<Expression> {
    let base = atom(cursor)?;
    if cursor.eat('^') { Ok(operation(base, '^', signed(cursor)?)) } else { Ok(base) }
}

fn operation(left: Expression, operator: char, right: Expression) -> Expression {
    Expression::Operation { left: left.into(), operator, right: right.into() }
}

fn atom(cursor: &mut Cursor<'_>) -> Result<Expression> {
    if let Some(number) = cursor.number() {
        return Ok(Expression::Number(number));
    } else if !cursor.open()? {
        return column_or_call(cursor);
    }
    let inner = sum(cursor)?;
    cursor.close()?;
    Ok(Expression::Bracketed(inner.into()))
}

pub(super) fn column_or_call(cursor: &mut Cursor<'_>) -> Result<Expression> {
    let name = cursor.name()?;
    if !cursor.open()? {
        return Ok(Expression::Column(name));
    }
    let call = match name.as_str() {
        "I" => Expression::AsIs(argument(cursor, &name)?),
        "log" => Expression::Log(argument(cursor, &name)?),
        "scale" => Expression::Scale { of: argument(cursor, &name)?, switches: switches(cursor)? },
        "factor" => return invalid("factor() is a term, and cannot be computed with"),
        "offset" => return invalid("offset() can only be added to the fixed effects"),
        "cbind" => return invalid("cbind() can only be the response"),
        _ => {
            return invalid(format!(
                "{name}() is not known; add a column with its values, or use factor(), I(), log(), \
                 offset() or scale()"
            ));
        }
    };
    close_call(cursor, &name)?;
    Ok(call)
}

/// The first argument of `function`.
pub(super) fn argument(cursor: &mut Cursor<'_>, function: &str) -> Result<Box<Expression>> {
    let argument = sum(cursor)?;
    if argument.columns().is_empty() && function != "log" {
        return invalid(format!("{function}({argument}) uses no column"));
    }
    Ok(argument.into())
}

pub(super) fn close_call(cursor: &mut Cursor<'_>, function: &str) -> Result<()> {
    match cursor.rest() {
        rest if rest.is_empty() || rest.starts_with(')') => cursor.close(),
        rest => invalid(format!(
            "{function}() cannot be read from \"{rest}\" on; add a column with its values"
        )),
    }
}

/// The further arguments of `scale`.
fn switches(cursor: &mut Cursor<'_>) -> Result<Vec<Switch>> {
    let mut switches: Vec<Switch> = Vec::new();
    while cursor.eat(',') {
        let name = cursor.name().unwrap_or_default();
        let has_value = cursor.eat('=');
        let value = cursor.name().unwrap_or_default();
        let is_known = ["center", "scale"].contains(&name.as_str());
        let is_new = switches.iter().all(|earlier| earlier.name != name);
        if !(is_known && is_new && has_value && ["TRUE", "FALSE", "T", "F"].contains(&&*value)) {
            return invalid("scale() takes center = and scale =, each TRUE or FALSE");
        }
        switches.push(Switch { name, value });
    }
    Ok(switches)
}
