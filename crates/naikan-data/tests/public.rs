//! The public sets' layouts, on made-up files, and their download from a local server.

use std::path::Path;

use naikan_data::{Domain, Released};
use serde_json::{Value, json};

fn write(path: &Path, json: &Value) {
    naikan_io::write_json(path, json).unwrap();
}

fn relation(pairs: &[(&str, &str)]) -> Value {
    let samples: Vec<Value> = pairs
        .iter()
        .map(|(subject, object)| json!({"subject": subject, "object": object}))
        .collect();
    json!({"prompt_templates": ["{} lies in"], "samples": samples})
}

#[test]
fn the_authors_trees_and_splits_are_read_and_must_agree() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("hierarchical_data/organism");
    write(
        &folder.join("animals_hierarchy.json"),
        &json!({"Animal": {"Bird": ["owl", "jay"], "Mammal": ["cat"], "Fish": ["eel"]}}),
    );
    let split = |side, pairs| {
        let file = format!(
            "lm_filtered/meta-llama/Llama-3.1-8B/branch_splits/lrc_ex/organism/organism_depth2_to_depth1_{side}.json"
        );
        write(&folder.join(file), &relation(pairs));
    };
    split("train", &[("eel", "Fish")]);
    split("test", &[("owl", "Bird")]);
    for (form, triples) in [(Released::Trees, 4), (Released::Splits, 2)] {
        let [domain] = &Domain::read_public(root.path(), form).unwrap()[..] else {
            panic!("one domain")
        };
        assert_eq!((domain.name(), domain.relations()[0].triples().len()), ("organisms", triples));
        assert_eq!(Vec::from_iter(domain.test_branches()), ["Bird", "Mammal"]);
    }
    split("train", &[("cat", "Mammal")]);
    assert!(
        Domain::read_public(root.path(), Released::Splits)
            .unwrap_err()
            .to_string()
            .contains("in no train branch")
    );
}

#[test]
fn a_relation_file_is_a_flat_domain_split_by_object() {
    let root = tempfile::tempdir().unwrap();
    write(
        &root.path().join("data/factual/towns.json"),
        &relation(&[("Lima", "Peru"), ("Cusco", "Peru"), ("Oslo", "Norway")]),
    );
    let domain = Domain::read_public(root.path(), Released::Trees).unwrap().remove(0);
    assert_eq!(
        (domain.name(), domain.template(), domain.test_branches().len()),
        ("towns", "{} lies in", 1)
    );
    assert!(domain.relations()[0].triples().iter().all(|triple| triple.branch == triple.parent));
}

#[cfg(feature = "download")]
#[test]
fn a_set_is_downloaded_once_checked_and_mended() {
    use std::sync::{Arc, Mutex};

    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let mut set = naikan_data::PublicSet::named("relations").unwrap();
    set.source = format!("http://{}", server.server_addr());
    set.files = [("data/a.json".to_owned(), Some(naikan_io::sha256("content")))].into();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            log.lock().unwrap().push(request.url().to_owned());
            request.respond(tiny_http::Response::from_string("content")).unwrap();
        }
    });

    let cache = tempfile::tempdir().unwrap();
    let file = set.fetch(cache.path()).unwrap().join("data/a.json");
    set.fetch(cache.path()).unwrap();
    assert_eq!(*asked.lock().unwrap(), [format!("/{}/data/a.json", set.commit)]);
    std::fs::write(&file, "damaged").unwrap();
    set.fetch(cache.path()).unwrap();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "content");

    set.files.insert("data/b.json".into(), None);
    assert!(set.fetch(cache.path()).unwrap_err().to_string().contains("download it yourself"));
    set.files.insert("data/b.json".into(), Some(naikan_io::sha256("what was pinned")));
    assert!(set.fetch(cache.path()).unwrap_err().to_string().contains("SHA-256"));
    assert_eq!(
        std::fs::read_dir(file.parent().unwrap())
            .unwrap()
            .flatten()
            .filter(|entry| entry.metadata().unwrap().len() > 0)
            .count(),
        1
    );
}
