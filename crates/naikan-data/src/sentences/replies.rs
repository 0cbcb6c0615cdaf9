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

/// `[Yes]` or `[No]`. Without brackets, a line that is only the word, or starts "Yes," or
/// "Answer: No", also counts. A reply that gives both, or neither, has no answer.
pub fn read_answer(reply: &str) -> Option<bool> {
    let reply = plain(reply);
    let mut answers: Vec<_> =
        reply.split('[').skip(1).filter_map(|rest| yes_or_no(rest.split_once(']')?.0)).collect();
    if answers.is_empty() {
        let bare = |line: &str| {
            let line = ["answer:", "answer is"]
                .iter()
                .find_map(|lead| line.split_once(lead))
                .map_or(line, |parts| parts.1);
            yes_or_no(line.trim_start_matches([':', ' ']).split([',', '.']).next()?)
        };
        answers.extend(reply.lines().filter_map(bare));
    }
    answers.dedup();
    if let [answer] = answers[..] { Some(answer) } else { None }
}

/// The last total that a reply gives for the sum called `name`, as in `(x1, 7 + 3, 10)`,
/// `x1 = 10` or `x1: 7 + 3 = 10`.
pub fn read_sum(reply: &str, name: &str) -> Option<u64> {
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
        if decimal || (in_tuple && !rest.starts_with(')')) {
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
