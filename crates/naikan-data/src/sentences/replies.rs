//! Reads the answer and the sums out of what a model wrote.

/// What follows any reasoning in `<think>`, in lower case and without Markdown or LaTeX marks.
fn plain(reply: &str) -> String {
    let reply = match reply.rsplit_once("</think>") {
        Some((_, after)) => after,
        None if reply.contains("<think>") => "",
        None => reply,
    };
    reply
        .to_lowercase()
        .replace("\\text", "")
        .replace(['*', '_', '`', '\\', '$', '{', '}', '"', '\''], "")
}

fn yes_or_no(word: &str) -> Option<bool> {
    ["no", "yes"]
        .iter()
        .position(|known| *known == word.trim().trim_end_matches(['.', '!']))
        .map(|at| at == 1)
}

/// `[Yes]` or `[No]`. Without brackets the word counts where it begins a line, or follows the sums
/// or "Answer:" there, as in "No, it did not." A reply that gives both, or neither, has no answer.
pub fn read_answer(reply: &str) -> Option<bool> {
    let reply = plain(reply);
    if reply.contains("not [") {
        return None;
    }
    let mut answers: Vec<_> =
        reply.split('[').skip(1).filter_map(|rest| yes_or_no(rest.split_once(']')?.0)).collect();
    if answers.is_empty() {
        let bare = |line: &str| {
            let mut line =
                if line.trim_start().starts_with('(') { line.rsplit(')').next()? } else { line };
            for lead in ["the ", "final ", "answer", "is"] {
                line = line.trim_start_matches([' ', ':', '.', ',', '-']);
                line = line.strip_prefix(lead).unwrap_or(line);
            }
            yes_or_no(line.trim_start_matches([':', ' ']).split([',', '.']).next()?)
        };
        answers.extend(reply.lines().filter_map(bare));
    }
    answers.dedup();
    if let [answer] = answers[..] { Some(answer) } else { None }
}

/// [`read_wide_sum`] for a total that fits 64 bits.
pub fn read_sum(reply: &str, name: &str) -> Option<u64> {
    read_wide_sum(reply, name)?.try_into().ok()
}

/// The last total that a reply gives for the sum called `name`, as in `(x1, 7 + 3, 10)`,
/// `x1 = 10` or `x1: 7 + 3 = 10`.
pub fn read_wide_sum(reply: &str, name: &str) -> Option<u128> {
    let reply = plain(reply);
    let total = |(at, _): (usize, &str)| {
        let (before, after) = (&reply[..at], &reply[at + name.len()..]);
        let after = after
            .trim_start_matches(' ')
            .strip_prefix([',', '=', ':'])
            .filter(|_| !before.ends_with(char::is_alphanumeric))?;
        // It runs to the next thing that is not arithmetic.
        let end =
            after.find(|c: char| !c.is_ascii_digit() && !" +=,".contains(c)).unwrap_or(after.len());
        let (sum, rest) = after.split_at(end);
        let in_tuple = before.trim_end().ends_with('(');
        let decimal = rest
            .strip_prefix('.')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        // In "x1: 7 plus 3", the 7 is no total.
        let ends = if in_tuple {
            rest.starts_with(')')
        } else {
            !rest.starts_with(|c: char| c.is_alphabetic() || c == '(')
                || sum.trim_end().ends_with(',')
        };
        if decimal || !ends {
            return None;
        }
        let fields = sum.trim_end_matches([' ', ',']).rsplit('=').next()?;
        let last =
            if in_tuple { fields.rsplit(", ").next() } else { fields.split(", ").next() }?.trim();
        let thousands =
            last.split(',').skip(1).all(|group| group.len() == 3) && !last.contains('+');
        if thousands {
            last.replace(',', "").parse().ok()
        } else {
            last.rsplit(',').next()?.parse().ok()
        }
    };
    reply.rmatch_indices(name).find_map(total)
}
