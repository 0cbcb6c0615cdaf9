//! A linear probe on any activations. It needs no libtorch.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use naikan_probe::{Labels, Learner, Probe, Search, read_features, split_groups};
use serde_json::json;

/// With --c, one fit on all rows as they are. Without it the features are standardised, a sixth of
/// the groups is held out for testing, and C is chosen by five-fold cross-validation on the rest.
#[derive(Parser)]
struct Args {
    /// [rows, width], as .npy or as the safetensors that `capture` writes
    #[arg(long, value_name = "FILE")]
    features: PathBuf,
    /// The tensor to use, such as resid_post.12, if the file has several
    #[arg(long)]
    site: Option<String>,
    /// A label a line, a table or JSONL with `label` and perhaps `group`, or .npy
    #[arg(long, value_name = "FILE")]
    labels: PathBuf,
    /// The column or field whose rows stay on one side of a split [default: group]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// The classifier
    #[arg(long, default_value = "logistic", value_parser = ["logistic", "svm", "mean-difference"])]
    method: String,
    /// The inverse strength of the penalty
    #[arg(long, allow_negative_numbers = true)]
    c: Option<f64>,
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

fn run(args: Args) -> Result<(), Box<dyn Error>> {
    if let Some(out) = &args.out {
        Probe::FORMAT.check_output(out, &[&args.features, &args.labels])?;
    }
    let features = read_features(&args.features, args.site.as_deref())?;
    let Labels { labels, groups, .. } = Labels::read(&args.labels, args.group.as_deref())?;
    let learner = match args.method.as_str() {
        "svm" => Learner::svm(),
        "mean-difference" => Learner::mean_difference(),
        _ => Learner::logistic(),
    };
    let learner = learner.with_balance(args.balanced).with_standardising(
        args.standardise || args.c.is_none() && args.method != "mean-difference",
    );
    let (probe, mut report) = if let Some(c) = args.c {
        let probe = learner.with_c(c).fit(&features, &labels)?;
        let report = json!({"c": c, "converged": probe.converged()});
        (probe, report)
    } else {
        let groups = groups.unwrap_or_else(|| {
            naikan_io::warn(
                "there are no groups, so related rows may be on both sides; see --group",
            );
            (0..labels.len()).map(|row| row.to_string()).collect()
        });
        // The largest group always goes to part 0, so the seed picks the test part too.
        let parts = split_groups(&labels, &groups, &[1.0; 6], args.seed)?;
        let folds = Vec::from_iter(
            parts
                .into_iter()
                .map(|part| Some(part).filter(|&part| part as u64 != 5 - args.seed % 6)),
        );
        let found = Search::new(learner).cross_validate(&features, &labels, &folds)?;
        let test = found.test.ok_or("no test rows")?;
        let report = json!({"c": found.c, "converged": found.converged, "validation_macro_f1": found.validation_f1, "test_macro_f1": test.macro_f1, "test_rows": test.rows.len()});
        (found.probe, report)
    };
    if report["converged"] == false {
        naikan_io::warn("a fit did not converge; scale the features or lower C");
    }
    args.out.iter().try_for_each(|path| probe.save(path))?;
    report["classes"] = json!(probe.classes());
    if !args.json {
        let lines = report
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| format!("{name}: {value}"));
        return Ok(naikan_io::print(Vec::from_iter(lines).join("\n"))?);
    }
    let rows =
        Vec::from_iter(probe.weights().row_iter().map(|row| Vec::from_iter(row.iter().copied())));
    (report["coef"], report["intercept"]) = match probe.intercepts() {
        [only] => (json!(rows[0]), json!(only)),
        several => (json!(rows), json!(several)),
    };
    Ok(naikan_io::print(report)?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
