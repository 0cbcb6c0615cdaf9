//! What a response of OpenAI's chat completions API means.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use ureq::http::HeaderMap;

use crate::{Finish, Reply};

pub(crate) enum Failure {
    /// It may pass, perhaps after a time that the server named.
    Passing(String, Option<Duration>),
    /// Asking again would not help.
    Final(String),
    /// OpenAI's newer models refuse `max_tokens`, and many other servers ignore its successor.
    NeedsNewName,
}

pub(crate) fn interpret(status: u16, headers: &HeaderMap, body: &str) -> Result<Reply, Failure> {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let error = &json["error"];
    let said = [&error["message"], error, &json["message"], &json["detail"]]
        .into_iter()
        .find_map(Value::as_str);
    let said: String = said
        .unwrap_or(body)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(300)
        .collect();
    let is = |code: &str| error["code"] == code || error["type"] == code;
    Err(match status {
        200 => {
            return reply(&json)
                .ok_or_else(|| Failure::Passing(format!("not a chat completion: {said}"), None));
        }
        400 if is("content_filter") || is("invalid_prompt") => {
            return Ok(Reply::new("", Finish::Refused(said)));
        }
        400 if error["param"] == "max_tokens" && said.contains("max_completion_tokens") => {
            Failure::NeedsNewName
        }
        // The message quotes part of the key.
        401 => Failure::Final("status 401: the API key is missing or was not accepted".into()),
        _ if is("insufficient_quota") => Failure::Final(format!("the quota is exhausted: {said}")),
        408 | 409 | 429 | 500.. => {
            Failure::Passing(format!("status {status}: {said}"), retry_after(headers))
        }
        300..400 => Failure::Final(format!(
            "status {status}: it redirects; give the address that it leads to"
        )),
        404 => Failure::Final(format!(
            "status 404: {said}. Check the model's name, and that the address ends in /v1"
        )),
        _ => Failure::Final(format!("status {status}: {said}")),
    })
}

fn reply(json: &Value) -> Option<Reply> {
    let choice = &json["choices"][0];
    let message = choice["message"].as_object()?;
    let text = match message.get("content").unwrap_or(&Value::Null) {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        _ => return None,
    };
    let refusal = message.get("refusal").and_then(Value::as_str).filter(|words| !words.is_empty());
    let finish = match (refusal, choice["finish_reason"].as_str().unwrap_or_default()) {
        (Some(words), _) | (_, words @ "content_filter") => Finish::Refused(words.into()),
        (_, "stop") => Finish::Stop,
        (_, "length") => Finish::Length,
        // The server broke off, so this is not the model's answer.
        (_, "error" | "abort") => return None,
        (_, other) => Finish::Other(other.into()),
    };
    let (usage, model) = (
        serde_json::from_value(json["usage"].clone()).ok(),
        json["model"].as_str().map(Into::into),
    );
    Some(Reply { text, finish, usage, model })
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let span = |name, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok()
    };
    span("retry-after-ms", 1e-3).or(span("retry-after", 1.0)).or_else(|| {
        httpdate::parse_http_date(header("retry-after")?)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    })
}
