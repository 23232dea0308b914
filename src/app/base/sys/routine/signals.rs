//! Signal handlers that note where a routine was. They are installed only in a [`super::Child`].

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use super::child::{Log, now};
use crate::counter::units::Nanos;

/// Far longer than a signal takes to handle, so that the routine runs undisturbed in between.
const TIMER_DELAY_US: std::ops::Range<i64> = 100..200;

pub(super) static LOG: OnceLock<&Log> = OnceLock::new();
static SAMPLE_UNTIL: AtomicI64 = AtomicI64::new(0);
static RANDOM_STATE: AtomicU64 = AtomicU64::new(0);

type Handler = extern "C" fn(libc::c_int, *mut libc::siginfo_t, &mut libc::ucontext_t);

pub(super) fn install(log: &'static Log, signal: libc::c_int, handler: Handler) {
    LOG.get_or_init(|| log);
    // SAFETY: zeros are a valid `sigaction` and an empty signal set. The handler has the signature that
    // `SA_SIGINFO` calls for, and uses only atomics and system calls.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(signal, &raw const action, std::ptr::null_mut());
        let mut only = std::mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &raw const only, std::ptr::null_mut());
    }
}

/// The next instruction to run. After time in the kernel it is the one that follows the system call.
pub(super) fn address(context: &libc::ucontext_t) -> u64 {
    cfg_select! {
        target_arch = "x86_64" => context.uc_mcontext.gregs[libc::REG_RIP as usize] as u64,
        target_arch = "aarch64" => context.uc_mcontext.pc,
        // The instruction pointer follows the 32 general registers.
        target_arch = "powerpc64" => context.uc_mcontext.gp_regs[32],
    }
}

/// Logs the running address at random intervals for `duration`, then ends the routine's loop.
pub(super) fn start_sampling(log: &'static Log, duration: Nanos) {
    SAMPLE_UNTIL.store(now() + duration, Relaxed);
    RANDOM_STATE.store(now() as u64, Relaxed);
    install(log, libc::SIGALRM, on_timer);
    arm_timer();
}

fn arm_timer() {
    let mut random = fastrand::Rng::with_seed(RANDOM_STATE.load(Relaxed));
    let after = |tv_usec| libc::timeval { tv_sec: 0, tv_usec };
    let timer = libc::itimerval { it_interval: after(0), it_value: after(random.i64(TIMER_DELAY_US)) };
    RANDOM_STATE.store(random.get_seed(), Relaxed);
    // SAFETY: `timer` is live, and the old value may be left unasked.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &raw const timer, std::ptr::null_mut()) };
}

extern "C" fn on_timer(_: libc::c_int, _: *mut libc::siginfo_t, context: &mut libc::ucontext_t) {
    let Some(log) = LOG.get() else { return };
    if log.push(&[address(context)]) && now() < SAMPLE_UNTIL.load(Relaxed) {
        arm_timer();
    } else {
        log.repeats.store(0, Relaxed);
    }
}
