//! The tables of the mixed models and of the signed-rank tests.

use naikan_report::{Cell, Table};
use naikan_stats::mixed::{Coefficient, Effect};

use crate::dual_task::paper::{self, Published};
use crate::dual_task::results::{GapTest, Mixed, Results};

fn p_value(p: f64) -> Cell {
    Cell::Text(if p < 0.001 { format!("{p:.1e}") } else { format!("{p:.3}") })
}

pub(super) fn odds_ratios(results: &Results) -> Table {
    let mut rows = Vec::new();
    for model in &results.mixed {
        for row in model.fit.iter().flat_map(|fit| &fit.odds_ratios) {
            let papers = paper::condition(row.condition).map(Published::odds_ratio);
            rows.push([
                model.name().into(),
                Cell::text(row.condition),
                row.ratio.into(),
                papers.into(),
            ]);
        }
    }
    let columns = ["Model", "Condition", "Odds ratio", "From the paper's table 1"];
    Table::of("odds_ratios", "Odds of a right answer, plausible over implausible", columns, rows)
}

pub(super) fn interactions(results: &Results) -> Table {
    let rows = results.mixed.iter().filter_map(|model| {
        let fit = model.fit.as_ref()?;
        Some([
            model.name().into(),
            fit.interaction.map(|test| test.chi_squared).into(),
            fit.interaction.map(|test| test.df).into(),
            fit.interaction.map(|test| p_value(test.p)).into(),
            fit.item_sd.into(),
            fit.quadrature.into(),
        ])
    });
    let columns = ["Model", "χ²", "df", "p", "Question SD", "Points of quadrature"];
    Table::of(
        "interactions",
        "Does the effect of plausibility differ between tasks?",
        columns,
        rows,
    )
}

pub(super) fn margin_interactions(results: &Results) -> Table {
    let rows = results.mixed.iter().filter_map(|model| {
        let fit = model.margins.as_ref()?;
        let test = fit.interaction?;
        Some([
            model.name().into(),
            (test.chi_squared / test.df as f64).into(),
            test.df.into(),
            test.denominator_df.into(),
            p_value(test.p),
            fit.question_sd.into(),
            fit.residual_sd.into(),
        ])
    });
    let columns = ["Model", "F", "df", "Denominator df", "p", "Question SD", "Residual SD"];
    Table::of("margin_interactions", "Does its effect on the margin differ?", columns, rows)
}

pub(super) fn coefficients(results: &Results) -> Table {
    let mut rows = Vec::new();
    for (model, row) in fixed_effects(results, |model| Some(&model.fit.as_ref()?.fixed)) {
        let Effect { estimate, se, z, p, .. } = row.value;
        rows.push([
            model.name().into(),
            (&row.term).into(),
            estimate.into(),
            se.into(),
            z.into(),
            p_value(p),
        ]);
    }
    let columns = ["Model", "Term", "Estimate", "SE", "z", "p"];
    Table::of("coefficients", "Fixed effects on right and wrong", columns, rows)
}

pub(super) fn margin_coefficients(results: &Results) -> Table {
    let mut rows = Vec::new();
    for (model, row) in fixed_effects(results, |model| Some(&model.margins.as_ref()?.fixed)) {
        let Effect { estimate, se, z: t, p, df, .. } = row.value;
        let term = (&row.term).into();
        rows.push([
            model.name().into(),
            term,
            estimate.into(),
            se.into(),
            df.into(),
            t.into(),
            p_value(p),
        ]);
    }
    let columns = ["Model", "Term", "Estimate", "SE", "df", "t", "p"];
    Table::of("margin_coefficients", "Fixed effects on the margin", columns, rows)
}

fn fixed_effects(
    results: &Results,
    of: fn(&Mixed) -> Option<&Vec<Coefficient>>,
) -> impl Iterator<Item = (&Mixed, &Coefficient)> {
    results
        .mixed
        .iter()
        .flat_map(move |model| of(model).into_iter().flatten().map(move |row| (model, row)))
}

pub(super) fn signed_ranks(results: &Results) -> Table {
    let rows =
        results.signed_ranks.iter().map(|GapTest { condition, against, questions, test }| {
            [
                Cell::text(condition),
                Cell::text(against),
                (*questions).into(),
                test.differing.into(),
                Cell::Exact(test.statistic),
                p_value(test.p),
            ]
        });
    let columns = ["Wider in", "Than in", "Questions", "That differ", "V", "p"];
    Table::of("signed_ranks", "Wilcoxon's signed ranks on the gap in accuracy", columns, rows).with_note(
        "The test is one-sided, over the questions that have both a plausible and an implausible \
         sentence, as in the authors' later paper.",
    )
}
