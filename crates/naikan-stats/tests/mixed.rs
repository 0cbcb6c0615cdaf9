//! Mixed models against lme4 and emmeans. `fixtures/make_mixed.R` makes the data and the answers.

mod common;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use naikan_stats::Detection;
use naikan_stats::mixed::{Fit, Frame, MixedModel, Warning};
use serde_json::Value;

use common::{assert_fails, number};

const FULL: &str = "correct ~ task * plausibility + (1 | item)";
const HEADER: [&str; 9] =
    ["task", "subject", "item", "plausibility", "list", "year", "correct", "flat", "age"];

/// `change` may alter a row, and says whether to keep it.
fn trials(change: impl Fn(&mut [&str]) -> bool) -> Frame {
    let mut lines =
        include_str!("fixtures/trials.csv").lines().map(|line| line.split(',').collect::<Vec<_>>());
    assert_eq!(lines.next().unwrap(), HEADER);
    let rows: Vec<_> = lines.filter_map(|mut row| change(&mut row).then_some(row)).collect();
    (0..HEADER.len()).fold(Frame::default(), |frame, at| {
        frame.with_column(HEADER[at], rows.iter().map(|row| row[at]))
    })
}

fn model(formula: &str) -> MixedModel {
    MixedModel::new(formula).unwrap().with_reference("plausibility", "plausible")
}

fn fit(formula: &str) -> Fit {
    model(formula).fit(&trials(|_| true)).unwrap()
}

fn reference() -> Value {
    serde_json::from_str(include_str!("fixtures/lme4.json")).unwrap()
}

#[test]
fn fits_equal_those_of_lme4() {
    let (reference, mut singular) = (reference(), 0);
    for expected in reference["fits"].as_array().unwrap() {
        let formula = expected["formula"].as_str().unwrap();
        println!("{formula}");
        let fit = model(formula)
            .with_quadrature(number(&expected["points"]) as usize)
            .fit(&trials(|_| true))
            .unwrap();
        for (found, name) in [(fit.log_lik, "log_lik"), (fit.aic, "aic"), (fit.bic, "bic")] {
            assert_abs_diff_eq!(found, number(&expected[name]), epsilon = 1e-3);
        }
        assert_eq!(fit.random_sd.len(), expected["random_sd"].as_object().unwrap().len());
        for (group, sd) in &fit.random_sd {
            assert_abs_diff_eq!(*sd, number(&expected["random_sd"][group]), epsilon = 1e-3);
        }
        assert!(fit.warnings.iter().all(|warning| matches!(warning, Warning::Singular(_))));
        assert_eq!(!fit.warnings.is_empty(), expected["singular"]);
        singular += fit.warnings.len();

        assert_eq!(fit.fixed.len(), expected["fixed"].as_array().unwrap().len());
        for (row, expected) in fit.fixed.iter().zip(expected["fixed"].as_array().unwrap()) {
            assert_eq!(row.term, expected["term"]);
            assert_abs_diff_eq!(row.value.estimate, number(&expected["estimate"]), epsilon = 1e-3);
            assert_relative_eq!(row.value.se, number(&expected["se"]), max_relative = 5e-3);
            assert_relative_eq!(row.value.p, number(&expected["p"]), max_relative = 2e-2);
        }

        let levels = ["plausible", "implausible"].map(|level| [("plausibility", level)]);
        let ratio = fit.difference(&levels[0], &levels[1]).unwrap().odds_ratio();
        let mean = fit.marginal_mean(&levels[1]).unwrap().probability();
        for ((value, ends), expected, name) in [
            (ratio, &expected["odds_ratio"][0], "odds.ratio"),
            (mean, &expected["means"][1], "prob"),
        ] {
            for (found, name) in [(value, name), (ends.low, "asymp.LCL"), (ends.high, "asymp.UCL")]
            {
                assert_relative_eq!(found, number(&expected[name]), max_relative = 5e-3);
            }
        }
    }
    assert!(singular > 0);
}

#[test]
fn tests_equal_those_of_lme4() {
    let (expected, full) = (&reference()["tests"], fit(FULL));
    let smaller = fit(expected["smaller"].as_str().unwrap());
    let test = full.likelihood_ratio(&smaller).unwrap();
    assert_abs_diff_eq!(test.chi_squared, number(&expected["chi_squared"]), epsilon = 1e-3);
    assert_relative_eq!(test.p, number(&expected["p"]), max_relative = 1e-3);
    assert_relative_eq!(
        full.wald("task:plausibility").unwrap().chi_squared,
        number(&expected["wald"]),
        max_relative = 5e-3
    );
    assert_eq!(test.df, 2);

    assert_fails(smaller.likelihood_ratio(&full), "some of the first's terms");
    assert_fails(
        full.likelihood_ratio(&fit("correct ~ age + plausibility + (1 | item)")),
        "some of the first's terms",
    );
    assert_fails(full.likelihood_ratio(&fit("flat ~ plausibility + (1 | item)")), "different rows");
}

#[test]
fn a_predictors_units_do_not_matter() {
    let [year, age] =
        ["year", "age"].map(|name| fit(&format!("correct ~ {name} * plausibility + (1 | item)")));
    assert!(year.warnings.is_empty());
    assert_abs_diff_eq!(year.log_lik, age.log_lik, epsilon = 1e-8);
    assert_relative_eq!(10.0 * year.fixed[3].value.se, age.fixed[3].value.se, max_relative = 1e-6);
}

#[test]
fn separation_is_reported_and_spares_the_other_cells() {
    let data = trials(|row| {
        row[6] = if row[0] == "single" && row[3] == "implausible" { "1" } else { row[6] };
        true
    });
    let fit = model(FULL).fit(&data).unwrap();
    assert_eq!(
        fit.warnings,
        [Warning::Separation(vec!["tasksingle:plausibilityimplausible".into()])]
    );
    assert!(fit.to_string().contains("Warning: separation"));
    assert_fails(
        fit.marginal_mean(&[("task", "single"), ("plausibility", "implausible")]),
        "only one response",
    );
    assert!(fit.marginal_mean(&[("task", "dual")]).unwrap().se < 0.5);

    let by_item = trials(|row| {
        row[6] = if row[2].len() == 2 { "1" } else { "0" };
        true
    });
    assert!(
        model(FULL)
            .fit(&by_item)
            .unwrap()
            .warnings
            .contains(&Warning::SeparatedGroups("item".into()))
    );
}

#[test]
fn an_empty_cell_is_reported_and_has_no_mean() {
    let fit = model(FULL).fit(&trials(|row| (row[0], row[3]) != ("noisy", "plausible"))).unwrap();
    assert_eq!(fit.warnings, [Warning::Dropped(vec!["tasknoisy:plausibilityimplausible".into()])]);
    assert_fails(
        fit.marginal_mean(&[("task", "noisy"), ("plausibility", "plausible")]),
        "empty cell",
    );
    assert_fails(fit.marginal_mean(&[("task", "noisy")]), "empty cell");
    assert!(fit.marginal_mean(&[("task", "noisy"), ("plausibility", "implausible")]).is_ok());
}

#[test]
fn responses_are_read_as_programs_write_them() {
    let expected = model(FULL).fit(&trials(|row| row[1] != "s1")).unwrap();
    for [no, yes, missing] in [["FALSE", "TRUE", "NA"], ["No", "yes", ""], ["0.0", "1,0", "nan"]] {
        let data = trials(|row| {
            row[6] = if row[1] == "s1" {
                missing
            } else if row[6] == "1" {
                yes
            } else {
                no
            };
            true
        });
        let fit = model(FULL).fit(&data).unwrap();
        assert_eq!((fit.log_lik, fit.rows + fit.left_out), (expected.log_lik, 640));
    }
}

#[test]
fn a_mark_of_a_gap_never_becomes_a_level() {
    // `flat` is a column of 0 and 1.
    let with_marks = |first: &'static str, second: &'static str| {
        trials(|row| {
            row[7] = match row[2] {
                "i7" => first,
                "i8" => second,
                _ => row[7],
            };
            true
        })
    };
    let model = model("correct ~ flat + plausibility + (1 | subject)");
    assert_fails(model.fit(&with_marks(".", "#DIV/0!")), "\"#DIV/0!\", a spreadsheet's error");
    assert_fails(model.fit(&with_marks(".", "-")), "\".\"; write NA for a missing value");
    assert_fails(model.fit(&with_marks("lost", "lost")), "\"lost\" among numbers");

    assert_fails(model.fit(&with_marks("True", "False")), "among numbers");
    let grouped = MixedModel::new("correct ~ task + (1 | flat)").unwrap();
    assert_fails(grouped.fit(&with_marks("None", "0")), "\"None\"; write NA");
    assert_fails(grouped.fit(&with_marks("practice", "1.0")), "\"1\" is also spelt \"1.0\"");

    let without_those_rows = trials(|row| !["i7", "i8"].contains(&row[2]));
    let [marked, dropped] =
        [with_marks("NA", "<NA>"), without_those_rows].map(|frame| model.fit(&frame).unwrap());
    assert_eq!(marked.fixed[1].value.estimate, dropped.fixed[1].value.estimate);
}

#[test]
fn bad_input_names_its_cause() {
    for (formula, words) in [
        ("correct ~ task + 1 | item", "brackets of its own"),
        ("correct ~ task +", "expected a column's name at its end"),
        ("correct ~ correct", "on both sides"),
        ("correct ~ tusk", "`tusk`: there is none; the columns are task, subject"),
        ("year ~ task", "a response is 0/1"),
        ("correct ~ item * factor(year)", "more than 200 coefficients"),
        ("correct ~ task + (1 | item:task:subject)", "a group of its own"),
    ] {
        assert_fails(
            MixedModel::new(formula).and_then(|model| model.fit(&trials(|_| true))),
            words,
        );
    }
    let with = |column: usize, cell: &'static str| {
        trials(|row| {
            row[column] = if row[2] == "i7" { cell } else { row[column] };
            true
        })
    };
    assert_fails(model(FULL).fit(&with(0, "Dual")), "is also spelt");
    assert_fails(
        model("correct ~ plausibility + (1 | year)").fit(&with(5, "2001.0")),
        "is also spelt",
    );
    assert_fails(
        model("correct ~ year + plausibility").fit(&with(5, "199O")),
        "\"199O\" among numbers",
    );
    assert_fails(
        model("correct ~ year + plausibility").fit(&with(5, "1,999")),
        "decimals or thousands",
    );
    assert_fails(model(FULL).fit(&trials(|row| row[6] == "1")), "every response is 1");
    assert_fails(
        model(FULL).with_reference("task", "triple").fit(&trials(|_| true)),
        "only dual, noisy, single",
    );
    assert_fails(
        model("correct ~ task").fit(&trials(|_| true)),
        "not a factor among the fixed effects",
    );
    assert_fails(
        model(&format!("{FULL} + (1 | subject)")).with_quadrature(5).fit(&trials(|_| true)),
        "exactly one grouping factor",
    );
}

#[test]
fn detection_separates_sensitivity_from_bias() {
    let trials = |counts: [usize; 4]| {
        [(true, true), (true, false), (false, true), (false, false)]
            .into_iter()
            .zip(counts)
            .flat_map(|(trial, count)| vec![trial; count])
    };
    // The rates are 8.5/10 and 2.5/10, and R's qnorm gives 1.0364334 and -0.6744898.
    let found = Detection::new(trials([8, 1, 2, 7])).unwrap();
    assert_abs_diff_eq!(found.d_prime, 1.7109232, epsilon = 1e-6);
    assert_abs_diff_eq!(found.bias, -0.1809718, epsilon = 1e-6);
    assert_eq!(Detection::new(trials([9, 0, 9, 0])).unwrap().d_prime, 0.0);
    assert_fails(Detection::new(trials([3, 2, 0, 0])), "both classes");
}

#[test]
fn a_declared_factor_keeps_its_levels_whatever_they_look_like() {
    let lines = include_str!("fixtures/trials.csv").lines().skip(1);
    let tasks = ["dual", "noisy", "single"];
    let code = |line: &str| tasks.iter().position(|task| line.starts_with(task));
    let codes = Vec::from_iter(lines.map(code));
    let fit_with = |levels: [&str; 3], codes: &[Option<usize>]| {
        let data = trials(|_| true).with_factor("code", &levels.map(String::from), codes)?;
        MixedModel::new("correct ~ code + (1 | item)")?.fit(&data)
    };

    let words = MixedModel::new("correct ~ task + (1 | item)").unwrap();
    let words = words.fit(&trials(|_| true)).unwrap();
    let coded = fit_with(["7", "NA", "2"], &codes).unwrap();
    assert_eq!(coded.levels("code").unwrap(), ["7", "NA", "2"]);
    assert_eq!(coded.left_out, 0);
    for (found, expected) in coded.fixed.iter().zip(&words.fixed) {
        assert_abs_diff_eq!(found.value.estimate, expected.value.estimate, epsilon = 1e-9);
    }

    let with_a_gap = [&[None], &codes[1..]].concat();
    assert_eq!(fit_with(tasks, &with_a_gap).unwrap().left_out, 1);
    assert_fails(fit_with(["a", "a", "b"], &codes), "spelt the same");
    assert_fails(fit_with(tasks, &[Some(3)]), "the code 3, and 3 levels");
}

#[test]
fn an_interrupted_fit_is_an_error_and_not_an_estimate() {
    let watch = naikan_io::Watch::new(drop);
    watch.interrupt();
    assert_fails(watch.over(|| model(FULL).fit(&trials(|_| true))), "interrupted");
}
