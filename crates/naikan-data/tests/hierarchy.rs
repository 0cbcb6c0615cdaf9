//! Trees and their relations.

use naikan_data::Hierarchy;

#[test]
fn places_has_the_documented_size_and_one_city_for_each_name() {
    let places = Hierarchy::places().unwrap();
    assert_eq!(places.nodes_per_depth(), [1, 5, 22, 241, 25427]);
    assert!(places.relations().iter().all(|relation| relation.ambiguous() == 0));

    let cities = places.relation(4);
    let country =
        |city| cities.triples().iter().find(|t| t.child == city).map(|t| t.parent.as_str());
    assert_eq!(country("London"), Some("United Kingdom"));
    assert_eq!(country("Paris"), Some("France"));
    // Large in Spain and in Venezuela; in India and in Pakistan.
    assert_eq!((country("Valencia"), country("Hyderabad")), (None, None));
}

#[test]
fn shared_names_are_left_out_and_counted() {
    let mut tree = Hierarchy::new("Topic");
    for path in [
        ["Life", "Genetics", "Cloning"],
        ["Health", "Genetics", "Screening"],
        ["Life", "Botany", "Cells"],
        ["Life", "Zoology", "Cells"],
        ["Life", "Zoology", "Applied zoology"],
        ["Life", "Zoology", "Applied zoology"],
    ] {
        tree.insert(&path, 0.0);
    }
    assert_eq!(tree.nodes_per_depth(), [1, 2, 4, 5]);
    let leaves = tree.relation(3);
    assert_eq!((leaves.triples().len(), leaves.ambiguous()), (1, 4));
    assert!(leaves.triples()[0].names_parent());
    assert_eq!(tree.relation(2).ambiguous(), 2);
}
