//! What the name of an event in `perf script` text says about its samples.

/// What made the processor take a sample, with the best source of branch stacks first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    TakenBranches,
    /// Raw event 0xc4, which counts taken branches on AMD and all branches on Intel.
    RawC4,
    Instructions,
    Cycles,
    Timer,
    /// Another event, or one that the text does not name.
    Other,
}

/// Which instruction the address of a sample names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// The one after that which caused the sample.
    Interrupt,
    /// The one that caused it: `pp` and above.
    Exact,
    /// `P` asks for the best there is. Where there is none, perf falls back to interrupts and keeps the name.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Event {
    pub trigger: Trigger,
    /// The kind of core that counted, such as `cpu_atom`. It is empty for the only kind, and for the P-cores
    /// of a hybrid Intel processor, which is where an event with no PMU in its name counts.
    pub pmu: String,
    pub precision: Precision,
}

impl Event {
    /// Reads `NAME[:MODIFIERS]`, `NAME/TERMS/[MODIFIERS]` or `PMU/NAME,TERMS/[MODIFIERS]`.
    pub fn parse(text: &str) -> Self {
        let is_modifiers = |part: &&str| part.chars().all(|letter| "ukhHGIpPSDWebR".contains(letter));
        let modifiers: String = text.split([':', '/']).skip(1).filter(is_modifiers).collect();
        let precision = match modifiers.matches('p').count() {
            2.. => Precision::Exact,
            _ if modifiers.contains('P') => Precision::Unknown,
            _ => Precision::Interrupt,
        };
        let text = text.to_lowercase();
        let (first, terms) = text.split_once('/').unwrap_or((&text, ""));
        if let Some(trigger) = trigger_of(first, "") {
            return Self { trigger, pmu: String::new(), precision };
        }
        let pmu = if terms.is_empty() || matches!(first, "cpu" | "cpu_core") { "" } else { first };
        let terms = || terms.split('/').next().unwrap_or_default().split(',');
        // A threshold or an inversion makes an event count cycles in which something holds.
        let is_altered = ["cmask", "inv", "edge"].iter().any(|name| term_value(terms(), name) > Some(0));
        let code = term_value(terms(), "config")
            .or_else(|| Some(term_value(terms(), "event")? | term_value(terms(), "umask").unwrap_or(0) << 8));
        let trigger = match code {
            _ if is_altered => None,
            Some(code) => trigger_of_code(code, pmu),
            None => terms().find_map(|term| trigger_of(term, pmu)),
        };
        Self { trigger: trigger.unwrap_or(Trigger::Other), pmu: pmu.to_owned(), precision }
    }
}

/// The number in a term such as `umask=0x20`. A name alone means 1.
fn term_value<'a>(mut terms: impl Iterator<Item = &'a str>, name: &str) -> Option<u64> {
    terms.find_map(|term| match term.strip_prefix(name)? {
        "" => Some(1),
        rest => match rest.strip_prefix("=0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => rest.strip_prefix('=')?.parse().ok(),
        },
    })
}

/// Only events that count every taken branch are listed: `taken_jcc`, `cond_taken` and the like count a part.
fn trigger_of(name: &str, pmu: &str) -> Option<Trigger> {
    // libpfm has a colon where perf has a dot.
    let name = name.replace("br_inst_retired:", "br_inst_retired.");
    match name.split(':').next()? {
        "cycles" | "cpu-cycles" | "cpu_cycles" | "ls_not_halted_cyc" => Some(Trigger::Cycles),
        "cpu_clk_unhalted.thread" | "cpu_clk_unhalted.thread_p" => Some(Trigger::Cycles),
        "cpu_clk_unhalted.core" | "cpu_clk_unhalted.core_p" => Some(Trigger::Cycles),
        "instructions" | "inst_retired" | "ex_ret_instr" => Some(Trigger::Instructions),
        "inst_retired.any" | "inst_retired.any_p" | "inst_retired.prec_dist" => Some(Trigger::Instructions),
        "cpu-clock" | "task-clock" => Some(Trigger::Timer),
        "br_inst_retired.near_taken"
        | "br_inst_retired.all_taken_branches"
        | "br_inst_retired.taken"
        | "branch-brs"
        | "ex_ret_brn_tkn"
        | "retired_taken_branch_instructions"
        | "pm_br_taken_cmpl" => Some(Trigger::TakenBranches),
        name => {
            let digits = name.strip_prefix("r0x").or(name.strip_prefix('r'))?;
            trigger_of_code(u64::from_str_radix(digits, 16).ok()?, pmu)
        }
    }
}

fn trigger_of_code(code: u64, pmu: &str) -> Option<Trigger> {
    match (code, pmu) {
        (0x20c4, "") | (0xc0c4, "cpu_atom" | "cpu_lowpower") => Some(Trigger::TakenBranches),
        (0xc4, "") => Some(Trigger::RawC4),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_triggers(trigger: Trigger, names: &str) {
        for name in names.split_whitespace() {
            assert_eq!(Event::parse(name).trigger, trigger, "{name}");
        }
    }

    #[test]
    fn only_events_that_count_every_taken_branch_set_the_scale() {
        assert_triggers(
            Trigger::TakenBranches,
            "br_inst_retired.near_taken:upp BR_INST_RETIRED:NEAR_TAKEN r20c4:u r20c4/branch_type=any/u \
             cpu/branch-brs/ ex_ret_brn_tkn cpu/event=0xc4,umask=0x20/pp cpu_atom/rc0c4/",
        );
        assert_triggers(Trigger::RawC4, "rc4:u r00c4 rc4/branch_type=any/u cpu/event=196,period=5/");
        assert_triggers(
            Trigger::Other,
            "branches br_inst_retired.not_taken br_inst_retired.taken_jcc br_inst_retired.cond_taken \
             br_inst_exec.taken_direct_jump br_misp_retired.near_taken ex_ret_brn_tkn_misp ref-cycles \
             cpu_atom/r20c4/ cpu/event=0xc4,umask=0x20,cmask=2/ cpu/inst_retired.any_p,inv,cmask=16/",
        );
    }

    #[test]
    fn terms_and_modifiers_do_not_hide_the_event() {
        assert_triggers(
            Trigger::Cycles,
            "cycles:ppp cycles/period=1000003/u cpu_core/cycles:Pu/ cpu/period=7,cpu-cycles/ armv8_pmuv3_0/cycles/",
        );
        assert_triggers(Trigger::Timer, "cpu-clock/period=1000003,branch_type=no/u task-clock:u");
        assert_eq!(
            ["cpu_core/cycles/", "cpu_atom/cycles/u"].map(|name| Event::parse(name).pmu),
            ["", "cpu_atom"]
        );
    }

    #[test]
    fn only_pp_and_above_promise_an_exact_address() {
        for (name, precision) in [
            ("cycles:upp", Precision::Exact),
            ("cpu_core/cycles/ppp", Precision::Exact),
            ("cpu_atom/cycles:ppu/", Precision::Exact),
            ("cycles:P", Precision::Unknown),
            ("cpu_core/cycles:Pu/", Precision::Unknown),
            ("cycles:p", Precision::Interrupt),
            ("cpu/cpu-cycles,period=9/u", Precision::Interrupt),
        ] {
            assert_eq!(Event::parse(name).precision, precision, "{name}");
        }
    }
}
