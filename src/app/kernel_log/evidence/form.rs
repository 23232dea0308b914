//! Matches text against the forms in the tables of patterns.
//!
//! A form matches the start of a text, in any case. Each `*` takes the text up to the next literal, or all that is left.

use std::str::FromStr;

/// What the stars of a form took. Those that it does not have are empty.
pub type Fields<'a> = [&'a str; 5];

pub fn scan<'a>(text: &'a str, form: &str) -> Option<Fields<'a>> {
    let length_of_literal = |form: &str| form.bytes().take_while(|&byte| byte != b'*').count();
    let head = form
        .bytes()
        .zip(text.bytes())
        .take_while(|(wanted, byte)| *wanted != b'*' && wanted.eq_ignore_ascii_case(byte))
        .count();
    let (mut form, mut rest, mut taken) = (&form[head..], &text[head..], Fields::default());
    for field in &mut taken {
        let Some(after_star) = form.strip_prefix('*') else { break };
        let literal;
        (literal, form) = after_star.split_at(length_of_literal(after_star));
        let end = if literal.is_empty() { rest.len() } else { find(rest, literal)? };
        (*field, rest) = (&rest[..end], &rest[end + literal.len()..]);
    }
    form.is_empty().then_some(taken)
}

/// In any case. `literal` is ASCII, and not empty.
pub fn find(text: &str, literal: &str) -> Option<usize> {
    let literal = literal.as_bytes();
    let first = literal[0].to_ascii_lowercase();
    let matches = |at: &[u8]| at[0].to_ascii_lowercase() == first && at.eq_ignore_ascii_case(literal);
    text.as_bytes().windows(literal.len()).position(matches)
}

/// In any case. `start` is ASCII.
pub fn starts_with(text: &str, start: &str) -> bool {
    text.len() >= start.len() && text.bytes().zip(start.bytes()).all(|(a, b)| a.eq_ignore_ascii_case(&b))
}

pub fn strip_prefix<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    starts_with(text, start).then(|| &text[start.len()..])
}

pub fn number<T: FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok()
}

/// How some forms start, by their first three bytes. It lets most words of a log pass with one look-up.
pub struct Starts(Vec<u64>);

impl Starts {
    const CLASSES: usize = 64;

    pub fn new(forms: impl IntoIterator<Item = &'static str>) -> Self {
        let mut thirds = vec![0; Self::CLASSES * Self::CLASSES];
        for form in forms {
            let head = form.split('*').next().unwrap_or_default().as_bytes();
            let classes = |at: usize| {
                head.get(at).map_or(0..Self::CLASSES, |&byte| Self::class(byte)..Self::class(byte) + 1)
            };
            let bits = classes(2).fold(0, |bits, class| bits | 1 << class);
            for first in classes(0) {
                classes(1).for_each(|second| thirds[first * Self::CLASSES + second] |= bits);
            }
        }
        Self(thirds)
    }

    /// The same for a letter in either case.
    const fn class(byte: u8) -> usize {
        (byte % 32 + (byte & 64) / 2) as usize
    }

    /// The places up to `last` where a word or a sign starts as one of the forms may.
    pub fn places<'a>(&'a self, text: &'a str, last: usize) -> impl Iterator<Item = usize> + 'a {
        let (bytes, mut from) = (&text.as_bytes()[..text.len().min(last + 3)], 0);
        std::iter::from_fn(move || {
            let at = self.next_place(bytes, from)?;
            from = at + 1;
            Some(at)
        })
    }

    fn next_place(&self, bytes: &[u8], from: usize) -> Option<usize> {
        let thirds = &self.0[..Self::CLASSES * Self::CLASSES];
        let [first, second, rest @ ..] = bytes.get(from..)? else { return None };
        let mut pair = Self::class(*first) * Self::CLASSES + Self::class(*second);
        for (&byte, at) in rest.iter().zip(from..) {
            let third = Self::class(byte);
            // This test comes first because it is rarely met, while no processor can foresee where words start.
            if thirds[pair] >> third & 1 == 1
                && bytes[at].is_ascii()
                && !bytes[..at].last().is_some_and(u8::is_ascii_alphanumeric)
            {
                return Some(at);
            }
            pair = pair % Self::CLASSES * Self::CLASSES + third;
        }
        None
    }
}

/// The rows of a table by the first two bytes of their forms, so that a text is tried against few of them.
pub struct Index<Row>(Vec<Vec<Row>>);

impl<Row: Copy> Index<Row> {
    /// A byte is taken modulo this, which ignores case.
    const CLASSES: usize = 32;

    pub fn new(rows: impl IntoIterator<Item = (&'static str, Row)>) -> Self {
        let mut slots = vec![Vec::new(); Self::CLASSES * Self::CLASSES];
        for (form, row) in rows {
            let head = form.split('*').next().unwrap_or_default().as_bytes();
            let classes = |at: usize| {
                let class = head.get(at).map(|&byte| usize::from(byte) % Self::CLASSES);
                class.map_or(0..Self::CLASSES, |class| class..class + 1)
            };
            for first in classes(0) {
                classes(1).for_each(|second| slots[first * Self::CLASSES + second].push(row));
            }
        }
        Self(slots)
    }

    /// The rows that may match `text`, in the table's order.
    pub fn candidates(&self, text: &str) -> &[Row] {
        let [first, second, ..] = *text.as_bytes() else { return &[] };
        &self.0[usize::from(first) % Self::CLASSES * Self::CLASSES + usize::from(second) % Self::CLASSES]
    }
}
