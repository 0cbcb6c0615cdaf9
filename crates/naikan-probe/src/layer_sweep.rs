//! A search at every layer, the choice among them, and its control.

use faer::Mat;
use naikan_linalg::AsMatrix;
use naikan_stats::Part;

use crate::probe::first_largest;
use crate::{Error, Result, Search, Selection, shuffle_labels, sweep};

/// The outcome of [`Search::sweep_layers`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LayerSweep {
    /// Each layer's probe.
    pub layers: Vec<Selection>,
    /// The layer with the highest macro F1 on the validation rows, and the first such on a tie.
    pub best: usize,
}

impl Search {
    /// [`validate`](Self::validate) at each of `layers` layers, in parallel. `features` gives one
    /// layer's `[rows, width]`, and only a few are held at a time; see [`sweep`]. A fit that does
    /// not converge gives a warning.
    ///
    /// ```
    /// use naikan_probe::faer::Mat;
    /// use naikan_probe::{Error, Learner, Part, Search};
    ///
    /// let labels = Vec::from_iter((0..30).map(|row| ["even", "odd"][row % 2]));
    /// let parts = Part::split(&labels, &Vec::from_iter(0..30), [0.6, 0.2, 0.2], 0)?;
    /// // Only layer 1 knows the label.
    /// let features = |layer: usize| {
    ///     let value = |row: usize, _| if layer == 1 { row % 2 } else { row / 2 } as f64;
    ///     Ok::<_, Error>(Mat::from_fn(30, 4, value))
    /// };
    /// let search = Search::new(Learner::logistic().with_standardising(true));
    /// let found = search.sweep_layers(3, 4, features, &labels, &parts)?;
    /// assert_eq!((found.best, found.layers[1].tested()?.macro_f1), (1, 1.0));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sweep_layers<E: From<Error> + Send>(
        &self,
        layers: usize,
        width: usize,
        features: impl Fn(usize) -> std::result::Result<Mat<f64>, E> + Sync,
        labels: &[impl AsRef<str> + Sync],
        parts: &[Part],
    ) -> std::result::Result<LayerSweep, E> {
        if layers == 0 {
            return Err(Error::Setting("there are no layers to probe".into()).into());
        }
        let fit = |&layer: &usize| Ok::<_, E>(self.validate(features(layer)?, labels, parts)?);
        let layers = sweep(&Vec::from_iter(0..layers), labels.len().saturating_mul(width), fit)?;
        let unfinished = layers.iter().filter(|layer| !layer.converged).count();
        if unfinished > 0 {
            naikan_io::warn(format!("the probes of {unfinished} layers did not converge"));
        }
        let best = first_largest(Vec::from_iter(layers.iter().map(|layer| layer.validation_f1)));
        Ok(LayerSweep { layers, best })
    }

    /// The same search once for each of `seeds`, on labels that are [shuffled](shuffle_labels)
    /// within each part. These probes should score at chance.
    pub fn shuffled_controls(
        &self,
        features: impl AsMatrix,
        labels: &[impl AsRef<str>],
        parts: &[Part],
        seeds: &[u64],
    ) -> Result<Vec<Selection>> {
        let features = features.as_matrix();
        let labels: Vec<&str> = labels.iter().map(AsRef::as_ref).collect();
        sweep(seeds, features.nrows() * features.ncols(), |&seed| {
            self.validate(features, &shuffle_labels(&labels, parts, seed)?, parts)
        })
    }
}
