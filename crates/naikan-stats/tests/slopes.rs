//! Random slopes, counts, computed terms and linear models against lme4, lmerTest and emmeans.
//! `fixtures/make_slopes.R` makes the data and the answers.

mod common;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use naikan_stats::SignedRanks;
use naikan_stats::mixed::{Effect, Family, Fit, Frame, Method, MixedModel, Warning};
use serde_json::Value;

use common::{assert_fails, number};

fn column(name: &str) -> Vec<&'static str> {
    let mut lines = include_str!("fixtures/readings.csv").lines();
    let at = lines.next().unwrap().split(',').position(|found| found == name).unwrap();
    lines.map(|line| line.split(',').nth(at).unwrap()).collect()
}

fn readings() -> Frame {
    let names = include_str!("fixtures/readings.csv").lines().next().unwrap().split(',');
    names.fold(Frame::default(), |frame, name| frame.with_column(name, column(name)))
}

fn reference() -> Value {
    serde_json::from_str(include_str!("fixtures/slopes.json")).unwrap()
}

fn model(formula: &str, kind: &str) -> naikan_stats::Result<MixedModel> {
    let model = MixedModel::new(formula)?;
    Ok(match kind {
        "REML" => model.with_family(Family::Gaussian),
        "ML" => model.with_family(Family::Gaussian).with_method(Method::Ml),
        _ => model,
    })
}

fn fit(formula: &str, kind: &str) -> Fit {
    model(formula, kind).unwrap().fit(&readings()).unwrap()
}

fn fit_like(expected: &Value) -> Fit {
    let [formula, kind] = ["formula", "kind"].map(|name| expected[name].as_str().unwrap());
    println!("{formula}");
    let model = model(formula, kind).unwrap().with_quadrature(number(&expected["points"]) as usize);
    model.fit(&readings()).unwrap()
}

#[track_caller]
fn assert_fixed_effects(fit: &Fit, expected: &Value) {
    let expected = expected["fixed"].as_array().unwrap();
    assert_eq!(fit.fixed.len(), expected.len());
    for (row, expected) in fit.fixed.iter().zip(expected) {
        let Effect { estimate, se, p, df, .. } = row.value;
        assert_eq!(row.term, expected["term"]);
        assert_abs_diff_eq!(estimate, number(&expected["estimate"]), epsilon = 1e-4 * se);
        assert_relative_eq!(se, number(&expected["se"]), max_relative = 1e-3);
        assert_relative_eq!(p, number(&expected["p"]), max_relative = 2e-2);
        assert_eq!(df.is_some(), expected["df"].is_number());
        assert_relative_eq!(
            df.unwrap_or(0.0),
            expected["df"].as_f64().unwrap_or(0.0),
            max_relative = 1e-3
        );
    }
}

#[track_caller]
fn assert_random_effects(fit: &Fit, expected: &Value) {
    let expected = expected["random"].as_array().unwrap();
    let scale = fit.residual_sd.unwrap_or(1.0);
    assert_eq!(fit.random.len(), expected.len());
    for term in &fit.random {
        let is_same = |other: &&Value| {
            other["group"] == term.group && other["terms"] == Value::from(term.terms.clone())
        };
        let expected = expected.iter().find(is_same).unwrap();
        for (row, sd) in term.sd.iter().enumerate() {
            assert_abs_diff_eq!(*sd, number(&expected["sd"][row]), epsilon = 1e-4 * scale);
            for (column, found) in term.correlation[row][..row].iter().enumerate() {
                let correlation = number(&expected["correlation"][row][column]);
                assert_abs_diff_eq!(found.unwrap(), correlation, epsilon = 1e-3);
            }
        }
    }
}

#[test]
fn fits_equal_those_of_lme4() {
    for expected in reference()["fits"].as_array().unwrap() {
        let fit = fit_like(expected);
        assert_fixed_effects(&fit, expected);
        assert_random_effects(&fit, expected);
        for (found, name) in [(fit.log_lik, "log_lik"), (fit.aic, "aic"), (fit.bic, "bic")] {
            assert_abs_diff_eq!(found, number(&expected[name]), epsilon = 1e-4);
        }
        let residual_sd = expected["residual_sd"].as_f64().unwrap_or(0.0);
        assert_relative_eq!(fit.residual_sd.unwrap_or(0.0), residual_sd, max_relative = 1e-5);
        assert_eq!(fit.rows, expected["rows"]);
        assert_eq!(fit.singular, expected["singular"]);
        assert_eq!(fit.warnings.len(), usize::from(fit.singular), "{:?}", fit.warnings);
    }
}

#[test]
fn a_singular_fit_says_what_makes_it_so() {
    assert_eq!(
        fit("noise ~ cond + (1 | subject)", "REML").warnings,
        [Warning::Singular("subject".into())]
    );
    let tied = fit("tied ~ cond + (cond | subject)", "REML");
    assert_eq!(tied.warnings, [Warning::SingularCorrelation("subject".into())]);
    assert!(tied.to_string().contains("  1.00\n"), "{tied}");
}

#[test]
fn a_variance_of_zero_is_not_called_a_correlation() {
    // The subjects differ in their slopes alone, and the noise averages to zero within each cell.
    let rows = 0..96;
    let x = |row: i32| row % 2 * 2 - 1;
    let data = Frame::default()
        .with_column("subject", rows.clone().map(|row| row / 8))
        .with_column("x", rows.clone().map(x))
        .with_column("y", rows.map(|row| row / 8 * x(row) + x(row / 2)));
    let fit = model("y ~ x + (x | subject)", "REML").unwrap().fit(&data).unwrap();
    assert_eq!(fit.warnings, [Warning::Singular("subject".into())]);
    assert_eq!((fit.random[0].sd[0], fit.random[0].correlation[1][0]), (0.0, None));
}

#[test]
fn slopes_that_run_off_are_reported_and_earn_no_stars() {
    // Each subject always gives one response in each condition.
    let rows = 0..160;
    let data = Frame::default()
        .with_column("subject", rows.clone().map(|row| row / 8))
        .with_column("x", rows.clone().map(|row| row % 2))
        .with_column("y", rows.map(|row| (row / 8 + 2 * (row % 2)) % 5 > 0));
    let fit = MixedModel::new("y ~ x + (x | subject)").unwrap().fit(&data).unwrap();
    assert!(fit.warnings.contains(&Warning::SlopesRanOff("subject".into())), "{fit}");
    assert!(!fit.to_string().contains('*'), "{fit}");
}

#[test]
fn the_order_of_a_joined_group_does_not_matter() {
    let nested = fit("time ~ cond + (1 | subject/load)", "ML");
    assert_eq!(
        nested.likelihood_ratio(&fit("time ~ cond + (1 | subject:load)", "ML")).unwrap().df,
        1
    );
}

#[test]
fn quadrature_takes_counts() {
    let expected = &reference()["counts"];
    let exact = fit_like(expected);
    assert_fixed_effects(&exact, expected);
    assert_random_effects(&exact, expected);
    let laplace = fit(expected["formula"].as_str().unwrap(), "binomial");
    assert_abs_diff_eq!(exact.log_lik, laplace.log_lik, epsilon = 0.2);
}

#[test]
fn undetermined_variances_are_reported_and_spare_the_fixed_effects() {
    let expected = &reference()["overlapping"];
    let overlapping = fit_like(expected);
    assert_eq!(overlapping.warnings, [Warning::Undetermined("subject".into())]);
    assert_fixed_effects(&overlapping, expected);
    assert_abs_diff_eq!(overlapping.aic, number(&expected["aic"]), epsilon = 1e-4);

    let of_the_item = column("item").into_iter().map(|item| ["few", "many"][item.len() - 2]);
    let data = readings().with_column("size", of_the_item);
    let between = MixedModel::new("correct ~ size + (size | item)").unwrap().fit(&data).unwrap();
    assert_eq!(between.warnings, [Warning::Undetermined("item".into())]);
}

#[test]
fn a_linear_models_tests_and_means_equal_those_of_r() {
    let expected = &reference()["tests"];
    let [full, smaller] = ["full", "smaller"].map(|name| expected[name].as_str().unwrap());
    let reml = fit(full, "REML");
    let test = reml.wald("load:cond").unwrap();
    let mean = reml.marginal_mean(&[("cond", "hard")]).unwrap();
    let difference = reml.difference(&[("cond", "easy")], &[("cond", "hard")]).unwrap();
    let ratio = fit(full, "ML").likelihood_ratio(&fit(smaller, "ML")).unwrap();
    for (found, expected) in [
        (test.chi_squared / test.df as f64, &expected["f"]),
        (test.denominator_df.unwrap(), &expected["denominator_df"]),
        (test.p, &expected["f_p"]),
        (mean.estimate, &expected["mean"][0]["emmean"]),
        (mean.interval().low, &expected["mean"][0]["lower.CL"]),
        (difference.df.unwrap(), &expected["difference"][0]["df"]),
        (difference.interval().high, &expected["difference"][0]["upper.CL"]),
        (ratio.chi_squared, &expected["chi_squared"]),
        (ratio.df as f64, &expected["df"]),
    ] {
        assert_relative_eq!(found, number(expected), max_relative = 1e-4);
    }

    assert_fails(reml.likelihood_ratio(&fit(smaller, "REML")), "fit both by ML");
    assert_fails(reml.likelihood_ratio(&fit(smaller, "ML")), "in method");
    let no_offset = fit(&smaller.replace("+ offset(10 * x)", ""), "ML");
    assert_fails(fit(full, "ML").likelihood_ratio(&no_offset), "the same offsets");
    let no_slope = fit(&full.replace("(cond |", "(1 |"), "REML");
    assert_eq!(reml.likelihood_ratio(&no_slope).unwrap().df, 2);
}

#[test]
fn the_units_of_a_slope_and_of_the_response_do_not_matter() {
    let plain = fit("time ~ x + (x | subject)", "ML");
    let moved = fit("I(time + 1e9) ~ I(1000 * x + 2e6) + (I(1000 * x + 2e6) | subject)", "ML");
    assert!(moved.warnings.is_empty(), "{:?}", moved.warnings);
    assert_abs_diff_eq!(plain.log_lik, moved.log_lik, epsilon = 1e-5);
    assert_relative_eq!(plain.random[0].sd[1], 1000.0 * moved.random[0].sd[1], max_relative = 1e-5);
    assert_relative_eq!(plain.fixed[1].value.p, moved.fixed[1].value.p, max_relative = 1e-4);
}

#[test]
fn a_linear_model_without_random_terms_is_least_squares() {
    let data = Frame::default().with_column("y", [1, 3, 2, 6]).with_column("x", [0, 0, 1, 1]);
    let fit = model("y ~ x", "REML").unwrap().fit(&data).unwrap();
    let Effect { estimate, se, df, .. } = fit.fixed[1].value;
    assert_abs_diff_eq!(
        [estimate, se, df.unwrap()][..],
        [2.0, 5f64.sqrt(), 2.0][..],
        epsilon = 1e-9
    );
}

#[test]
fn any_two_words_can_be_the_response() {
    let by_numbers = fit("correct ~ cond + (1 | subject)", "binomial");
    let answered = |failure: &'static str, success: &'static str, named: Option<&str>| {
        let words =
            column("correct").into_iter().map(|cell| if cell == "1" { success } else { failure });
        let model = MixedModel::new("answer ~ cond + (1 | subject)").unwrap();
        let model = named.into_iter().fold(model, MixedModel::with_success);
        model.fit(&readings().with_column("answer", words))
    };
    let slope = |fit: &Fit| fit.fixed[1].value.estimate;

    let usual = answered("incorrect", "correct", None).unwrap();
    assert_eq!((slope(&usual), usual.success.as_deref()), (slope(&by_numbers), Some("correct")));
    assert!(
        usual
            .to_string()
            .contains("\"correct\", against \"incorrect\". R would choose the opposite")
    );
    let as_in_r = answered("incorrect", "correct", Some("incorrect")).unwrap();
    assert_abs_diff_eq!(slope(&as_in_r), -slope(&usual), epsilon = 1e-6);
    assert!(!as_in_r.to_string().contains("R would"));

    assert_eq!(slope(&answered("miss", "Hit", Some("hit")).unwrap()), slope(&by_numbers));
    assert_fails(answered("miss", "hit", None), "name the success");
    assert_fails(answered("miss", "hit", Some("win")), "no response is \"win\"; it has hit, miss");
    let three = MixedModel::new("load ~ cond").unwrap().with_success("mid");
    assert_fails(three.fit(&readings()), "it has 3: high, low, mid");
}

#[test]
fn bad_input_names_its_cause() {
    for (formula, kind, words) in [
        ("correct ~ poly(x, 2)", "binomial", "poly() is not known"),
        ("correct ~ scale(sqrt(rate))", "binomial", "sqrt() is not known"),
        ("correct ~ (s(x) | subject)", "binomial", "s() is not known"),
        ("correct ~ log(rate, 2)", "binomial", "log() cannot be read from \", 2)\""),
        ("correct ~ scale(x, 3)", "binomial", "center = and scale ="),
        ("correct ~ I(x > 0)", "binomial", "I() cannot be read"),
        ("correct ~ x^2", "binomial", "write I(x^2)"),
        ("correct ~ (x + cond)^1.5", "binomial", "a whole number"),
        ("correct ~ x:offset(rate)", "binomial", "offset() can only be added"),
        ("correct ~ x - (1 | subject)", "binomial", "a random term can only be added"),
        ("correct ~ (0 | subject)", "binomial", "neither an intercept nor a slope"),
        ("correct ~ (1 | factor(subject))", "binomial", "factor() cannot be a grouping factor"),
        ("correct ~ (x || item) + (1 | item)", "binomial", "(1 | item) is given twice"),
        ("correct ~ (x + I(2 * x) | item)", "binomial", "I(2 * x) by item is zero or repeats"),
        ("correct ~ (item | subject)", "binomial", "468 random effects are too many for 420 rows"),
        ("correct ~ log(x)", "binomial", "log(x) is NaN in row"),
        ("correct ~ log(total)", "binomial", "log(total) is -inf in row"),
        ("correct ~ log(cond)", "binomial", "and a number is needed"),
        ("correct ~ scale(0 * x)", "binomial", "never varies"),
        ("cbind(wins) ~ x", "binomial", "two counts"),
        ("cbind(wins, rate) ~ x", "binomial", "cbind() takes counts"),
        ("cbind(wins, wins - total) ~ x", "binomial", "cbind() takes counts"),
        ("cbind(wins, total) ~ x", "REML", "need the binomial family"),
        ("log(time) ~ x", "binomial", "needs the gaussian family"),
        ("time ~ x", "binomial", "take the gaussian family"),
        ("cond ~ x", "REML", "and a number is needed"),
        ("time ~ subject + (1 | subject)", "REML", "a grouping factor also among the fixed"),
        ("time ~ (1 | load:item) + (1 | item:load)", "REML", "is given twice"),
        ("time ~ x + (1 | subject:item)", "REML", "a group of its own"),
        ("I(2 * x) ~ x + (1 | item)", "REML", "no residual variance"),
    ] {
        assert_fails(model(formula, kind).and_then(|model| model.fit(&readings())), words);
    }
    let sloped = MixedModel::new("correct ~ (x | item)").unwrap();
    assert_fails(sloped.clone().with_quadrature(5).fit(&readings()), "no random slope");
    assert_fails(sloped.with_method(Method::Reml).fit(&readings()), "REML needs the gaussian");

    let of_the_item =
        readings().with_column("length", column("item").iter().map(|item| &item[1..]));
    let exact = model("length ~ x + (1 | item)", "REML").unwrap().fit(&of_the_item);
    assert_fails(exact, "no residual variance");
}

/// Each row links two neighbours, so the factor stays sparse where a dense one would have 64 million
/// entries. The response gives every group's effect, 1 or −1, with a little noise.
#[test]
fn many_crossed_groups_are_fitted() {
    const GROUPS: usize = 8_000;
    let rows = 0..4 * GROUPS;
    let subject = |row: usize| row / 4;
    let item = |row: usize| (row / 4 + row % 4) % GROUPS;
    let effect = |group: usize, salt: usize| {
        (((group * group + salt) % 7919 * 31 % 101) % 2 * 2) as f64 - 1.0
    };
    let value = |row| effect(subject(row), 1) + 2.0 * effect(item(row), 2) + 0.5 * effect(row, 3);
    let data = Frame::default()
        .with_column("subject", rows.clone().map(subject))
        .with_column("item", rows.clone().map(item))
        .with_column("y", rows.map(value));
    let fit = model("y ~ (1 | subject) + (1 | item)", "REML").unwrap().fit(&data).unwrap();
    let found = [fit.random_sd["subject"], fit.random_sd["item"], fit.residual_sd.unwrap()];
    assert!(fit.warnings.is_empty());
    assert_abs_diff_eq!(found[..], [1.0, 2.0, 0.5][..], epsilon = 0.05);
}

#[test]
fn signed_ranks_equal_those_of_r() {
    let expected = &reference()["signed_ranks"];
    let differences =
        Vec::from_iter(expected["differences"].as_array().unwrap().iter().map(number));
    let test = SignedRanks::new(&differences).unwrap();
    assert_eq!(test.statistic, number(&expected["statistic"]));
    assert_relative_eq!(test.p, number(&expected["p"]), max_relative = 1e-6);
    assert_eq!(SignedRanks::new(&[0.0, 0.0]).unwrap().p, 1.0);
    assert_fails(SignedRanks::new(&[1.0, f64::NAN]), "value 1 is NaN");
}
