//! The trees in `datasets/`.

use std::collections::HashMap;

use serde::de::DeserializeOwned;

use super::json;
use crate::{Domain, Error, Hierarchy, Result};

/// Name, tree and test branches.
const WRITTEN: [(&str, &str, [&str; 2]); 3] = [
    ("people", include_str!("../../datasets/trees/people.json"), ["artist", "athlete"]),
    (
        "organisations",
        include_str!("../../datasets/trees/organisations.json"),
        ["company", "school"],
    ),
    ("organisms", include_str!("../../datasets/trees/organisms.json"), ["bird", "mammal"]),
];

impl Domain {
    /// The four bundled domains: `places`, from GeoNames, and the model-written `people`,
    /// `organisations` and `organisms`.
    pub fn bundled() -> Result<Vec<Self>> {
        let places = Self::new("places", &Hierarchy::places()?)
            .with_template("{} is part of")
            .with_source("bundled; facts from GeoNames (CC BY 4.0) and UN M49");
        let mut domains = vec![places.with_test_branches(&["Africa", "Asia"])?];
        for (name, text, test) in WRITTEN {
            let tree = json::paths(text, &[])
                .and_then(Hierarchy::from_paths)
                .map_err(|e| Error::invalid(name, e))?;
            domains.push(
                Self::new(name, &tree)
                    .with_source("bundled; model-written")
                    .with_test_branches(&test)?,
            );
        }
        Ok(domains)
    }
}

impl Hierarchy {
    /// Earth, 5 regions, the 22 sub-regions of UN M49, countries and territories, and their cities
    /// of 20,000 people or more. Prominence is population. The facts are from
    /// [GeoNames](https://www.geonames.org) (CC BY 4.0).
    pub fn places() -> Result<Self> {
        let countries: Vec<(String, String, String, String, f64)> =
            rows(include_str!("../../datasets/places/countries.csv"))?;
        let cities: Vec<(String, String, f64)> =
            rows(include_str!("../../datasets/places/cities.csv"))?;

        let (mut tree, mut paths) = (Self::new("Earth"), HashMap::new());
        for (code, region, sub_region, name, population) in &countries {
            tree.insert(&[region, sub_region, name], *population);
            paths.insert(code, [region, sub_region, name]);
        }
        for (code, name, population) in &cities {
            let [region, sub_region, country] = paths
                .get(code)
                .ok_or_else(|| Error::invalid("places", format!("no country `{code}`")))?;
            tree.insert(&[region, sub_region, country, name], *population);
        }
        Ok(tree)
    }
}

fn rows<T: DeserializeOwned>(table: &str) -> Result<Vec<T>> {
    let rows: csv::Result<_> =
        csv::Reader::from_reader(table.as_bytes()).into_deserialize().collect();
    rows.map_err(|error| Error::invalid("places", error))
}
