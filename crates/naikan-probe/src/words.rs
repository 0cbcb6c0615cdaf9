use std::collections::{BTreeMap, BTreeSet};

use faer::Mat;

/// TF-IDF over words and pairs of words: the baseline that a probe on activations has to beat.
///
/// It follows scikit-learn's `TfidfVectorizer(ngram_range=(1, 2))`: lower case, words of two or
/// more letters or digits, `idf = ln((1 + n) / (1 + df)) + 1`, and rows of length 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Tfidf {
    /// Sorted, each with its idf.
    terms: Vec<(String, f64)>,
}

impl Tfidf {
    /// Keeps the `most` terms that occur in the most texts. Give it no test text.
    pub fn fit(texts: &[impl AsRef<str>], most: usize) -> Self {
        let mut counts = BTreeMap::<String, f64>::new();
        for term in texts.iter().flat_map(|text| BTreeSet::from_iter(terms(text.as_ref()))) {
            *counts.entry(term).or_default() += 1.0;
        }
        let idf = |(term, count): (String, f64)| {
            (term, ((1.0 + texts.len() as f64) / (1.0 + count)).ln() + 1.0)
        };
        let mut terms: Vec<_> = counts.into_iter().map(idf).collect();
        terms.sort_by(|a, b| a.1.total_cmp(&b.1));
        terms.truncate(most);
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        Self { terms }
    }

    /// A row for each text, and a column for each term in sorted order.
    pub fn features(&self, texts: &[impl AsRef<str>]) -> Mat<f64> {
        let mut features = Mat::zeros(texts.len(), self.terms.len());
        for (text, mut row) in texts.iter().zip(features.row_iter_mut()) {
            for term in terms(text.as_ref()) {
                if let Ok(column) = self.terms.binary_search_by(|known| known.0.cmp(&term)) {
                    row[column] += self.terms[column].1;
                }
            }
            let norm: f64 = row.as_ref().norm_l2();
            row.iter_mut().filter(|_| norm > 0.0).for_each(|value| *value /= norm);
        }
        features
    }
}

fn terms(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words: Vec<&str> = words.filter(|word| word.chars().nth(1).is_some()).collect();
    words.windows(1).chain(words.windows(2)).map(|words| words.join(" ")).collect()
}
