//! How a call tells C what came of it: a code, a line of text, and on success a result.

use std::ffi::{c_char, c_int};
use std::fmt::Display;
use std::panic::{UnwindSafe, catch_unwind};

use crate::clock::reliability::Error;

pub const CLOCKSCOPE_OK: c_int = 0;
pub const CLOCKSCOPE_INVALID: c_int = 1;
pub const CLOCKSCOPE_INCONSISTENT: c_int = 2;
pub const CLOCKSCOPE_TOO_LITTLE_EVIDENCE: c_int = 3;
pub const CLOCKSCOPE_UNAVAILABLE: c_int = 4;
pub const CLOCKSCOPE_INTERNAL: c_int = 5;

pub struct Refusal {
    code: c_int,
    why: String,
}

impl Refusal {
    pub fn invalid(why: &dyn Display) -> Self {
        Self { code: CLOCKSCOPE_INVALID, why: why.to_string() }
    }

    pub fn inconsistent(why: &dyn Display) -> Self {
        Self { code: CLOCKSCOPE_INCONSISTENT, why: why.to_string() }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::CounterUnavailable => CLOCKSCOPE_UNAVAILABLE,
            Error::Inconsistent { .. } => CLOCKSCOPE_INCONSISTENT,
            Error::TooLittleEvidence { .. } => CLOCKSCOPE_TOO_LITTLE_EVIDENCE,
        };
        Self { code, why: error.to_string() }
    }
}

/// Runs `work`, which gives a result and a summary. A panic in it ends here.
///
/// # Safety
///
/// `result` must be null or writable, and `message` null or writable for `size` bytes.
pub unsafe fn answer<T>(
    result: *mut T,
    message: *mut c_char,
    size: usize,
    work: impl FnOnce() -> Result<(T, String), Refusal> + UnwindSafe,
) -> c_int {
    let (code, text) = match catch_unwind(work) {
        Ok(Ok((found, summary))) => {
            if !result.is_null() {
                // SAFETY: the caller vouches for the pointer.
                unsafe { result.write(found) };
            }
            (CLOCKSCOPE_OK, summary)
        }
        Ok(Err(Refusal { code, why })) => (code, why),
        Err(_) => {
            (CLOCKSCOPE_INTERNAL, "a fault in clockscope itself, of which standard error has more".into())
        }
    };
    if !message.is_null() && size > 0 {
        let length = text.floor_char_boundary(size - 1);
        // SAFETY: `length` and the terminator fit in the `size` bytes that the caller vouches for.
        unsafe {
            message.copy_from_nonoverlapping(text.as_ptr().cast(), length);
            message.add(length).write(0);
        }
    }
    code
}
