//! The ways in which a thread can sleep, and a signal with which another thread ends any of them.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, Once};

use crate::counter::sys::clocks;
use crate::counter::system_clock::SystemClock;
use crate::counter::units::{MILLISECOND, Nanos, SECOND};

/// It is ignored by default, and nothing else here uses it.
const WAKE_SIGNAL: libc::c_int = libc::SIGURG;

fn timespec(nanos: Nanos) -> libc::timespec {
    libc::timespec { tv_sec: nanos / SECOND, tv_nsec: nanos % SECOND }
}

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn clock_nanosleep(flags: libc::c_int, time: Nanos) -> io::Result<()> {
    // Asked for the time that remains, the kernel would report an overdue sleep as complete though no timer ended it.
    // SAFETY: the request is a live timespec, and the pointer for the remainder may be null.
    match unsafe { libc::clock_nanosleep(libc::CLOCK_MONOTONIC, flags, &timespec(time), null_mut()) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

pub fn relative(length: Nanos) -> io::Result<()> {
    clock_nanosleep(0, length)
}

/// Until MONOTONIC shows this time.
pub fn until(deadline: Nanos) -> io::Result<()> {
    clock_nanosleep(libc::TIMER_ABSTIME, deadline)
}

/// As a condition variable's timed wait does when nobody notifies it.
pub fn on_futex(length: Nanos) -> io::Result<()> {
    let (word, timeout) = (0_u32, timespec(length));
    let request = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the call reads `word` and `timeout`, which outlive it.
    let result = unsafe { libc::syscall(libc::SYS_futex, &raw const word, request, 0, &raw const timeout) };
    match checked(result as libc::c_int) {
        Err(error) if error.kind() != io::ErrorKind::TimedOut => Err(error),
        _ => Ok(()),
    }
}

fn milliseconds(length: Nanos) -> libc::c_int {
    (length / MILLISECOND).try_into().unwrap_or(libc::c_int::MAX)
}

/// Waits until `file` can be read or is hung up, and says whether it is. Parts of a millisecond are dropped.
pub fn poll(file: Option<BorrowedFd>, timeout: Option<Nanos>) -> io::Result<bool> {
    let fd = file.map_or(-1, |file| file.as_raw_fd());
    let mut request = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one live request. A negative descriptor is passed over.
    Ok(checked(unsafe { libc::poll(&raw mut request, 1, timeout.map_or(-1, milliseconds)) })? > 0)
}

pub struct Epoll(OwnedFd);

impl Epoll {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes a plain number, and nothing else owns the descriptor that it makes.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(checked(libc::epoll_create1(libc::EPOLL_CLOEXEC))?) }))
    }

    /// Parts of a millisecond are dropped.
    pub fn sleep(&self, length: Nanos) -> io::Result<()> {
        let mut event = libc::epoll_event { events: 0, u64: 0 };
        // SAFETY: there is room for the one event that is asked for.
        checked(unsafe { libc::epoll_wait(self.0.as_raw_fd(), &raw mut event, 1, milliseconds(length)) })
            .map(drop)
    }
}

pub struct TimerFd(OwnedFd);

impl TimerFd {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the call takes plain numbers, and nothing else owns the descriptor that it makes.
        Ok(Self(unsafe {
            OwnedFd::from_raw_fd(checked(libc::timerfd_create(libc::CLOCK_MONOTONIC, libc::TFD_CLOEXEC))?)
        }))
    }

    pub fn sleep(&self, length: Nanos) -> io::Result<()> {
        let setting = libc::itimerspec { it_interval: timespec(0), it_value: timespec(length.max(1)) };
        // SAFETY: `setting` is live, and the pointer for the earlier setting may be null.
        checked(unsafe { libc::timerfd_settime(self.0.as_raw_fd(), 0, &raw const setting, null_mut()) })?;
        // A `read` would be restarted after the signal.
        poll(Some(self.0.as_fd()), None).map(drop)
    }
}

/// By how much the kernel may delay the calling thread's timers, to serve several at once.
pub fn slack() -> Option<Nanos> {
    // SAFETY: the request takes plain numbers.
    checked(unsafe { libc::prctl(libc::PR_GET_TIMERSLACK, 0_u64, 0_u64, 0_u64, 0_u64) }).ok().map(Nanos::from)
}

/// It changes the calling thread alone. Zero restores the slack that the thread began with.
pub fn set_slack(slack: Nanos) -> io::Result<()> {
    // SAFETY: the request takes plain numbers.
    checked(unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, slack as u64, 0_u64, 0_u64, 0_u64) }).map(drop)
}

/// Lets [`wake`] end the calling thread's sleeps, and gives the thread's id.
pub fn become_wakeable() -> i32 {
    static HANDLER: Once = Once::new();
    // SAFETY: a handler that does nothing is safe in any context.
    HANDLER.call_once(|| _ = unsafe { signal_hook::low_level::register(WAKE_SIGNAL, || {}) });
    // SAFETY: zeros are a valid set of signals, which the calls only fill and read.
    unsafe {
        let mut signals: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&raw mut signals, WAKE_SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const signals, null_mut());
        libc::syscall(libc::SYS_gettid) as i32
    }
}

/// Ends the sleep of one of this process's threads, with `ErrorKind::Interrupted` unless its timer has fired.
pub fn wake(thread: i32) {
    // SAFETY: the call takes plain numbers, and reaches no other process.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, WAKE_SIGNAL) };
}

type ClockGettime = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> libc::c_int;

/// MONOTONIC through the C library and so the vDSO, past any preloaded library that stands in for them.
pub fn monotonic_by_vdso() -> Nanos {
    // SAFETY: the names end in zeros, nothing is loaded, and the C library's function has this signature.
    static IN_LIBC: LazyLock<Option<ClockGettime>> = LazyLock::new(|| unsafe {
        let libc = libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD);
        let function = if libc.is_null() { null() } else { libc::dlsym(libc, c"clock_gettime".as_ptr()) };
        std::mem::transmute::<*const libc::c_void, Option<ClockGettime>>(function)
    });
    let Some(clock_gettime) = *IN_LIBC else { return clocks::now(SystemClock::Monotonic) };
    let mut time = timespec(0);
    // SAFETY: `time` is a live timespec.
    unsafe { clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    time.tv_sec.wrapping_mul(SECOND).wrapping_add(time.tv_nsec)
}
