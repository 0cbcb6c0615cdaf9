//! A linear probe on any activations, for classes or for numbers. It needs no libtorch.

use std::collections::HashSet;
use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use naikan_io::{note, print, warn};
use naikan_probe::faer::Mat;
use naikan_probe::{
    Labels, Learner, Origin, Probe, Regression, Ridge, RidgeSearch, Search, read_features,
    shuffle_labels, split_groups,
};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// One part is for testing, and the others are the folds.
const PARTS: usize = 6;
/// With more classes than this, labels that are all numbers may be meant as measurements.
const FEW_CLASSES: usize = 20;

/// With --c or --alpha, one fit on all rows as they are. Without it the features are standardised,
/// a sixth of the groups is held out for testing, and the penalty is chosen by five-fold
/// cross-validation on the rest.
#[derive(Parser)]
struct Args {
    /// [rows, width], as .npy or as the safetensors that `capture` writes
    #[arg(long, value_name = "FILE")]
    features: PathBuf,
    /// The tensor to use, such as resid_post.12, if the file has several
    #[arg(long)]
    site: Option<String>,
    /// A label a line, a JSON array, .npy, or a table or JSONL with `label` and perhaps `group`
    #[arg(long, value_name = "FILE")]
    labels: PathBuf,
    /// The column or field that holds the labels [default: label]
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// The column or field whose rows stay on one side of a split [default: group]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// A classifier, or ridge regression [default: ridge for measurements, and else logistic]
    #[arg(long)]
    method: Option<Method>,
    /// The inverse strength of a classifier's penalty
    #[arg(long, allow_negative_numbers = true)]
    c: Option<f64>,
    /// The strength of ridge regression's penalty
    #[arg(long, allow_negative_numbers = true, conflicts_with_all = ["c", "balanced"])]
    alpha: Option<f64>,
    /// Weigh each class the same
    #[arg(long)]
    balanced: bool,
    /// Standardise the features for a single fit too
    #[arg(long)]
    standardise: bool,
    /// Decides the split
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Save the probe as safetensors; it replaces an earlier probe and nothing else
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print everything as JSON, the coefficients included
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    Logistic,
    Svm,
    MeanDifference,
    Ridge,
}

struct Data {
    features: Mat<f64>,
    origin: Option<Origin>,
    labels: Labels,
}

fn choose_method(args: &Args, labels: &Labels) -> Method {
    if let Some(method) = args.method {
        return method;
    }
    if args.alpha.is_some() || labels.are_measurements() {
        note("The labels are measurements, so this is a ridge regression; see --method");
        return Method::Ridge;
    }
    if labels.numbers().is_ok() && HashSet::<_>::from_iter(&labels.labels).len() > FEW_CLASSES {
        warn("each number is taken for a class; for a regression give --method ridge");
    }
    Method::Logistic
}

/// Each row's fold, or nothing for a test row. Each of the `strata` is spread evenly.
fn folds(strata: &[impl Ord], labels: &Labels, seed: u64) -> Result<Vec<Option<usize>>> {
    let groups = labels.groups.clone().unwrap_or_else(|| {
        warn("there are no groups, so related rows may be on both sides; see --group");
        (0..strata.len()).map(|row| row.to_string()).collect()
    });
    // The largest group always goes to part 0, so the seed picks the test part too.
    let test_part = PARTS - 1 - (seed % PARTS as u64) as usize;
    let parts = split_groups(strata, &groups, &[1.0; PARTS], seed)?;
    Ok(parts.into_iter().map(|part| if part == test_part { None } else { Some(part) }).collect())
}

fn classify(args: &Args, method: Method, data: Data) -> Result<Value> {
    if args.alpha.is_some() {
        return Err("--alpha is for ridge regression; a classifier takes --c".into());
    }
    let Data { features, origin, labels } = data;
    let learner = match method {
        Method::Svm => Learner::svm(),
        Method::MeanDifference => Learner::mean_difference(),
        _ => Learner::logistic(),
    };
    let searches_for_c = args.c.is_none() && method != Method::MeanDifference;
    let learner =
        learner.with_balance(args.balanced).with_standardising(args.standardise || searches_for_c);
    let (probe, mut report) = if let Some(c) = args.c {
        let probe = learner.with_c(c).fit(&features, &labels.labels)?;
        let report = json!({"c": c, "converged": probe.converged()});
        (probe, report)
    } else {
        let folds = folds(&labels.labels, &labels, args.seed)?;
        let found = Search::new(learner).cross_validate(&features, &labels.labels, &folds)?;
        let report = json!({
            "c": found.c,
            "converged": found.converged,
            "validation_macro_f1": found.validation_f1,
            "test_macro_f1": found.tested()?.macro_f1,
            "test_rows": found.tested()?.rows.len(),
        });
        (found.probe, report)
    };
    if report["converged"] == false {
        warn("a fit did not converge; scale the features or lower C");
    }

    report["classes"] = json!(probe.classes());
    if args.json {
        let rows = probe.weights().row_iter().map(|row| Vec::from_iter(row.iter().copied()));
        let rows = Vec::from_iter(rows);
        (report["coef"], report["intercept"]) = match probe.intercepts() {
            [only] => (json!(rows[0]), json!(only)),
            several => (json!(rows), json!(several)),
        };
    }
    if let Some(out) = &args.out {
        probe.with_origin(origin).save(out)?;
    }
    Ok(report)
}

fn regress(args: &Args, data: Data) -> Result<Value> {
    if args.c.is_some() || args.balanced {
        let problem = "--c and --balanced are for classes; a regression takes --alpha, and \
                       --method logistic makes each number a class";
        return Err(problem.into());
    }
    let Data { features, origin, labels } = data;
    let values = labels.numbers()?;
    let (regression, mut report) = if let Some(alpha) = args.alpha {
        let ridge = Ridge::new(alpha).with_standardising(args.standardise);
        (ridge.fit(&features, &values)?, json!({"method": "ridge", "alpha": alpha}))
    } else {
        let folds = folds(&vec![(); values.len()], &labels, args.seed)?;
        let found = RidgeSearch::default().cross_validate(&features, &values, &folds)?;
        let shuffled = shuffle_labels(&values, &folds, args.seed)?;
        let control = RidgeSearch::default().cross_validate(&features, &shuffled, &folds)?;
        let report = json!({
            "method": "ridge",
            "alpha": found.alpha,
            "validation_r2": found.validation_r2,
            "test_r2": found.test_r2,
            "shuffled_control_test_r2": control.test_r2,
            "test_rows": folds.iter().filter(|fold| fold.is_none()).count(),
        });
        (found.regression, report)
    };

    if args.json {
        report["coef"] = json!(regression.weights());
        report["intercept"] = json!(regression.intercept());
    }
    if let Some(out) = &args.out {
        regression.with_origin(origin).save(out)?;
    }
    Ok(report)
}

fn run(args: Args) -> Result<()> {
    let labels = Labels::read_column(&args.labels, args.label.as_deref(), args.group.as_deref())?;
    let method = choose_method(&args, &labels);
    if let Some(out) = &args.out {
        let format = if method == Method::Ridge { Regression::FORMAT } else { Probe::FORMAT };
        format.check_output(out, &[&args.features, &args.labels])?;
    }
    let features = read_features(&args.features, args.site.as_deref())?;
    let origin = Origin::of_array(&args.features, args.site.as_deref())?;
    let data = Data { features, origin, labels };
    let report = match method {
        Method::Ridge => regress(&args, data)?,
        _ => classify(&args, method, data)?,
    };
    if args.json {
        return Ok(print(report)?);
    }
    for (name, value) in report.as_object().into_iter().flatten() {
        print(format!("{name}: {value}"))?;
    }
    Ok(())
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
