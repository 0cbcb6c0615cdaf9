//! How much of a FOLIO file the grammar reads, and how often it agrees with the gold formulas.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use naikan_io::{print, read_jsonl};
use naikan_logic::{Agreement, FolioRow, Formula, Paraphraser, Rules, agreement};

/// Counts over a FOLIO file's distinct premises.
#[derive(Parser)]
struct Args {
    /// FOLIO's JSONL
    file: PathBuf,
    /// Also list each premise whose formula aligns with the gold one and is not equivalent
    #[arg(long)]
    differences: bool,
}

fn share(what: &str, flags: impl IntoIterator<Item = bool>) -> naikan_io::Result<()> {
    let flags: Vec<_> = flags.into_iter().collect();
    let (count, total) = (flags.iter().filter(|&&flag| flag).count(), flags.len());
    print(format_args!(
        "{what}: {count} of {total} ({:.1}%)",
        100.0 * count as f64 / total.max(1) as f64
    ))
}

fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let (mut premises, mut formulas) = (BTreeMap::new(), BTreeMap::new());
    for (_, row) in read_jsonl::<FolioRow>(&args.file)? {
        let texts = row.premise_formulas.unwrap_or_default();
        formulas.extend(texts.iter().map(|text| (text.clone(), text.parse::<Formula>().ok())));
        // Lists of different lengths cannot be paired.
        let paired = texts.len() == row.premises.len();
        for (at, premise) in row.premises.into_iter().enumerate() {
            let gold: &mut Option<Formula> = premises.entry(premise).or_default();
            if paired && gold.is_none() {
                *gold = formulas[&texts[at]].clone().filter(|gold| gold.check_closed().is_ok());
            }
        }
    }
    share("Gold formulas that parse", formulas.values().map(Option::is_some))?;

    let sentences: Vec<_> = premises.keys().map(String::as_str).collect();
    let results = Paraphraser::default().paraphrase(&sentences)?;
    let by_paper =
        Paraphraser::default().with_rewriter(Rules::named(&["paper"])?).paraphrase(&sentences)?;
    let universal =
        |sentence: &str| ["All ", "Every ", "No "].iter().any(|s| sentence.starts_with(s));
    let universals = sentences.iter().zip(&results).filter(|pair| universal(pair.0));
    share("Premises that parse", results.iter().map(|result| result.reading.is_ok()))?;
    share("  of those with All, Every or No", universals.map(|pair| pair.1.reading.is_ok()))?;
    share(
        "With a checked paraphrase",
        results.iter().map(|result| !result.paraphrases.is_empty()),
    )?;
    share(
        "  by the paper's rules alone",
        by_paper.iter().map(|result| !result.paraphrases.is_empty()),
    )?;

    let mut agreements = Vec::new();
    for ((sentence, gold), result) in premises.iter().zip(&results) {
        let (Some(gold), Ok(ours)) = (gold, &result.reading) else { continue };
        let found = agreement(ours.formula(), gold)?;
        if args.differences && found == Agreement::Different {
            print(format_args!("{sentence}\n  ours: {}\n  gold: {gold}", ours.formula()))?;
        }
        agreements.push(found);
    }
    share(
        "Equivalent to the gold formula",
        agreements.iter().map(|&a| a == Agreement::Equivalent),
    )?;
    agreements.retain(|&found| found != Agreement::Unaligned);
    Ok(share("  of those that align", agreements.iter().map(|&a| a == Agreement::Equivalent))?)
}

fn main() -> ExitCode {
    naikan_io::exit_code(run(Args::parse()))
}
