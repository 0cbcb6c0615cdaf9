//! Concepts against NumPy (fixtures/make.py).

use faer::{Mat, mat};
use naikan_probe::{Concepts, Error, Layers, Learner, RelationalEmbedding};
use serde_json::from_value;

use crate::common::{assert_fails, fixture, matrix};

fn example() -> (RelationalEmbedding, Mat<f64>, Vec<String>) {
    let case = &fixture()["concepts"];
    let bias = from_value(case["bias"].clone()).unwrap();
    let embedding = RelationalEmbedding::new(matrix(&case["weight"]), bias, Layers::new(3, 7));
    (embedding.unwrap(), matrix(&case["rows"]), from_value(case["labels"].clone()).unwrap())
}

#[test]
fn concepts_match_numpy() {
    let (embedding, rows, labels) = example();
    for (name, concepts) in [
        ("relational_rank_3", Concepts::relational(&embedding, 3, &rows, &labels)),
        ("input_average", Concepts::input_average(&rows, &labels)),
        ("centred_average", Concepts::centred_average(&rows, &labels)),
    ] {
        let expected = matrix(&fixture()["concepts"][name]);
        assert!((concepts.unwrap().vectors() - expected).norm_max() < 1e-12, "{name}");
    }
}

#[test]
fn an_embedding_maps_subjects_to_objects_and_a_swap_points_at_the_new_concept() {
    let embedding = RelationalEmbedding::new(mat![[1.0, 2.0]], vec![0.5], Layers::new(0, 1));
    assert_eq!(embedding.unwrap().predict(mat![[3.0, 1.0]]).unwrap(), mat![[5.5]]);
    let concepts = Concepts::input_average(mat![[2.0, 0.0], [0.0, 3.0]], &["x", "y"]).unwrap();
    assert_eq!(concepts.swap("x", "y").unwrap(), [-1.0, 1.0]);
    assert!(matches!(concepts.swap("x", "z"), Err(Error::UnknownConcept { .. })));
}

#[test]
fn embeddings_and_concepts_survive_saving_exactly() {
    let (embedding, rows, labels) = example();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.safetensors");
    embedding.save(&path).unwrap();
    let loaded = RelationalEmbedding::load(&path).unwrap();
    assert_eq!((loaded.weight(), loaded.bias()), (embedding.weight(), embedding.bias()));
    assert_eq!(loaded.layers(), Layers::new(3, 7));
    assert!(Concepts::load(&path).unwrap_err().to_string().contains("not concepts"));

    let svm = Concepts::from_probe(&Learner::svm().fit(&rows, &labels).unwrap());
    for concepts in [svm, Concepts::relational(&embedding, 3, &rows, &labels)] {
        let concepts = concepts.unwrap();
        concepts.save(&path).unwrap();
        assert_eq!(Concepts::load(&path).unwrap(), concepts);
    }
}

#[test]
fn a_file_that_names_a_concept_twice_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let vectors = faer::mat![[1.0, 0.0], [0.0, 1.0]];
    Concepts::input_average(&vectors, &["owl", "koi"]).unwrap().save(file.path()).unwrap();
    let mut bytes = std::fs::read(file.path()).unwrap();
    let name = bytes.windows(3).position(|text| text == b"koi").unwrap();
    bytes[name..name + 3].copy_from_slice(b"owl");
    std::fs::write(file.path(), bytes).unwrap();
    assert_fails(Concepts::load(file.path()), "`owl` comes twice");
}

#[test]
fn a_table_a_cut_off_file_and_a_gap_are_not_read_as_concepts() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let vectors = faer::mat![[1.0, 0.0], [0.0, 1.0]];
    Concepts::centred_average(&vectors, &["owl", "koi"]).unwrap().save(file.path()).unwrap();
    let whole = std::fs::read(file.path()).unwrap();
    let load = |bytes: &[u8]| {
        std::fs::write(file.path(), bytes).unwrap();
        Concepts::load(file.path())
    };
    for table in ["name,x,y\nowl,1,0,5\n", "|name|x|\n|---|---|\n", r#"{"name": {"0": "owl"}}"#] {
        assert_fails(load(table.as_bytes()), "not a safetensors file");
    }
    assert_fails(load(&whole[..whole.len() - 1]), "truncated");
    // The file ends with the four entries of its vectors and the two of its centre.
    for entry in 1..=6 {
        let mut with_gap = whole.clone();
        let at = whole.len() - 8 * entry;
        with_gap[at..at + 8].copy_from_slice(&f64::NAN.to_le_bytes());
        assert_fails(load(&with_gap), "NaN");
    }
}

#[test]
fn bad_input_is_named() {
    let (embedding, rows, labels) = example();
    let error = |result: naikan_probe::Result<Concepts>| result.unwrap_err().to_string();
    assert_eq!(error(Concepts::input_average(&rows, &["a"])), "7 rows came with 1 labels");
    assert!(error(Concepts::relational(&embedding, 6, &rows, &labels)).contains("rank 6"));
    assert!(error(Concepts::relational(&embedding, 2, mat![[1.0]], &["a"])).contains("width is 1"));
    assert!(error(Concepts::input_average(mat![[0.0]], &["a"])).contains("no direction"));
    assert!(error(Concepts::input_average(mat![[f64::NAN]], &["a"])).contains("NaN"));
}

#[test]
fn the_centred_average_ignores_what_all_states_share() {
    let states = faer::mat![[100.0, 1.0], [102.0, -1.0]];
    let concepts = Concepts::centred_average(&states, &["a", "b"]).unwrap();
    assert_eq!(concepts.predict(&states).unwrap(), ["a", "b"]);
}
