//! The run store under damage, failure and several writers.

use std::fs;
use std::path::{Path, PathBuf};

use naikan_io::{Array, Bundle, Error, Key, Store, Watch};

fn key(x: f64) -> Key {
    Key::new("double", 1).with("x", &x)
}

fn double(store: &Store, key: &Key, x: f64) -> Result<f64, Error> {
    let entry = store.get_or_compute(key, || {
        let mut bundle = Bundle::default();
        bundle.insert("y", Array::vector(vec![2.0 * x; 1000]));
        bundle.insert_note("text", &"reply")?;
        Ok::<_, Error>(bundle)
    })?;
    assert_eq!(entry.note::<String>("text")?, "reply");
    Ok(entry.array("y", 1)?.values()[999])
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder.join("double")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn every_input_and_the_version_are_part_of_the_key() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    let keys = [
        key(1.0),
        key(1.0 + 1e-15),
        Key::new("double", 2).with("x", &1.0),
        Key::new("double", 1).with("z", &1.0),
    ];
    for key in keys.iter().chain(&keys) {
        assert_eq!(double(&store, key, 1.0).unwrap(), 2.0);
    }
    assert_eq!((store.computed(), store.reused()), (4, 4));
}

#[test]
fn a_damaged_entry_is_recomputed() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    double(&store, &key(5.0), 5.0).unwrap();
    let other = fs::read(&entries(folder.path())[0]).unwrap();
    fs::remove_dir_all(folder.path().join("double")).unwrap();
    double(&store, &key(1.0), 1.0).unwrap();
    let path = &entries(folder.path())[0];
    let whole = fs::read(path).unwrap();

    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        bytes
    };
    let in_note = whole.windows(5).position(|word| word == b"reply").unwrap();
    for damaged in
        [flipped(whole.len() - 1), flipped(in_note), whole[..200].to_vec(), vec![], other]
    {
        let before = store.computed();
        fs::write(path, damaged).unwrap();
        assert_eq!(double(&store, &key(1.0), 1.0).unwrap(), 2.0);
        assert_eq!((store.computed(), fs::read(path).unwrap()), (before + 1, whole.clone()));
    }
}

#[test]
fn a_failed_write_is_an_error_and_keeps_what_was_finished() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    double(&store, &key(1.0), 1.0).unwrap();
    fs::write(folder.path().join("blocked"), "").unwrap();
    assert!(matches!(double(&store, &Key::new("blocked", 1), 1.0), Err(Error::Write { .. })));
    double(&store, &key(1.0), 1.0).unwrap();
    assert_eq!((store.computed(), store.reused()), (1, 1));
}

#[test]
fn the_first_of_two_writers_decides_the_entry() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    let slower = store
        .get_or_compute(&key(1.0), || double(&store, &key(1.0), 1.0).map(|_| Bundle::default()));
    assert_eq!(slower.unwrap().array("y", 1).unwrap().values()[0], 2.0);
    assert_eq!(double(&store, &key(1.0), 7.0).unwrap(), 2.0);
}

#[test]
fn several_writers_share_a_store() {
    let folder = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let store = Store::open(&folder).unwrap();
                for x in (0..20).map(f64::from) {
                    assert_eq!(double(&store, &key(x), x).unwrap(), 2.0 * x);
                }
            });
        }
    });
    assert_eq!(entries(folder.path()).len(), 20);
}

#[test]
fn a_value_from_interrupted_work_is_not_stored() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    let watch = Watch::new(drop);
    let cut_short = || {
        watch.interrupt();
        Ok::<_, Error>("the fit failed".to_owned())
    };
    let outcome = watch.over(|| store.get_or_compute_value(&key(1.0), cut_short));
    assert!(matches!(outcome, Err(Error::Interrupted)));
    let whole = store.get_or_compute_value(&key(1.0), || Ok::<_, Error>("whole".to_owned()));
    assert_eq!(whole.unwrap(), "whole");
}
