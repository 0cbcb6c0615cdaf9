//! From a relation's triples to the items that are scored: the split, the shots, the filter.

use std::collections::BTreeMap;

use faer::Mat;
use naikan_data::{Domain, Relation, Triple};
use naikan_io::Progress;
use naikan_model::Prompt;
use naikan_stats::group_indices;
use rand::seq::IndexedRandom;

use super::prompts::{PARENT, PromptForm, Question};
use super::{Context, Funnel, RelationInfo, Settings, Step, work};
use crate::flags::sorted;
use crate::random::{in_turn, shuffled, stream};
use crate::{Error, Result};

const OPTIONS: usize = 5;
/// Fewer items than this, or fewer than two parents, say nothing.
const LEAST_ITEMS: usize = 6;
/// How many candidates are tried for each item wanted.
const SPARE: usize = 6;

/// A triple that passed the filter.
#[derive(Clone)]
pub(super) struct Item {
    pub(super) triple: Triple,
    /// Empty unless the prompt is multiple choice.
    pub(super) options: Vec<String>,
    /// Up to the answer, and with it.
    pub(super) asked: Prompt,
    pub(super) answered: Prompt,
    /// `s` and `o` by layer.
    pub(super) subjects: BTreeMap<usize, Vec<f64>>,
    pub(super) objects: BTreeMap<usize, Vec<f64>>,
}

/// A row for each of `items`.
pub(super) fn matrix<'a>(items: &[&'a Item], state: impl Fn(&'a Item) -> &'a Vec<f64>) -> Mat<f64> {
    let rows: Vec<_> = items.iter().map(|item| state(item)).collect();
    Mat::from_fn(rows.len(), rows.first().map_or(0, |row| row.len()), |row, column| {
        rows[row][column]
    })
}

/// One relation, filtered. Training subtrees are divided into `fit` and `validation`.
pub(super) struct Prepared {
    pub(super) step: Step,
    pub(super) gap: &'static str,
    pub(super) fit: Vec<Item>,
    pub(super) validation: Vec<Item>,
    pub(super) test: Vec<Item>,
    info: RelationInfo,
}

impl Prepared {
    /// Names the relation's random streams.
    pub(super) fn purpose(&self, what: &str) -> String {
        format!("{} {} {what}", self.step.domain, self.step.depth)
    }

    pub(super) fn training(&self) -> impl Iterator<Item = &Item> {
        self.fit.iter().chain(&self.validation)
    }

    pub(super) fn can_train(&self) -> bool {
        self.training().next().is_some()
    }

    pub(super) fn can_test(&self) -> bool {
        is_enough(&self.test)
    }

    pub(super) fn can_validate(&self) -> bool {
        is_enough(&self.validation) && !self.fit.is_empty()
    }

    pub(super) fn info(&self, settings_chosen: bool) -> RelationInfo {
        let Funnel { tried, known, .. } = self.info.test;
        let reason = if tried < LEAST_ITEMS {
            format!(
                "the test subtrees have {tried} triples here, and at least {LEAST_ITEMS} are needed"
            )
        } else if !self.can_test() {
            format!(
                "the model knows {known} of {tried} test triples, and at least {LEAST_ITEMS} are needed, \
                 under 2 or more parents with 2 or more each"
            )
        } else if !self.can_train() {
            format!(
                "the model knows none of {} training triples",
                self.info.fit.tried + self.info.validation.tried
            )
        } else if !settings_chosen {
            "no relation has enough validation items to choose settings; give --layers, --rank and --beta".into()
        } else {
            return self.info.clone();
        };
        RelationInfo { not_estimable: Some(reason), ..self.info.clone() }
    }
}

fn parents(items: &[Item]) -> usize {
    sorted(items.iter().map(|item| &item.triple.parent)).len()
}

fn is_enough(items: &[Item]) -> bool {
    items.len() >= LEAST_ITEMS && parents(items) >= 2
}

/// A relation's triples before the filter, grouped by parent, the best known child first.
pub(super) struct Candidates<'a> {
    pub(super) domain: &'a Domain,
    pub(super) relation: &'a Relation,
    settings: &'a Settings,
    form: PromptForm,
    /// Fit, validation and test.
    sides: [Vec<Vec<&'a Triple>>; 3],
    /// Every parent of each side, for options.
    parents: [Vec<&'a str>; 3],
    /// One more than a prompt shows, so that a shot can be an item too without seeing itself.
    shots: Vec<&'a Triple>,
}

impl<'a> Candidates<'a> {
    pub(super) fn new(
        domain: &'a Domain,
        relation: &'a Relation,
        settings: &'a Settings,
    ) -> Result<Self> {
        let mut rng =
            stream(settings.seed, &format!("{} {} order", domain.name(), relation.depth()));
        let mut sides = split(domain, relation).map(|triples| {
            let groups = group_indices(triples.iter().map(|triple| &triple.parent)).into_values();
            let mut groups: Vec<Vec<&Triple>> = groups
                .map(|group| shuffled(group.into_iter().map(|index| triples[index]), &mut rng))
                .collect();
            groups
                .iter_mut()
                .for_each(|group| group.sort_by(|a, b| b.prominence.total_cmp(&a.prominence)));
            shuffled(groups, &mut rng)
        });
        let parents = [0, 1, 2]
            .map(|side| sides[side].iter().map(|group| group[0].parent.as_str()).collect());

        // Well-known children of different parents. Validation subtrees give some only where the
        // fit subtrees have too few parents; test subtrees never do.
        sides[0].sort_by(|a, b| b[0].prominence.total_cmp(&a[0].prominence));
        let mut shots: Vec<&Triple> = in_turn(&sides[..2].concat()).collect();
        shots.sort_by_key(|shot| shot.names_parent());
        let training_is_large = shots.len() > 50;
        shots.truncate(settings.shots + 1);
        if training_is_large {
            // Then they are not needed as items, and every prompt has the same prefix.
            sides
                .iter_mut()
                .flatten()
                .for_each(|group| group.retain(|triple| !shots.contains(triple)));
        }
        let [fit, validation, test] = &mut sides;
        limit(fit, settings.children, 1, 2 * SPARE * settings.samples);
        limit(validation, settings.children, settings.children, SPARE * settings.validation_items);
        limit(test, settings.children, settings.children, SPARE * settings.items);
        Ok(Self {
            domain,
            relation,
            settings,
            form: PromptForm::new(settings, domain)?,
            sides,
            parents,
            shots,
        })
    }

    pub(super) fn count(&self) -> usize {
        self.sides.iter().flatten().map(Vec::len).sum()
    }

    /// The options are parents of the triple's own side, and of training if that has too few.
    fn question(&self, triple: &'a Triple) -> Question<'a> {
        let (child, parent) = (triple.child.as_str(), triple.parent.as_str());
        let mut options = Vec::new();
        if self.form.has_options() {
            let mut rng = stream(self.settings.seed, &format!("options {child} {parent}"));
            options.push(parent);
            let own = self.parents.iter().filter(|parents| parents.contains(&parent));
            for parents in own.chain(&self.parents[..2]) {
                let others: Vec<&str> =
                    parents.iter().copied().filter(|p| !options.contains(p)).collect();
                options.extend(others.choose_multiple(&mut rng, OPTIONS - options.len()));
            }
            options = shuffled(options, &mut rng);
        }
        Question { child, parent, options }
    }

    /// Runs the filter, which captures the states in the same pass.
    pub(super) fn prepare(&self, context: &Context<'_>, progress: &Progress) -> Result<Prepared> {
        let tokenizer = context.lab.checkpoint.tokenizer()?;
        let shots: Vec<Question<'_>> = self.shots.iter().map(|shot| self.question(shot)).collect();
        let item = |triple: &&'a Triple| -> Result<Item> {
            let question = self.question(triple);
            let others =
                shots.iter().filter(|shot| shot.child != triple.child).take(self.settings.shots);
            let text = self.form.prompt(others, &question)?;
            Ok(Item {
                triple: (*triple).clone(),
                options: question.options.into_iter().map(String::from).collect(),
                answered: tokenizer
                    .encode(text.clone().then(self.form.gap()).then_span(PARENT, &triple.parent))?,
                asked: tokenizer.encode(text)?,
                subjects: BTreeMap::new(),
                objects: BTreeMap::new(),
            })
        };
        let side = |side: usize, most: Option<usize>| -> Result<(Vec<Item>, Funnel)> {
            let items: Vec<Item> =
                self.sides[side].iter().flatten().map(item).collect::<Result<_>>()?;
            let room = context.lab.checkpoint.architecture().context();
            if let Some(long) = items.iter().find(|item| item.answered.ids().len() > room) {
                let child = &long.triple.child;
                return Err(Error::Setting(format!(
                    "the prompt for `{child}` exceeds the model's {room} tokens; lower --shots"
                )));
            }
            let tried = items.len();
            let (mut items, known) = work::observe(context, items, progress)?;
            let mut alone = 0;
            if let Some(most) = most {
                // A child is scored against its siblings' vector, so it needs a sibling.
                let (single, mut groups): (Vec<_>, Vec<_>) = (items
                    .chunk_by(|a, b| a.triple.parent == b.triple.parent))
                .map(<[Item]>::to_vec)
                .partition(|group| group.len() < 2);
                limit(&mut groups, self.settings.children, 4, most);
                (items, alone) = (groups.concat(), single.len());
            }
            let funnel =
                Funnel { tried, known, alone, items: items.len(), parents: parents(&items) };
            Ok((items, funnel))
        };
        let (fit, validation) = (side(0, None)?, side(1, Some(self.settings.validation_items))?);
        let test = side(2, Some(self.settings.items))?;

        let step = Step { domain: self.domain.name().into(), depth: self.relation.depth() };
        let example = shots
            .last()
            .map(|last| self.form.prompt(shots[..shots.len() - 1].iter(), last))
            .transpose()?;
        let info = RelationInfo {
            step: step.clone(),
            triples: self.relation.triples().len(),
            ambiguous: self.relation.ambiguous(),
            fit: fit.1,
            validation: validation.1,
            test: test.1,
            shots: self.settings.shots.min(shots.len()),
            samples: self.settings.samples.min(fit.0.len() + validation.0.len()),
            example_prompt: example.unwrap_or_default().as_str().into(),
            not_estimable: None,
        };
        Ok(Prepared {
            step,
            gap: self.form.gap(),
            fit: fit.0,
            validation: validation.0,
            test: test.0,
            info,
        })
    }
}

/// Fit, validation and test. Training subtrees go in turn to validation and to fit, the one with
/// most parents first. If there is only one, its parents' subtrees do.
fn split<'a>(domain: &Domain, relation: &'a Relation) -> [Vec<&'a Triple>; 3] {
    let (test, training): (Vec<&Triple>, Vec<&Triple>) = relation
        .triples()
        .iter()
        .partition(|triple| domain.test_branches().contains(&triple.branch));
    let one_branch = training.iter().all(|triple| triple.branch == training[0].branch);
    let subtree = |triple: &&'a Triple| if one_branch { &triple.parent } else { &triple.branch };
    let mut subtrees: Vec<Vec<&Triple>> = (group_indices(training.iter().map(subtree))
        .into_values())
    .map(|members| members.into_iter().map(|index| training[index]).collect())
    .collect();
    subtrees.sort_by_cached_key(|triples| {
        std::cmp::Reverse(sorted(triples.iter().map(|t| &t.parent)).len())
    });
    let every_other = |first| subtrees.iter().skip(first).step_by(2).flatten().copied().collect();
    if subtrees.len() == 1 {
        [training, Vec::new(), test]
    } else {
        [every_other(1), every_other(0), test]
    }
}

/// Keeps at most `widest` of each group and `most` in all: first by shortening every group, down
/// to `narrowest`, and then by dropping the last groups.
fn limit<T>(groups: &mut Vec<Vec<T>>, widest: usize, narrowest: usize, most: usize) {
    let total = |groups: &[Vec<T>], width: usize| {
        groups.iter().map(|group| group.len().min(width)).sum::<usize>()
    };
    let mut width = widest.min(groups.iter().map(Vec::len).max().unwrap_or(0));
    while width > narrowest.min(most / 2) && total(groups, width) > most {
        width -= 1;
    }
    let mut kept = 0;
    groups.retain_mut(|group| {
        group.truncate(width);
        kept += group.len();
        !group.is_empty() && kept <= most
    });
}
