//! Which domains the flags ask for.

use std::path::Path;

use naikan_data::{Domain, Hierarchy, Released};

use super::{Flags, Scope};
use crate::flags::locate;
use crate::{Error, Preset, Result};

const AUTHORS: &str = "linear-hierarchical-encoding";

pub(super) fn domains(flags: &Flags, scope: Scope) -> Result<Vec<Domain>> {
    let paper = (flags.study.preset == Preset::Paper).then_some(Path::new(AUTHORS));
    let mut domains = match (&flags.tree, flags.study.data.as_deref().or(paper)) {
        (Some(path), _) => {
            // A domain's name seeds its random choices, so it must not follow the file's.
            let source =
                format!("the user's file {}", path.file_name().unwrap_or_default().display());
            vec![Domain::new("tree", &Hierarchy::read(path)?).with_source(&source)]
        }
        (None, Some(data)) => {
            let form = if flags.released_splits { Released::Splits } else { Released::Trees };
            Domain::read_public(locate(data, &[AUTHORS, "relations"])?, form)?
        }
        (None, None) if flags.released_splits => {
            return Err(Error::Setting(format!(
                "--released-splits needs --data, such as --data {AUTHORS}"
            )));
        }
        (None, None) => Domain::bundled()?,
    };

    let names: Vec<String> = domains.iter().map(|domain| domain.name().into()).collect();
    if let Some(unknown) = flags.domains.iter().find(|name| !names.contains(name)) {
        return Err(Error::Setting(format!(
            "no domain `{unknown}`; the data has {}",
            names.join(", ")
        )));
    } else if let Some(twice) =
        names.iter().find(|name| names.iter().filter(|other| other == name).count() > 1)
    {
        return Err(Error::Setting(format!("the data has two domains called `{twice}`")));
    }
    let has_places = names.iter().any(|name| name == "places");
    domains.retain(|domain| match (flags.domains.as_slice(), domain.name()) {
        ([], name) if has_places && scope == Scope::Places => name == "places",
        // The authors added research topics after the paper.
        ([], name) => !(has_places && name == "topics"),
        (wanted, name) => wanted.iter().any(|wanted| wanted == name),
    });
    let adjust = |mut domain: Domain| {
        if let Some(template) = &flags.template {
            domain = domain.with_template(template);
        }
        Ok(if flags.test_branch.is_empty() {
            domain
        } else {
            domain.with_test_branches(&flags.test_branch)?
        })
    };
    domains.into_iter().map(adjust).collect()
}
