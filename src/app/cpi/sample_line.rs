//! Splits one sample of `perf script` text into its fields, whichever of them were printed.

use super::layout::{RecordedName, UNKNOWN};
use crate::app::base::sys::perf::Branch;

/// perf pads a period to this width, and a pid to five or seven columns.
const PERIOD_COLUMNS: usize = 10;
/// perf aligns the name of the command to end in this column.
const COMMAND_COLUMNS: usize = 16;
/// The kernel's `PID_MAX_LIMIT`.
const LARGEST_PID: u64 = 1 << 22;

/// `[COMM] [PID] [[CPU]] [TIME:] [PERIOD] [EVENT:] [IP [SYMBOL] [(DSO)]] [BRANCH]...`
#[derive(Debug, Default)]
pub struct SampleLine<'a> {
    pub pid: Option<u64>,
    pub period: Option<u64>,
    pub event: Option<&'a str>,
    pub address: Option<u64>,
    /// Newest first.
    pub stack: Vec<Branch>,
    /// Whether the stack was printed as `brstacksym` only, which has no addresses.
    pub has_symbolic_stack: bool,
    /// The words after the address.
    names: &'a [&'a str],
}

impl<'a> SampleLine<'a> {
    /// `words` are slices of `line`, whose padding tells a period from a pid. `None` if the stack is damaged.
    pub fn parse(line: &str, words: &'a [&'a str]) -> Option<Self> {
        let stack_start = words.iter().position(|word| starts_entry(word)).unwrap_or(words.len());
        let (head, entries) = words.split_at(stack_start);
        let mut sample = Self { stack: branches(entries)?, ..Self::of_head(line, head) };
        if head.iter().any(|word| has_branch_flags(word)) {
            sample.has_symbolic_stack = true;
            sample.names = before_symbolic_stack(sample.names);
        }
        Some(sample)
    }

    fn of_head(line: &str, words: &'a [&'a str]) -> Self {
        let is_time = |word: &str| word.strip_suffix(':').is_some_and(|time| time.parse::<f64>().is_ok());
        let time = words.iter().position(|word| is_time(word));
        let after_time = time.map_or(0, |time| time + 1);
        let is_event = |&index: &usize| {
            words[index].ends_with(':') && words.get(index + 1).is_none_or(|next| hex(next).is_some())
        };
        let Some(event) = (after_time..words.len()).find(is_event) else {
            let before = &words[..time.unwrap_or(words.len().saturating_sub(1))];
            return Self { pid: before.iter().rev().find_map(|word| pid(word)), ..Self::default() };
        };
        let number = words[after_time..event].last().and_then(|word| word.parse().ok());
        let period = number.filter(|&number| {
            time.is_some() || number > LARGEST_PID || ends_with_period(line, &words[..event])
        });
        let before = &words[..time.unwrap_or(event - usize::from(period.is_some()))];
        Self {
            pid: before.iter().rev().find_map(|word| pid(word)),
            period: period.filter(|&period| period > 0),
            event: words[event].strip_suffix(':'),
            address: words.get(event + 1).and_then(|address| hex(address)),
            names: words.get(event + 2..).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// The module and function in `SYMBOL[+OFFSET] [(DSO)]`, if either was printed.
    pub fn recorded_name(&self) -> Option<RecordedName> {
        let text = self.names.join(" ");
        if text.is_empty() {
            return None;
        }
        let split = text
            .strip_suffix(')')
            .and_then(|open| open.rsplit_once(" (").or(open.strip_prefix('(').map(|dso| ("", dso))));
        let (symbol, module) = split.unwrap_or((&text, ""));
        let symbol = symbol.rsplit_once("+0x").map_or(symbol, |(name, _)| name);
        let function = if symbol.is_empty() { UNKNOWN } else { symbol };
        Some(RecordedName { module: module.to_owned(), function: function.to_owned() })
    }
}

/// Whether the number that ends `words` is the period. It may also be the pid, when no period was printed.
fn ends_with_period(line: &str, words: &[&str]) -> bool {
    let end_column = |word: &str| word.as_ptr().addr() - line.as_ptr().addr() + word.len();
    match *words {
        [] => false,
        [number] => end_column(number) >= PERIOD_COLUMNS,
        [.., previous, number] => {
            // The name of a command may itself end in a number, as `worker 2` does.
            let ends_command = end_column(previous) == COMMAND_COLUMNS && pid(words[0]).is_none();
            let is_cpu = previous.strip_prefix('[').and_then(|rest| pid(rest.strip_suffix(']')?)).is_some();
            let follows_pid = is_cpu || (pid(previous).is_some() && !ends_command);
            follows_pid || end_column(number) - end_column(previous) > PERIOD_COLUMNS
        }
    }
}

pub fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text), 16).ok()
}

/// `PID` or `PID/TID`.
pub fn pid(word: &str) -> Option<u64> {
    word.split('/').next()?.parse().ok()
}

fn starts_entry(word: &str) -> bool {
    word.get(..2).is_some_and(|prefix| prefix.eq_ignore_ascii_case("0x")) && word.contains('/')
}

/// Whether the word holds an entry's `/IN_TX/ABORT` flags.
fn has_branch_flags(word: &str) -> bool {
    ["/-/-", "/X/-", "/X/A", "/-/A"].iter().any(|flags| word.contains(flags))
}

/// `FROM/TO/PREDICTED/IN_TX/ABORT/CYCLES/...`. Old versions end before the cycles.
fn branch(word: &str) -> Option<Branch> {
    let mut fields = word.split('/');
    let (from, to, _predicted) = (hex(fields.next()?)?, hex(fields.next()?)?, fields.next()?);
    Some(Branch { from, to, cycles: fields.nth(2).and_then(|cycles| cycles.parse().ok()).unwrap_or(0) })
}

/// With the `dso` field, each address of an entry is followed by its file in brackets.
fn branches(words: &[&str]) -> Option<Vec<Branch>> {
    if !words.iter().any(|word| word.contains('(')) {
        return bare_branches(words);
    }
    let mut depth = 0;
    let mut bare = words.join(" ");
    bare.retain(|c| {
        let outside = depth == 0 && c != '(';
        depth += i32::from(c == '(') - i32::from(c == ')');
        outside
    });
    bare_branches(&bare.split_whitespace().collect::<Vec<_>>())
}

/// Only the same stack again, as `brstacksym`, may follow the entries.
fn bare_branches(words: &[&str]) -> Option<Vec<Branch>> {
    let (entries, rest) = words.split_at(words.iter().take_while(|word| starts_entry(word)).count());
    let is_whole = rest.last().is_none_or(|word| has_branch_flags(word));
    if is_whole { entries.iter().map(|word| branch(word)).collect() } else { None }
}

/// The sample's own `SYMBOL [(DSO)]`. Symbols hold spaces, so the stack's first word need not look like one.
fn before_symbolic_stack<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let is_file = |word: &&str| word.starts_with("(/") || word.starts_with("([");
    let symbol = &words[..words.iter().take_while(|word| !word.contains('/') && !is_file(word)).count()];
    if words.get(symbol.len()).is_some_and(is_file) {
        let file = words[symbol.len()..].iter().position(|word| word.ends_with(')'));
        return &words[..file.map_or(symbol.len(), |last| symbol.len() + last + 1)];
    }
    // A symbol ends at its offset or, if offsets were not printed, where its brackets close.
    let mut depth = 0;
    let closes = |word: &&str| {
        depth += word.matches(['(', '<']).count() as isize - word.matches([')', '>']).count() as isize;
        depth <= 0
    };
    let last = symbol.iter().position(|word| word.contains("+0x")).or_else(|| symbol.iter().position(closes));
    &symbol[..last.map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read<T>(line: &str, fields: impl FnOnce(SampleLine) -> T) -> T {
        let words: Vec<_> = line.split_whitespace().collect();
        fields(SampleLine::parse(line, &words).unwrap())
    }

    #[test]
    fn a_number_before_the_event_is_told_by_its_column() {
        for (start, pid, period) in [
            ("  812 ", Some(812), None),
            ("3120457 ", Some(3_120_457), None),
            ("      2003 ", None, Some(2003)),
            ("20000003 ", None, Some(20_000_003)),
            ("  812       2003 ", Some(812), Some(2003)),
            ("  812/813   ", Some(812), None),
            ("812 2003 ", Some(812), Some(2003)),
            ("              sh   812 ", Some(812), None),
            ("              sh       2003 ", None, Some(2003)),
            ("        worker 2   812 ", Some(812), None),
            ("        worker 2   812       2003 ", Some(812), Some(2003)),
            ("  812 [003] ", Some(812), None),
            ("[003] 2003 ", None, Some(2003)),
            ("sh 812 4.5: 2003 ", Some(812), Some(2003)),
        ] {
            let line = format!("{start}cycles:u:      401000 main");
            assert_eq!(read(&line, |sample| (sample.pid, sample.period)), (pid, period), "{line}");
        }
    }

    #[test]
    fn a_stack_of_symbols_stays_out_of_the_samples_name() {
        let stack = |name: &str, file: &str| format!("{name}+0x9{file}/[unknown]{file}/M/-/-/2/  ").repeat(2);
        for (names, function, module) in [
            (format!("hash+0x4 {}", stack("hash", "")), "hash", ""),
            (format!("hash {}", stack("mix(int, char)", "")), "hash", ""),
            (format!("f<a, b> {}", stack("f<a, b>", "")), "f<a, b>", ""),
            (format!("operator new+0x4 {}", stack("operator new", "")), "operator new", ""),
            (format!("hash+0x4 (/opt/my app) {}", stack("hash", "(/opt/my app)")), "hash", "/opt/my app"),
            (format!("[unknown] ([vdso]) {}", stack("hash", "([vdso])")), UNKNOWN, "[vdso]"),
        ] {
            let found =
                read(&format!("cycles: 5010 {names}"), |it| (it.has_symbolic_stack, it.recorded_name()));
            let name = RecordedName { module: module.into(), function: function.into() };
            assert_eq!(found, (true, Some(name)), "{names}");
        }
        assert_eq!(read(&format!("cycles: 5010 {}", stack("hash", "")), |it| it.recorded_name()), None);
        let both = format!("cycles: 5010 hash 0x5019/0x5000/M/-/-/2/ {}", stack("f(int, char)", ""));
        assert_eq!(read(&both, |it| (it.stack.len(), it.has_symbolic_stack)), (1, false));
    }
}
