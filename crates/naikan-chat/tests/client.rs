//! The client against a server on loopback that misbehaves.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use naikan_chat::{Chat, Client, Conversation, ExtraBody, Finish, Message, Sampling, Usage};
use naikan_io::{Store, Watch};
use serde_json::{Value, json};
use tempfile::TempDir;
use tiny_http::{Header, Response};

/// Cargo sets this, so it stands in for a key without changing the environment.
const KEY_VARIABLE: &str = "CARGO_PKG_NAME";
const KEY: &str = env!("CARGO_PKG_NAME");

enum Answer {
    Good,
    Status(u16, String),
    Bytes(&'static [u8]),
    After(&'static str, &'static str),
    Hang,
}

#[derive(Default)]
struct Log {
    /// By question: when it was asked, and with what body.
    asked: Mutex<HashMap<String, Vec<(Instant, Value)>>>,
    keys: Mutex<Vec<Option<String>>>,
    /// Of each request, with its `api-key` header.
    addresses: Mutex<Vec<(String, Option<String>)>>,
    active: AtomicUsize,
    most_active: AtomicUsize,
}

struct Server {
    endpoint: String,
    log: Arc<Log>,
    folder: TempDir,
}

fn completion(message: Value, finish: &str) -> String {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11});
    json!({"model": "m-2024", "choices": [{"message": message, "finish_reason": finish}], "usage": usage}).to_string()
}

fn error(status: u16, fields: Value) -> Answer {
    Answer::Status(status, json!({"error": fields}).to_string())
}

impl Server {
    /// `script` is given the question, how often it came before, and the whole request.
    fn new(script: fn(&str, usize, &Value) -> Answer) -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let (endpoint, log) =
            (format!("http://{}/v1", server.server_addr()), Arc::<Log>::default());
        let shared = log.clone();
        let serve = move |mut request: tiny_http::Request, log: Arc<Log>| {
            assert_eq!(request.url().split('?').next(), Some("/v1/chat/completions"));
            let api_key = request.headers().iter().find(|header| header.field.equiv("api-key"));
            let api_key = api_key.map(|header| header.value.to_string());
            log.addresses.lock().unwrap().push((request.url().into(), api_key));
            let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
            let key = request.headers().iter().find(|header| header.field.equiv("authorization"));
            log.keys.lock().unwrap().push(key.map(|header| header.value.to_string()));
            let question = body["messages"][0]["content"].as_str().unwrap();
            let before = {
                let mut asked = log.asked.lock().unwrap();
                let times = asked.entry(question.into()).or_default();
                times.push((Instant::now(), body.clone()));
                times.len() - 1
            };
            log.most_active.fetch_max(log.active.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::sleep(Duration::from_millis(5));
            log.active.fetch_sub(1, SeqCst);
            let response = match script(question, before, &body) {
                Answer::Good => Response::from_string(completion(
                    json!({"content": format!("re {question}")}),
                    "stop",
                )),
                Answer::Status(status, text) => {
                    Response::from_string(text).with_status_code(status)
                }
                Answer::Bytes(bytes) => Response::from_data(bytes),
                Answer::After(name, value) => Response::from_string("{}")
                    .with_status_code(429)
                    .with_header(Header::from_bytes(name, value).unwrap()),
                Answer::Hang => {
                    std::thread::sleep(Duration::from_secs(5));
                    Response::from_string("")
                }
            };
            request.respond(response).ok();
        };
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let log = shared.clone();
                std::thread::spawn(move || serve(request, log));
            }
        });
        Self { endpoint, log, folder: TempDir::new().unwrap() }
    }

    fn client(&self) -> Client {
        let client =
            Client::new(&self.endpoint, "m", Store::open(self.folder.path()).unwrap()).unwrap();
        client.with_retries(4, Duration::from_millis(2)).with_timeout(Duration::from_secs(2))
    }

    fn times(&self, question: &str) -> usize {
        self.log.asked.lock().unwrap().get(question).map_or(0, Vec::len)
    }

    fn failure(&self, client: &Client, questions: &[&str]) -> String {
        client.reply(&conversations(questions), &Sampling::greedy(8)).unwrap_err().to_string()
    }
}

fn conversations(questions: &[impl AsRef<str>]) -> Vec<Conversation> {
    questions.iter().map(|question| vec![Message::user(question.as_ref())]).collect()
}

#[test]
fn nothing_is_lost_or_asked_again_after_it_succeeds() {
    let server =
        Server::new(|question, before, _| match (question.parse::<usize>().unwrap() % 8, before) {
            (1, 0..2) => error(429, json!({"code": "rate_limit_exceeded"})),
            (2, 0) => Answer::Status(500, "<html>oops</html>".into()),
            (3, 0) => Answer::Hang,
            (4, 0) => Answer::Status(200, "{\"choices\": [{\"mess".into()),
            (5, 0) => Answer::Status(200, "{\"choices\": []}".into()),
            _ => Answer::Good,
        });
    let questions: Vec<_> = (0..16).chain([0, 1]).map(|at| at.to_string()).collect();
    for computed in [16, 0] {
        let client = server.client().with_concurrency(3);
        let replies = client.reply(&conversations(&questions), &Sampling::greedy(8)).unwrap();
        let expected: Vec<_> = questions.iter().map(|question| format!("re {question}")).collect();
        assert_eq!(replies.iter().map(|reply| &*reply.text).collect::<Vec<_>>(), expected);
        assert_eq!(replies[0].usage, Some(Usage::new(9, 2)));
        assert_eq!(
            (client.store().computed(), replies[0].model.as_deref()),
            (computed, Some("m-2024"))
        );
        assert_eq!(
            questions[..16].iter().map(|q| server.times(q)).collect::<Vec<_>>(),
            [1, 3, 2, 2, 2, 2, 1, 1].repeat(2)
        );
    }
    assert!(server.log.most_active.load(SeqCst) <= 3);
    let (client, first) = (server.client(), &conversations(&["0"])[0]);
    assert!(
        client.has_reply(first, &Sampling::greedy(8))
            && !client.has_reply(first, &Sampling::greedy(9))
    );
}

#[test]
fn a_run_that_gives_up_resumes_where_it_stopped() {
    let server = Server::new(|question, before, _| match (question, before) {
        ("b", 0..5) => Answer::Status(503, "busy".into()),
        _ => Answer::Good,
    });
    let client = server.client().with_concurrency(1);
    assert!(server.failure(&client, &["a", "b", "c"]).contains("status 503: busy. Tried 5 times"));
    assert_eq!(
        client.reply(&conversations(&["a", "b", "c"]), &Sampling::greedy(8)).unwrap().len(),
        3
    );
    assert_eq!(["a", "b", "c"].map(|question| server.times(question)), [1, 6, 1]);
}

#[test]
fn retry_after_is_obeyed() {
    let server = Server::new(|question, before, _| match (question, before) {
        ("seconds", 0) => Answer::After("Retry-After", "1"),
        ("milliseconds", 0) => Answer::After("retry-after-ms", "1000"),
        ("date", _) => Answer::After("Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT"),
        _ => Answer::Good,
    });
    server
        .client()
        .reply(&conversations(&["seconds", "milliseconds"]), &Sampling::greedy(8))
        .unwrap();
    for times in server.log.asked.lock().unwrap().values() {
        assert!(times[1].0 - times[0].0 >= Duration::from_secs(1));
    }
    assert!(server.failure(&server.client(), &["date"]).contains("asks for a wait"));
}

#[test]
fn hopeless_requests_are_not_repeated_and_the_key_goes_nowhere_else() {
    let server = Server::new(|question, _, _| match question {
        "key" => error(401, json!({"message": format!("Incorrect API key: {}***", &KEY[..7])})),
        "quota" => error(429, json!({"code": "insufficient_quota", "message": "Pay up"})),
        "echo" => error(400, json!({"message": format!("bad header Bearer {KEY}")})),
        "moved" => Answer::Status(307, String::new()),
        _ => Answer::Status(200, completion(json!({"content": format!("you sent {KEY}")}), "stop")),
    });
    let client = server.client().with_concurrency(1).with_key_from(KEY_VARIABLE).unwrap();
    for (question, words) in [
        ("key", "was not accepted"),
        ("quota", "quota is exhausted"),
        ("echo", "Bearer [key]"),
        ("moved", "redirects"),
    ] {
        let message = server.failure(&client, &[question, "later"]);
        assert!(message.contains(words) && !message.contains(&KEY[..7]), "{message}");
        assert_eq!((server.times(question), server.times("later")), (1, 0));
    }
    assert_eq!(
        client.reply(&conversations(&["a"]), &Sampling::greedy(8)).unwrap()[0].text,
        "you sent [key]"
    );
    assert!(
        server.log.keys.lock().unwrap().iter().all(|key| *key == Some(format!("Bearer {KEY}")))
    );
    let stored = std::fs::read_dir(server.folder.path().join("chat"))
        .unwrap()
        .map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
    let stored: Vec<_> = stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(stored.len() == 1 && !stored[0].contains(KEY) && !format!("{client:?}").contains(KEY));
}

#[test]
fn every_kind_of_ending_is_told_apart() {
    let server = Server::new(|question, _, _| match question {
        "null" => Answer::Status(200, completion(json!({"content": null}), "length")),
        "refusal" => {
            Answer::Status(200, completion(json!({"content": null, "refusal": "No."}), "stop"))
        }
        "filter" => error(400, json!({"code": "content_filter", "message": "Filtered."})),
        _ => Answer::Status(
            200,
            json!({"choices": [{"message": {"content": [{"text": "a"}, {"text": "b"}]}}]})
                .to_string(),
        ),
    });
    let replies = server
        .client()
        .reply(&conversations(&["null", "refusal", "filter", "parts"]), &Sampling::greedy(8))
        .unwrap();
    let found: Vec<_> = replies.iter().map(|reply| (&*reply.text, reply.finish.clone())).collect();
    let refused = |words: &str| ("", Finish::Refused(words.into()));
    assert_eq!(
        found,
        [
            ("", Finish::Length),
            refused("No."),
            refused("Filtered."),
            ("ab", Finish::Other(String::new()))
        ]
    );
    assert_eq!(*server.log.keys.lock().unwrap(), [None, None, None, None]);
}

#[test]
fn the_limit_on_tokens_takes_the_name_that_the_server_wants() {
    let server = Server::new(|_, _, body| match body.get("max_tokens") {
        Some(_) => error(
            400,
            json!({"param": "max_tokens", "message": "Use 'max_completion_tokens' instead."}),
        ),
        None => Answer::Good,
    });
    let sampling = Sampling::sample(8, 0.5, 7).with_stop("[");
    server.client().with_concurrency(1).reply(&conversations(&["a", "b"]), &sampling).unwrap();
    let messages = json!([{"role": "user", "content": "b"}]);
    let expected = json!({"model": "m", "messages": messages, "temperature": 0.5, "stream": false, "max_completion_tokens": 8, "seed": 7, "stop": ["["]});
    assert_eq!(server.log.asked.lock().unwrap()["b"][0].1, expected);
}

#[test]
fn a_bad_address_is_refused_without_being_shown() {
    let folder = TempDir::new().unwrap();
    for endpoint in [
        "localhost:8000/secret",
        "http://me:secret@localhost/v1",
        "http://localhost/v1?key=secret",
        "http://localhost/v1?v=1&Api-Key=secret",
        "http://localhost/v1#secret",
    ] {
        let message = Client::new(endpoint, "m", Store::open(folder.path()).unwrap())
            .unwrap_err()
            .to_string();
        assert!(message.starts_with("the endpoint") && !message.contains("secret"), "{message}");
    }
}

#[test]
fn a_query_stays_at_the_end_and_a_key_can_have_its_own_header() {
    let server = Server::new(|_, _, _| Answer::Good);
    for ending in ["", "/", "/chat/completions"] {
        let endpoint = format!("{}{ending}?api-version=2024-10-21", server.endpoint);
        let client = Client::new(&endpoint, "m", Store::open(server.folder.path()).unwrap());
        let client = client.unwrap().with_key_from(KEY_VARIABLE).unwrap();
        let client = client.with_key_header("api-key").unwrap();
        client.reply(&conversations(&["a"]), &Sampling::greedy(8)).unwrap();
    }
    let address = "/v1/chat/completions?api-version=2024-10-21".to_owned();
    assert_eq!(*server.log.addresses.lock().unwrap(), [(address, Some(KEY.to_owned()))]);
    assert_eq!(*server.log.keys.lock().unwrap(), [None]);
}

#[test]
fn extra_fields_are_sent_or_left_out_and_their_replies_kept_apart() {
    let server = Server::new(|question, _, body| match (question, body.get("temperature")) {
        ("reasons", Some(_)) => error(400, json!({"param": "temperature", "message": "Only 1."})),
        _ => Answer::Good,
    });
    assert!(server.failure(&server.client(), &["reasons"]).contains(r#"{"temperature": null}"#));
    let ask = |question, fields: &str| {
        let client = server.client().with_extra_body(fields.parse().unwrap());
        client.reply(&conversations(&[question]), &Sampling::greedy(8)).unwrap();
        server.log.asked.lock().unwrap()[question].last().unwrap().1.clone()
    };
    let messages = json!([{"role": "user", "content": "reasons"}]);
    assert_eq!(
        ask("reasons", r#"{"temperature": null, "reasoning_effort": "low"}"#),
        json!({"model": "m", "messages": messages, "stream": false, "max_tokens": 8, "reasoning_effort": "low"})
    );

    ask("thinks", "{}");
    let body = ask("thinks", r#"{"chat_template_kwargs": {"enable_thinking": false, "a": null}}"#);
    assert_eq!(body["chat_template_kwargs"], json!({"enable_thinking": false, "a": null}));
    ask("thinks", r#"{"chat_template_kwargs":{"a":null,"enable_thinking":false}}"#);
    assert!(server.client().has_reply(&conversations(&["thinks"])[0], &Sampling::greedy(8)));
    assert_eq!(server.times("thinks"), 2);

    for (fields, words) in
        [("[1]", "JSON object"), ("a=1", "JSON object"), (r#"{"stream": true}"#, "`stream`")]
    {
        assert!(fields.parse::<ExtraBody>().unwrap_err().to_string().contains(words), "{fields}");
    }
}

#[test]
fn a_moderated_prompt_is_a_refusal_and_a_forbidden_key_or_a_retired_model_an_error() {
    let server = Server::new(|question, _, _| {
        let metadata = json!({"reasons": ["violence"], "flagged_input": question});
        let flagged = json!({"code": 403, "message": "Flagged.", "metadata": metadata});
        match question {
            "flagged" => error(403, flagged),
            "flagged late" => error(200, flagged),
            "forbidden" => error(403, json!({"code": 403, "message": "Key limit exceeded"})),
            "retired" => error(404, json!({"code": "model_not_found", "message": "Deprecated"})),
            _ => Answer::Good,
        }
    });
    let questions = conversations(&["flagged", "flagged late", "fine"]);
    let replies = server.client().reply(&questions, &Sampling::greedy(8)).unwrap();
    let refused = Finish::Refused("Flagged.".into());
    let endings = Vec::from_iter(replies.into_iter().map(|reply| reply.finish));
    assert_eq!(endings, [refused.clone(), refused, Finish::Stop]);
    assert!(server.failure(&server.client(), &["forbidden"]).contains("Key limit exceeded"));
    assert!(server.failure(&server.client(), &["retired"]).contains("retired"));
}

#[test]
fn half_a_character_costs_one_request() {
    let server = Server::new(|question, _, _| {
        Answer::Bytes(match question {
            "high" => br#"{"choices": [{"message": {"content": "Yes \ud83d"}}]}"#,
            "low" => br#"{"choices": [{"message": {"content": "\uDE00\ud83d\ud83d\ude00"}}]}"#,
            "no escape" => {
                br#"{"choices": [{"message": {"content": "\\ud83d", "reasoning": "\ud83d"}}]}"#
            }
            "UTF-8" => b"{\"choices\": [{\"message\": {\"content\": \"Yes \xf0\x9f\"}}]}",
            _ => br#"{"choices": [{"message": {"content": "Yes"}, "logprobs": NaN}]}"#,
        })
    });
    let questions = ["high", "low", "no escape", "UTF-8"];
    let replies = server.client().reply(&conversations(&questions), &Sampling::greedy(8)).unwrap();
    let texts = Vec::from_iter(replies.iter().map(|reply| &*reply.text));
    assert_eq!(texts, ["Yes \u{fffd}", "\u{fffd}\u{fffd}😀", r"\ud83d", "Yes \u{fffd}"]);
    assert_eq!(questions.map(|question| server.times(question)), [1; 4]);

    assert!(server.failure(&server.client(), &["NaN"]).contains("its reply is not JSON"));
    assert_eq!(server.times("NaN"), 1);
}

#[test]
fn a_key_is_hidden_however_it_is_escaped() {
    // The key is `naikan-chat`.
    let server = Server::new(|spelling, _, _| {
        Answer::Status(400, format!(r#"{{"error": {{"message": "bad\n{spelling}."}}}}"#))
    });
    let client = server.client().with_key_from(KEY_VARIABLE).unwrap();
    for spelling in [
        r"naikan\u002Dchat",
        r"\u006eaikan\u002dchat",
        r"naikan\\u002dchat",
        r"naikan\\-chat",
        "naikan%2Dchat",
        "naikan&#45;chat",
        "naikan&#x2D;chat",
        "naikan-cha",
        "ikan-chat",
    ] {
        assert!(server.failure(&client, &[spelling]).ends_with("bad [key]."), "{spelling}");
    }
}

#[test]
fn a_reply_may_share_words_with_the_key() {
    let server = Server::new(|_, _, _| Answer::Good);
    let client = server.client().with_key_from(KEY_VARIABLE).unwrap();
    let replies = client.reply(&conversations(&["naikan-cha"]), &Sampling::greedy(8)).unwrap();
    assert_eq!(replies[0].text, "re naikan-cha");
}

#[test]
fn empty_replies_are_kept_unless_they_are_to_be_asked_for_again() {
    let server = Server::new(|question, before, _| match (question, before) {
        ("late", 0) | ("never", _) => {
            Answer::Status(200, completion(json!({"content": null}), "stop"))
        }
        _ => Answer::Good,
    });
    let questions = ["good", "late", "never"];
    let sampling = Sampling::greedy(8);
    let ask = |client: &Client| {
        let replies = client.reply(&conversations(&questions), &sampling).unwrap();
        Vec::from_iter(replies.into_iter().map(|reply| reply.text))
    };
    ask(&server.client());
    assert_eq!(ask(&server.client()), ["re good", "", ""]);

    let insistent = server.client().with_retry_of_empty_replies(true);
    let is_free = |question| insistent.has_reply(&conversations(&[question])[0], &sampling);
    assert_eq!(questions.map(is_free), [true, false, false]);
    for client in [&insistent, &insistent, &server.client()] {
        assert_eq!(ask(client), ["re good", "re late", ""]);
    }
    assert_eq!(questions.map(|question| server.times(question)), [1, 2, 2]);
}

#[test]
fn an_impossible_count_of_tokens_is_left_out() {
    let server = Server::new(|count, _, _| {
        let usage = format!(r#"{{"prompt_tokens": {count}, "completion_tokens": 2}}"#);
        let text =
            format!(r#"{{"choices": [{{"message": {{"content": "a"}}}}], "usage": {usage}}}"#);
        Answer::Status(200, text)
    });
    let counts =
        conversations(&["18446744073709551615", "18446744073709551616", "4294967295", "-1", "7"]);
    let replies = server.client().reply(&counts, &Sampling::greedy(8)).unwrap();
    let usages = Vec::from_iter(replies.iter().map(|reply| reply.usage));
    assert_eq!(usages, [None, None, None, None, Some(Usage::new(7, 2))]);
    let total: Usage = [Usage::new(usize::MAX, 1), Usage::new(1, 1)].into_iter().sum();
    assert_eq!(total, Usage::new(usize::MAX, 2));
}

#[test]
fn clients_that_share_a_store_pay_once() {
    let server = Server::new(|_, _, _| {
        std::thread::sleep(Duration::from_millis(30));
        Answer::Good
    });
    let questions = Vec::from_iter((0..12).map(|number| number.to_string()));
    let ask_all = || server.client().reply(&conversations(&questions), &Sampling::greedy(8));
    std::thread::scope(|scope| {
        let runs = [0, 1, 2].map(|_| scope.spawn(ask_all));
        for run in runs {
            assert_eq!(run.join().unwrap().unwrap()[11].text, "re 11");
        }
    });
    assert!(questions.iter().all(|question| server.times(question) == 1));
    assert_eq!(std::fs::read_dir(server.folder.path().join("chat")).unwrap().count(), 12);
}

#[test]
fn an_interruption_starts_no_new_request_and_keeps_the_replies_that_were_paid_for() {
    static WATCH: LazyLock<Watch> = LazyLock::new(|| Watch::new(drop));
    let server = Server::new(|question, _, _| {
        if question == "b" {
            WATCH.interrupt();
        }
        Answer::Good
    });
    let questions = ["a", "b", "c"];
    let client = server.client().with_concurrency(1);
    assert!(WATCH.over(|| server.failure(&client, &questions)).contains("interrupted"));
    assert_eq!(questions.map(|question| server.times(question)), [1, 1, 0]);

    client.reply(&conversations(&questions), &Sampling::greedy(8)).unwrap();
    assert_eq!(questions.map(|question| server.times(question)), [1, 1, 1]);
}
