//! Several runs side by side.

use std::path::PathBuf;

use naikan_report::{Cell, Figure, Panel, Report, Series, Table};

use super::report::{MEASURES, PAPER, over_depths, paper, prompt_name};
use super::{Method, Results, Step};
use crate::Result;
use crate::compare::Compared;
use crate::flags::sorted;

/// The report, and its main tables as text.
pub(crate) fn compare(folders: &[PathBuf]) -> Result<(Report, String)> {
    let compared = Compared::<Results>::load(folders, super::results::FORMAT)?;
    let Compared { runs, labels, .. } = &compared;
    let ([overview, differing], domains) = (overview(&compared), by_domain(runs, labels));
    let mut caveat =
        "Each run is scored on the triples that it kept, so the items may differ between runs."
            .to_owned();
    if runs.iter().any(|run| run.data.sha256 != runs[0].data.sha256) {
        caveat += " These runs did not all use the same data.";
    }
    let text = crate::output::summary(
        &[caveat.clone()],
        &[overview.clone(), differing.clone(), domains.clone()],
    );
    let report = Report::new("Linear hierarchical concepts: runs compared").paragraph(&caveat);
    let steps = sorted(runs.iter().flat_map(|run| run.scores.iter().map(|row| row.step())));
    let report = report
        .table(overview)
        .table(differing)
        .table(domains)
        .figure(figure(runs, labels, &steps))
        .table(by_depth(runs, labels, &steps));
    Ok((report, text))
}

fn overview(compared: &Compared<Results>) -> [Table; 2] {
    let columns =
        ["Revision", "Dtype", "Prompt", "Seeds", "LHC's subject layer", "Object layer", "Rank"];
    compared.overview(columns, |run| {
        let lhc = run.choices.iter().find(|choice| choice.method == Method::Lhc);
        [
            format!("{:.12}", run.model.revision).into(),
            (&run.model.dtype).into(),
            prompt_name(run).into(),
            run.settings.seeds.into(),
            lhc.map(|choice| choice.subject_layer).into(),
            lhc.and_then(|choice| choice.object_layer).into(),
            lhc.and_then(|choice| choice.rank).into(),
        ]
    })
}

fn by_domain(runs: &[Results], labels: &[String]) -> Table {
    let columns: Vec<&str> = ["Domain", "Measure", "Method"]
        .into_iter()
        .chain(labels.iter().map(String::as_str))
        .chain(["Paper"])
        .collect();
    let mut table = Table::new("domains", "Scores by domain", &columns).with_note(&format!(
        "Means over the depths that each run could estimate. The paper used {PAPER}."
    ));
    for domain in sorted(runs.iter().flat_map(|run| run.scores.iter().map(|row| &row.domain))) {
        let depths = runs.iter().map(|run| over_depths(run, domain, Method::Lhc).1.into());
        table.push([domain.into(), "Depths".into(), Cell::Missing].into_iter().chain(depths));
        for ((index, measure), method) in
            MEASURES.into_iter().enumerate().flat_map(|m| Method::ALL.map(|method| (m, method)))
        {
            let ours = runs.iter().map(|run| over_depths(run, domain, method).0[index].into());
            let theirs = paper(domain, method).map(|both| both[index]).into();
            table.push(
                [domain.into(), measure.name().into(), method.to_string().into()]
                    .into_iter()
                    .chain(ours)
                    .chain([theirs]),
            );
        }
    }
    table
}

fn by_depth(runs: &[Results], labels: &[String], steps: &[Step]) -> Table {
    let mut table = Table::new(
        "scores",
        "Scores by depth",
        &["Relation", "Method", "Run", "Accuracy", "Causality", "Items", "Parents"],
    );
    for (step, method) in steps.iter().flat_map(|step| Method::ALL.map(|method| (step, method))) {
        for (run, label) in runs.iter().zip(labels) {
            let Some(row) =
                run.scores.iter().find(|row| row.step() == *step && row.method == method)
            else {
                continue;
            };
            let [accuracy, causality] = MEASURES.map(|measure| measure.cell(&row.score));
            let (items, parents) = (row.score.items.into(), row.score.concepts.into());
            table.push([
                step.to_string().into(),
                method.to_string().into(),
                label.into(),
                accuracy,
                causality,
                items,
                parents,
            ]);
        }
    }
    table
}

fn figure(runs: &[Results], labels: &[String], steps: &[Step]) -> Figure {
    let ticks: Vec<String> = steps.iter().map(Step::to_string).collect();
    let panels = MEASURES.map(|measure| {
        let series = |(run, label): (&Results, &String)| {
            let cell = |step: &Step| {
                measure.find(&run.scores, |row| row.step() == *step && row.method == Method::Lhc)
            };
            Series::new(label, steps.iter().map(cell))
        };
        Panel::bars(measure.name(), &ticks, runs.iter().zip(labels).map(series).collect())
            .with_axes("", measure.name())
    });
    let figure = Figure::new("lhc", "LHC by relation")
        .with_note("Whiskers are 95% intervals. A missing bar could not be estimated.");
    panels.into_iter().filter(|_| !steps.is_empty()).fold(figure, Figure::panel)
}
