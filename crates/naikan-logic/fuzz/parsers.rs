//! libFuzzer's target. `./run` builds and starts it.

#![no_main]

mod checks;

libfuzzer_sys::fuzz_target!(|text: &str| match std::env::var("PARSER").as_deref() {
    Ok("unicode") => checks::unicode(text),
    Ok("nltk") => checks::nltk(text),
    Ok("tptp") => checks::tptp(text),
    Ok("english") => checks::english(text),
    _ => panic!("set PARSER to unicode, nltk, tptp or english"),
});
