//! What the analyses share in taking their inputs.

use std::mem::discriminant;
use std::ops::Range;
use std::path::PathBuf;

use naikan_kit::{PromptFlags, describe_data};
use naikan_model::{Architecture, At, Prompt, Site};
use serde_json::Value;

use crate::{Error, Result};

const SITES: &str = "resid_pre, resid_mid, resid_post, attn_out, mlp_out, mlp_act, router, head_out \
                     (TransformerLens's z), q, k, v and pattern";

pub(crate) fn refuse<T>(problem: impl Into<String>) -> Result<T> {
    Err(Error::Setting(problem.into()))
}

/// Each file with its hash, for `results.json`.
pub(crate) fn described(files: &[PathBuf]) -> Result<Option<Value>> {
    let each = files.iter().map(|file| describe_data(file));
    Ok(Some(each.collect::<naikan_io::Result<Value>>()?))
}

/// The files that these flags name.
pub(crate) fn files_of(flags: &PromptFlags) -> Vec<PathBuf> {
    [&flags.prompts].into_iter().chain(&flags.chat_template).cloned().collect()
}

/// The positions `at` in each prompt; an error if one of them has none such.
pub(crate) fn positions_in_each(at: &At, prompts: &[Prompt]) -> Result<Vec<Range<usize>>> {
    (0..prompts.len()).map(|index| Ok(at.positions(prompts, index)?)).collect()
}

/// The layer of each of `sites`, which must be one kind of site in different blocks of the model.
pub(crate) fn layers_of(sites: &[Site], architecture: &Architecture) -> Result<Vec<usize>> {
    let Some(first) = sites.first() else { return refuse("no site was given") };
    let mut layers = Vec::new();
    for site in sites {
        site.check(architecture)?;
        let Some(layer) = site.layer() else {
            return refuse(format!("{site} is in no block; give a site such as resid_post"));
        };
        if discriminant(site) != discriminant(first) {
            return refuse(format!("{first} and {site} are different kinds of site"));
        } else if layers.contains(&layer) {
            return refuse(format!("{site} is given twice"));
        }
        layers.push(layer);
    }
    Ok(layers)
}

/// The sites of the kind `name`, such as `resid_post`, in the `chosen` blocks of a model with so many
/// `layers`, from the first to the last. If none is chosen they are in every block.
pub fn sites_named(name: &str, chosen: &[usize], layers: usize) -> Result<Vec<Site>> {
    let Ok(every_layer) = Site::named(name, layers) else {
        return refuse(format!("`{name}` is not a site; use one of {SITES}"));
    };
    if chosen.is_empty() {
        return Ok(every_layer);
    } else if !Site::named(name, 0)?.is_empty() {
        return refuse(format!(
            "with a list of layers, the site is a name such as resid_post, not {name}"
        ));
    }
    let of_layer = |layer: &usize| format!("{}.{layer}", name.trim()).parse::<Site>();
    let mut sites = chosen.iter().map(of_layer).collect::<naikan_model::Result<Vec<_>>>()?;
    sites.sort();
    Ok(sites)
}

/// `resid_post`, of `resid_post.3`.
pub(crate) fn kind_of(site: Site) -> String {
    site.to_string().split('.').next().unwrap_or_default().into()
}
