//! The bytes of a recording, with a position that can be copied. A copy reads on by itself.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

pub trait Input: BufRead + Send {
    fn fork(&self) -> Box<dyn Input>;
}

impl Clone for Box<dyn Input> {
    fn clone(&self) -> Self {
        self.as_ref().fork()
    }
}

impl Input for Cursor<Vec<u8>> {
    fn fork(&self) -> Box<dyn Input> {
        Box::new(self.clone())
    }
}

/// One of several readers of an open file.
pub struct SharedFile {
    file: Arc<File>,
    offset: u64,
}

impl SharedFile {
    pub fn buffered(file: File) -> BufReader<Self> {
        BufReader::new(Self { file: Arc::new(file), offset: 0 })
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

impl Input for BufReader<SharedFile> {
    fn fork(&self) -> Box<dyn Input> {
        let SharedFile { file, offset } = self.get_ref();
        Box::new(Self::new(SharedFile { file: file.clone(), offset: offset - self.buffer().len() as u64 }))
    }
}
