//! Writing files so that nothing is lost.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock};

/// The kernel's own limit on symbolic links in a path.
const MOST_LINKS: usize = 40;
/// The mode that a shell gives a new file, before the umask.
const NEW_FILE_MODE: u32 = 0o666;
/// The kernel's limit on an extended attribute.
const LARGEST_ATTRIBUTE_BYTES: usize = 64 << 10;

/// Shared by all replacements that are under way.
static REPLACING: RwLock<()> = RwLock::new(());

/// What a path leads to, once its symbolic links are followed.
#[derive(Debug, PartialEq, Eq)]
pub enum Target {
    /// A descriptor of this process, named as `/dev/stderr` or `/proc/self/fd/3` is. It is appended to.
    Descriptor(RawFd),
    /// A device, a pipe or another process's descriptor, which a rename would destroy. It is appended to.
    Stream,
    /// A regular file, which need not exist yet. The path holds no links.
    File(PathBuf),
}

impl Target {
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        // One link at a time: the last may dangle, and one in /proc stands for a descriptor, not for a name.
        for _ in 0..MOST_LINKS {
            let names_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
            let (Some(folder), Some(name), false) = (path.parent(), path.file_name(), names_folder) else {
                return Err(io::ErrorKind::IsADirectory.into());
            };
            let folder = folder.canonicalize()?;
            if folder.starts_with("/proc") && folder.ends_with("fd") {
                let is_own = folder.starts_with(fs::canonicalize("/proc/self")?);
                let number = name.to_str().and_then(|name| name.parse().ok()).filter(|_| is_own);
                return Ok(number.map_or(Self::Stream, Self::Descriptor));
            }
            path = folder.join(name);
            match fs::symlink_metadata(&path) {
                Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&path)?),
                Ok(found) if !found.is_file() => return Ok(Self::Stream),
                _ => return Ok(Self::File(path)),
            }
        }
        Err(io::Error::from_raw_os_error(libc::ELOOP))
    }
}

/// Writes `content` to `path`. The reader of a regular file sees the old content or the new, never a part.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    survive_size_limit();
    match Target::of(path)? {
        Target::Descriptor(number) => inherited(number)?.write_all(content),
        Target::Stream => OpenOptions::new().append(true).open(path)?.write_all(content),
        Target::File(path) => replace_file(&path, content),
    }
}

/// Opens the file that is to be replaced, if there is one. A rename alone would pass over its permissions.
pub fn open_to_replace(path: &Path) -> io::Result<Option<File>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        // The kernel would let root write it all the same.
        Ok(found) if found.permissions().readonly() => {
            Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"))
        }
        _ => OpenOptions::new().write(true).open(path).map(Some),
    }
}

/// Makes a write past `ulimit -f` an error that can be reported and cleaned up after, in place of a fatal signal.
pub fn survive_size_limit() {
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// The bytes that an ordinary user may still write to a file's disk, if its file system says.
pub fn free_bytes(file: &File) -> Option<u64> {
    // SAFETY: all zeros is a valid `statvfs`, and the call writes only to that one.
    let (result, disk) = unsafe {
        let mut disk: libc::statvfs = std::mem::zeroed();
        (libc::fstatvfs(file.as_raw_fd(), &raw mut disk), disk)
    };
    let free = u128::from(disk.f_bavail) * u128::from(disk.f_frsize);
    (result == 0 && disk.f_blocks > 0).then(|| free.try_into().unwrap_or(u64::MAX))
}

/// Runs `end`, which ends the process, at a moment when that leaves no temporary file behind.
pub fn between_replacements<T>(end: impl FnOnce() -> T) -> T {
    let _none_under_way = REPLACING.write().unwrap_or_else(PoisonError::into_inner);
    end()
}

fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let _under_way = REPLACING.read().unwrap_or_else(PoisonError::into_inner);
    let old = open_to_replace(path)?;
    let mut builder = tempfile::Builder::new();
    if old.is_none() {
        builder.permissions(Permissions::from_mode(NEW_FILE_MODE));
    }
    let folder = path.parent().unwrap_or(path);
    let mut new = builder.prefix(".clockscope-").suffix(".tmp").tempfile_in(folder)?;
    new.as_file_mut().write_all(content)?;
    if let Some(mut old) = old {
        let facts = old.metadata()?;
        if !take_owner(new.as_file(), &facts)? {
            // Only root can give a file away. The copy has shown that there is room to write in place.
            drop(new);
            old.write_all(content)?;
            return old.set_len(content.len() as u64);
        }
        new.as_file().set_permissions(facts.permissions())?;
        copy_access_list(&old, new.as_file());
    }
    new.as_file().sync_all()?;
    new.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Gives `new` the owner and group of the old file, and says whether it could.
fn take_owner(new: &File, old: &Metadata) -> io::Result<bool> {
    let own = new.metadata()?;
    let is_same = own.uid() == old.uid() && own.gid() == old.gid();
    Ok(is_same || fchown(new, Some(old.uid()), Some(old.gid())).is_ok())
}

/// Copies what `setfacl` granted, if anything.
fn copy_access_list(old: &File, new: &File) {
    let name = c"system.posix_acl_access".as_ptr();
    let mut list = vec![0_u8; LARGEST_ATTRIBUTE_BYTES];
    // SAFETY: the name ends in a zero, and neither call is given more than the buffer's length.
    unsafe {
        let length = libc::fgetxattr(old.as_raw_fd(), name, list.as_mut_ptr().cast(), list.len());
        if let Ok(length) = usize::try_from(length) {
            libc::fsetxattr(new.as_raw_fd(), name, list.as_ptr().cast(), length, 0);
        }
    }
}

/// A copy of a descriptor that this process was started with, ready to append. Opening it by name would fail
/// for a socket, and would leave the position of the original behind, for the next program to write
/// over the report.
fn inherited(number: RawFd) -> io::Result<File> {
    // SAFETY: the call only reads the flags of whatever has this number, and fails if nothing does.
    let flags = unsafe { libc::fcntl(number, libc::F_GETFD) };
    // Descriptors that the program opened for itself close on exec; inherited ones cannot.
    if flags < 0 || flags & libc::FD_CLOEXEC != 0 {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: the descriptor is open, and nothing in the program closes an inherited one.
    let mut copy = File::from(unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned()?);
    // Pipes, sockets and terminals cannot seek, and need not.
    _ = copy.seek(SeekFrom::End(0));
    Ok(copy)
}
