//! The trees in `datasets/`.

use std::collections::HashMap;

use serde::de::DeserializeOwned;

use crate::{Error, Hierarchy, Result};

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
